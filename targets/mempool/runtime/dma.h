/* Copies between L1 and L2. board/cluster.h has the queue. */

/* Copies at once. The engine takes one run of bytes at a time, so the core that feeds it has nothing to do but wait. */
__attribute__((noinline))
static void smelt_dma(void *to, const void *from, int rows, int bytes, int to_pitch, int from_pitch)
{
    uintptr_t source = (uintptr_t)from, destination = (uintptr_t)to;

    SMELT_MEMPOOL_REGISTER(SMELT_DMA_BYTES) = (uint32_t)bytes;
    do {
        smelt_mempool_start_dma(destination, source);
        source += (uintptr_t)from_pitch, destination += (uintptr_t)to_pitch;
        smelt_mempool_await_dma();
    } while (--rows > 0);
}

/* Starts a copy, or queues it. The queue may take the bytes between the mailbox and the scratchpad. */
__attribute__((noinline))
static void smelt_dma_later(void *to, const void *from, int rows, int bytes, int to_pitch, int from_pitch,
                            uintptr_t scratchpad)
{
    volatile smelt_mempool_mailbox *const mailbox = SMELT_MEMPOOL_MAILBOX;
    uintptr_t source = (uintptr_t)from, destination = (uintptr_t)to;
    volatile smelt_mempool_copy *copy;

    if (!mailbox->copying) {
        SMELT_MEMPOOL_REGISTER(SMELT_DMA_BYTES) = (uint32_t)bytes;
        smelt_mempool_start_dma(destination, source);
        mailbox->copying = 1;
        if (--rows == 0) return;
        source += (uintptr_t)from_pitch, destination += (uintptr_t)to_pitch;
    }
    if ((uintptr_t)&mailbox->queue[mailbox->queued + 1] > scratchpad) smelt_mempool_feed_dma();
    copy = &mailbox->queue[mailbox->queued++];
    copy->to = destination, copy->from = source, copy->rows = rows, copy->bytes = bytes;
    copy->to_pitch = to_pitch, copy->from_pitch = from_pitch;
}

__attribute__((noinline))
static void smelt_dma_wait(void)
{
    volatile smelt_mempool_mailbox *const mailbox = SMELT_MEMPOOL_MAILBOX;

    if (mailbox->copying) {
        smelt_mempool_feed_dma();
        smelt_mempool_await_dma();
        mailbox->copying = 0;
    }
}

/* A run that fails leaves no copy under way. No core is busy when core 0 has returned from its tasks. */
#define SMELT_CHECK(call) do { \
    const int status = (call); \
    if (status) { \
        if (!SMELT_MEMPOOL_MAILBOX->busy) smelt_dma_wait(); \
        return status; \
    } \
} while (0)
