version: 1
name: ri5cy
description: RI5CY, the XpulpV2 core of PULP and GAP chips, run on its RTL under Verilator
extends: xpulp

memories:
  - {name: flash, origin: 0x80000000, size: 256M}
  - {name: ram, origin: 0xa0000000, size: 256M}

toolchain:
  cpu_flags: [-march=rv32imc, -mabi=ilp32, --specs=picolibc.specs]
  # Scheduling before registers are allocated makes the sums of a tile spill. A jump to a misaligned instruction costs
  # a cycle more.
  flags: [-O2, -fno-schedule-insns, -falign-functions=4, -falign-loops=4, -ffunction-sections, -fdata-sections]

board:
  files: [board/cpu.h, board/string.S]
  counter: cycles
  loop_cycles: 4
  stack: 4K

run:
  command: ["{ri5cy}", "{image}"]

engines:
  - name: xpulpv2
    templates: [kernels/*.tmpl]
    runtime: [kernels/words.h]
    bindings:
      - name: depthwise
        kind: QConv
        summary: a channel at a time, with a dot product for each row of the window
        signatures: ["(int8, int8, int32) -> int8"]
        offsets: true
        parser: depthwise
        template: depthwise.c.tmpl
      - name: conv
        kind: QConv
        summary: five pixels by four channels, or one by sixteen, in hardware loops
        signatures: ["(int8, int8, int32) -> int8"]
        offsets: true
        parser: conv
        template: conv.c.tmpl
      - name: add
        kind: QAdd
        summary: seven instructions an element, in a hardware loop
        signatures: ["(int8, int8) -> int8"]
        in_place: true
        parser: add
        template: add.c.tmpl
      - name: max_pool
        kind: MaxPool
        summary: four channels at once
        signatures: ["(int8) -> int8"]
        parser: pool
        template: pool.c.tmpl
      - name: average_pool
        kind: QAveragePool
        summary: four channels at once
        signatures: ["(int8) -> int8"]
        parser: pool
        template: pool.c.tmpl
