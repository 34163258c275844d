/* Stands in for a model whose input is two int32: the number of an experiment, and its parameter. */
#include "net.h"

/* Moves, copies and fills bytes at each alignment, overlapping both ways. */
static int copy(void)
{
    enum { ROOM = 48, FROM = 13 };
    unsigned char bytes[ROOM], other[ROOM];

    for (int count = 0; count < 20; count += 1 + count / 8) {
        for (int to = FROM - 5; to <= FROM + 5; to++) {
            for (int i = 0; i < ROOM; i++) bytes[i] = other[i] = (unsigned char)i;
            memcpy(other + to, bytes + FROM, (size_t)count);
            smelt_move(bytes + to, bytes + FROM, count);
            for (int i = 0; i < ROOM; i++) {
                if (bytes[i] != (i >= to && i < to + count ? i - to + FROM : i)) return NET_ERROR_INDEX;
                if (other[i] != bytes[i]) return NET_ERROR_SHAPE;
            }
            memset(other + to, -3, (size_t)count);
            for (int i = 0; i < ROOM; i++) {
                if (other[i] != (i >= to && i < to + count ? 253 : i)) return NET_ERROR_LIMIT;
            }
        }
    }
    return 0;
}

static int descend(int depth)
{
    volatile int frame[8] = {depth};

    return depth > 0 ? descend(depth - 1) + frame[1] : 0;
}

int net_run(void *arena)
{
    const int n = ((const int *)arena)[1];

    switch (*(const int *)arena) {
    case 0: __asm__ volatile(SMELT_HARDWARE_LOOP("%0", "2", "mulh t0, t0, t0\nnop\n") : : "r"(n) : "t0"); break;
    case 1: return copy();
    case 2: return descend(n);
    case 3: __asm__ volatile("lw t0, 0(zero)" : : : "t0"); break;
    case 4: __asm__ volatile(".word 0xffffffff"); break;
    }
    return 0;
}

void net_reset(void *arena) { (void)arena; }
void *net_input(void *arena, int index) { return (char *)arena + index; }
const void *net_output(void *arena, int index) { return (char *)arena + index; }
size_t net_output_dim(const void *arena, int index, int axis) { return (void)arena, (size_t)(index + axis + 2); }
