#include <errno.h>
#include <math.h>
#include <stdint.h>

#include "net.h"

enum { COPY, SPIN, USE_STACK, RETURN, TRAP, RECURSE, HANG, OVERRUN, LIBRARY, SHORTEN };

struct arena {
    int32_t input[4], output[4], length, never_written;
};

extern const unsigned char net_weights[];

/* On a microcontroller, each turn takes two instructions. */
static void spin(uint32_t turns)
{
#if defined(__thumb__)
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n\tbne 1b" : "+l"(turns) : : "cc");
#elif defined(__riscv)
    __asm__ volatile("1: addi %0, %0, -1\n\tbnez %0, 1b" : "+r"(turns));
#else
    for (volatile uint32_t left = turns; left > 0; left--) {
    }
#endif
}

__attribute__((noinline)) static int use_stack(void)
{
    volatile int32_t area[256];

    area[0] = 0;
    return area[0];
}

__attribute__((noinline)) static int recurse(int32_t depth)
{
    volatile int32_t area[32];

    area[0] = depth;
    area[1] = depth == -1 ? 0 : recurse(depth + 1);
    return area[0] + area[1];
}

__attribute__((noinline)) int net_trap(void)
{
#if defined(__riscv)
    __asm__ volatile("unimp");
#endif
    __builtin_trap();
}

void net_reset(void *arena) { ((struct arena *)arena)->length = 4; }
void *net_input(void *arena, int index) { return ((struct arena *)arena)->input + index; }
const void *net_output(void *arena, int index) { return ((struct arena *)arena)->output + index; }
size_t net_output_dim(const void *arena, int index, int axis)
{
    return (size_t)(((const struct arena *)arena)->length + index + axis);
}

int net_run(void *arena)
{
    struct arena *a = arena;
    const int32_t amount = a->input[1];

    a->output[0] = amount;
    a->output[1] = net_weights[1];
    a->output[2] = a->never_written;
    a->output[3] = 0;
    switch (a->input[0]) {
    case SPIN: spin((uint32_t)amount); break;
    case USE_STACK: return use_stack();
    case RETURN: return amount;
    case TRAP: return net_trap();
    case RECURSE: return recurse(0);
    case HANG: for (;;) { spin(100); }
    case OVERRUN: ((volatile char *)arena)[amount] = 0; break;
    case LIBRARY: errno = 7; a->output[3] = (int32_t)expf((float)amount) + errno; break;
    case SHORTEN: a->length = amount; break;
    }
    return 0;
}
