/* Vectors of integers: what is built alike on every instruction set, from the operations in plain_integer.h,
 * which each may replace.
 *
 * A smelt_vi is SMELT_LANES words of 32 bits, on which C's operators work. A word may also hold a quad of bytes or a
 * pair of int16. No address needs alignment. The operations smelt_vi_NAME are:
 *
 *   load_bytes, store_bytes  touch only n bytes, from 0 to SMELT_BYTES; the others are loaded as 0
 *   widen, widen_pairs       load int8 as one vector of words or of pairs
 *   narrow                   saturates the words of four vectors to int8, in their order
 *   quads, pairs             add to each sum, which wraps, the products of a word of inputs and a word of weights.
 *                            The inputs of a quad have been XORed with SMELT_FLIP, as x86 wants them unsigned
 *   small_quads              is quads, for weights of which the first two and the last two each add up to at most 128
 *                            in magnitude
 *   pick                     replaces each byte, from 0 to 15, by that one of 16 in memory
 *   quads_at, pairs_at       are quads and pairs with one word of inputs, from memory, for all lanes
 *   zip_quads                makes words of the bytes that have the same place in four vectors
 *   zip_pairs                makes pairs of the int8 that have the same place in two arrays
 *   drop_fourths             keeps three bytes of each word, without gaps
 *   high                     is the upper word of a * b, for a b that is not negative
 *   gather, look_up          index a table of 256 words with each word, and one of 256 bytes with each byte
 *
 * A smelt_v16 is 16 bytes, and smelt_v16_zip interleaves the lower or the upper halves of two.
 */

typedef int32_t smelt_vi __attribute__((vector_size(4 * SMELT_LANES)));

typedef uint32_t smelt_vu __attribute__((vector_size(4 * SMELT_LANES)));

typedef int16_t smelt_vh __attribute__((vector_size(4 * SMELT_LANES)));

typedef int8_t smelt_v16 __attribute__((vector_size(SMELT_BYTES / SMELT_LANES * 4)));

/* As many int16 as a smelt_vi has words. */
typedef int16_t smelt_vs __attribute__((vector_size(2 * SMELT_LANES)));

#define SMELT_BYTES (4 * SMELT_LANES)

/* For helpers that are fast only once their constant arguments are known. */
#define SMELT_FOLDED SMELT_ALWAYS_INLINE

static inline uint8_t *smelt_vi_aligned(void *p) { return (uint8_t *)p + (-(uintptr_t)p & (SMELT_BYTES - 1)); }

static inline smelt_vi smelt_vi_set(int32_t a) { return (smelt_vi){0} + a; }

static inline smelt_vi smelt_vi_set_bytes(int a) { return smelt_vi_set((int32_t)((uint8_t)a * 0x01010101u)); }

static inline smelt_vi smelt_vi_set_pairs(int a) { return smelt_vi_set((int32_t)((uint16_t)a * 0x00010001u)); }

static inline smelt_vi smelt_vi_load(const void *p)
{
    smelt_vi a;
    memcpy(&a, p, sizeof a);
    return a;
}

static inline smelt_vi smelt_vi_repeat(const void *p)
{
    int32_t word;
    memcpy(&word, p, sizeof word);
    return smelt_vi_set(word);
}

static inline void smelt_vi_store(void *p, smelt_vi a) { memcpy(p, &a, sizeof a); }

/* Stores n bytes of a, from its byte number first on. */
static SMELT_FOLDED void smelt_vi_store_part(void *p, smelt_vi a, int first, int n)
{
    const size_t room = sizeof a - (size_t)first; /* n is within it, but GCC may warn of dead paths where it is not */
    memcpy(p, (const char *)&a + first, (size_t)n < room ? (size_t)n : room);
}

/* Widens n int8, at most SMELT_LANES, that lie step apart. */
static SMELT_FOLDED smelt_vi smelt_vi_widen_some(const int8_t *p, int step, int n)
{
    if (step == 0) return smelt_vi_set(*p);
    if (step == 1 && n == SMELT_LANES) return smelt_vi_widen(p);
    if (step == 1) {
        const smelt_vi bytes = smelt_vi_load_bytes(p, n);
        return smelt_vi_widen(&bytes);
    }
    int32_t words[SMELT_LANES] = {0};
    for (int i = 0; i < n; i++) words[i] = p[i * step];
    return smelt_vi_load(words);
}

/* Loads n bytes, at most SMELT_BYTES, that lie step apart. */
static SMELT_FOLDED smelt_vi smelt_vi_load_some(const void *p, int step, int n)
{
    if (step == 1) return smelt_vi_load_bytes(p, n);
    uint8_t bytes[SMELT_BYTES] = {0};
    for (int i = 0; i < n; i++) bytes[i] = ((const uint8_t *)p)[i * step];
    return smelt_vi_load(bytes);
}

