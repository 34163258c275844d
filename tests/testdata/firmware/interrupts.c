/* Runs the model while SysTick fires every few hundred instructions. Its handler spoils all that it may. */
#include <stdint.h>
#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define VTOR REGISTER(0xE000ED08)
#define FPCCR REGISTER(0xE000EF34)
enum { SYSTICK = 15, NO_TICKS = 99 };

int net_run(void *arena);

static volatile unsigned ticks;

static void tick(void)
{
    volatile uint32_t below[32];

    for (int i = 0; i < 32; i += 4) below[i] = 0xDEADBEEF;
    (void)below;
#ifdef __ARM_FP
    __asm__ volatile("vldmia %0, {s0-s15}" : : "r"(below) : "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "memory");
#endif
    ticks++;
}

int interrupted_run(void *arena)
{
    static uintptr_t vectors[SYSTICK + 1] __attribute__((aligned(1024)));
    const volatile uintptr_t *const old = (const volatile uintptr_t *)VTOR;
    int status;

    for (int i = 0; i < SYSTICK; i++) vectors[i] = old[i];
    vectors[SYSTICK] = (uintptr_t)tick;
    __asm__ volatile("dsb" : : : "memory");
    VTOR = (uintptr_t)vectors;
#ifdef __ARM_FP
    FPCCR = 3u << 30; /* saves the FPU's registers, lazily */
#endif
    SYSTICK_RELOAD = 1499;
    SYSTICK_CONTROL = 7;
    status = net_run(arena);
    SYSTICK_CONTROL = 0;
    return ticks ? status : NO_TICKS;
}
