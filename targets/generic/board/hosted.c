/* The board of a POSIX system, or of Windows with MinGW: files by stdio, and cost by the monotonic clock. */
#define _POSIX_C_SOURCE 200112L

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "board.h"

#ifdef _WIN32
#include <malloc.h>
#include <windows.h>
#define posix_memalign(result, align, bytes) ((*(result) = _aligned_malloc((bytes) ? (bytes) : 1, align)) == NULL)
#define free _aligned_free
#endif

/* The painted stack lies outside any frame, where AddressSanitizer must not check it. */
#define UNCHECKED __attribute__((noinline, no_sanitize_address))

static FILE *input, *output;
static void *heap_arena;
static volatile uintptr_t painted_bottom, painted_top;

static void fail(const char *subject)
{
    perror(subject);
    exit(1);
}

/* An allocation of the exact size lets AddressSanitizer see a step past either end. */
void *board_arena(void)
{
    const size_t align = board_model.arena_align < sizeof(void *) ? sizeof(void *) : board_model.arena_align;

    if (posix_memalign(&heap_arena, align, board_model.arena_bytes) != 0) {
        board_print("there is not enough memory for the arena\n");
        exit(1);
    }
    return heap_arena;
}

static uint64_t now(void)
{
#ifdef _WIN32
    LARGE_INTEGER ticks, hertz;

    QueryPerformanceFrequency(&hertz);
    QueryPerformanceCounter(&ticks);
    return (uint64_t)((double)ticks.QuadPart * 1e9 / (double)hertz.QuadPart);
#else
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
#endif
}

uint64_t board_lap(void)
{
    static uint64_t last;
    const uint64_t start = last;

    last = now();
    return last - start;
}

/* Paints the stack that the caller's next call will use. Its top is above the two words of this frame's record. */
UNCHECKED static int paint(void *unused)
{
    const size_t words = board_model.stack_bytes / sizeof(uint32_t) + 1;
    volatile uint32_t area[words];

    (void)unused;
    for (size_t i = 0; i < words; i++) {
        area[i] = BOARD_STACK_PAINT;
    }
    painted_bottom = (uintptr_t)area;
    painted_top = (uintptr_t)__builtin_frame_address(0) + 2 * sizeof(void *);
    return 0;
}

/* Calls a function below the stack that reading the clock needs. */
UNCHECKED static int call_deeper(int (*volatile function)(void *), void *arena)
{
    volatile int gap[256];

    gap[0] = function(arena);
    return gap[0];
}

UNCHECKED struct board_record board_measure(void *arena)
{
    struct board_record record = {0, BOARD_NANOSECONDS, 0, 0};
    static uint64_t stack_bytes;
    uintptr_t reached;
    uint64_t start;

    (void)now(); /* The first call may run the dynamic linker. */
    if (stack_bytes == 0) { /* Painting empties the nearest cache, so repeats go without. */
        call_deeper(paint, arena);
    }
    start = now();
    record.status = call_deeper(board_model.run, arena);
    record.cost = now() - start;
    record.stack_bytes = stack_bytes;
    if (stack_bytes > 0) {
        return record;
    }
    for (reached = painted_bottom; reached < painted_top && *(volatile uint32_t *)reached == BOARD_STACK_PAINT;) {
        reached += sizeof(uint32_t);
    }
    if (reached == painted_bottom) {
        board_print("stack overflow\n");
        exit(1);
    }
    record.stack_bytes = stack_bytes = painted_top - reached;
    return record;
}

int board_rewind(void)
{
    if (input == NULL) {
        input = fopen(BOARD_INPUT_FILE, "rb");
    }
    return input != NULL && fseek(input, 0, SEEK_SET) == 0;
}

int board_read(void *data, size_t bytes)
{
    return fread(data, 1, bytes, input) == bytes;
}

void board_write(const void *data, size_t bytes)
{
    if (output == NULL) {
        output = fopen(BOARD_OUTPUT_FILE, "wb");
    }
    if (output == NULL || fwrite(data, 1, bytes, output) != bytes) {
        fail(BOARD_OUTPUT_FILE);
    }
}

void board_print(const char *text)
{
    fputs(text, stderr);
}

void board_exit(int status)
{
    if (output != NULL && fclose(output) != 0) {
        fail(BOARD_OUTPUT_FILE);
    }
    free(heap_arena);
    exit(status);
}
