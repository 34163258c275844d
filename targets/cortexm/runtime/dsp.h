/* Helpers for the DSP extension. GCC 12 picks none of these instructions by itself. */

/* Hides a value from the optimiser, which would turn one multiply-add into several shifts and additions. */
#define SMELT_OPAQUE(v) __asm__("" : "+r"(v))

/* v >> shift, saturated to so many bits. */
#define SMELT_SSAT(bits, v, shift) __extension__({ \
    int32_t saturated; \
    __asm__("ssat %0, %3, %1, asr %2" : "=r"(saturated) : "r"(v), "I"(shift), "I"(bits) : "cc"); \
    saturated; })

static inline int64_t smelt_add_long_product(int64_t sum, int32_t a, int32_t b)
{
    __asm__("smlal %Q0, %R0, %1, %2" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

/* addend + (a * b >> 32) */
static inline int32_t smelt_add_high_word(int32_t addend, int32_t a, int32_t b)
{
    int32_t sum;
    __asm__("smmla %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(addend));
    return sum;
}

static inline uint32_t smelt_load_word(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

/* Keeps the loads before it together: each that follows another takes one cycle, not two. */
#define SMELT_LOADS_FIRST() __asm__ volatile("" : : : "memory")

static inline uint32_t smelt_add_pairs(uint32_t a, uint32_t b)
{
    uint32_t sum;
    __asm__("sadd16 %0, %1, %2" : "=r"(sum) : "r"(a), "r"(b));
    return sum;
}

/* Two halfwords, each plus a shift. */
static inline uint32_t smelt_pair(int32_t low, int32_t high, int shift)
{
    uint32_t pair;
    __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(pair) : "r"(low), "r"(high));
    return shift ? smelt_add_pairs(pair, (uint16_t)shift * 0x00010001u) : pair;
}

/* Widens up to four words of bytes, plus a shift, to words a pitch apart: bytes 0 and 2 of each, and then 1 and 3. */
static inline void smelt_widen_words(volatile uint32_t *to, int pitch, const int8_t *from, int words, int shift)
{
    const uint32_t both = (uint16_t)shift * 0x00010001u;
    uint32_t bytes[4], pair;
    _Pragma("GCC unroll 4") for (int i = 0; i < words; i++) bytes[i] = smelt_load_word(from + 4 * i);
    SMELT_LOADS_FIRST();
    _Pragma("GCC unroll 4") for (int i = 0; i < words; i++) {
        __asm__("sxtab16 %0, %1, %2" : "=r"(pair) : "r"(both), "r"(bytes[i]));
        to[2 * i * pitch] = pair;
        __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(pair) : "r"(both), "r"(bytes[i]));
        to[(2 * i + 1) * pitch] = pair;
    }
}

/* Widens the four bytes of two words to pairs, which go to four words a pitch apart. */
static inline void smelt_pair_rows(volatile uint32_t *to, int pitch, uint32_t upper, uint32_t lower)
{
    uint32_t low, high, pair;
    __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(low) : "r"(upper), "r"(lower));
    __asm__("pkhtb %0, %2, %1, asr #16" : "=r"(high) : "r"(upper), "r"(lower));
    _Pragma("GCC unroll 2") for (int i = 0; i < 2; i++, low = high) {
        __asm__("sxtb16 %0, %1" : "=r"(pair) : "r"(low));
        to[2 * i * pitch] = pair;
        __asm__("sxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(low));
        to[(2 * i + 1) * pitch] = pair;
    }
}

static inline uint32_t smelt_subtract_pairs(uint32_t a, uint32_t b)
{
    uint32_t difference;
    __asm__("ssub16 %0, %1, %2" : "=r"(difference) : "r"(a), "r"(b));
    return difference;
}

static inline uint32_t smelt_double_pair(uint32_t a) { return smelt_add_pairs(a, a); }

/* Winograd's transform of pairs that lie a pitch apart, in place, for the points 0, 1, -1 and infinity. */
static inline void smelt_winograd_4(volatile uint32_t *d, int pitch)
{
    const uint32_t d0 = d[0], d1 = d[pitch], d2 = d[2 * pitch], d3 = d[3 * pitch];
    SMELT_LOADS_FIRST();
    d[0] = smelt_subtract_pairs(d0, d2);
    d[pitch] = smelt_add_pairs(d1, d2);
    d[2 * pitch] = smelt_subtract_pairs(d2, d1);
    d[3 * pitch] = smelt_subtract_pairs(d3, d1);
}

/* The same for 0, 1, -1, 2, -2 and infinity. No value exceeds ten times the largest input. */
static inline void smelt_winograd_6(volatile uint32_t *d, int pitch)
{
    uint32_t d0 = d[0], d1 = d[pitch], d2 = d[2 * pitch], d3 = d[3 * pitch], d4 = d[4 * pitch], d5 = d[5 * pitch];
    __asm__ volatile("" : "+r"(d0), "+r"(d1), "+r"(d2), "+r"(d3), "+r"(d4), "+r"(d5));
    const uint32_t even = smelt_subtract_pairs(d4, d2), odd = smelt_double_pair(smelt_subtract_pairs(d3, d1));
    d[0] = smelt_add_pairs(smelt_double_pair(smelt_double_pair(smelt_subtract_pairs(d0, d2))), even);
    d[5 * pitch] = smelt_subtract_pairs(smelt_subtract_pairs(d5, d3), smelt_double_pair(odd));
    d[3 * pitch] = smelt_add_pairs(even, odd);
    d[4 * pitch] = smelt_subtract_pairs(even, odd);
    d4 = smelt_subtract_pairs(d4, smelt_double_pair(smelt_double_pair(d2)));
    d3 = smelt_subtract_pairs(d3, smelt_double_pair(smelt_double_pair(d1)));
    d[pitch] = smelt_add_pairs(d4, d3);
    d[2 * pitch] = smelt_subtract_pairs(d4, d3);
}

/* Sets both halfwords of words that lie a pitch apart. */
static inline void smelt_set_column(volatile uint32_t *to, int pitch, int words, int value)
{
    _Pragma("GCC unroll 4") for (int i = 0; i < words; i++) to[i * pitch] = (uint16_t)value * 0x00010001u;
}

static inline void smelt_fill_bytes(int8_t *to, int value, int count) { memset(to, value, (size_t)count); }

static inline void smelt_copy_bytes(int8_t *to, const int8_t *from, int count) { memcpy(to, from, (size_t)count); }

static inline void smelt_fill_halfwords(int16_t *to, int value, int count)
{
    uint32_t pair = (uint16_t)value * 0x00010001u;
    SMELT_OPAQUE(pair); /* or the loop could become a call of memset, which may set a byte at a time */
    _Pragma("GCC unroll 4") for (int i = 0; i < count - 1; i += 2) memcpy(to + i, &pair, sizeof pair);
    if (count & 1) to[count - 1] = (int16_t)value;
}

static inline void smelt_copy_halfwords(int16_t *to, const int16_t *from, int count)
{
    _Pragma("GCC unroll 4") for (int i = 0; i < count - 1; i += 2) {
        uint32_t pair = smelt_load_word(from + i);
        SMELT_OPAQUE(pair);
        memcpy(to + i, &pair, sizeof pair);
    }
    if (count & 1) to[count - 1] = from[count - 1];
}

/* Replaces each byte by its entry in a table, eight at a time, so that the loads follow one another. */
SMELT_KERNEL void smelt_look_up(volatile uint8_t *to, const uint8_t *from, const uint8_t *table, int count)
{
    const uint8_t *const end = from + count, *const whole = from + (count & ~7);
    for (; from != whole; from += 8, to += 8) {
        uint32_t v[8];
        SMELT_UNROLL for (int i = 0; i < 8; i++) v[i] = from[i];
        SMELT_LOADS_FIRST();
        SMELT_UNROLL for (int i = 0; i < 8; i++) v[i] = table[v[i]];
        SMELT_LOADS_FIRST();
        SMELT_UNROLL for (int i = 0; i < 8; i++) to[i] = (uint8_t)v[i];
    }
    while (from != end) *to++ = table[*from++];
}

/* Inverts the top bit of each byte. */
static inline void smelt_flip_bytes(uint8_t *to, const uint8_t *from, int count)
{
    int i = 0;
    _Pragma("GCC unroll 4") for (; i < (count & ~3); i += 4) {
        const uint32_t word = smelt_load_word(from + i) ^ 0x80808080u;
        memcpy(to + i, &word, sizeof word);
    }
    for (; i < count; i++) to[i] = from[i] ^ 0x80;
}

/* The greater of each pair of signed bytes. */
static inline uint32_t smelt_max_bytes(uint32_t a, uint32_t b)
{
    uint32_t greater;
    __asm__("ssub8 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(greater) : "r"(a), "r"(b) : "cc");
    return greater;
}

static inline uint32_t smelt_max_halfwords(uint32_t a, uint32_t b)
{
    uint32_t greater;
    __asm__("ssub16 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(greater) : "r"(a), "r"(b) : "cc");
    return greater;
}

static inline int smelt_greatest_byte(const int8_t *bytes, int count)
{
    uint32_t lanes = 0x80808080u;
    int i = 0;
    for (; i < (count & ~3); i += 4) lanes = smelt_max_bytes(lanes, smelt_load_word(bytes + i));
    lanes = smelt_max_bytes(lanes, lanes >> 16);
    int greatest = (int8_t)smelt_max_bytes(lanes, lanes >> 8);
    for (; i < count; i++) greatest = smelt_max(greatest, bytes[i]);
    return greatest;
}

/* Adds bytes 0 and 2 of a word to the halfwords of even, and bytes 1 and 3 to those of odd. */
static inline void smelt_add_bytes(uint32_t *even, uint32_t *odd, uint32_t word)
{
    __asm__("sxtab16 %0, %0, %1" : "+r"(*even) : "r"(word));
    __asm__("sxtab16 %0, %0, %1, ror #8" : "+r"(*odd) : "r"(word));
}

/* Moves what smelt_add_bytes has gathered into four sums. */
static inline void smelt_flush_halfwords(int32_t *sums, uint32_t *even, uint32_t *odd)
{
    sums[0] += (int16_t)*even;
    sums[1] += (int16_t)*odd;
    sums[2] += (int32_t)*even >> 16;
    sums[3] += (int32_t)*odd >> 16;
    *even = *odd = 0;
}

/* Adds up both halfwords of count words that lie stride apart. */
static inline uint32_t smelt_sum_halfwords(const uint32_t *words, int count, int stride)
{
    uint32_t sum = 0;
    _Pragma("GCC unroll 4") for (int i = 0; i < count; i++) {
        __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(words[i * stride]), "r"(0x00010001) : "cc");
    }
    return sum;
}

/* memmove, four words at a time where the ends allow it. Small C libraries move one byte at a time. */
SMELT_KERNEL void smelt_move_bytes(void *to, const void *from, int count)
{
    uint8_t *target = (uint8_t *)to;
    const uint8_t *source = (const uint8_t *)from;
    int blocks = ((uintptr_t)to | (uintptr_t)from) & 3 ? 0 : count / 16;
    int rest = count - blocks * 16;
    if (target < source) {
        for (; blocks; blocks--) {
            __asm__ volatile("ldmia %1!, {r3-r6}\n\tstmia %0!, {r3-r6}"
                             : "+r"(target), "+r"(source) : : "r3", "r4", "r5", "r6", "memory");
        }
        for (; rest >= 4; rest -= 4, target += 4, source += 4) {
            uint32_t word = smelt_load_word(source);
            SMELT_OPAQUE(word);
            memcpy(target, &word, sizeof word);
        }
        for (; rest; rest--) *(volatile uint8_t *)target++ = *source++;
        return;
    }
    for (target += count, source += count; rest & 3; rest--) *(volatile uint8_t *)--target = *--source;
    for (; rest; rest -= 4) {
        uint32_t word = smelt_load_word(source -= 4);
        SMELT_OPAQUE(word);
        memcpy(target -= 4, &word, sizeof word);
    }
    for (; blocks; blocks--) {
        __asm__ volatile("ldmdb %1!, {r3-r6}\n\tstmdb %0!, {r3-r6}"
                         : "+r"(target), "+r"(source) : : "r3", "r4", "r5", "r6", "memory");
    }
}

/* As the generic ones. */
#define SMELT_BYTE(v, shift, low, high) smelt_narrow_byte(SMELT_SSAT(8, v, shift), low, high)

#define SMELT_SCALED_BYTE(sum, multiplier, addend, shift, low, high) \
    SMELT_BYTE(smelt_add_high_word(addend, sum, multiplier), shift, low, high)

static inline int8_t smelt_narrow_byte(int32_t v, int low, int high)
{
    return (int8_t)(low > INT8_MIN && v < low ? low : high < INT8_MAX && v > high ? high : v);
}
