version: 1
name: rv32
description: 32-bit RISC-V (RV32IMAC), run on QEMU's virt machine
extends: generic

memories:
  - {name: flash, origin: 0x80000000, size: 256M}
  - {name: ram, origin: 0x90000000, size: 256M}

toolchain:
  compiler: riscv64-unknown-elf-gcc
  compiler_package: gcc-riscv64-unknown-elf
  library_package: picolibc-riscv64-unknown-elf
  cpu_flags: [-march=rv32imac, -mabi=ilp32, --specs=picolibc.specs]
  flags: [-O2, -ffunction-sections, -fdata-sections]
  link_flags: [-nostartfiles, "-Wl,--gc-sections"]

board:
  files: [../board/cpu.h, ../board/start.S, ../board/link.ld.tmpl]
  omit: [hosted.c]
  stack: 64K

run:
  package: qemu-system-misc
  command: [qemu-system-riscv32, -M, virt, -m, 1G, -bios, none, -icount, "shift=0,sleep=off",
    -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]

engines:
  - name: scalar
    templates: [../kernels/*.tmpl]
    bindings:
      - name: depthwise
        kind: QConv
        summary: a channel at a time, with its taps unrolled
        signatures: ["(int8, int8, int32) -> int8"]
        offsets: true
        layout: channels-last
        layout_need: preferred
        parser: unrolled_depthwise
        template: unrolled_depthwise.c.tmpl
      - name: conv
        kind: QConv
        summary: 4 channels by 4 pixels, two products to a multiplication
        signatures: ["(int8, int8, int32) -> int8"]
        offsets: true
        layout: channels-last
        layout_need: preferred
        parser: tiled_conv
        template: tiled_conv.c.tmpl
      - name: resize
        kind: QInterpolate
        summary: linear and bilinear, two channels to a multiplication where the weights are short
        signatures: ["(int8) -> int8"]
        parser: bilinear
        template: bilinear.c.tmpl
      - name: soft_argmax
        kind: SoftArgMax
        summary: sums of integers from a table of exponentials
        signatures: ["(int8) -> float32"]
        parser: soft_argmax
        template: soft_argmax.c.tmpl
      - name: float_resize
        kind: Interpolate
        summary: linear and bilinear, one axis after the other
        signatures: ["(float32) -> float32"]
        parser: bilinear
        template: bilinear.c.tmpl
