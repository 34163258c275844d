version: 1
name: aarch64
description: 64-bit Arm with NEON, and with dot products unless this machine has the one without the other
extends: vector-c

vector: {lanes: 4, registers: 32, dot_product: int8, multiplies_by_lane: true, matrix_product: true}

toolchain:
  compiler: aarch64-linux-gnu-gcc
  compiler_package: gcc-aarch64-linux-gnu
  library_package: libc6-dev-arm64-cross
  cpu_flags: [-march=armv8.2-a+dotprod]
  link_flags: [-static]

run:
  command: [qemu-aarch64, -cpu, cortex-a76, "{image}"]
  package: qemu-user

bfloat16:
  cpu_flags: [-march=armv8.2-a+dotprod+bf16]
  command: [qemu-aarch64, -cpu, max, "{image}"]

engines:
  - name: neon
    runtime: [neon*.h]
