version: 1
name: mempool
description: MemPool, 256 RISC-V cores with Xpulpimg around 1 MiB of L1, run on a QEMU monitor
extends: xpulp

cores: 256
least_work: 128

# Both flash and ram are L2. The model's part of L1 follows the stacks and the mailbox.
memories:
  - {name: flash, origin: 0x80000000, size: 4M}
  - {name: ram, origin: 0x80000000, size: 4M}
  - {name: L1, role: scratchpad, origin: 0x40100, size: 0xbff00, double_buffer: true, bytes_per_cycle: 64}

toolchain:
  compiler: riscv64-unknown-elf-gcc
  compiler_package: gcc-riscv64-unknown-elf
  library_package: picolibc-riscv64-unknown-elf
  cpu_flags: [-misa-spec=2.2, -march=rv32ima, -mabi=ilp32, -mstrict-align, --specs=picolibc.specs]
  # Scheduling before registers are allocated makes the sums of a tile spill.
  flags: [-O2, -fno-schedule-insns, -ffunction-sections, -fdata-sections]
  link_flags: [-nostartfiles, "-Wl,--gc-sections,--no-warn-rwx-segments"]

board:
  files: [chip.h, ../board/registers.h, ../board/cluster.h, ../board/cpu.h, ../board/cpu.c, ../board/start.S,
    ../board/link.ld.tmpl, ../board/monitor.h, ../board/monitor.c, ../board/monitor_entry.S,
    ../board/monitor_devices.c, ../board/monitor_xpulp.c]
  omit: [hosted.c]
  stack: 1K

run:
  package: qemu-system-misc
  command: [qemu-system-riscv32, -M, virt, -m, 512M, -bios, none, -icount, "shift=0,sleep=off",
    -cpu, "rv32,c=false,f=false,d=false,h=false,zba=false,zbb=false,zbc=false,zbs=false",
    -display, none, -serial, none, -monitor, none,
    -semihosting-config, "enable=on,userspace=on", -device, "loader,cpu-num=0,file={image}"]

engines:
  - name: cluster
    templates: [../runtime/steps.tmpl]
    runtime: [chip.h, ../board/registers.h, ../board/cluster.h, ../runtime/*.h]
