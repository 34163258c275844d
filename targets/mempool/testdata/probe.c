/* Stands in for a model whose input is two int32: the number of an experiment, and its parameter. */
#include "net.h"

#include "board/cluster.h"

#define REPEAT(count, body, operand) \
    __asm__ volatile("1: " body "\n addi %0, %0, -1\n bnez %0, 1b" : "+r"(count) : "r"(operand) : "t0", "memory")

static int staircase(const void *context, int core)
{
    int count = *(const int *)context * (core == 5 ? 20 : core + 1);

    REPEAT(count, "", 0);
    return 0;
}

static int descend(int depth)
{
    volatile int frame[8] = {depth};

    return depth > 0 ? descend(depth - 1) + frame[1] : 0;
}

static int overflow(const void *context, int core)
{
    return core == *(const int *)context ? descend(30) : 0;
}

static int fail(const void *context, int core)
{
    return core == *(const int *)context ? NET_ERROR_INDEX : 0;
}

static int idle(const void *context, int core) { return (void)context, (void)core, 0; }

/* Queues three rows behind a transfer. When a task on so many cores has ended, all but the last must have arrived. */
static int overlap(int cores)
{
    static const char rows[] = "abcd";
    extern char link_l1_start[];
    volatile smelt_mempool_mailbox *const mailbox = SMELT_MEMPOOL_MAILBOX;
    const volatile char *const to = link_l1_start;

    SMELT_MEMPOOL_REGISTER(SMELT_DMA_BYTES) = 1;
    smelt_mempool_start_dma((uintptr_t)to, (uintptr_t)rows);
    mailbox->queue[mailbox->queued++] = (smelt_mempool_copy){(uintptr_t)to + 1, (uintptr_t)rows + 1, 3, 1, 1, 1};
    smelt_mempool_fork(idle, 0, cores);
    if (mailbox->queued != 0 || to[0] != 'a' || to[2] != 'c' || to[3] == 'd') return NET_ERROR_INDEX;
    smelt_mempool_await_dma();
    return to[3] == 'd' ? 0 : NET_ERROR_SHAPE;
}

int net_run(void *arena)
{
    int n = ((const int *)arena)[1];

    smelt_mempool_begin();
    switch (*(const int *)arena) {
    case 0: REPEAT(n, "nop", 0); break;
    case 1: REPEAT(n, ".insn r 0x57, 1, 0x5c, t0, t0, t0\n lw t0, 0(%1)\n .insn r 0x33, 0, 0x21, t0, t0, t0", arena); break;
    case 2: REPEAT(n, "sw t0, 0(%1)\n csrr t0, mhartid", SMELT_DMA_SOURCE); break;
    case 3: REPEAT(n, "sw zero, 0(%1)\n wfi", SMELT_MEMPOOL_WAKE); break;
    case 4: return smelt_mempool_fork(staircase, &n, 16);
    case 5: return smelt_mempool_fork(overflow, &n, 16);
    case 6: return smelt_mempool_fork(fail, &n, 16);
    case 7: smelt_mempool_sleep(); break;
    case 8: REPEAT(n, "lw t0, 0(%1)", 0x10000); break;
    case 9: REPEAT(n, ".insn r 0x57, 1, 0x7f, t0, t0, t0", 0); break;
    case 10: REPEAT(n, ".insn r 0x57, 1, 0x5c, t0, t0, t0\n lw t0, 1(%1)", arena); break;
    case 11: return overlap(n);
    case 12: return SMELT_MEMPOOL_REGISTER(SMELT_MEMPOOL_CACHE_END) > (uintptr_t)net_run ? 0 : NET_ERROR_INDEX;
    }
    return 0;
}

void net_reset(void *arena) { (void)arena; }
void *net_input(void *arena, int index) { return (char *)arena + index; }
const void *net_output(void *arena, int index) { return (char *)arena + index; }
size_t net_output_dim(const void *arena, int index, int axis) { return (void)arena, (size_t)(index + axis + 2); }
