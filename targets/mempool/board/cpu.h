/* A MemPool core, as the test program sees it. The monitor's mcycle counts instructions on the critical path. */
#ifndef SMELT_CPU_H
#define SMELT_CPU_H

#include <stdint.h>

/* A self-test is for the chip, whose mcycle counts cycles. */
#if defined(BOARD_SELF_TEST) && !defined(WITH_MONITOR) && !defined(BOARD_COUNTS_NOTHING) && !defined(BOARD_COUNTS_CYCLES)
#define BOARD_COUNTS_CYCLES
#endif
#define cpu_cycles_between cpu_instructions_between
#define cpu_start_counter() ((void)0)

#define CPU_CAUSE_REGISTER "mcause"

struct cpu_counter {
    uint32_t high_before, low, high_after;
};

/* A function of one instruction. */
int cpu_return(void *unused);

/* Semihosting. The chip has registers to print and to exit; only files need a debugger. */
intptr_t cpu_semihost(int operation, const void *argument);
intptr_t cpu_debugger(int operation, const void *argument);

__attribute__((always_inline)) static inline struct cpu_counter cpu_read_counter(void)
{
    struct cpu_counter counter;

    __asm__ volatile("csrr %0, mcycleh\n\tcsrr %1, mcycle\n\tcsrr %2, mcycleh"
                     : "=r"(counter.high_before), "=r"(counter.low), "=r"(counter.high_after)
                     :
                     : "memory");
    return counter;
}

static inline uint64_t cpu_instructions_between(struct cpu_counter before, struct cpu_counter after)
{
    /* The low word's top bit tells on which side of a carry it was read. */
    const uint32_t from = before.low >> 31 ? before.high_before : before.high_after;
    const uint32_t to = after.low >> 31 ? after.high_before : after.high_after;

    return ((uint64_t)(to - from) << 32) + after.low - before.low;
}

#define cpu_stack_pointer() __extension__({ void *sp; __asm__ volatile("mv %0, sp" : "=r"(sp)); sp; })

#endif
