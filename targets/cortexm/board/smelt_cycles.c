/* Cycles on Cortex-M: by the DWT, or by SysTick on a core whose DWT has no counter, such as the M0.
 *
 * SysTick interrupts every 2^24 cycles, which tells how often either has wrapped. */
#include "cpu.h"

#ifndef CPU_DWT_BASE
#define CPU_DWT_BASE 0xE0001000
#endif
#define DWT_CTRL CPU_REGISTER(CPU_DWT_BASE)
#define DWT_CYCCNT CPU_REGISTER(CPU_DWT_BASE + 4)
#define DWT_LAR CPU_REGISTER(CPU_DWT_BASE + 0xFB0)
#define SYST_CSR CPU_REGISTER(0xE000E010)
#define SYST_RVR CPU_REGISTER(0xE000E014)
#define SYST_CVR CPU_REGISTER(0xE000E018)
#define DEMCR CPU_REGISTER(0xE000EDFC)

#define DEMCR_TRACE_ENABLE (1u << 24)
#define DWT_CTRL_COUNT_CYCLES 1u
#define DWT_LAR_UNLOCK 0xC5ACCE55u
#define SYST_CSR_INTERRUPT_ON_CORE_CLOCK 7u
#define PERIOD_BITS 24
#define PERIOD_MASK ((1u << PERIOD_BITS) - 1)

static volatile uint32_t periods;
static int has_dwt;

void cpu_tick(void)
{
    periods++;
}

void cpu_start_counter(void)
{
#if __ARM_ARCH_ISA_THUMB == 2
    uint32_t first;

    DEMCR |= DEMCR_TRACE_ENABLE;
    DWT_LAR = DWT_LAR_UNLOCK; /* A Cortex-M7 ignores other writes until then. */
    DWT_CTRL |= DWT_CTRL_COUNT_CYCLES;
    first = DWT_CYCCNT;
    __asm__ volatile("dsb\n\tisb" : : : "memory");
    has_dwt = DWT_CYCCNT != first;
#endif
    SYST_RVR = PERIOD_MASK;
    SYST_CVR = 0; /* A short run is then never interrupted. */
    SYST_CSR = SYST_CSR_INTERRUPT_ON_CORE_CLOCK;
}

struct cpu_counter cpu_read_counter(void)
{
    struct cpu_counter counter;

    do {
        counter.periods = periods;
        counter.cycles = has_dwt ? DWT_CYCCNT : (0u - SYST_CVR) & PERIOD_MASK;
        __asm__ volatile("isb" : : : "memory"); /* A pending tick is taken here. */
    } while (counter.periods != periods);
    return counter;
}

uint64_t cpu_cycles_between(struct cpu_counter before, struct cpu_counter after)
{
    const uint64_t roughly = (uint64_t)(after.periods - before.periods) << PERIOD_BITS;
    const int32_t rest = (int32_t)(after.cycles - before.cycles - (has_dwt ? (uint32_t)roughly : 0));

    return roughly + (uint64_t)(int64_t)rest;
}
