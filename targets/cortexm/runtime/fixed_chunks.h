/* Chunks of 32 floats as integers, for products with quantised weights. */

/* Sums with the integers that follow begin at start, and count in a unit. sum is that of a row of ones. */
typedef struct {
    int32_t starts_block, start;
    float unit, sum;
} smelt_chunk_head;

/* Sets the unit, and returns the power of two that takes floats below 2^bits, given the bits of their greatest
 * magnitude and a margin for them. A sum loses so many bits of its products. A chunk that is not finite gives NaN. */
static inline float smelt_chunk_factor(smelt_chunk_head *head, uint32_t greatest, uint32_t margin, int bits, int lost)
{
    const int exponent = smelt_max((int)((greatest + margin) >> 23), 27) + 1;
    head->unit = greatest < 0x7f800000u ? smelt_decode_float32((uint32_t)(exponent - bits + lost) << 23) : NAN;
    return smelt_decode_float32((uint32_t)(254 + bits - exponent) << 23);
}

/* Inputs get 28 bits. SMLAW rounds its products down, so sums start at half the count of those that it may round. */
SMELT_KERNEL void smelt_dsp_round_chunk(smelt_chunk_head *head, const float *x, int bits)
{
    int32_t *const integers = (int32_t *)(head + 1), inexact = 0;
    uint32_t greatest = 0;
    _Pragma("GCC unroll 4") for (int k = 0; k < 32; k++) {
        const uint32_t magnitude = smelt_encode_float32(x[k]) << 1;
        if (magnitude > greatest) greatest = magnitude;
    }
    const float power = smelt_chunk_factor(head, greatest >> 1, 0, 27, bits);
    if (greatest >= 0xff000000u) return;
    int64_t sum = 1 << (bits - 1);
    _Pragma("GCC unroll 4") for (int k = 0; k < 32; k++) {
        sum += integers[k] = (int32_t)(x[k] * power);
        inexact += (uint32_t)integers[k] << (32 - bits) != 0;
    }
    head->start = inexact * 3 / 8, head->sum = (float)(int32_t)(sum >> bits);
}

/* Inputs get 24 bits, as three rows of signed bytes. The highest holds a little under 2^23. */
static inline void smelt_mve_round_chunk(smelt_chunk_head *head, const float *x, int bits)
{
    uint32_t greatest = 0;
    __asm__("vmov.i32 q1, #0\n\t.irp at, 0, 16, 32, 48, 64, 80, 96, 112\n\tvldrw.32 q0, [%1, #\\at]\n"
            "\tvbic.i32 q0, #0x80000000\n\tvmax.u32 q1, q1, q0\n\t.endr\n\tvmaxv.u32 %0, q1"
            : "+&r"(greatest) : "r"(x) : "q0", "q1", "memory");
    const float power = smelt_chunk_factor(head, greatest, 0x10000, 23, 0);
    register int32_t sum __asm__("r12") = 0;
    int8_t *bytes = (int8_t *)(head + 1);
    __asm__ volatile("dls lr, %4\n1:\tvldrw.32 q0, [%2], #16\n\tvmul.f32 q0, q0, %3\n\tvcvtn.s32.f32 q0, q0\n"
                     "\tvrshr.s32 q1, q0, #8\n\tvstrb.32 q0, [%1], #4\n\tvaddva.s32 %0, q0\n\tvstrb.32 q1, [%1, #28]\n"
                     "\tvrshr.s32 q1, q1, #8\n\tvstrb.32 q1, [%1, #60]\n\tle lr, 1b"
                     : "+&r"(sum), "+&l"(bytes), "+&r"(x) : "r"(power), "r"(8) : "q0", "q1", "lr", "memory");
    (void)bits;
    head->sum = (float)sum;
}
