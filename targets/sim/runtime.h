/* The imitated chip. It ends the program at the first use that a real one would not survive. */

#include <stdio.h>
#include <stdlib.h>
static void smelt_sim_require(int holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "%s\n", otherwise);
        exit(1);
    }
}

/* Whether a range of bytes lies in the scratchpad. */
static inline int smelt_sim_holds(const void *start, size_t bytes, const uint8_t *scratchpad, size_t size)
{
    return bytes <= size && (uintptr_t)start - (uintptr_t)scratchpad <= size - bytes;
}

static inline void smelt_sim_check_local(const void *operand, const uint8_t *scratchpad, size_t size)
{
    smelt_sim_require(smelt_sim_holds(operand, 1, scratchpad, size), "a kernel's operand is outside the scratchpad");
}

/* The runs of bytes that have been started, and not yet waited for: by the scratchpad's DMA, and by the outer one. */
static struct smelt_sim_queue {
    struct smelt_sim_run { uint8_t *to; const uint8_t *from; size_t bytes; } *runs;
    size_t count, room;
} smelt_sim_pending[2];

/* Poisons the destination. The source is not read until the wait. The inner memory is the DMA's nearer end. */
static void smelt_sim_copy(int dma, void *to, const void *from, int rows, int bytes, int to_pitch, int from_pitch,
                           int inbound, const uint8_t *inner, size_t size)
{
    struct smelt_sim_queue *const queue = &smelt_sim_pending[dma];

    smelt_sim_require(rows > 0 && bytes > 0, "a copy is empty");
    for (int row = 0; row < rows; row++) {
        const struct smelt_sim_run run = {
            (uint8_t *)to + row * to_pitch, (const uint8_t *)from + row * from_pitch, (size_t)bytes,
        };
        const uint8_t *const near = inbound ? run.to : run.from, *const far = inbound ? run.from : run.to;

        smelt_sim_require(smelt_sim_holds(near, run.bytes, inner, size) && !smelt_sim_holds(far, 1, inner, size),
                          dma ? "an outer copy must have one end in ram, and one outside"
                              : "a copy must have one end in the scratchpad, and one outside");
        if (queue->count == queue->room) {
            queue->room = 2 * queue->room + 64;
            queue->runs = realloc(queue->runs, queue->room * sizeof run);
            smelt_sim_require(queue->runs != NULL, "there is not enough memory for the queue of copies");
        }
        queue->runs[queue->count++] = run;
        memset(run.to, 0x7F, run.bytes); /* a huge number, or a NaN, in every type */
    }
}

/* Copies end in the reverse of their order, since none may rely on another. */
static void smelt_sim_wait(int dma)
{
    struct smelt_sim_queue *const queue = &smelt_sim_pending[dma];

    while (queue->count > 0) {
        const struct smelt_sim_run run = queue->runs[--queue->count];
        memcpy(run.to, run.from, run.bytes);
    }
}

#include <pthread.h>
typedef struct {
    int (*task)(const void *context, int core);
    const void *context;
    int core, status;
    pthread_t thread;
} smelt_sim_core;

static void *smelt_sim_start(void *argument)
{
    smelt_sim_core *const core = (smelt_sim_core *)argument;
    core->status = core->task(core->context, core->core);
    return NULL;
}

/* Gives each core a thread; or, if SMELT_SIM_ORDER is 1 or -1, runs them in turn, forwards or backwards. */
static int smelt_sim_fork(int (*task)(const void *, int), const void *context, int count)
{
#ifdef SMELT_SIM_ORDER
    const int order = SMELT_SIM_ORDER;
#else
    const int order = 0;
#endif
    smelt_sim_core *const cores = calloc((size_t)count, sizeof *cores);
    int status = 0;
    smelt_sim_require(cores != NULL, "there is not enough memory for the cores");
    for (int i = 0; i < count; i++) {
        cores[i].task = task, cores[i].context = context, cores[i].core = order < 0 ? count - 1 - i : i;
        if (order != 0 || i == count - 1) {
            smelt_sim_start(&cores[i]);
        } else {
            smelt_sim_require(pthread_create(&cores[i].thread, NULL, smelt_sim_start, &cores[i]) == 0, "cannot start a thread");
        }
    }
    for (int i = 0; i < count; i++) {
        if (order == 0 && i < count - 1) pthread_join(cores[i].thread, NULL);
        if (status == 0) status = cores[i].status;
    }
    free(cores);
    return status;
}
