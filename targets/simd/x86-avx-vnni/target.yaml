version: 1
name: x86-avx-vnni
description: x86-64 with AVX2 and AVX-VNNI, from Alder Lake and Zen 5 on
extends: x86-avx2

vector: {dot_product: int8, input_flip: 128}

toolchain:
  cpu_flags: [-mavx2, -mfma, -mf16c, -mbmi2, -mavxvnni]

engines:
  - name: avx_vnni
    runtime: [vnni.h]
