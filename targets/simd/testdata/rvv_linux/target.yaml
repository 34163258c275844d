# The sources of rv32-vector, built for 64-bit Linux and run on longer registers than they were planned for.
version: 1
name: rvv-linux
extends: rv32-vector

timing: {core: none}
memories: [{name: flash}, {name: ram}]

toolchain:
  library_compiler: []
  library_package: lld-19 libc6-dev-riscv64-cross libgcc-12-dev-riscv64-cross
  cpu_flags: [--target=riscv64-linux-gnu, -march=rv64gcv]
  link_flags: [-static, -fuse-ld=lld]
  libraries: [-lm]

board:
  omit: [bare_metal.c, cpu.h, start.S, link.ld.tmpl]
  stack: 256K

run:
  command: [qemu-riscv64, -cpu, "rv64,v=true,vlen=256,vext_spec=v1.0", "{image}"]
  package: qemu-user
