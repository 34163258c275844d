version: 1
name: mempool-ita
description: MemPool with 192 cores, 768 KiB of L1 and four ITA attention accelerators
extends: mempool

cores: 192

memories:
  - {name: flash, origin: 0x80000000, size: 4M}
  - {name: ram, origin: 0x80000000, size: 4M}
  - {name: L1, role: scratchpad, origin: 0x30100, size: 0x8ff00, double_buffer: true, bytes_per_cycle: 64}

board:
  files: [chip.h, monitor_ita.c]

engines:
  - name: ita
    templates: [ita_attention.c.tmpl]
    runtime: [chip.h, ita.h]
    bindings:
      - name: ita_attention
        kind: MHSA
        summary: four, two or one heads at once
        signatures: ["(int8, int8, int8, int8, int32, int8, int32, int8, int32, int8, int32) -> int8"]
        parser: attention
        template: ita_attention.c.tmpl
