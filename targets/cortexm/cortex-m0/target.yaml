version: 1
name: cortex-m0
description: Arm Cortex-M0 and M0+, run on QEMU's mps2-an385 (a Cortex-M3 that traps unaligned accesses)
extends: generic

memories:
  - {name: flash, origin: 0x00000000, size: 4M}
  - {name: ram, origin: 0x20000000, size: 4M}

toolchain:
  compiler: arm-none-eabi-gcc
  compiler_package: gcc-arm-none-eabi
  library_package: libnewlib-arm-none-eabi
  cpu_flags: [-mcpu=cortex-m0, -mthumb, -mfloat-abi=soft]
  flags: [-O2, -ffunction-sections, -fdata-sections]
  link_flags: [-nostartfiles, "-Wl,--gc-sections"]

board:
  files: [../board/cpu.h, ../board/cpu.c, ../board/smelt_cycles.c, ../board/link.ld.tmpl]
  omit: [hosted.c]
  defines: [FPGAIO_BASE=0x40028000, FPGAIO_TICK_NS=40]
  stack: 64K

run:
  package: qemu-system-arm
  command: [qemu-system-arm, -M, mps2-an385, -icount, "shift=7,sleep=off",
    -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]

engines:
  - name: scalar
    templates: [../kernels/common/thumb.tmpl, ../kernels/scalar/*.tmpl]
    runtime: [../runtime/thumb.h]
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
        summary: 4 channels by 2 pixels, two products to a multiplication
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
