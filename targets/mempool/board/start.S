/* Every core starts here, at the first address of L2. */
#include "chip.h"

    .section .start, "ax"
    .globl cpu_reset
cpu_reset:
#if defined(BOARD_SELF_TEST) && !defined(WITH_MONITOR)
    /* The image is the chip's alone: nothing refers to the monitor, so the linker drops it. */
    .globl link_entry
link_entry:
#endif
    csrr a0, mhartid
    addi sp, a0, 1
    li t0, SMELT_MEMPOOL_STACK_BYTES
    mul sp, sp, t0
    la tp, link_thread_data
    bnez a0, 1f
    tail cpu_start
1:  tail cpu_serve

    .text
    .globl cpu_return
cpu_return:
    ret

    /* A debugger knows the request by these three instructions, which must lie in one page. */
    .balign 16
    .globl cpu_debugger
cpu_debugger:
    slli zero, zero, 31
    ebreak
    srai zero, zero, 7
    ret
