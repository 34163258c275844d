/* The board of a system with no operating system: files by semihosting, and cost by the processor's counter.
 *
 * The processor's family supplies cpu.h, a linker script, and start-up code that calls board_start and board_fault. */
#include <string.h>

#include "board.h"
#include "cpu.h"

extern char link_data_image[], link_data_start[], link_data_end[], link_bss_start[], link_bss_end[];
extern uint32_t link_stack_limit[];

int main(void);

#if defined(BOARD_COUNTS_CYCLES)
#define UNIT BOARD_CYCLES
#define count_between cpu_cycles_between
#elif defined(BOARD_COUNTS_NOTHING)
#define UNIT BOARD_UNCOUNTED
#define cpu_read_counter() ((struct cpu_counter){0})
#define count_between(before, after) ((void)(before), (void)(after), 0u)
#else
#define UNIT BOARD_INSTRUCTIONS
#define count_between cpu_instructions_between
#endif

/* What the counter may give for LOOP_TURNS turns of a subtraction and a branch. */
#define LOOP_TURNS 1000u
#if !defined(__thumb__) && !defined(__riscv)
enum { LOOP_LEAST = LOOP_TURNS, LOOP_MOST = 1000 * LOOP_TURNS }; /* The loop is in C, and so of no known length. */
#elif defined(BOARD_LOOP_CYCLES)
enum { LOOP_LEAST = BOARD_LOOP_CYCLES * 98 / 100, LOOP_MOST = BOARD_LOOP_CYCLES * 102 / 100 };
#elif defined(BOARD_COUNTS_CYCLES)
enum { LOOP_LEAST = LOOP_TURNS * 98 / 100, LOOP_MOST = 32 * LOOP_TURNS };
#else
enum { LOOP_LEAST = 2 * LOOP_TURNS - 2, LOOP_MOST = 2 * LOOP_TURNS + 2 };
#endif

#ifndef BOARD_SERIAL_BAUD /* With it, smelt_serial.c takes the place of semihosting. */

