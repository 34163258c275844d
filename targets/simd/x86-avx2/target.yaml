version: 1
name: x86-avx2
description: x86-64 with AVX2 and FMA, from Haswell and Zen on
extends: vector-c

vector: {lanes: 8, registers: 16, dot_product: int16, small_quads: true}

toolchain:
  cpu_flags: [-mavx2, -mfma, -mf16c, -mbmi2]

engines:
  - name: avx2
    runtime: [avx2*.h]
