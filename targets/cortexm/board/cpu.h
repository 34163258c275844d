/* Cortex-M on QEMU's MPS2 and MPS3 boards. FPGAIO_BASE and FPGAIO_TICK_NS say where and how fast the timer is. */
#ifndef SMELT_CPU_H
#define SMELT_CPU_H

#include <stdint.h>

#define CPU_REGISTER(address) (*(volatile uint32_t *)(address))
#define CPU_CAUSE_REGISTER "CFSR"

/* Under QEMU's -icount shift=7 each instruction takes exactly this long. */
#define CPU_INSTRUCTION_NS 128

struct cpu_counter {
    uint32_t ticks, centiseconds;
};

/* Handles every exception, by reporting it. */
void cpu_fault(void);

/* A function of one instruction. */
int cpu_return(void *unused);

uint64_t cpu_instructions_between(struct cpu_counter before, struct cpu_counter after);

__attribute__((always_inline)) static inline struct cpu_counter cpu_read_counter(void)
{
    struct cpu_counter counter;

    counter.ticks = CPU_REGISTER(FPGAIO_BASE + 0x18);
    counter.centiseconds = CPU_REGISTER(FPGAIO_BASE + 0x14);
    return counter;
}

__attribute__((always_inline)) static inline void *cpu_stack_pointer(void)
{
    void *sp;

    __asm__ volatile("mov %0, sp" : "=r"(sp));
    return sp;
}

static inline intptr_t cpu_semihost(int operation, const void *argument)
{
    register intptr_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = argument;

    __asm__ volatile("bkpt #0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

#endif
