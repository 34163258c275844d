/* The helpers of QAttention and QNorm for the DSP extension. */

/* Widens bytes less a zero point, in the order of smelt_widen_words, and fills a size in bytes with zeros. */
static inline void smelt_dsp_stage_row(uint8_t *to, const int8_t *from, int n, int zero, int size)
{
    volatile uint32_t *const words = (volatile uint32_t *)(void *)to;
    int i = 0;
    for (; i + 16 <= n; i += 16) smelt_widen_words(words + i / 2, 1, from + i, 4, -zero);
    smelt_widen_words(words + i / 2, 1, from + i, n % 16 / 4, -zero);
    if (n % 4) {
        const int8_t *const rest = from + n - n % 4;
        words[n / 4 * 2] = smelt_pair(rest[0] - zero, n % 4 > 2 ? rest[2] - zero : 0, 0);
        words[n / 4 * 2 + 1] = smelt_pair(n % 4 > 1 ? rest[1] - zero : 0, 0, 0);
    }
    for (i = (n + 3) / 4 * 2; i < size / 4; i++) words[i] = 0;
}

/* The keys are padded with zeros, so what follows a query does not matter. */
static inline void smelt_dsp_stage_query(uint8_t *to, const int8_t *from, int depth, int zero)
{
    smelt_dsp_stage_row(to, from, depth, zero, 0);
}

/* Widens each column of the values to a row of a pitch in words. */
static inline void smelt_dsp_stage_values(uint8_t *to, const int8_t *from, int stride, int keys, int width, int pitch)
{
    for (int k = 0; k < keys; k += 2) {
        const int8_t *const even = from + k * stride, *const odd = k + 1 < keys ? even + stride : even;
        volatile uint32_t *const words = (volatile uint32_t *)(void *)to + k / 2;
        _Pragma("GCC unroll 4") for (int n = 0; n < width / 4 * 4; n += 4) {
            smelt_pair_rows(words + n * pitch, pitch, smelt_load_word(even + n), smelt_load_word(odd + n));
        }
        for (int n = width / 4 * 4; n < width; n++) words[n * pitch] = smelt_pair(even[n], odd[n], 0);
    }
}

static inline void smelt_dsp_hide_scores(int32_t *scores, const void *mask, int n)
{
    _Pragma("GCC unroll 4") for (int i = 0; i < n; i++) {
        if (!((const uint8_t *)mask)[i]) scores[i] = INT32_MIN;
    }
}

static inline void smelt_dsp_hide_weights(int16_t *weights, const void *mask, int n)
{
    _Pragma("GCC unroll 4") for (int i = 0; i < n; i++) {
        if (!((const uint8_t *)mask)[i]) weights[i] = 0;
    }
}

/* IT is free after a narrow comparison. */
#define SMELT_DSP_KEEP_GREATER(word) "\n\tcmp %0, " word "\n\tit lt\n\tmovlt %0, " word

/* LDM loads a word a cycle. Compilers size inline assembly by its lines, so .rept could put a literal out of reach. */
#define SMELT_DSP_GREATEST_OF_FOUR "\n\tldmia %1!, {r0-r3}" \
    SMELT_DSP_KEEP_GREATER("r0") SMELT_DSP_KEEP_GREATER("r1") SMELT_DSP_KEEP_GREATER("r2") SMELT_DSP_KEEP_GREATER("r3")

static inline int32_t smelt_dsp_greatest_score(const int32_t *scores, int n)
{
    int32_t greatest = INT32_MIN;
    for (const int32_t *const end = scores + (n & ~7); scores != end;) {
        __asm__(SMELT_DSP_GREATEST_OF_FOUR SMELT_DSP_GREATEST_OF_FOUR
                : "+r"(greatest), "+r"(scores) : : "r0", "r1", "r2", "r3", "cc", "memory");
    }
    for (int i = 0; i < (n & 7); i++) greatest = smelt_max(greatest, scores[i]);
    return greatest;
}

