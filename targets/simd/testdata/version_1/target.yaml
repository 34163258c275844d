# As written before manifests had the key `vector`.
version: 1
name: cortex-a53
extends: aarch64
cores: 4

toolchain:
  cpu_flags: [-march=armv8-a]
