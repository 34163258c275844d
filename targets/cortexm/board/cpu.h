/* Cortex-M. It counts cycles on a chip, and instructions on QEMU's MPS2 and MPS3 boards. */
#ifndef SMELT_CPU_H
#define SMELT_CPU_H

#include <stdint.h>

#define CPU_REGISTER(address) (*(volatile uint32_t *)(address))
#define CPU_CAUSE_REGISTER "CFSR"

/* Handles every exception, by reporting it. */
void cpu_fault(void);

/* A function of one instruction. */
int cpu_return(void *unused);

#if defined(BOARD_COUNTS_CYCLES) || defined(BOARD_COUNTS_NOTHING)

struct cpu_counter {
    uint32_t cycles, periods;
};

/* The handler of SysTick. */
void cpu_tick(void);

void cpu_start_counter(void);
struct cpu_counter cpu_read_counter(void);
uint64_t cpu_cycles_between(struct cpu_counter before, struct cpu_counter after);

#else

/* Under QEMU's -icount shift=7 each instruction takes exactly this long. FPGAIO_BASE is the address of the board's
 * timer, and FPGAIO_TICK_NS the period of its clock. */
#define CPU_INSTRUCTION_NS 128

struct cpu_counter {
    uint32_t ticks, centiseconds;
};

uint64_t cpu_instructions_between(struct cpu_counter before, struct cpu_counter after);

__attribute__((always_inline)) static inline struct cpu_counter cpu_read_counter(void)
{
    struct cpu_counter counter;

    counter.ticks = CPU_REGISTER(FPGAIO_BASE + 0x18);
    counter.centiseconds = CPU_REGISTER(FPGAIO_BASE + 0x14);
    return counter;
}

#endif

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
