# The sources of aarch64, with the flags that allow SMMLA.
version: 1
name: i8mm
extends: aarch64

toolchain:
  cpu_flags: [-march=armv8.2-a+dotprod+i8mm]

run:
  command: [qemu-aarch64, -cpu, max, "{image}"]
