/* What the test program needs from the model and from the board that it runs on. */
#ifndef SMELT_BOARD_H
#define SMELT_BOARD_H

#include <stddef.h>
#include <stdint.h>

#define BOARD_INPUT_FILE "input.bin"
#define BOARD_OUTPUT_FILE "output.bin"

/* The stack is filled with this word before a run. The lowest one that has changed shows how much was used. */
#define BOARD_STACK_PAINT 0x5AC3F00Du

struct board_tensor {
    size_t bytes;
    int rank;
};

/* The model, under names that do not depend on its own. */
struct board_model {
    void (*reset)(void *arena);
    void *(*input)(void *arena, int index);
    int (*run)(void *arena);
    const void *(*output)(void *arena, int index);
    size_t (*output_dim)(const void *arena, int index, int axis);
    int input_count, output_count;
    const struct board_tensor *tensors; /* the inputs, then the outputs */
    size_t arena_bytes, arena_align;
    void *static_arena;                 /* on bare metal only */
    size_t stack_bytes;
};

extern const struct board_model board_model;

/* With BOARD_MISCOUNTED the counter has failed its check, and the cost is what it gave for the loop. */
enum board_unit { BOARD_NANOSECONDS, BOARD_INSTRUCTIONS, BOARD_CYCLES, BOARD_UNCOUNTED, BOARD_MISCOUNTED };

/* The outcome of one run, as it is written to the output file. */
struct board_record {
    int64_t status;
    uint64_t unit, cost, stack_bytes;
};

void *board_arena(void);

/* Runs the model once. */
struct board_record board_measure(void *arena);

/* Returns the cost since the last call, in the unit of board_measure. Only a profile needs it. */
uint64_t board_lap(void);

/* Opens the input file, or goes back to its start. Returns 0 if there is none. */
int board_rewind(void);

/* Returns 0 if the input file has fewer bytes left. */
int board_read(void *data, size_t bytes);

void board_write(const void *data, size_t bytes);
void board_print(const char *text);

/* Closes the output file and ends the program. */
void board_exit(int status);

/* On bare metal, start-up code calls these with an empty stack: after reset, and after a fault. */
void board_start(void);
void board_fault(uintptr_t pc, uint32_t cause, uintptr_t sp);

/* On bare metal a board may define this, to set up its clocks, caches and pins. It is called before main. */
void board_set_up(void);

/* A board with a serial port defines these. Each waits for as long as it takes. */
uint8_t board_serial_get(void);
void board_serial_put(uint8_t byte);

#endif