/* smelt_fixed_weight in the upper half of a word, from u + (16 << 16). */
static inline uint32_t smelt_dsp_power(int32_t u, uint32_t first, int32_t second, int32_t third)
{
    uint32_t fraction, power;
    __asm__("uxth %1, %2\n\tusat %2, #4, %2, asr #16\n\tsmlawb %0, %1, %3, %4\n\tsmlawb %0, %1, %0, %5\n"
            "\tsmulwb %0, %1, %0\n\tadd %0, %0, #16384\n\tlsls %0, %0, %2\n\tadd %0, %0, #32768"
            : "=&r"(power), "=&r"(fraction), "+&r"(u) : "r"(first), "r"(second), "r"(third) : "cc");
    return power;
}

/* smelt_fixed_weight of each score, two at a time. */
SMELT_KERNEL void smelt_dsp_weigh_pairs(volatile uint32_t *weights, const int32_t *scores, int pairs, uint32_t top,
                                        uint32_t spread, int32_t sharpness)
{
    SMELT_OPAQUE(spread);
    for (const int32_t *const end = scores + 2 * pairs; scores != end; scores += 2) {
        const uint32_t even = (uint32_t)scores[0] * spread + top, odd = (uint32_t)scores[1] * spread + top;
        uint32_t pair = smelt_dsp_power(smelt_add_high_word(1 << 20, (int32_t)even, sharpness), 1278, 3703, 11401);
        const uint32_t upper = smelt_dsp_power(smelt_add_high_word(1 << 20, (int32_t)odd, sharpness), 1278, 3703, 11401);
        __asm__("pkhtb %0, %1, %0, asr #16" : "+r"(pair) : "r"(upper));
        *weights++ = pair;
    }
}

static inline void smelt_dsp_weigh(int16_t *weights, const int32_t *scores, int n, int32_t greatest, int spread,
                                   int32_t sharpness)
{
    smelt_dsp_weigh_pairs((volatile uint32_t *)(void *)weights, scores, (n + 1) / 2, ~((uint32_t)greatest << spread),
                          1u << spread, sharpness);
}

/* Clears the weights from n to the end, and adds up the others. */
static inline int32_t smelt_dsp_close_weights(int16_t *weights, int n, int end)
{
    if (n & 1) weights[n] = 0;
    smelt_fill_halfwords(weights + (n + 1) / 2 * 2, 0, end - (n + 1) / 2 * 2);
    SMELT_LOADS_FIRST();
    return (int32_t)smelt_sum_halfwords((const uint32_t *)(const void *)weights, (n + 1) / 2, 1);
}

static inline void smelt_dsp_finish_mix(int8_t *y, const int32_t *sums, int n, int32_t center, int32_t share, int shift,
                                        int zero, int low, int high)
{
    _Pragma("GCC unroll 4") for (int i = 0; i < n; i++) {
        if (shift > 32 && low == INT8_MIN && high == INT8_MAX) {
            const int32_t half = (2 * zero + 1) * (1 << (shift - 33));
            y[i] = (int8_t)smelt_saturate_int8(smelt_add_high_word(half, sums[i] - center, share) >> (shift - 32));
        } else {
            y[i] = (int8_t)smelt_round_up((int64_t)(sums[i] - center) * share, shift, zero, low, high);
        }
    }
}

/* The sum is that of the bytes made unsigned, which USADA8 takes four at a time. */
static inline void smelt_dsp_add_moments(int32_t *sum, int32_t *squares, const int8_t *x, int n)
{
    int32_t firsts = *sum - n / 4 * 512, seconds = *squares;
    _Pragma("GCC unroll 4") for (int i = 0; i < n / 4 * 4; i += 4) {
        uint32_t spare;
        __asm__("sxtb16 %2, %3\n\tsmlad %1, %2, %2, %1\n\tsxtb16 %2, %3, ror #8\n\tsmlad %1, %2, %2, %1\n"
                "\teor %2, %3, #0x80808080\n\tusada8 %0, %2, %4, %0"
                : "+&r"(firsts), "+&r"(seconds), "=&r"(spare) : "r"(smelt_load_word(x + i)), "r"(0) : "cc");
    }
    for (int i = n / 4 * 4; i < n; i++) firsts += x[i], seconds += x[i] * x[i];
    *sum = firsts, *squares = seconds;
}
