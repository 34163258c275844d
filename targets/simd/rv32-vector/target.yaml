version: 1
name: rv32-vector
description: 32-bit RISC-V with vectors of 128 bits or more (RVV 1.0, Zve32f), run on QEMU's virt machine
extends: rv32

# A vector of the vector layer is a group of two registers, which halves the scalar instructions around it.
vector: {lanes: 8, registers: 16, dot_product: int16, register_bits: 128, own_registers: true}

timing: {core: rvv}

toolchain:
  compiler: clang-19
  compiler_package: clang-19
  library_compiler: [riscv64-unknown-elf-gcc, -march=rv32imafc, -mabi=ilp32f, --specs=picolibc.specs]
  library_package: picolibc-riscv64-unknown-elf
  cpu_flags: [--target=riscv32-unknown-elf, -march=rv32imafc_zve32f_zvl128b, -mabi=ilp32f]
  # Kernels fuse a multiplication with an addition only where they say so. On Zve32, clang 19 can crash on a loop
  # that it has vectorised for any length.
  flags: [-O2, -ffp-contract=off, -mllvm=-scalable-vectorization=off, -Qunused-arguments,
    -ffunction-sections, -fdata-sections]
  link_flags: [-nostdlib, --ld-path=riscv64-unknown-elf-ld, "-Wl,-melf32lriscv,--gc-sections"]
  libraries: [-lc, -lgcc]

run:
  command: [qemu-system-riscv32, -M, virt, -cpu, "rv32,v=true,vlen=128,elen=32,vext_spec=v1.0",
    -m, 1G, -bios, none, -icount, "shift=0,sleep=off",
    -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]

engines:
  - name: rvv
    needs: [vector]
    templates: ["*.tmpl"]
    runtime: ["*.h"]
    bindings:
      - &depthwise
        name: depthwise
        kind: QConv
        summary: a group of registers of channels, by a few pixels that share their loads
        signatures: ["(int8|int16, int8|uint8, int32) -> int8|int16|int32"]
        layout: channels-last
        offsets: true
        tune: rvv_depthwise
        parser: rvv_depthwise
        template: rvv_depthwise.c.tmpl
      - {<<: *depthwise, name: depthwise_2, parser: rvv_depthwise_2, summary: sums in groups of two registers}
      - {<<: *depthwise, name: depthwise_4, parser: rvv_depthwise_4, summary: sums in groups of four registers}
      - &conv
        name: conv
        kind: QConv
        summary: a group of registers of channels by a few pixels, in the tile of the fewest beats
        signatures: ["(int8|int16, int8|uint8, int32) -> int8|int16|int32"]
        layout: channels-last
        offsets: true
        tune: rvv_conv
        parser: rvv_conv
        template: rvv_conv.c.tmpl
      - {<<: *conv, name: conv_2, parser: rvv_conv_2, summary: sums in groups of two registers}
      - {<<: *conv, name: conv_4, parser: rvv_conv_4, summary: sums in groups of four registers}
