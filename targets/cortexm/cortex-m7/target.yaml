version: 1
name: cortex-m7
description: Arm Cortex-M7 with double-precision FPU, run on QEMU's mps2-an500
extends: cortex-m4

dual_issue: true

toolchain:
  cpu_flags: [-mcpu=cortex-m7, -mthumb, -mfloat-abi=hard, -mfpu=fpv5-d16]

run:
  command: [qemu-system-arm, -M, mps2-an500, -icount, "shift=7,sleep=off",
    -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]
