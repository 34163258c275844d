/* The test program: runs the model on input.bin and writes output.bin. Numbers are little-endian.
 *
 * input.bin:  the bytes of each input, then optionally the number of runs in 32 bits.
 * output.bin: a board_record for each run; then, for each output, its extents in 64 bits each and its bytes.
 *
 * Each of those runs follows a reset. Later ones, which do not, may come after them. In input.bin such a run is a
 * byte 1 and then, for each input, a byte 1 and its bytes, or a byte 0 to keep it. In output.bin it is a board_record
 * and the outputs. */
#include <string.h>

#include "board.h"

/* Fills the arena, so that a kernel that reads what nothing wrote gives a wrong answer. */
#define POISON 0xA5

static void fail(const char *reason)
{
    board_print(reason);
    board_exit(1);
}

/* Returns the number of runs that the input file asks for. */
static uint32_t load_inputs(void *arena, int found)
{
    uint32_t runs;

    if (!found) {
        board_print("there is no " BOARD_INPUT_FILE ", so all inputs are zero\n");
    }
    for (int i = 0; i < board_model.input_count; i++) {
        void *input = board_model.input(arena, i);
        const size_t bytes = board_model.tensors[i].bytes;

        if (bytes > 0 && !found) {
            memset(input, 0, bytes);
        } else if (bytes > 0 && !board_read(input, bytes)) {
            fail(BOARD_INPUT_FILE " is too short for the model's inputs\n");
        }
    }
    return found && board_read(&runs, sizeof runs) ? runs : 1;
}

/* Returns whether the input file has a later run. */
static int load_later_inputs(void *arena)
{
    unsigned char is_given;

    if (!board_read(&is_given, 1)) {
        return 0;
    }
    for (int i = 0; i < board_model.input_count; i++) {
        const size_t bytes = board_model.tensors[i].bytes;

        if (!board_read(&is_given, 1) || (is_given && bytes > 0 && !board_read(board_model.input(arena, i), bytes))) {
            fail(BOARD_INPUT_FILE " ends within a run\n");
        }
    }
    return 1;
}

static void run(void *arena)
{
    const struct board_record record = board_measure(arena);

    board_write(&record, sizeof record);
    if (record.status != 0) {
        fail("the model returned an error\n");
    }
}

static void store_outputs(void *arena)
{
    const struct board_tensor *outputs = board_model.tensors + board_model.input_count;

    for (int i = 0; i < board_model.output_count; i++) {
        for (int axis = 0; axis < outputs[i].rank; axis++) {
            const uint64_t extent = board_model.output_dim(arena, i, axis);
            board_write(&extent, sizeof extent);
        }
        if (outputs[i].bytes > 0) {
            board_write(board_model.output(arena, i), outputs[i].bytes);
        }
    }
}

int main(void)
{
    void *arena = board_arena();
    uint32_t runs, done = 0;
    int has_input;

    memset(arena, POISON, board_model.arena_bytes);
    do {
        board_model.reset(arena);
        has_input = board_rewind();
        runs = load_inputs(arena, has_input);
        run(arena);
    } while (++done < runs);
    store_outputs(arena);
    while (has_input && load_later_inputs(arena)) {
        run(arena);
        store_outputs(arena);
    }
    board_exit(0);
    return 0;
}
