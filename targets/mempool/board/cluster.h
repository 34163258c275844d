/* How core 0 shares work with the others. They sleep in smelt_mempool_serve until it posts a task in the mailbox. */
#pragma once

#include <stdint.h>

#include "chip.h"
#include "registers.h"

/* Rows that the DMA engine has yet to be given. */
typedef struct {
    uintptr_t to, from;
    int rows, bytes, to_pitch, from_pitch;
} smelt_mempool_copy;

/* It lies in L1, which alone has atomic operations, just above the stacks. */
typedef struct {
    int (*task)(const void *context, int core);
    const void *context;
    int count, status;
    int busy; /* the cores that have yet to report */
    int copying; /* a transfer has been started, and nobody has waited for it */
    int queued, feeder; /* the length of the queue, and whether a task has left it to the first core that is free */
    smelt_mempool_copy queue[];
} smelt_mempool_mailbox;
#define SMELT_MEMPOOL_MAILBOX ((volatile smelt_mempool_mailbox *)(SMELT_MEMPOOL_CORES * SMELT_MEMPOOL_STACK_BYTES))

static inline void smelt_mempool_fence(void) { __asm__ volatile("fence" ::: "memory"); }

/* Takes up one wake-up, and waits for it if it has not come yet. */
static inline void smelt_mempool_sleep(void) { __asm__ volatile("wfi" ::: "memory"); }

/* Nobody clears L1. */
static inline void smelt_mempool_begin(void)
{
    volatile smelt_mempool_mailbox *const mailbox = SMELT_MEMPOOL_MAILBOX;

    mailbox->busy = 0, mailbox->copying = 0, mailbox->queued = 0;
}

/* The engine must be idle, and have the number of bytes. */
static inline void smelt_mempool_start_dma(uintptr_t to, uintptr_t from)
{
    SMELT_MEMPOOL_REGISTER(SMELT_DMA_SOURCE) = from;
    SMELT_MEMPOOL_REGISTER(SMELT_DMA_DESTINATION) = to;
    smelt_mempool_fence();
    (void)SMELT_MEMPOOL_REGISTER(SMELT_DMA_START);
    smelt_mempool_fence();
}

static inline void smelt_mempool_await_dma(void)
{
    while (!SMELT_MEMPOOL_REGISTER(SMELT_DMA_DONE)) {}
    __asm__ volatile("" ::: "memory");
}

/* Empties the queue, whose rows each follow a transfer. The last is left under way. */
__attribute__((noinline, unused))
static void smelt_mempool_feed_dma(void)
{
    volatile smelt_mempool_mailbox *const mailbox = SMELT_MEMPOOL_MAILBOX;

    for (int i = 0, count = mailbox->queued; i < count; i++) {
        smelt_mempool_copy copy = mailbox->queue[i];

        do {
            smelt_mempool_await_dma();
            SMELT_MEMPOOL_REGISTER(SMELT_DMA_BYTES) = (uint32_t)copy.bytes;
            smelt_mempool_start_dma(copy.to, copy.from);
            copy.to += (uintptr_t)copy.to_pitch, copy.from += (uintptr_t)copy.from_pitch;
        } while (--copy.rows > 0);
    }
    mailbox->queued = 0;
}

/* Does a core's share of the posted task. The first to finish feeds the DMA engine, and the last wakes
 * core 0. */
__attribute__((always_inline))
static inline void smelt_mempool_work(int core)
{
    volatile smelt_mempool_mailbox *const mailbox = SMELT_MEMPOOL_MAILBOX;

    if (core < mailbox->count) {
        const int status = mailbox->task(mailbox->context, core);
        if (status) mailbox->status = status;
    }
    if (mailbox->feeder && __atomic_exchange_n(&mailbox->feeder, 0, __ATOMIC_RELAXED)) smelt_mempool_feed_dma();
    smelt_mempool_fence();
    if (__atomic_fetch_add(&mailbox->busy, -1, __ATOMIC_RELAXED) == 1) SMELT_MEMPOOL_REGISTER(SMELT_MEMPOOL_WAKE) = 0;
}

/* What every core but the first runs, for ever. */
static inline void smelt_mempool_serve(int core)
{
    for (;;) {
        smelt_mempool_sleep();
        smelt_mempool_work(core);
    }
}

/* Runs a task on the first cores, and returns when all have finished. A few are woken one by one. Many are woken with
 * all the others, which must then report too, lest they take the next task for this one. If copies are queued, one
 * more core is woken for them. */
__attribute__((noinline, unused))
static int smelt_mempool_fork(int (*task)(const void *, int), const void *context, int count)
{
    volatile smelt_mempool_mailbox *const mailbox = SMELT_MEMPOOL_MAILBOX;
    const int few = count <= SMELT_MEMPOOL_CORES / 8, feeder = mailbox->queued > 0;

    mailbox->task = task, mailbox->context = context, mailbox->count = count, mailbox->status = 0;
    mailbox->feeder = feeder, count += feeder;
    mailbox->busy = few ? count : SMELT_MEMPOOL_CORES;
    smelt_mempool_fence();
    if (few) {
        for (int core = count - 1; core > 0; core--) SMELT_MEMPOOL_REGISTER(SMELT_MEMPOOL_WAKE) = (uint32_t)core;
    } else {
        SMELT_MEMPOOL_REGISTER(SMELT_MEMPOOL_WAKE) = SMELT_MEMPOOL_ALL_CORES;
        smelt_mempool_sleep();
    }
    smelt_mempool_work(0);
    smelt_mempool_sleep();
    return mailbox->status;
}
