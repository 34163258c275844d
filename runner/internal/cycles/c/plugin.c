/* A QEMU TCG plugin that times one call of a function as a Cortex-M4 or M55 would execute it, or counts its
 * beats on RISC-V with vectors.
 * It reads the job from cycles.in and writes the totals to cycles.out; job.go has their formats. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Distributions ship no qemu-plugin.h. These declarations hold in versions 1 and 2 of the interface. */
typedef void memory_callback(unsigned cpu, uint32_t info, uint64_t address, void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_insn_exec_cb(void *insn, void (*callback)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(void *insn, memory_callback *callback, int flags, int rw, void *data);
size_t qemu_plugin_tb_n_insns(void *block);
void *qemu_plugin_tb_get_insn(void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(void *insn);
unsigned qemu_plugin_mem_size_shift(uint32_t info);
int qemu_plugin_version = PLUGIN_VERSION;

enum { NO_REGISTERS = 0, READS_AND_WRITES = 3, MOST_ACCESSES = 32, QUEUE_WORDS = 3, REGISTERS = 24 };

/* As in decode.go. */
enum { OTHER, LOAD, STORE, MULTIPLE, BRANCH, JUMP, LOOP_END, IT, UNTIMED };
enum { SETS_TYPE = UNTIMED + 1, ON_GROUP, TRANSFERS_GROUP, ON_ELEMENTS }; /* riscv.go */
enum { SCALAR, LOAD_STORE, VECTOR_INTEGER, VECTOR_MULTIPLY, PIPES };

typedef int64_t cycle;

struct instruction {
    uint32_t pc, size, kind, pipe, cost, latency, pairs;
    uint32_t reads, writes, base; /* masks of registers */
};

/* A cache line holds one or more lines of flash, each with a bit in `valid`. */
struct cache_line {
    uint32_t tag, valid;
};

/* Fully associative, with the most recently used first. */
struct cache {
    uint32_t count, flash_lines;
    struct cache_line *lines;
};

/* One core with one flash. Several can be timed in a run. */
struct core {
    cycle now, charged, *accounts;
    /* M4: the flash, and the queue of words that are fetched ahead. */
    uint32_t wait_states, line_bytes, prefetches;
    struct cache code, data;
    cycle flash_free, prefetched_at, fetched_at, slot_free[QUEUE_WORDS];
    uint32_t word, current_line, prefetched_line;
    /* M55 */
    cycle ready[REGISTERS], pipe_free[PIPES];
    uint32_t loop_end;
    bool paired;
};

static struct {
    uint32_t is_m55, register_bits, start, flash_origin, flash_bytes;
    uint32_t accounts_address, account_bytes, account_count;
    uint32_t core_count, instruction_count;
} job;

static struct instruction *table, unknown = {.size = 2, .cost = 1}, *previous = &unknown, *running = &unknown;
static struct core *cores;
static bool timing;
static uint32_t stop, accesses, width, addresses[MOST_ACCESSES];
static int64_t unknown_count;

static cycle later(cycle a, cycle b)
{
    return a > b ? a : b;
}

/* Looks for a line of flash. With `fill`, leaves it in the cache as the most recently used. */
static bool is_cached(struct cache *cache, uint32_t line, bool fill)
{
    if (cache->count == 0) {
        return false;
    }
    const uint32_t tag = line / cache->flash_lines, bit = 1u << line % cache->flash_lines;
    uint32_t way = 0;

    while (way < cache->count - 1 && cache->lines[way].tag != tag) {
        way++;
    }
    const uint32_t valid = cache->lines[way].tag == tag ? cache->lines[way].valid : 0;

    if (fill) {
        memmove(cache->lines + 1, cache->lines, way * sizeof *cache->lines);
        cache->lines[0] = (struct cache_line){tag, valid | bit};
    }
    return valid & bit;
}

static bool waits_for(const struct core *core, uint32_t address)
{
    return core->wait_states > 0 && address - job.flash_origin < job.flash_bytes;
}

/* Flash serves one read at a time. Returns when one that is asked for at t is done. */
static cycle read_flash(struct core *core, cycle t)
{
    return core->flash_free = later(t, core->flash_free) + 1 + core->wait_states;
}

/* Fetches the next word of code, no earlier than t. */
static void fetch(struct core *core, cycle t)
{
    const uint32_t address = ++core->word * 4;

    t = later(t, core->fetched_at);
    core->fetched_at = t + 1;
    if (!waits_for(core, address) || address / core->line_bytes == core->current_line) {
        return;
    }
    const uint32_t line = core->current_line = address / core->line_bytes;

    if (is_cached(&core->code, line, true)) {
        return;
    }
    core->fetched_at = line == core->prefetched_line ? later(t + 1, core->prefetched_at) : read_flash(core, t);
    if (core->prefetches && !is_cached(&core->code, line + 1, false)) {
        core->prefetched_line = line + 1;
        core->prefetched_at = read_flash(core, core->fetched_at);
    }
}

/* Returns when an instruction that would end at t has its data from flash. */
static cycle read_data(struct core *core, cycle t)
{
    for (uint32_t i = 0; i < accesses; i++) {
        if (!waits_for(core, addresses[i])) {
            continue;
        }
        const uint32_t last = (addresses[i] + width - 1) / core->line_bytes;

        for (uint32_t line = addresses[i] / core->line_bytes; line <= last; line++) {
            if (!is_cached(&core->data, line, true)) {
                t = read_flash(core, t - 1);
            }
        }
    }
    return t;
}

static void time_m4(struct core *core, const struct instruction *in, uint32_t next)
{
    while (core->word < (in->pc + in->size - 1) / 4) {
        cycle *slot = &core->slot_free[(core->word + 1) % QUEUE_WORDS];

        fetch(core, *slot);
        *slot = later(core->now, core->fetched_at + 1) - 1; /* A word leaves the queue when it is decoded. */
    }
    const cycle begin = later(core->now, core->fetched_at + 1);
    const bool single = in->kind == LOAD || in->kind == STORE, awaits_address = previous->writes & in->base;
    cycle end = begin + in->cost;

    if (in->kind == IT && previous->size == 2) { /* It is folded. */
        end--;
    }
    if (single && accesses == 0) { /* Its condition failed. */
        end = begin + 1;
    } else if (single && in->cost == 2 && previous->kind == LOAD && !awaits_address) { /* It is pipelined. */
        end--;
    } else if (awaits_address && previous->kind == OTHER) {
        end++;
    }
    if (single && accesses > 0 && addresses[0] % width != 0) {
        end += width == 4 && addresses[0] % 2 != 0 ? 2 : 1;
    }
    core->now = end = read_data(core, end);
    if (next != in->pc + in->size) { /* The decoder knows the target of a BRANCH a cycle early. */
        core->fetched_at = in->kind == BRANCH ? end - 1 : end;
        core->word = next / 4 - 1;
    }
}

static void time_m55(struct core *core, const struct instruction *in, uint32_t next)
{
    const bool taken = next != in->pc + in->size;

    if (in->kind == LOOP_END) { /* It is free while the loop goes on, but for the first iteration. */
        core->now += !taken ? 1 : core->loop_end == in->pc ? 0 : 3;
        core->loop_end = taken ? in->pc : 0;
        return;
    }
    const bool may_pair = !core->paired && in->size == 2 && previous->size == 2 && (in->pairs || previous->pairs) &&
                          previous->pc + 2 == in->pc;
    cycle issue = later(core->now - may_pair, core->pipe_free[in->pipe]);

    for (uint32_t mask = in->reads; mask != 0; mask &= mask - 1) {
        const int r = __builtin_ctz(mask);

        issue = later(issue, core->ready[r] - (in->kind == STORE && !(in->base >> r & 1))); /* Data is read late. */
    }
    const bool unaligned = in->pipe == LOAD_STORE && accesses > 0 && addresses[0] % (in->cost == 2 ? 4 : width) != 0;
    const cycle cost = in->cost + unaligned;
    /* The next instruction may overlap the last beat of a vector instruction. */
    const cycle held = in->pipe != SCALAR && in->kind != MULTIPLE && cost > 1 ? cost - 1 : cost;

    core->paired = issue < core->now;
    if (in->pipe != SCALAR) {
        core->pipe_free[in->pipe] = issue + cost;
    }
    for (uint32_t mask = in->writes; mask != 0; mask &= mask - 1) {
        core->ready[__builtin_ctz(mask)] = issue + held - 1 + in->latency;
    }
    core->now = issue + held + (taken ? 2 : 0);
}

/* The last vsetvli gives the size of a group. The vector length is taken to be the greatest, unless it was immediate. */
static void count_beats(struct core *core, const struct instruction *in, uint32_t next)
{
    static uint32_t element_bits = 8, eighths = 8, elements = 1;
    uint32_t beats = in->cost;

    (void)next;
    if (in->kind == SETS_TYPE) {
        element_bits = 8u << (in->cost >> 3 & 7);
        eighths = 1u << (((in->cost & 7) + 3) & 7);
        elements = in->latency > 0 ? in->latency : eighths * job.register_bits / 8 / element_bits;
        beats = 1;
    } else if (in->kind == ON_GROUP) {
        beats = eighths * in->cost / 64;
    } else if (in->kind == TRANSFERS_GROUP) {
        beats = eighths * in->cost / 8 / element_bits;
    } else if (in->kind == ON_ELEMENTS) {
        beats = elements * in->cost;
    }
    core->now += later(beats, 1);
}

static void finish(void)
{
    FILE *file = fopen("cycles.out", "w");

    if (file == NULL) {
        _Exit(1);
    }
    fprintf(file, "%" PRId64 "\n", unknown_count);
    for (const struct core *core = cores; core < cores + job.core_count; core++) {
        fprintf(file, "%" PRId64 "\n", core->now);
        for (uint32_t i = 0; i < job.account_count; i++) {
            fprintf(file, "%" PRId64 "\n", core->accounts[i]);
        }
    }
    _Exit(fclose(file) != 0);
}

/* An instruction is timed when the next one starts: by then its addresses and its target are known. */
static void executed(unsigned cpu, void *data)
{
    struct instruction *in = data;

    (void)cpu;
    if (timing) {
        for (struct core *core = cores; core < cores + job.core_count; core++) {
            (job.register_bits > 0 ? count_beats : job.is_m55 ? time_m55 : time_m4)(core, running, in->pc);
        }
        unknown_count += running == &unknown;
        previous = running;
        if (in->pc == stop) {
            finish();
        }
    } else if (in->pc == job.start) {
        timing = true;
        stop = running->pc + running->size;
        for (struct core *core = cores; core < cores + job.core_count; core++) {
            core->word = job.start / 4 - 1;
        }
    }
    running = in;
    accesses = 0;
}

static void accessed(unsigned cpu, uint32_t info, uint64_t address, void *data)
{
    (void)cpu, (void)data;
    if (accesses == 0) {
        width = 1u << qemu_plugin_mem_size_shift(info);
    }
    if (accesses < MOST_ACCESSES) {
        addresses[accesses++] = (uint32_t)address;
    }
}

/* A plugin cannot read registers, so a profile's hook tells which account to charge by touching it. */
static void touched(unsigned cpu, uint32_t info, uint64_t address, void *data)
{
    const uint64_t account = (address - job.accounts_address) / job.account_bytes;

    (void)cpu, (void)info, (void)data;
    for (struct core *core = cores; account < job.account_count && core < cores + job.core_count; core++) {
        core->accounts[account] += core->now - core->charged;
        core->charged = core->now;
    }
}

static int by_pc(const void *key, const void *entry)
{
    const uint32_t a = *(const uint32_t *)key, b = ((const struct instruction *)entry)->pc;

    return (a > b) - (a < b);
}

static void translated(uint64_t id, void *block)
{
    (void)id;
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        void *insn = qemu_plugin_tb_get_insn(block, i);
        const uint32_t pc = (uint32_t)qemu_plugin_insn_vaddr(insn);
        struct instruction *in = bsearch(&pc, table, job.instruction_count, sizeof *table, by_pc);

        if (in != NULL && in->kind == UNTIMED) {
            qemu_plugin_register_vcpu_mem_cb(insn, touched, NO_REGISTERS, READS_AND_WRITES, NULL);
            continue;
        }
        qemu_plugin_register_vcpu_insn_exec_cb(insn, executed, NO_REGISTERS, in != NULL ? in : &unknown);
        if (job.register_bits == 0) {
            qemu_plugin_register_vcpu_mem_cb(insn, accessed, NO_REGISTERS, READS_AND_WRITES, NULL);
        }
    }
}

static bool read_core(FILE *file, struct core *core)
{
    uint32_t fields[6];

    if (fread(fields, sizeof fields, 1, file) != 1) {
        return false;
    }
    core->wait_states = fields[0];
    core->line_bytes = fields[1];
    core->prefetches = fields[2];
    core->code = (struct cache){fields[4], fields[3], calloc(fields[4] + 1, sizeof(struct cache_line))};
    core->data = (struct cache){fields[5], fields[3], calloc(fields[5] + 1, sizeof(struct cache_line))};
    core->accounts = calloc(job.account_count + 1, sizeof(cycle));
    return core->code.lines != NULL && core->data.lines != NULL && core->accounts != NULL;
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    FILE *file = fopen("cycles.in", "rb");

    (void)info, (void)argc, (void)argv;
    if (file == NULL || fread(&job, sizeof job, 1, file) != 1) {
        return 1;
    }
    cores = calloc(job.core_count, sizeof *cores);
    table = calloc(job.instruction_count, sizeof *table);
    bool sound = cores != NULL && table != NULL;

    for (uint32_t i = 0; sound && i < job.core_count; i++) {
        sound = read_core(file, &cores[i]);
    }
    sound = sound && fread(table, sizeof *table, job.instruction_count, file) == job.instruction_count;
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    return fclose(file) != 0 || !sound;
}
