/* Start-up, faults and semihosting on RISC-V. */
#define PMP_LOCKED_READ_EXECUTE_RANGE 0x8d
#define FLOATS_ON 0x2000
#define VECTORS_ON 0x200

    .option arch, +zicsr

    .section .start, "ax"
    .globl cpu_reset
cpu_reset:
    la sp, link_stack_top
    la tp, link_thread_data
    la t0, fault
    csrw mtvec, t0
#ifdef __riscv_flen
    li t0, FLOATS_ON
    csrs mstatus, t0
    csrw fcsr, zero
#endif
#ifdef __riscv_vector
    li t0, VECTORS_ON
    csrs mstatus, t0
#endif

    /* Flash becomes read-only. The stack lies just above it, so that an overflow faults. */
    la t0, link_flash_start
    srli t0, t0, 2
    csrw pmpaddr0, t0
    la t0, link_flash_end
    srli t0, t0, 2
    csrw pmpaddr1, t0
    li t0, PMP_LOCKED_READ_EXECUTE_RANGE << 8
    csrw pmpcfg0, t0
    tail board_start

    .text
    .balign 256 /* as PULP's cores demand of mtvec */
fault:
    csrr a0, mepc
    csrr a1, mcause
    mv a2, sp
    la sp, link_stack_top
    tail board_fault

    .globl cpu_return
cpu_return:
    ret

    /* A debugger knows the request by these three uncompressed instructions, which must lie in one page. */
    .balign 16
    .option norvc
    .globl cpu_semihost
cpu_semihost:
    slli zero, zero, 31
    ebreak
    srai zero, zero, 7
    ret
