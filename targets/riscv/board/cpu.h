/* 32-bit RISC-V in machine mode. QEMU's minstret counts instructions only under -icount shift=0. */
#ifndef SMELT_CPU_H
#define SMELT_CPU_H

#include <stdint.h>

#define CPU_CAUSE_REGISTER "mcause"

#ifdef BOARD_COUNTS_CYCLES
#define CPU_COUNTER "mcycle"
#define cpu_cycles_between cpu_instructions_between
#else
#define CPU_COUNTER "minstret"
#endif

struct cpu_counter {
    uint32_t high_before, low, high_after;
};

/* A function of one instruction. */
int cpu_return(void *unused);

intptr_t cpu_semihost(int operation, const void *argument);

/* Has no loop, so that it always takes the same instructions. */
__attribute__((always_inline)) static inline struct cpu_counter cpu_read_counter(void)
{
    struct cpu_counter counter;

    __asm__ volatile(".option push\n\t"
                     ".option arch, +zicsr\n\t"
                     "csrr %0, " CPU_COUNTER "h\n\t"
                     "csrr %1, " CPU_COUNTER "\n\t"
                     "csrr %2, " CPU_COUNTER "h\n\t"
                     ".option pop"
                     : "=r"(counter.high_before), "=r"(counter.low), "=r"(counter.high_after)
                     :
                     : "memory");
    return counter;
}

/* Some cores start with their counters inhibited. Older ones have no mcountinhibit, and would trap on it. */
static inline void cpu_start_counter(void)
{
    const uint32_t first = cpu_read_counter().low;

    if (cpu_read_counter().low == first) {
        __asm__ volatile(".option push\n\t.option arch, +zicsr\n\tcsrw 0x320, zero\n\t.option pop");
    }
}

/* If the low word wrapped between the readings of the high one, its top bit tells on which side it was read. */
static inline uint64_t cpu_counter_value(struct cpu_counter counter)
{
    return (uint64_t)(counter.low >> 31 ? counter.high_before : counter.high_after) << 32 | counter.low;
}

static inline uint64_t cpu_instructions_between(struct cpu_counter before, struct cpu_counter after)
{
    return cpu_counter_value(after) - cpu_counter_value(before);
}

__attribute__((always_inline)) static inline void *cpu_stack_pointer(void)
{
    void *sp;

    __asm__ volatile("mv %0, sp" : "=r"(sp));
    return sp;
}

#endif
