/* Sends notes in the board's output file, before the record of their run: -1 and a size in 64 bits each, then bytes. */
#include <stdarg.h>
#include <string.h>

#include "board/board.h"
#include "smelt_probe.h"

static void begin_note(size_t bytes)
{
    const int64_t head[2] = {-1, (int64_t)bytes};

    board_write(head, sizeof head);
}

#ifndef SMELT_PROBE_ACCOUNTS

void smelt_probe_trace(const void *data, int elements, int bits, int count, ...)
{
    const size_t bytes = (size_t)(((uint64_t)elements * (uint64_t)bits + 7) / 8);
    int32_t numbers[count];
    va_list arguments;

    va_start(arguments, count);
    for (int i = 0; i < count; i++) {
        numbers[i] = va_arg(arguments, int);
    }
    va_end(arguments);
    begin_note(sizeof numbers + bytes);
    board_write(numbers, sizeof numbers);
    board_write(data, bytes);
}

#else

static struct {
    uint64_t cost, laps;
} smelt_probe_accounts[SMELT_PROBE_ACCOUNTS];
static int charged;

/* Has no branch, so that it adds the same to every lap. */
void smelt_probe_charge(int account)
{
    const uint64_t cost = board_lap();

    smelt_probe_accounts[charged].cost += cost;
    smelt_probe_accounts[charged].laps++;
    charged = account;
}

void smelt_probe_settle(void)
{
    begin_note(sizeof smelt_probe_accounts);
    board_write(smelt_probe_accounts, sizeof smelt_probe_accounts);
    memset(smelt_probe_accounts, 0, sizeof smelt_probe_accounts);
}

#endif
