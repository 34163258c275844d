version: 1
name: x86-avx512
description: x86-64 with AVX-512, and with VNNI unless this machine has the one without the other
extends: vector-c

vector: {lanes: 16, registers: 32, dot_product: int8, input_flip: 128}

toolchain:
  cpu_flags: [-march=skylake-avx512, -mavx512vnni]

bfloat16:
  cpu_flags: [-mavx512bf16]

engines:
  - name: avx512
    runtime: [avx512*.h]
