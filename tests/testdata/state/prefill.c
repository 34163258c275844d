/* A stepper that is fed a prompt of STEPS tokens. It keeps the logits that follow it: first when it is shown a token at
 * a time, and then when all but the last are shown in chunks. */
#include "stepper.h"

#include <string.h>

int stepper_run(void *arena)
{
    enum { chunk = NET_PREFILL_INPUT_TOKENS_ELEMENTS };
    int64_t prompt[STEPS + chunk] = {0};
    memcpy(prompt, stepper_input(arena, 0), FED_BYTES);
    for (int in_chunks = 0; in_chunks < 2; in_chunks++) {
        int done = 0, status = 0;
        net_reset(arena);
        while (in_chunks && done < STEPS - 1 && !status) {
            memset((char *)arena + NET_STATE_BYTES, 0xA5, NET_ARENA_BYTES - NET_STATE_BYTES);
            memcpy(net_prefill_input_tokens(arena), prompt + done, NET_PREFILL_INPUT_TOKENS_BYTES);
            status = net_prefill_run(arena);
            done = done + chunk < STEPS ? done + chunk : STEPS - 1;
            *net_input_cache_length(arena) = done;
        }
        for (; done < STEPS && !status; done++) {
            *net_input_tokens(arena) = prompt[done];
            status = net_run(arena);
        }
        if (status) return status;
        char *const kept = (char *)stepper_input(arena, FED_BYTES) + in_chunks * NET_OUTPUT_LOGITS_BYTES;
        memcpy(kept, net_output_logits(arena), NET_OUTPUT_LOGITS_BYTES);
    }
    return 0;
}
