/* The chip's start-up, console and exit, and the loop of the cores that wait for work. */
#include "cpu.h"
#include "board.h"
#include "cluster.h"

enum { SYS_WRITE0 = 4, SYS_EXIT_EXTENDED = 32 };

intptr_t cpu_semihost(int operation, const void *argument)
{
    if (operation == SYS_WRITE0) {
        for (const char *text = argument; *text; text++) {
            *(volatile char *)SMELT_MEMPOOL_UART = *text;
        }
        return 0;
    }
    if (operation == SYS_EXIT_EXTENDED) {
        SMELT_MEMPOOL_REGISTER(SMELT_MEMPOOL_END) = 2 * ((const uint32_t *)argument)[1] + 1;
        return 0;
    }
    return cpu_debugger(operation, argument);
}

/* After a reset the cache covers only 4 KiB. With ITA it leaves out the constants, among which activations are written. */
void cpu_start(void)
{
    extern char link_code_end[] __attribute__((weak)), link_constants_end[] __attribute__((weak));
    const uintptr_t end = (uintptr_t)(SMELT_MEMPOOL_HAS_ITA ? link_code_end : link_constants_end);

    if (SMELT_MEMPOOL_CACHE_END != 0 && end != 0) {
        SMELT_MEMPOOL_REGISTER(SMELT_MEMPOOL_CACHE_END) = end;
    }
    board_start();
}

void cpu_serve(int core)
{
    smelt_mempool_serve(core);
}
