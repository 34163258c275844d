/* Writes all outputs of five runs, which are floats: two after a reset, one after another, and two from one seed. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

static void run(void *arena)
{
    if (net_run(arena) != 0) {
        exit(1);
    }
    for (int i = 0; i < NET_OUTPUT_COUNT; i++) {
        fwrite(net_output(arena, i), sizeof(float), net_output_dim(arena, i, 0) * net_output_dim(arena, i, 1), stdout);
    }
}

int main(void)
{
    void *arena = malloc(NET_ARENA_BYTES);

    net_reset(arena);
    run(arena);
    run(arena);
    net_reset(arena);
    run(arena);
    for (int i = 0; i < 2; i++) {
        net_seed(arena, 1);
        run(arena);
    }
    free(arena);
    return 0;
}
