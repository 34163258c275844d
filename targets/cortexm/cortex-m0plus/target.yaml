version: 1
name: cortex-m0plus
description: Arm Cortex-M0+ with up to two cores, as in the RP2040, run on one core of QEMU's mps2-an385
extends: cortex-m0

cores: 2
default_cores: 1
least_work: 4000

engines:
  - name: cores
    templates: [../kernels/cores/*.tmpl]
