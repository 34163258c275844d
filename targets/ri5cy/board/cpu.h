/* RI5CY has no mcycle. Its first performance counter counts cycles, and stops at 2^32 - 1. */
#ifndef SMELT_CPU_H
#define SMELT_CPU_H

#include <stdint.h>

#include "board.h"

#define CPU_CAUSE_REGISTER "mcause"

#define CPU_CSR(text) ".option push\n\t.option arch, +zicsr\n\t" text "\n\t.option pop"
#define CPU_PCCR0 "0x780"
#define CPU_PCER "0x7e0"
#define CPU_PCMR "0x7e1"

struct cpu_counter {
    uint32_t cycles;
};

/* A function of one instruction. */
int cpu_return(void *unused);

intptr_t cpu_semihost(int operation, const void *argument);

static inline void cpu_start_counter(void)
{
    __asm__ volatile(CPU_CSR("csrwi " CPU_PCER ", 1\n\tcsrwi " CPU_PCMR ", 3\n\tcsrwi " CPU_PCCR0 ", 0"));
}

__attribute__((always_inline)) static inline struct cpu_counter cpu_read_counter(void)
{
    struct cpu_counter counter;

    __asm__ volatile(CPU_CSR("csrr %0, " CPU_PCCR0) : "=r"(counter.cycles) : : "memory");
    return counter;
}

static inline uint64_t cpu_cycles_between(struct cpu_counter before, struct cpu_counter after)
{
    if (after.cycles == UINT32_MAX) {
        board_print("the run takes more cycles than the core can count\n");
        board_exit(1);
    }
    return after.cycles - before.cycles;
}

#define cpu_stack_pointer() __extension__({ void *sp; __asm__ volatile("mv %0, sp" : "=r"(sp)); sp; })

#endif
