/* Helpers for rows of bytes and floats. */

/* a with 16 bits after its point, saturated. */
static inline int32_t smelt_to_fixed(float a)
{
    int32_t fixed;
    __asm__("vcvt.s32.f32 %1, %1, #16\n\tvmov %0, %1" : "=r"(fixed), "+t"(a));
    return fixed;
}

/* A row of a QSoftmax by its definition. */
SMELT_KERNEL void smelt_softmax_row(int8_t *y, int y_step, const int8_t *x, int x_step, int n, const uint32_t *powers,
                                    int last, int32_t multiplier, int shift, int zero, int low, int high)
{
    int greatest = INT8_MIN;
    uint64_t sum = 0;
    for (int j = 0; j < n; j++) greatest = smelt_max(greatest, x[j * x_step]);
    for (int j = 0; j < n; j++) sum += powers[smelt_min(greatest - x[j * x_step], last)];
    const uint64_t reciprocal = ((uint64_t)multiplier << 31) / sum;
    for (int j = 0; j < n; j++) {
        const uint64_t share = powers[smelt_min(greatest - x[j * x_step], last)] * reciprocal;
        y[j * y_step] = (int8_t)smelt_round_up((int64_t)share, shift, zero, low, high);
    }
}

/* The greater or the lesser of two floats. A NaN wins. */
static inline float smelt_further(float best, float a, int greater)
{
    return __builtin_expect(greater ? a <= best : a >= best, 1) || best != best ? best : a;
}

/* The same of a float and a row. */
static inline float smelt_fpu_extreme(float best, const float *x, int n, int step, int greater)
{
    for (; n >= 8; n -= 8, x += 8 * step) {
        float eight[8];
        SMELT_UNROLL for (int j = 0; j < 8; j++) eight[j] = x[j * step];
        SMELT_UNROLL for (int j = 0; j < 8; j++) __asm__ volatile("" : "+t"(eight[j]) : : "memory");
        SMELT_UNROLL for (int j = 0; j < 8; j++) best = smelt_further(best, eight[j], greater);
    }
    for (; n > 0; n--, x += step) best = smelt_further(best, *x, greater);
    return best;
}

/* VMAXNM and VMINNM pass over a NaN, which shows as the greatest magnitude. */
#define SMELT_MVE_EXTREME(name) \
    __asm__("vdup.32 q1, %0\n\tvdup.32 q2, %1\n\twlstp.32 lr, %3, 2f\n1:\tvldrw.32 q0, [%2], #16\n\tvshl.i32 q3, q0, #1\n" \
            "\t" name ".f32 q1, q1, q0\n\tvmax.u32 q2, q2, q3\n\tletp lr, 1b\n2:\t" name "v.f32 %0, q1\n\tvmaxv.u32 %1, q2" \
            : "+&r"(bits), "+&r"(magnitude), "+&r"(x) : "r"(n) : "q0", "q1", "q2", "q3", "lr", "memory")

static inline float smelt_mve_extreme(float best, const float *x, int n, int step, int greater)
{
    if (step != 1) return smelt_fpu_extreme(best, x, n, step, greater);
    uint32_t bits = smelt_encode_float32(best), magnitude = bits << 1;
    if (greater) SMELT_MVE_EXTREME("vmaxnm");
    else SMELT_MVE_EXTREME("vminnm");
    return magnitude > 0xff000000u ? NAN : smelt_decode_float32(bits);
}

/* Loads four floats that lie a step apart, one right after the other, which takes five cycles and not eight. */
static inline void smelt_fpu_load_four(float *four, const float *x, int step)
{
    SMELT_UNROLL for (int j = 0; j < 4; j++) four[j] = x[j * step];
    __asm__("" : "+t"(four[0]), "+t"(four[1]), "+t"(four[2]), "+t"(four[3]));
}

/* The sum of a row, or that of the squares of its distances from a mean. */
static inline float smelt_fpu_moment(const float *x, int n, int squares, float mean)
{
    float sums[4] = {0}, four[4];
    _Pragma("GCC unroll 2") for (int i = 0; i < n / 4; i++, x += 4) {
        smelt_fpu_load_four(four, x, 1);
        SMELT_UNROLL for (int j = 0; j < 4; j++) sums[j] += squares ? smelt_times(four[j] - mean, four[j] - mean) : four[j];
    }
    for (int j = 0; j < n % 4; j++) sums[0] += squares ? smelt_times(x[j] - mean, x[j] - mean) : x[j];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* Scales and biases lie a step apart. There may be no biases. */
static inline void smelt_fpu_normalize(float *y, const float *x, int n, float mean, float factor, const float *scales,
                                       int scale_step, const float *biases, int bias_step)
{
    for (int i = 0; i < n / 4 * 4; i += 4) {
        float four[4], scale[4], bias[4] = {0};
        smelt_fpu_load_four(four, x + i, 1);
        smelt_fpu_load_four(scale, scales + i * scale_step, scale_step);
        if (biases) smelt_fpu_load_four(bias, biases + i * bias_step, bias_step);
        SMELT_UNROLL for (int j = 0; j < 4; j++) {
            const float scaled = smelt_times((four[j] - mean) * factor, scale[j]);
            y[i + j] = biases ? scaled + bias[j] : scaled;
        }
    }
    for (int i = n / 4 * 4; i < n; i++) {
        const float scaled = smelt_times((x[i] - mean) * factor, scales[i * scale_step]);
        y[i] = biases ? scaled + biases[i * bias_step] : scaled;
    }
}
