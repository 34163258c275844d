/* Moving words in hardware loops. Pitches are literals. RI5CY loads a word from any address. */

#define SMELT_HARDWARE_LOOP(count, length, body) \
    ".option push\n.option norvc\n.insn i 0x7b, 4, x0, " count ", 2 * " length "\n" body ".option pop\n"

#define SMELT_LOAD_WORD(value, pointer, pitch) ".insn i 0x0b, 2, " value ", " #pitch "(" pointer ")\n"

#define SMELT_STORE_WORD(value, pointer, pitch) ".insn s 0x2b, 2, " value ", " #pitch "(" pointer ")\n"

/* Two at a time, since a load's result is a cycle late. */
#define SMELT_COPY_PAIR(pitch, step) SMELT_LOAD_WORD("%2", "%1", step) SMELT_LOAD_WORD("%3", "%1", step) \
    SMELT_STORE_WORD("%2", "%0", pitch) SMELT_STORE_WORD("%3", "%0", pitch)

/* Copies consecutive words to addresses that lie a pitch apart. */
#define SMELT_COPY_WORDS(destination, pitch, source, words) do { \
    void *smelt_to = (destination); \
    const void *smelt_from = (source); \
    uint32_t smelt_a, smelt_b; \
    if ((words) >= 4) { \
        __asm__ volatile(SMELT_HARDWARE_LOOP("%4", "4", SMELT_COPY_PAIR(pitch, 4)) \
            : "+&r"(smelt_to), "+&r"(smelt_from), "=&r"(smelt_a), "=&r"(smelt_b) : "r"((words) / 2) : "memory"); \
    } else if ((words) >= 2) { \
        __asm__ volatile(SMELT_COPY_PAIR(pitch, 4) \
            : "+&r"(smelt_to), "+&r"(smelt_from), "=&r"(smelt_a), "=&r"(smelt_b) : : "memory"); \
    } \
    if ((words) % 2) { \
        __asm__ volatile("lw %0, 0(%1)\nsw %0, 0(%2)" : "=&r"(smelt_a) : "r"(smelt_from), "r"(smelt_to) : "memory"); \
    } \
} while (0)

/* Sets aligned words that lie a pitch apart. */
#define SMELT_FILL_WORDS(destination, pitch, value, words) do { \
    void *smelt_to = (destination); \
    if ((words) >= 2) { \
        __asm__ volatile( \
            SMELT_HARDWARE_LOOP("%2", "2", SMELT_STORE_WORD("%1", "%0", pitch) SMELT_STORE_WORD("%1", "%0", pitch)) \
            : "+&r"(smelt_to) : "r"(value), "r"((words) / 2) : "memory"); \
    } \
    if ((words) % 2) __asm__ volatile("sw %0, 0(%1)" : : "r"(value), "r"(smelt_to) : "memory"); \
} while (0)

static inline int32_t smelt_load_word(const int8_t *bytes)
{
    int32_t value;
    __asm__("lw %0, %1" : "=r"(value) : "m"(*(const int8_t (*)[4])bytes));
    return value;
}

static inline int32_t smelt_max_bytes(int32_t a, int32_t b)
{
    __asm__(".insn r 0x57, 1, 0x18, %0, %1, %2" : "=r"(a) : "r"(a), "r"(b)); /* pv.max.b */
    return a;
}

/* memmove, by words. */
static void smelt_move(void *to, const void *from, int bytes)
{
    int8_t *const first = (int8_t *)to;
    const int8_t *const source = (const int8_t *)from;

    if ((uintptr_t)to - (uintptr_t)from >= (uintptr_t)bytes) {
        SMELT_COPY_WORDS(first, 4, source, bytes >> 2);
        for (int i = bytes & ~3; i < bytes; i++) first[i] = source[i];
        return;
    }
    if (bytes >= 8) {
        int8_t *last = first + bytes - 4;
        const int8_t *next = source + bytes - 4;
        uint32_t a, b;

        __asm__ volatile(SMELT_HARDWARE_LOOP("%4", "4", SMELT_COPY_PAIR(-4, -4))
            : "+&r"(last), "+&r"(next), "=&r"(a), "=&r"(b) : "r"(bytes >> 3) : "memory");
    }
    for (int i = bytes & 7; i-- > 0;) first[i] = source[i];
}
