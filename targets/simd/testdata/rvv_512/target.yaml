# Kernels that are planned for registers of 512 bits, and fill them.
version: 1
name: rvv-512
extends: rv32-vector

vector: {register_bits: 512, registers: 32}

toolchain:
  cpu_flags: [--target=riscv32-unknown-elf, -march=rv32imafc_zve32f_zvl512b, -mabi=ilp32f]

run:
  command: [qemu-system-riscv32, -M, virt, -cpu, "rv32,v=true,vlen=512,elen=32,vext_spec=v1.0",
    -m, 1G, -bios, none, -icount, "shift=0,sleep=off",
    -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]
