version: 1
name: cortex-m3
description: Arm Cortex-M3, run on QEMU's mps2-an385
extends: cortex-m0

toolchain:
  cpu_flags: [-mcpu=cortex-m3, -mthumb, -mfloat-abi=soft]
