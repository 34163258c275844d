/* The operations on integers for which 32-bit NEON lacks the instructions of aarch64/neon_integer.h. */

/* GCC would copy from an unaligned address by way of the integer registers. */
static inline smelt_vi smelt_vi_load(const void *p) { return (smelt_vi)vld1q_u8(p); }

static inline void smelt_vi_store(void *p, smelt_vi a) { vst1q_u8(p, (uint8x16_t)a); }

static inline smelt_vi smelt_vi_narrow(smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const int16x8_t first = vcombine_s16(vqmovn_s32((int32x4_t)a), vqmovn_s32((int32x4_t)b));
    const int16x8_t second = vcombine_s16(vqmovn_s32((int32x4_t)c), vqmovn_s32((int32x4_t)d));
    return (smelt_vi)vcombine_s8(vqmovn_s16(first), vqmovn_s16(second));
}

/* The lower halves of the words, and then their upper halves. */
static inline smelt_vi smelt_vi_halves(smelt_vi a)
{
    __asm__("vuzp.16 %e0, %f0" : "+w"(a));
    return a;
}

/* The products are volatile, or GCC would begin all of a tile's at once, and spill them. */
static inline smelt_vi smelt_vi_pairs(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    __asm__ volatile("vmlal.s16 %q0, %e1, %e2\n\tvmlal.s16 %q0, %f1, %f2"
                     : "+&w"(sums) : "w"(smelt_vi_halves(inputs)), "w"(smelt_vi_halves(weights)));
    return sums;
}

static inline smelt_vi smelt_vi_quads(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    smelt_vi lower, upper;
    __asm__ volatile("vmull.s8 %q1, %e3, %e4\n\tvmull.s8 %q2, %f3, %f4\n\tvpadal.s16 %q0, %q1\n\tvpadal.s16 %q0, %q2"
                     : "+w"(sums), "=&w"(lower), "=&w"(upper)
                     : "w"(smelt_vi_halves(inputs)), "w"(smelt_vi_halves(weights)));
    return sums;
}

static inline void smelt_vi_zip_quads(smelt_vi words[4], smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const int8x16x2_t ac = vzipq_s8((int8x16_t)a, (int8x16_t)c), bd = vzipq_s8((int8x16_t)b, (int8x16_t)d);
    const int8x16x2_t lower = vzipq_s8(ac.val[0], bd.val[0]), upper = vzipq_s8(ac.val[1], bd.val[1]);
    words[0] = (smelt_vi)lower.val[0], words[1] = (smelt_vi)lower.val[1];
    words[2] = (smelt_vi)upper.val[0], words[3] = (smelt_vi)upper.val[1];
}

static inline smelt_vi smelt_vi_zip_pairs(const void *a, const void *b)
{
    const int8x8_t first = vget_low_s8((int8x16_t)smelt_vi_repeat(a));
    return (smelt_vi)vmovl_s8(vzip_s8(first, vget_low_s8((int8x16_t)smelt_vi_repeat(b))).val[0]);
}

static inline smelt_vi smelt_vi_drop_fourths(smelt_vi a)
{
    const uint8x8x2_t bytes = {{vget_low_u8((uint8x16_t)a), vget_high_u8((uint8x16_t)a)}};
    const uint8x8_t first = {0, 1, 2, 4, 5, 6, 8, 9}, second = {10, 12, 13, 14};
    return (smelt_vi)vcombine_u8(vtbl2_u8(bytes, first), vtbl2_u8(bytes, second));
}

static inline int32_t smelt_vi_sum(smelt_vi a)
{
    const int32x2_t half = vadd_s32(vget_low_s32((int32x4_t)a), vget_high_s32((int32x4_t)a));
    return vget_lane_s32(vpadd_s32(half, half), 0);
}

static inline int32_t smelt_vi_greatest(smelt_vi a)
{
    const int32x2_t half = vmax_s32(vget_low_s32((int32x4_t)a), vget_high_s32((int32x4_t)a));
    return vget_lane_s32(vpmax_s32(half, half), 0);
}

static inline smelt_vi smelt_vi_look_up(const void *table, smelt_vi indices)
{
    uint8_t bytes[SMELT_BYTES];
    smelt_vi_store(bytes, indices);
    SMELT_UNROLL for (int i = 0; i < SMELT_BYTES; i++) bytes[i] = ((const uint8_t *)table)[bytes[i]];
    return smelt_vi_load(bytes);
}

static inline smelt_v16 smelt_v16_zip(smelt_v16 a, smelt_v16 b, int upper)
{
    return (smelt_v16)vzipq_s8((int8x16_t)a, (int8x16_t)b).val[upper];
}