/* Stores the first n bytes of a, step apart. */
static SMELT_FOLDED void smelt_vi_store_some(void *p, int step, smelt_vi a, int n)
{
    if (step == 1) {
        smelt_vi_store_bytes(p, a, n);
    } else {
        for (int i = 0; i < n; i++) ((uint8_t *)p)[i * step] = ((const uint8_t *)&a)[i];
    }
}

/* The first n words of a, and a filler in the others. */
static inline smelt_vi smelt_vi_fill(smelt_vi a, int n, int32_t filler)
{
    static const int32_t lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const smelt_vi kept = smelt_vi_load(lanes) < n;
    return (a & kept) | (filler & ~kept);
}

static inline smelt_vi smelt_vi_limit_bytes(smelt_vi a, int low, int high)
{
    if (low > INT8_MIN) a = smelt_vi_max_bytes(a, smelt_vi_set_bytes(low));
    return high < INT8_MAX ? smelt_vi_min_bytes(a, smelt_vi_set_bytes(high)) : a;
}

/* Clamps words, and gives them as int16 in the first half of a vector. */
static SMELT_FOLDED smelt_vi smelt_vi_narrow_to_pairs(smelt_vi a, int low, int high)
{
    const smelt_vi clamped = smelt_vi_min(smelt_vi_max(a, smelt_vi_set(low)), smelt_vi_set(high));
    const smelt_vs narrow = __builtin_convertvector(clamped, smelt_vs);
    memcpy(&a, &narrow, sizeof narrow);
    return a;
}

/* Moves the upper byte of each sum to its carry. */
static inline void smelt_vi_carry(smelt_vi *sums, smelt_vi *carries)
{
    *carries += *sums >> 24;
    *sums &= 0xffffff;
}

/* Joins sums and their carries. What does not fit 32 bits comes within 2^24 of their limit. */
static inline smelt_vi smelt_vi_limit_sums(smelt_vi sums, smelt_vi carries)
{
    smelt_vi_carry(&sums, &carries);
    return sums | smelt_vi_min(smelt_vi_max(carries, smelt_vi_set(INT8_MIN)), smelt_vi_set(INT8_MAX)) * (1 << 24);
}

/* a / 2^shift, with halves rounded upwards, plus a zero point. */
static SMELT_FOLDED smelt_vi smelt_vi_round(smelt_vi a, int shift, int zero)
{
    if (shift > 23) return ((a + (1 << (shift - 1))) >> shift) + zero;
    return (a + ((1 << (shift - 1)) + zero * (1 << shift))) >> shift;
}

/* Requantises sums with a shift of more than 32, where the upper word of the product decides. */
static SMELT_FOLDED smelt_vi smelt_vi_scale(smelt_vi sums, smelt_vi multipliers, int shift, int zero)
{
    return smelt_vi_round(smelt_vi_high(sums, multipliers), shift - 32, zero);
}

/* Requantises sums with offsets, a shift from 6 on, and perhaps ties to even. A result beyond int16 is only roughly
 * right. Comparisons give -1 for true. */
static SMELT_FOLDED smelt_vi smelt_vi_scale_fully(smelt_vi sums, smelt_vi multipliers, smelt_vi offsets, int shift,
                                                  int zero, int to_even)
{
    const smelt_vu product = (smelt_vu)sums * (smelt_vu)multipliers;
    smelt_vu low = product + (smelt_vu)offsets;
    smelt_vi high = smelt_vi_high(sums, multipliers) - (low < product);
    if (shift <= 32) {
        const int up = 33 - shift;
        high = smelt_vi_max(smelt_vi_min(high, smelt_vi_set(1 << (28 - up))), smelt_vi_set(-(1 << (28 - up))));
        high = (smelt_vi)((smelt_vu)high << up | low >> (32 - up));
        low <<= up;
        shift = 33;
    }
    if (to_even) high += (low | ((smelt_vu)high & 1u << (shift - 32))) == 0;
    return smelt_vi_round(high, shift - 32, zero);
}

/* Transposes a block of at most 16 by 16 bytes. */
static SMELT_FOLDED void smelt_transpose_bytes(void *to, int to_pitch, const void *from, int from_pitch, int rows,
                                               int columns)
{
    smelt_v16 block[2][16] = {{{0}}};
    SMELT_UNROLL for (int i = 0; i < 16; i++) {
        if (i < rows) memcpy(&block[0][i], (const char *)from + i * from_pitch, (size_t)columns);
    }
    SMELT_UNROLL for (int round = 0; round < 4; round++) {
        const smelt_v16 *const last = block[round % 2];
        SMELT_UNROLL for (int i = 0; i < 16; i++) {
            block[1 - round % 2][i] = smelt_v16_zip(last[i / 2], last[i / 2 + 8], i % 2);
        }
    }
    SMELT_UNROLL for (int i = 0; i < 16; i++) {
        if (i < columns) memcpy((char *)to + i * to_pitch, &block[0][i], (size_t)rows);
    }
}

/* Keeps loads through a pointer inside their loop. GCC would hoist more than fit the registers, onto the stack. */
#define SMELT_READ_AFRESH(pointer) __asm__ volatile("" : "+r"(pointer))
