/* The helpers of QAttention and QNorm for Helium. */

/* Copies bytes, pads them with zeros to whole vectors, and returns their sum. */
static inline int32_t smelt_mve_stage_row(uint8_t *to, const int8_t *from, int n)
{
    register int32_t sum __asm__("r12") = 0;
    SMELT_UNROLL for (int i = 0; i < n / 16; i++) {
        __asm__ volatile("vldrb.8 q0, [%2], #16\n\tvaddva.s8 %0, q0\n\tvstrb.8 q0, [%1], #16"
                         : "+r"(sum), "+r"(to), "+r"(from) : : "q0", "memory");
    }
    if (n % 16) {
        __asm__ volatile("vctp.8 %3\n\tvpst\n\tvldrbt.8 q0, [%2]\n\tvaddva.s8 %0, q0\n\tvstrb.8 q0, [%1]"
                         : "+&r"(sum) : "r"(to), "r"(from), "r"(n % 16) : "q0", "p0", "memory");
    }
    return sum;
}

/* The keys' biases take the zero point off. */
static inline void smelt_mve_stage_query(uint8_t *to, const int8_t *from, int depth, int zero)
{
    (void)zero;
    smelt_mve_stage_row(to, from, depth);
}

/* Widens each column of the values to a row of a pitch in elements. */
static inline void smelt_mve_stage_values(uint8_t *to, const int8_t *from, int stride, int keys, int width, int pitch)
{
    for (int k = 0; k < keys; k++) {
        const int8_t *row = from + k * stride;
        uint8_t *column = to + 2 * k;
        __asm__ volatile("mov r12, #0\n\tvidup.u16 q1, r12, #1\n\tvmul.i16 q1, q1, %3\n\tdlstp.16 lr, %2\n"
                         "1:\tvldrb.s16 q0, [%1], #8\n\tvstrh.16 q0, [%0, q1, uxtw #1]\n\tadd %0, %0, %3, lsl #4\n"
                         "\tletp lr, 1b"
                         : "+&r"(column), "+&l"(row) : "r"(width), "r"(pitch) : "q0", "q1", "r12", "lr", "memory");
    }
}

static inline void smelt_mve_hide_scores(int32_t *scores, const void *mask, int n)
{
    __asm__ volatile("vmov.i32 q1, #0x80000000\n\twlstp.32 lr, %2, 2f\n1:\tvldrb.u32 q0, [%1], #4\n"
                     "\tvpt.i32 eq, q0, zr\n\tvstrwt.32 q1, [%0], #16\n\tletp lr, 1b\n2:"
                     : "+&r"(scores), "+&l"(mask) : "r"(n) : "q0", "q1", "p0", "lr", "memory");
}

static inline void smelt_mve_hide_weights(int16_t *weights, const void *mask, int n)
{
    __asm__ volatile("wlstp.16 lr, %2, 2f\n1:\tvldrb.u16 q0, [%1], #8\n"
                     "\tvpt.i16 eq, q0, zr\n\tvstrht.16 q0, [%0], #16\n\tletp lr, 1b\n2:"
                     : "+&r"(weights), "+&l"(mask) : "r"(n) : "q0", "p0", "lr", "memory");
}

static inline int32_t smelt_mve_greatest_score(const int32_t *scores, int n)
{
    int32_t greatest = INT32_MIN;
    __asm__ volatile("vdup.32 q1, %0\n\twlstp.32 lr, %2, 2f\n1:\tvldrw.32 q0, [%1], #16\n\tvmax.s32 q1, q1, q0\n"
                     "\tletp lr, 1b\n2:\tvmaxv.s32 %0, q1"
                     : "+&r"(greatest), "+&r"(scores) : "r"(n) : "q0", "q1", "lr", "memory");
    return greatest;
}

/* smelt_fixed_weight of each score, eight at a time. A round has their fractions in q2 and their exponents in q3, and
 * finds those of the next, so it reads up to 15 scores too many. */
