/* Walks down decision trees, without a branch that depends on a feature. */

/* An unsigned integer that orders as a does. A NaN is the least or else the greatest. */
static inline uint32_t smelt_ordered_float32(float a, int missing_low)
{
    uint32_t bits;
    memcpy(&bits, &a, sizeof bits);
    return a != a ? (uint32_t)missing_low - 1 : bits ^ (-(bits >> 31) | UINT32_C(1) << 31);
}

static inline uint64_t smelt_ordered_float64(double a, int missing_low)
{
    uint64_t bits;
    memcpy(&bits, &a, sizeof bits);
    return a != a ? (uint64_t)missing_low - 1 : bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
}

#define SMELT_EACH_WALK(at) SMELT_UNROLL for (int i = 0; i < (int)(sizeof at / sizeof *at); i++)

/* Keeps the compiler from holding what it has derived from a variable, for which it lacks the registers. */
#define SMELT_FORGET(variable) __asm__("" : "+r"(variable))

/* Takes each index in the array `at` down to a leaf, which leads to itself. The keys of walk i begin at i * pitch.
 * No walk is asked whether it has arrived before it has taken some steps. */
#define SMELT_WALK(nodes, at, keys, pitch, steps)                                                                      \
    for (int left = steps;; left = 1) {                                                                                \
        unsigned walking = 0;                                                                                          \
        SMELT_FORGET(keys);                                                                                            \
        do {                                                                                                           \
            SMELT_EACH_WALK(at) {                                                                                      \
                size_t from = at[i];                                                                                   \
                SMELT_FORGET(from);                                                                                    \
                size_t low = from + nodes[from].step;                                                                  \
                SMELT_FORGET(low);                                                                                     \
                at[i] = low + (keys[(size_t)nodes[from].key + i * pitch] > nodes[from].threshold);                     \
            }                                                                                                          \
            SMELT_FORGET(keys);                                                                                        \
        } while (--left > 0);                                                                                          \
        SMELT_EACH_WALK(at) walking |= nodes[at[i]].key;                                                               \
        if (!walking) break;                                                                                           \
    }

/* How many binary searches are made side by side. */
#define SMELT_SEARCHES 8

/* Counts for each key the entries below it, in a sorted table whose length is a power of two. */
#define SMELT_RANK(ranks, keys, table, length)                                                                         \
    do {                                                                                                               \
        size_t below[SMELT_SEARCHES] = {0};                                                                            \
        for (size_t half = (size_t)(length) / 2; half > 0; half /= 2) {                                                \
            SMELT_EACH_WALK(below) {                                                                                   \
                size_t further = below[i] + half;                                                                      \
                SMELT_FORGET(further);                                                                                 \
                below[i] = (table)[further - 1] < keys[i] ? further : below[i];                                        \
            }                                                                                                          \
        }                                                                                                              \
        SMELT_EACH_WALK(below) ranks[i] = (int)below[i];                                                               \
    } while (0)

/* Stores what the ranks have above some, up to 255, as signed bytes from -128 on. */
static inline void smelt_store_ranks(uint8_t *to, const int *ranks, int below)
{
    for (int i = 0; i < SMELT_SEARCHES; i += SMELT_LANES) {
        const int n = smelt_min(SMELT_LANES, SMELT_SEARCHES);
        const smelt_vi words = smelt_vi_load_bytes(ranks + i, 4 * n) - (below + 128);
        smelt_vi_store_part(to + i, smelt_vi_narrow(words, words, words, words), 0, n);
    }
}

/* Finds the leaves of four vectors of rows. Each decision is the offset of its plane, and three repeated bytes: its
 * threshold, its first leaf, and how many leaves its low branch has. */
static inline void smelt_sweep(uint8_t *leaves, const uint8_t *planes, const int32_t *decision, int count)
{
    typedef int8_t signed_bytes __attribute__((vector_size(SMELT_BYTES)));
    typedef uint8_t bytes __attribute__((vector_size(SMELT_BYTES)));
    bytes at[4] = {{0}};
    for (; count > 0; count--, decision += 4) {
        const uint8_t *const plane = planes + decision[0];
        const signed_bytes threshold = (signed_bytes)smelt_vi_repeat(decision + 1);
        const bytes first = (bytes)smelt_vi_repeat(decision + 2), low = (bytes)smelt_vi_repeat(decision + 3);
        SMELT_EACH_WALK(at) {
            const bytes high = (bytes)((signed_bytes)smelt_vi_load(plane + i * SMELT_BYTES) > threshold);
            at[i] += high & low & (bytes)(at[i] == first);
        }
    }
    SMELT_EACH_WALK(at) smelt_vi_store(leaves + i * SMELT_BYTES, (smelt_vi)at[i]);
}
