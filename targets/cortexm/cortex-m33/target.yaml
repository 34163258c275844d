version: 1
name: cortex-m33
description: Arm Cortex-M33 with DSP extension and FPU, and up to two cores, run on QEMU's mps2-an521
extends: cortex-m4

cores: 2
default_cores: 1
least_work: 8000

memories:
  - {name: flash, origin: 0x10000000, size: 4M}
  - {name: ram, origin: 0x38000000, size: 2M}

toolchain:
  cpu_flags: [-mcpu=cortex-m33, -mthumb, -mfloat-abi=hard, -mfpu=fpv5-sp-d16]

board:
  files: [../board/second_core.c.tmpl]
  defines: [FPGAIO_BASE=0x50302000, FPGAIO_TICK_NS=50]

run:
  command: [qemu-system-arm, -M, mps2-an521, -global, sse-200.CPU0_FPU=on, -global, sse-200.CPU0_DSP=on,
    -icount, "shift=7,sleep=off", -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]

engines:
  - name: cores
    templates: [../kernels/cores/*.tmpl]
