/* What compare.py calls in a library that has a compiled model. */
#include <string.h>

#include "net.h"

/* Runs the model so many times, each with the copying of its inputs, and returns its status. */
int repeat(void *arena, const void *const *inputs, const size_t *bytes, int runs)
{
    int status = 0;

    while (runs-- > 0 && status == 0) {
        for (int i = 0; i < NET_INPUT_COUNT; i++) memcpy(net_input(arena, i), inputs[i], bytes[i]);
        status = net_run(arena);
    }
    return status;
}
