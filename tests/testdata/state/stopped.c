/* A stepper that keeps the count of a driver's users: after both entry points have run, and after net_stop. */
#include "stepper.h"

#include <string.h>

int users;

int stepper_run(void *arena)
{
    char *const kept = stepper_input(arena, FED_BYTES);
    net_reset(arena);
    memset(net_prefill_input_tokens(arena), 0, NET_PREFILL_INPUT_TOKENS_BYTES);
    const int status = net_prefill_run(arena);
    kept[0] = (char)users;
    net_stop();
    kept[1] = (char)users;
    return status;
}
