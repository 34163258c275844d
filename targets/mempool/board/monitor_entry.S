/* Into the monitor and out of it. While a core runs, mscratch points to its struct core. */
#define PC 128
#define MARK 132

    .text
#if !defined(BOARD_SELF_TEST) || defined(WITH_MONITOR)
    .globl link_entry
link_entry:
#endif
    .globl monitor_reset
monitor_reset:
    la sp, stack_top
    la t0, trap
    csrw mtvec, t0
    call monitor_start
    j resume

    .balign 4
trap:
    csrrw sp, mscratch, sp
    sw x1, 4(sp)
    csrr x1, minstret
    .irp n, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    sw x\n, 4*\n(sp)
    .endr
    csrr t0, mscratch
    sw t0, 8(sp)
    csrr t0, mepc
    sw t0, PC(sp)
    lw t0, MARK(sp)
    sub a0, x1, t0
    la sp, stack_top
    call monitor_trap
resume:
    mv sp, a0
    csrw mscratch, sp
    lw t0, PC(sp)
    csrw mepc, t0
    .irp n, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    lw x\n, 4*\n(sp)
    .endr
    csrr x1, minstret
    sw x1, MARK(sp)
    lw x1, 4(sp)
    lw sp, 8(sp)
    mret

    .bss
    .balign 16
    .space 4096
stack_top:
