/* Chunks of 32 floats as integers, for products with quantised weights. */

/* Sums with the integers that follow begin at start, and count in a unit. sum is that of a row of ones. */
typedef struct {
    int32_t starts_block, start;
    float unit, sum;
} smelt_chunk_head;

/* Sets the unit, and returns the power of two that takes floats below 2^bits, given the bits of their greatest
 * magnitude and a margin for them. A sum loses so many bits of its products. The unit is 0 for a chunk of zeros, and NaN
 * where a sum could overflow before it is scaled. */
static inline float smelt_chunk_factor(smelt_chunk_head *head, uint32_t greatest, uint32_t margin, int bits, int lost)
{
    const int exponent = smelt_max((int)((greatest + margin) >> 23), 27) + 1;
    const uint32_t unit = greatest ? (uint32_t)(exponent - bits + lost) << 23 : 0;
    head->unit = greatest < 0x78000000u ? smelt_decode_float32(unit) : NAN;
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
    if (greatest >= 0xf0000000u) return;
    int64_t sum = 0;
    _Pragma("GCC unroll 4") for (int k = 0; k < 32; k++) {
        sum += integers[k] = (int32_t)(x[k] * power);
        inexact += (uint32_t)integers[k] << (32 - bits) != 0;
    }
    head->start = inexact * (bits == 4 ? 3 : 4) / 8;
    head->sum = (float)(int32_t)(sum >> 2) * (4.0f / (float)(1 << bits));
}

/* Compilers size inline assembly by its lines, so .irp in place of this could put a literal out of reach. */
#define SMELT_MVE_KEEP_GREATER(at) "\n\tvldrw.32 q0, [%1, #" at "]\n\tvbic.i32 q0, #0x80000000\n\tvmax.u32 q1, q1, q0"

/* Inputs get 24 bits, as three rows of signed bytes. The highest holds a little under 2^23. */
static inline void smelt_mve_round_chunk(smelt_chunk_head *head, const float *x, int bits)
{
    uint32_t greatest = 0;
    __asm__("vmov.i32 q1, #0" SMELT_MVE_KEEP_GREATER("0") SMELT_MVE_KEEP_GREATER("16") SMELT_MVE_KEEP_GREATER("32")
            SMELT_MVE_KEEP_GREATER("48") SMELT_MVE_KEEP_GREATER("64") SMELT_MVE_KEEP_GREATER("80")
            SMELT_MVE_KEEP_GREATER("96") SMELT_MVE_KEEP_GREATER("112") "\n\tvmaxv.u32 %0, q1"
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

/* A chunk's sum is off by a few units, which is about 3e-4 of a result of this many. */
#define SMELT_TRUSTED_UNITS 16384.0f

/* Whether the magnitudes of some floats all reach a least one, which is no NaN. */
static inline int smelt_dsp_all_reach(const float *y, int count, float least)
{
    const uint32_t doubled = smelt_encode_float32(least) << 1;
    _Pragma("GCC unroll 8") for (int i = 0; i < count; i++) {
        if (smelt_encode_float32(y[i]) << 1 < doubled) return 0;
    }
    return doubled <= 0xff000000u;
}

/* The same, for a multiple of four. */
static inline int smelt_mve_all_reach(const float *y, int count, float least)
{
    uint32_t smallest = 0x7f800000u;
    __asm__("vldrw.32 q1, [%1]\n\tdls lr, %2\n1:\tvldrw.32 q0, [%1], #16\n\tvminnma.f32 q1, q0\n\tle lr, 1b\n"
            "\tvminnmav.f32 %0, q1"
            : "+&r"(smallest), "+&r"(y) : "r"(count / 4) : "q0", "q1", "lr", "memory");
    return smallest << 1 >= smelt_encode_float32(least) << 1;
}

/* A lane's weight k in a chunk of a panel. Each halfword is filled from its top, with every other lane. */
static inline int smelt_dsp_chunk_weight(const uint8_t *chunk, int bits, int lane, int k)
{
    const int lanes = 32 / bits;
    const uint32_t word = ((const uint32_t *)(const void *)chunk)[(k * 8 + lane) / lanes];
    return (int32_t)(word << (16 - 16 * (lane & 1) + bits * (lane % lanes / 2))) >> (32 - bits);
}

/* The same where a lane has 16 bytes, with the first half of the chunk in the upper nibbles. */
static inline int smelt_mve_chunk_weight(const uint8_t *chunk, int bits, int lane, int k)
{
    return (int8_t)(chunk[16 * lane + (k & 15)] << (k >> 4) * bits) >> bits;
}
