# A chip with three levels of memory, which ends a run at any copy that skips one. docs/memory.md describes it.
version: 1
name: three-level
description: A 16 KiB scratchpad, 128 KiB of RAM, and outer memories behind a second DMA, imitated on this machine
extends: scratchpad-sim

memories:
  - {name: flash}
  - {name: ram, size: 128K}
  - {name: L1, role: scratchpad, size: 16K, double_buffer: true}
  - {name: L3, role: external, size: 8M, staged: true, double_buffer: true}
  - {name: L3_flash, role: constants, size: 64M, staged: true, double_buffer: true}

engines:
  - name: levels
    templates: [steps.tmpl]
    runtime: [levels.h]
