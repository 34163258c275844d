version: 1
name: armv7-neon
description: 32-bit Arm Linux with NEON and VFPv4, as on a Cortex-A7 or a Raspberry Pi Zero 2
extends: aarch64

# Two of the 16 registers hold the products of bytes before they are added.
vector: {lanes: 4, registers: 15, dot_product: int8, multiplies_by_lane: false, matrix_product: false}

toolchain:
  compiler: arm-linux-gnueabihf-gcc
  compiler_package: gcc-arm-linux-gnueabihf
  library_package: libc6-dev-armhf-cross
  cpu_flags: [-mcpu=cortex-a7, -mfpu=neon-vfpv4, -mfloat-abi=hard]
  link_flags: [-static]

run:
  command: [qemu-arm, -cpu, cortex-a7, "{image}"]
  package: qemu-user

engines:
  - name: neon32
    runtime: [neon32*.h]
