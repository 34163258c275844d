# The traits of AVX-512 on any processor, with one operation replaced.
version: 1
name: wide
extends: vector-c

vector: {lanes: 16, registers: 32, dot_product: int8, input_flip: 128}

toolchain:
  # The vectors are wider than the processor's, of which GCC warns.
  cpu_flags: [-Wno-psabi]

engines:
  - name: wide
    runtime: [wide.h]