static inline void smelt_mve_weigh(int16_t *weights, const int32_t *scores, int n, int32_t greatest, int spread,
                                   int32_t sharpness)
{
    __asm__ volatile("vld20.32 {q0, q1}, [%1]\n\tvdup.32 q5, %3\n\tvld21.32 {q0, q1}, [%1]!\n\tvmvn.i16 q7, #15\n"
                     "\tvmlas.u32 q0, q5, %4\n\tvmov.i16 q6, #0x400\n\tvmlas.u32 q1, q5, %4\n\tvorr.i16 q6, #0xfe\n"
                     "\tvqdmulh.s32 q2, q0, %5\n\tvqdmulh.s32 q3, q1, %5\n\twls lr, %2, 2f\n"
                     "1:\tvmov q4, q2\n\tvld20.32 {q0, q1}, [%1]\n\tvsli.32 q2, q3, #16\n\tvld21.32 {q0, q1}, [%1]!\n"
                     "\tvsri.32 q3, q4, #16\n\tvmulh.u16 q4, q2, q6\n\tvmax.s16 q3, q3, q7\n\tvmlas.u32 q0, q5, %4\n"
                     "\tvadd.i16 q4, q4, %6\n\tvmulh.u16 q4, q4, q2\n\tvmlas.u32 q1, q5, %4\n\tvadd.i16 q4, q4, %7\n"
                     "\tvmulh.u16 q4, q4, q2\n\tvqdmulh.s32 q2, q0, %5\n\tvorr.i16 q4, #0x4000\n"
                     "\tvrshl.u16 q4, q4, q3\n\tvqdmulh.s32 q3, q1, %5\n\tvstrh.16 q4, [%0], #16\n\tle lr, 1b\n2:"
                     : "+&r"(weights), "+&r"(scores)
                     : "r"((n + 7) >> 3), "r"(1 << spread), "r"(~((uint32_t)greatest << spread)), "r"(sharpness / 2),
                       "r"(3703), "r"(11401)
                     : "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "lr", "memory");
}

/* Clears the weights from n to the end, and adds up the others. */
static inline int32_t smelt_mve_close_weights(int16_t *weights, int n, int end)
{
    smelt_fill_halfwords(weights + n, 0, end - n);
    register int32_t total __asm__("r12") = 0;
    __asm__ volatile("wls lr, %2, 2f\n1:\tvldrh.16 q0, [%1], #16\n\tvaddva.u16 %0, q0\n\tle lr, 1b\n2:"
                     : "+&r"(total), "+&r"(weights) : "r"((n + 7) >> 3) : "q0", "lr", "memory");
    return total;
}

static inline void smelt_mve_finish_mix(int8_t *y, const int32_t *sums, int n, int32_t center, int32_t share, int shift,
                                        int zero, int low, int high)
{
    if (shift <= 32) {
        smelt_dsp_finish_mix(y, sums, n, center, share, shift, zero, low, high);
        return;
    }
    __asm__ volatile("vdup.32 q1, %7\n\tvdup.32 q2, %8\n\tvdup.32 q3, %4\n\tdlstp.32 lr, %2\n"
                     "1:\tvldrw.32 q0, [%1], #16\n\tvsub.i32 q0, q0, %3\n\tvmulh.s32 q0, q0, q3\n\tvrshl.s32 q0, %5\n"
                     "\tvadd.i32 q0, q0, %6\n\tvmax.s32 q0, q0, q1\n\tvmin.s32 q0, q0, q2\n\tvstrb.32 q0, [%0], #4\n"
                     "\tletp lr, 1b"
                     : "+&l"(y), "+&r"(sums)
                     : "r"(n), "r"(center), "r"(share), "r"(32 - shift), "r"(zero), "r"(low), "r"(high)
                     : "q0", "q1", "q2", "q3", "lr", "memory");
}

static inline void smelt_mve_add_moments(int32_t *sum, int32_t *squares, const int8_t *x, int n)
{
    register int32_t firsts __asm__("r12") = *sum;
    register int32_t seconds __asm__("r2") = *squares;
    __asm__ volatile("dlstp.8 lr, %3\n1:\tvldrb.8 q0, [%2], #16\n\tvaddva.s8 %0, q0\n\tvmladava.s8 %1, q0, q0\n\tletp lr, 1b"
                     : "+&r"(firsts), "+&r"(seconds), "+&r"(x) : "r"(n) : "q0", "lr", "memory");
    *sum = firsts, *squares = seconds;
}
