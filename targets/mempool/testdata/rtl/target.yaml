version: 1
name: rtl
description: One core of MinPool, for which the RTL of RI5CY stands in
extends: minpool

cores: 1

board:
  counter: none

run:
  command: ["{ri5cy}", --mempool, "{image}"]
