/* The cores: their memory, their turns and their clocks.
 *
 * To find races, define MONITOR_REVERSE, which runs the cores in the opposite order, and MONITOR_TURN, the hundreds of
 * instructions after which a core must give way to the next. */
#include "monitor.h"

#include "cluster.h"
#include "cpu.h"

#ifndef MONITOR_TURN
#define MONITOR_TURN 10000000 /* short enough for 32 bits of minstret */
#endif

#ifdef MONITOR_REVERSE
#define STEP (SMELT_MEMPOOL_CORES - 1)
#else
#define STEP 1
#endif

#define READ_CSR(name) __extension__({ uint32_t value; __asm__ volatile("csrr %0, " #name : "=r"(value)); value; })
#define WRITE_CSR(name, value) __asm__ volatile("csrw " #name ", %0" : : "r"(value) : "memory")

#define TIME (*(volatile uint64_t *)0x0200BFF8)
#define ALARM (*(volatile uint64_t *)0x02004000)
#define CAUSE_TIMER 0x80000007u

enum { CAUSE_ILLEGAL = 2, CAUSE_LOAD_PAGE = 13, CAUSE_STORE_PAGE = 15 };
enum { WFI = 0x10500073, CSR_CYCLE = 0xB00, CSR_CYCLE_HIGH = 0xB80, CSR_HART = 0xF14 };
enum { PAGE = 4096, LARGE_PAGE = 4 << 20, PAGE_TABLE = 0x01, PAGE_DATA = 0xD7, PAGE_CODE = 0xDF };
enum { MOST_PULSES = 7, STACK_WORDS = SMELT_MEMPOOL_STACK_BYTES / 4 };

/* The instructions of monitor_entry.S between its two readings of minstret. */
enum { TRAP_INSTRUCTIONS = 7 };

extern char link_l1_start[], link_l1_end[], link_l2_end[];

static uint32_t l1[LARGE_PAGE / 4] __attribute__((aligned(PAGE)));
static uint32_t root_table[1024] __attribute__((aligned(PAGE))), l1_table[1024] __attribute__((aligned(PAGE)));
static struct core cores[SMELT_MEMPOOL_CORES];
static uint32_t running, neighbour_digest;

void monitor_print(const char *text)
{
    cpu_debugger(4, text);
}

void monitor_exit(uint32_t status)
{
    const uint32_t arguments[] = {0x20026, status};

    for (;;) {
        cpu_debugger(32, arguments);
    }
}

static void print_hex(const char *label, uint32_t value)
{
    char text[9] = {0};

    for (int i = 7; i >= 0; i--, value >>= 4) {
        text[i] = "0123456789abcdef"[value & 15];
    }
    monitor_print(label);
    monitor_print(" 0x");
    monitor_print(text);
}

/* A stack that overflows runs into that of the core below, which nothing else changes during this core's turn. */
static uint32_t digest_neighbour(void)
{
    uint32_t digest = 0;

    for (uint32_t i = 0; running > 0 && i < STACK_WORDS; i++) {
        digest = digest * 33 + l1[(running - 1) * STACK_WORDS + i];
    }
    return digest;
}

static void check_stack(void)
{
    if ((int32_t)cores[running].x[2] < (int32_t)(running * SMELT_MEMPOOL_STACK_BYTES) ||
        digest_neighbour() != neighbour_digest) {
        monitor_print("\nstack overflow\n");
        monitor_exit(1);
    }
}

void monitor_fault(const char *reason, uint32_t value)
{
    check_stack();
    print_hex("\nfault at pc", cores[running].pc);
    print_hex(" on core", running);
    monitor_print(": ");
    print_hex(reason, value);
    monitor_print("\n");
    monitor_exit(1);
}

void *monitor_memory(uint32_t address, uint32_t bytes)
{
    const int in_l2 = address >= MONITOR_L2_START;
    const uint32_t end = (uintptr_t)(in_l2 ? link_l2_end : link_l1_end);

    if (address > end || bytes > end - address) {
        return 0;
    }
    return in_l2 ? (char *)address : (char *)l1 + address;
}

static void pulse(struct core *core, uint64_t time)
{
    core->woken = core->woken > time ? core->woken : time;
    if (core->asleep) {
        core->asleep = 0;
        core->clock = core->clock > time ? core->clock : time;
    } else if (++core->pulses > MOST_PULSES) {
        monitor_fault("a wake-up is lost on core", (uint32_t)(core - cores));
    }
}

/* To wake core 0, or all, ends a barrier: it happens when the slowest core has arrived, whichever ran last here. */
void monitor_wake(uint32_t core)
{
    uint64_t time = cores[running].clock;

    for (uint32_t i = 0; (core == 0 || core == SMELT_MEMPOOL_ALL_CORES) && i < SMELT_MEMPOOL_CORES; i++) {
        time = time > cores[i].clock ? time : cores[i].clock;
    }
    if (core == SMELT_MEMPOOL_ALL_CORES) {
        for (uint32_t i = 0; i < SMELT_MEMPOOL_CORES; i++) {
            pulse(&cores[i], time);
        }
    } else if (core < SMELT_MEMPOOL_CORES) {
        pulse(&cores[core], time);
    } else {
        monitor_fault("there is no core", core);
    }
}

