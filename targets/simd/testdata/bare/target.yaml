# The vector layer on a board that has none, with as few registers as Helium.
version: 1
name: bare
extends: rv32

vector: {lanes: 4, registers: 8, dot_product: int8}
