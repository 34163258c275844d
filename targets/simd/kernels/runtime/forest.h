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