static void give_way(void)
{
    uint32_t next = running;

    check_stack();
    do {
        next = (next + STEP) % SMELT_MEMPOOL_CORES;
    } while (cores[next].asleep && next != running);
    if (cores[next].asleep) {
        monitor_fault("deadlock: all cores sleep, of", SMELT_MEMPOOL_CORES);
    }
    running = next;
    neighbour_digest = digest_neighbour();
}

static void sleep(struct core *core)
{
    if (core->pulses > 0) {
        core->pulses--;
        core->clock = core->clock > core->woken ? core->clock : core->woken;
    } else {
        core->asleep = 1;
        give_way();
    }
}

static uint32_t read_csr(const struct core *core, uint32_t word)
{
    const uint32_t is_read = FUNCT3(word) == 2 && RS1(word) == 0;

    switch (is_read ? word >> 20 : 0) {
    case CSR_HART: return running;
    case CSR_CYCLE: return (uint32_t)core->clock;
    case CSR_CYCLE_HIGH: return (uint32_t)(core->clock >> 32);
    default: monitor_fault("illegal instruction", word);
    }
}

/* Executes an instruction that QEMU has neither executed nor counted. */
static void emulate(struct core *core, uint32_t cause)
{
    const uint32_t word = *(const uint32_t *)core->pc, address = READ_CSR(mtval);

    core->clock++;
    if (cause == CAUSE_LOAD_PAGE && OPCODE(word) == OPCODE_LOAD && FUNCT3(word) == 2) {
        core->x[RD(word)] = monitor_load(address);
    } else if (cause == CAUSE_STORE_PAGE && OPCODE(word) == OPCODE_STORE &&
               (FUNCT3(word) == 2 || address == SMELT_MEMPOOL_UART)) {
        monitor_store(address, core->x[RS2(word)]);
    } else if (cause != CAUSE_ILLEGAL) {
        monitor_fault("nothing answers at", address);
    } else if (word == WFI) {
        sleep(core);
    } else {
        core->x[RD(word)] = read_csr(core, word);
    }
    core->x[0] = 0;
    core->pc += 4;
}

/* Returns the core to run next. */
struct core *monitor_trap(uint32_t elapsed)
{
    struct core *const core = &cores[running];
    const uint32_t cause = READ_CSR(mcause);

    core->clock += elapsed - TRAP_INSTRUCTIONS;
    if (cause == CAUSE_TIMER) {
        give_way();
        ALARM = TIME + MONITOR_TURN + 2; /* the way out of the monitor takes up to a tick */
    } else if (cause == CAUSE_ILLEGAL && OPCODE(*(const uint32_t *)core->pc) != OPCODE_SYSTEM) {
        core->clock += monitor_xpulp(core) - 1; /* QEMU has counted the first */
    } else if (cause == CAUSE_ILLEGAL || cause == CAUSE_LOAD_PAGE || cause == CAUSE_STORE_PAGE) {
        emulate(core, cause);
    } else {
        monitor_fault("exception", cause);
    }
    return &cores[running];
}

static uint32_t page_entry(const void *address, uint32_t flags)
{
    return (uintptr_t)address >> 12 << 10 | flags;
}

/* Maps L1 and L2 at the chip's addresses, and nothing else. Returns the first core to run. */
struct core *monitor_start(void)
{
    if ((uintptr_t)&SMELT_MEMPOOL_MAILBOX->queue[1] > (uintptr_t)link_l1_start) {
        monitor_fault("the stacks and the mailbox reach past L1's origin", (uintptr_t)link_l1_start);
    }
    for (uint32_t i = 0; i * 4 < (uintptr_t)link_l1_end; i++) {
        l1[i] = 0xA5A5A5A5u; /* nobody clears L1 */
        l1_table[i / 1024] = page_entry(&l1[i], PAGE_DATA);
    }
    root_table[0] = page_entry(l1_table, PAGE_TABLE);
    for (uint32_t address = MONITOR_L2_START; address < (uintptr_t)link_l2_end; address += LARGE_PAGE) {
        root_table[address / LARGE_PAGE] = page_entry((void *)address, PAGE_CODE);
    }
    for (uint32_t i = 0; i < SMELT_MEMPOOL_CORES; i++) {
        cores[i].pc = MONITOR_L2_START;
        cores[i].x[2] = i * SMELT_MEMPOOL_STACK_BYTES;
    }
    WRITE_CSR(pmpaddr0, ~0u);
    WRITE_CSR(pmpcfg0, 0x1F);
    WRITE_CSR(satp, 1u << 31 | (uintptr_t)root_table >> 12);
    WRITE_CSR(mstatus, 0); /* mret goes to user mode */
    WRITE_CSR(mie, 1 << 7);
    ALARM = TIME + MONITOR_TURN;
    return &cores[running];
}
