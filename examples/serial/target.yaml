# A board that Smelt reaches by its serial port alone. docs/hardware.md explains the keys.
version: 1
name: serial
description: A Cortex-M4 behind a UART, on QEMU's mps2-an386 with no semihosting
extends: cortex-m4

board:
  files: [uart.c]
  counter: cycles  # Under QEMU these are ticks of a virtual clock, 3.2 per instruction.
  loop_cycles: 6.4

# For a real board, give its memories and its own uart.c, and replace these lines with such as:
#   serial: {port: /dev/ttyACM0, baud: 115200}
#   flash: [openocd, -f, board/st_nucleo_f4.cfg, -c, "program {image} verify reset exit"]
run:
  serial: {port: pty}
  command: [qemu-system-arm, -M, mps2-an386, -icount, "shift=7,sleep=off", -display, none, -monitor, none,
    -chardev, "serial,id=uart,path={port},mux=on", -echr, "256",  # a receive buffer, with no escape character
    -serial, "chardev:uart", -kernel, "{image}"]