enum { SYS_OPEN = 1, SYS_CLOSE = 2, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_SEEK = 10 };
enum { MODE_READ_BINARY = 1, MODE_WRITE_BINARY = 5 };
enum { SYS_EXIT = 24, SYS_EXIT_EXTENDED = 32, APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

/* Semihosting handles. That of an open file may be any number but these two. */
enum { NEVER_OPENED = 0, OPEN_FAILED = -1 };
static intptr_t input, output;

static int is_open(intptr_t handle)
{
    return handle != NEVER_OPENED && handle != OPEN_FAILED;
}

static intptr_t request(int operation, uintptr_t first, uintptr_t second, uintptr_t third)
{
    const uintptr_t arguments[3] = {first, second, third};

    return cpu_semihost(operation, arguments);
}

int board_rewind(void)
{
    if (!is_open(input)) {
        input = request(SYS_OPEN, (uintptr_t)BOARD_INPUT_FILE, MODE_READ_BINARY, sizeof BOARD_INPUT_FILE - 1);
    }
    return is_open(input) && request(SYS_SEEK, (uintptr_t)input, 0, 0) == 0;
}

int board_read(void *data, size_t bytes)
{
    /* A host may fill only a part, and tells how many bytes it has left unfilled. */
    for (const uintptr_t end = (uintptr_t)data + bytes; bytes > 0;) {
        const size_t unfilled = (size_t)request(SYS_READ, (uintptr_t)input, end - bytes, bytes);

        if (unfilled >= bytes) {
            return 0;
        }
        bytes = unfilled;
    }
    return 1;
}

void board_write(const void *data, size_t bytes)
{
    if (!is_open(output)) {
        output = request(SYS_OPEN, (uintptr_t)BOARD_OUTPUT_FILE, MODE_WRITE_BINARY, sizeof BOARD_OUTPUT_FILE - 1);
    }
    if (!is_open(output) || request(SYS_WRITE, (uintptr_t)output, (uintptr_t)data, bytes) != 0) {
        board_print("cannot write " BOARD_OUTPUT_FILE "\n");
        board_exit(1);
    }
}

void board_print(const char *text)
{
    cpu_semihost(SYS_WRITE0, text);
}

void board_exit(int status)
{
    if (is_open(output)) {
        request(SYS_CLOSE, (uintptr_t)output, 0, 0);
    }
    for (;;) {
        /* The extended call is optional. The plain one has no status, and on 32 bits takes its reason as a value. */
        request(SYS_EXIT_EXTENDED, APPLICATION_EXIT, (uintptr_t)status, 0);
        cpu_semihost(SYS_EXIT, (const void *)(uintptr_t)(status == 0 ? APPLICATION_EXIT : RUN_TIME_ERROR));
    }
}

#endif

static void print_hex(const char *label, uint32_t value)
{
    char text[] = "0x00000000";

    for (char *digit = text + 9; value != 0; value >>= 4) {
        *digit-- = "0123456789abcdef"[value & 15];
    }
    board_print(label);
    board_print(text);
}

static void stack_overflow(void)
{
    board_print("stack overflow\n");
    board_exit(1);
}

void board_fault(uintptr_t pc, uint32_t cause, uintptr_t sp)
{
    if (sp <= (uintptr_t)link_stack_limit) {
        stack_overflow();
    }
    print_hex("fault at pc ", pc);
    print_hex(", " CPU_CAUSE_REGISTER " ", cause);
    board_print("\n");
    board_exit(1);
}

__attribute__((weak)) void board_set_up(void)
{
}

void board_start(void)
{
    memcpy(link_data_start, link_data_image, (uintptr_t)link_data_end - (uintptr_t)link_data_start);
    memset(link_bss_start, 0, (uintptr_t)link_bss_end - (uintptr_t)link_bss_start);
    board_set_up();
    board_exit(main());
}

void *board_arena(void)
{
    return board_model.static_arena;
}

/* The subtraction, whose own cost varies, falls between one lap and the next. */
uint64_t board_lap(void)
{
    static struct cpu_counter start;
    const struct cpu_counter end = cpu_read_counter();
    const volatile uint64_t cost = count_between(start, end);

    start = cpu_read_counter();
    return cost;
}

/* Kept whole and apart, so that the same instructions surround whichever function it is given. */
__attribute__((noinline)) static struct board_record observe(int (*volatile function)(void *), void *arena)
{
    struct board_record record = {0, UNIT, 0, 0};
    struct cpu_counter before, after;
    volatile uint32_t *const top = cpu_stack_pointer();
    volatile uint32_t *word;

    for (word = link_stack_limit; word < top; word++) {
        *word = BOARD_STACK_PAINT;
    }
    before = cpu_read_counter();
    record.status = function(arena);
    after = cpu_read_counter();
    for (word = link_stack_limit; word < top && *word == BOARD_STACK_PAINT;) {
        word++;
    }
    if (word == link_stack_limit) {
        stack_overflow();
    }
    record.stack_bytes = (uintptr_t)top - (uintptr_t)word;
    record.cost = count_between(before, after);
    return record;
}

__attribute__((noinline)) static uint64_t count_loop(volatile uint32_t turns)
{
    const struct cpu_counter before = cpu_read_counter();
    uint32_t left = turns;

#if defined(__thumb__)
    __asm__ volatile(".syntax unified\n\t.balign 4\n1: subs %0, #1\n\tbne 1b" : "+l"(left) : : "cc", "memory");
#elif defined(__riscv)
    __asm__ volatile(".balign 4\n1: addi %0, %0, -1\n\tbnez %0, 1b" : "+r"(left) : : "memory");
#else
    while (left-- > 0) {
        (void)turns;
    }
#endif
    return count_between(before, cpu_read_counter());
}

/* Returns the count of LOOP_TURNS turns. It is taken once, before the model can have started another core. */
static uint32_t loop_count(void)
{
    static uint32_t count, is_known;

    if (!is_known) {
        uint64_t once;

        count_loop(2); /* fills the caches */
        once = count_loop(LOOP_TURNS);
        count = (uint32_t)(count_loop(2 * LOOP_TURNS) - once);
        is_known = 1;
    }
    return count;
}

/* Counts from the model's first instruction to its return, both included. */
struct board_record board_measure(void *arena)
{
    struct board_record record;
    uint64_t empty;
    uint32_t loop;

#ifdef BOARD_COUNTS_CYCLES
    cpu_start_counter();
#endif
    loop = loop_count();
    empty = observe(cpu_return, arena).cost;
    record = observe(board_model.run, arena);
    record.cost = record.cost < empty ? 1 : record.cost - empty + 1;
    if (UNIT != BOARD_UNCOUNTED && (loop < LOOP_LEAST || loop > LOOP_MOST)) {
        record.unit = BOARD_MISCOUNTED;
        record.cost = loop;
    }
    return record;
}
