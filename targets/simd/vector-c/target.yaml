version: 1
name: vector-c
description: The vector kernels in plain C, as the reference and the starting point for other instruction sets

vector: {lanes: 4, registers: 16, dot_product: int16}

cores: 256
default_cores: 1
least_work: 65536
alignment: 64

toolchain:
  # Kernels fuse a multiplication with an addition only where they say so.
  flags: [-O2, -ffp-contract=off, -pthread]

engines:
  - name: threads
    templates: [threads.tmpl]
