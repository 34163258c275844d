/* The test program for a chip without a debugger: runs the model on the vectors in vectors.c, and prints a verdict. */
#include <string.h>

#include "board.h"
#include "vectors.h"

static void print_number(const char *label, uint64_t value)
{
    char text[21], *digit = text + sizeof text - 1;

    *digit = 0;
    do {
        *--digit = (char)('0' + value % 10);
    } while ((value /= 10) > 0);
    board_print(label);
    board_print(digit);
}

static uint64_t element(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;

    while (size-- > 0) {
        value = value << 8 | bytes[size];
    }
    return value;
}

static size_t count_errors(const unsigned char *got, const struct board_expectation *expected)
{
    const size_t size = expected->element_bytes;
    const uint64_t sign = (uint64_t)1 << (8 * size - 1), all = 2 * sign - 1;
    size_t errors = 0;

    for (size_t at = 0; at < expected->count * size; at += size) {
        uint64_t rank = element(got + at, size);

        if (expected->encoding == BOARD_FLOAT && rank & sign) {
            rank ^= all;
        } else if (expected->encoding != BOARD_UNSIGNED) {
            rank ^= sign;
        }
        errors += ((rank - element(expected->least + at, size)) & all) > element(expected->spread + at, size);
    }
    return errors;
}

/* Returns whether the outputs are right. The checksum is FNV-1a of their bytes. */
static int passes(void *arena, const struct board_vectors *vectors)
{
    struct board_record record;
    size_t errors = 0, total = 0;
    uint32_t checksum = 2166136261u;

    board_model.reset(arena);
    for (int i = 0; i < board_model.input_count; i++) {
        if (board_model.tensors[i].bytes > 0) {
            memcpy(board_model.input(arena, i), vectors->inputs[i], board_model.tensors[i].bytes);
        }
    }
    record = board_measure(arena);
    if (record.status != 0) {
        print_number(": the model returned error ", (uint64_t)record.status);
        return 0;
    }
    for (int i = 0; i < board_model.output_count; i++) {
        const struct board_expectation *const expected = &vectors->outputs[i];
        const unsigned char *const got = (const unsigned char *)board_model.output(arena, i);

        errors += count_errors(got, expected), total += expected->count;
        for (size_t at = 0; at < expected->count * expected->element_bytes; at++) {
            checksum = (checksum ^ got[at]) * 16777619u;
        }
    }
    print_number(": errors ", errors);
    print_number(" of ", total);
    print_number(", checksum ", checksum);
    if (record.unit == BOARD_CYCLES || record.unit == BOARD_INSTRUCTIONS) {
        print_number(record.unit == BOARD_CYCLES ? ", cycles " : ", instructions ", record.cost);
    }
    return errors == 0;
}

int main(void)
{
    void *const arena = board_arena();
    int failed = 0;

    for (int i = 0; i < board_vector_count; i++) {
        print_number("set ", (uint64_t)i);
        failed |= !passes(arena, &board_vectors[i]);
        board_print("\n");
    }
    board_print(failed ? "FAILED\n" : "PASSED\n");
    board_exit(failed);
    return failed;
}
