version: 1
name: minpool
description: MemPool with 16 cores and 64 KiB of L1
extends: mempool

cores: 16

memories:
  - {name: flash, origin: 0x80000000, size: 4M}
  - {name: ram, origin: 0x80000000, size: 4M}
  - {name: L1, role: scratchpad, origin: 0x4100, size: 0xbf00, double_buffer: true, bytes_per_cycle: 32}

board:
  files: [chip.h]

engines:
  - name: minpool
    runtime: [chip.h]
