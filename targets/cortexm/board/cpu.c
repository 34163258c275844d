/* Start-up and faults on Cortex-M. */
#include "cpu.h"
#include "board.h"

#define CCR CPU_REGISTER(0xE000ED14)
#define CFSR CPU_REGISTER(0xE000ED28)
#define CPACR CPU_REGISTER(0xE000ED88)
#define MPU_TYPE CPU_REGISTER(0xE000ED90)
#define MPU_CTRL CPU_REGISTER(0xE000ED94)
#define MPU_RBAR CPU_REGISTER(0xE000ED9C)
#define MPU_RASR CPU_REGISTER(0xE000EDA0)
#define FPCCR CPU_REGISTER(0xE000EF34)

#define CCR_TRAP_UNALIGNED (1u << 3)
#define CFSR_STACK_LIMIT (1u << 20)
#define CPACR_FPU_AND_HELIUM (15u << 20)
#define MPU_CTRL_ENABLE_OVER_DEFAULT_MAP 5u
#define MPU_RBAR_REGION_0_AT_0 (1u << 4)
#define MPU_RASR_READ_ONLY_512M (6u << 24 | 1u << 17 | 28u << 1 | 1u)
#ifdef __ARM_FEATURE_MVE
#define FPSCR_AT_A_CALL (4u << 16) /* Round to nearest, and no tail predication. */
#else
#define FPSCR_AT_A_CALL 0u
#endif
#define SRAM_REGION 0x20000000u
#define STACKED_PC 6

extern uint32_t link_stack_limit[], link_stack_top[];

void cpu_reset(void);
void cpu_report_fault(const uint32_t *frame);

/* Makes a stack overflow fault. The stack is at the start of RAM, so before Armv8-M a read-only code region does. */
static void guard_stack(void)
{
#if __ARM_ARCH >= 8
    __asm__ volatile("msr msplim, %0" : : "r"(link_stack_limit));
#else
    if (MPU_TYPE != 0 && (uintptr_t)link_stack_limit >= SRAM_REGION) {
        MPU_RBAR = MPU_RBAR_REGION_0_AT_0;
        MPU_RASR = MPU_RASR_READ_ONLY_512M;
        MPU_CTRL = MPU_CTRL_ENABLE_OVER_DEFAULT_MAP;
    }
#endif
}

void cpu_reset(void)
{
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    CPACR |= CPACR_FPU_AND_HELIUM;
    FPCCR = 0; /* No handler that returns uses the floating-point registers. */
#endif
#ifndef __ARM_FEATURE_UNALIGNED
    CCR |= CCR_TRAP_UNALIGNED; /* A larger core then faults where a Cortex-M0 would. */
#endif
    guard_stack();
    __asm__ volatile("dsb\n\tisb" : : : "memory");
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    /* FPSCR is unknown after a reset, and with FPCCR at 0 nothing else sets it. */
    __asm__ volatile("vmsr fpscr, %0" : : "r"(FPSCR_AT_A_CALL) : "memory");
#endif
    board_start();
}

__attribute__((used)) void cpu_report_fault(const uint32_t *frame)
{
    const uint32_t cause = CFSR;

    if ((cause & CFSR_STACK_LIMIT) != 0 || (uintptr_t)frame <= (uintptr_t)link_stack_limit) {
        board_fault(0, cause, 0);
    }
    board_fault(frame[STACKED_PC], cause, (uintptr_t)frame);
}

/* The stack may be what failed, so this takes a fresh one, clear of the frame that the core pushed. */
__attribute__((naked)) void cpu_fault(void)
{
    __asm__ volatile("mov r0, sp\n\t"
                     "ldr r1, =link_fault_stack_top\n\t"
                     "mov sp, r1\n\t"
                     "bl cpu_report_fault\n\t"
                     ".ltorg");
}

__attribute__((naked)) int cpu_return(void *unused __attribute__((unused)))
{
    __asm__ volatile("bx lr");
}

#if !defined(BOARD_COUNTS_CYCLES) && !defined(BOARD_COUNTS_NOTHING)
/* The tick counter wraps within minutes; the slow counter tells how often. A tick is under half an instruction,
 * so the nearest whole number of instructions is exact. */
uint64_t cpu_instructions_between(struct cpu_counter before, struct cpu_counter after)
{
    const uint64_t roughly = (uint64_t)(after.centiseconds - before.centiseconds) * (10000000 / FPGAIO_TICK_NS);
    const uint64_t remainder = (uint32_t)(after.ticks - before.ticks);
    const uint64_t wraps = (roughly + 0x80000000u - remainder) >> 32;
    const uint64_t nanoseconds = ((wraps << 32) + remainder) * FPGAIO_TICK_NS;

    return (nanoseconds + CPU_INSTRUCTION_NS / 2) / CPU_INSTRUCTION_NS;
}
#endif

#ifdef BOARD_COUNTS_CYCLES
#define SYSTICK_HANDLER cpu_tick
#else
#define SYSTICK_HANDLER cpu_fault
#endif

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    link_stack_top,
    {cpu_reset, cpu_fault, cpu_fault, cpu_fault, cpu_fault, cpu_fault, cpu_fault, cpu_fault, cpu_fault, cpu_fault,
     cpu_fault, cpu_fault, cpu_fault, cpu_fault, SYSTICK_HANDLER},
};
