/* Vectors of integers on NEON. integer.h says what the operations mean. */

static SMELT_FOLDED smelt_vi smelt_vi_load_bytes(const void *p, int n)
{
    smelt_vi a = {0}; /* if it follows the returns, GCC 12's sanitizer takes it for out of scope */
    if (n == SMELT_BYTES) return smelt_vi_load(p);
    if (n == 8) return (smelt_vi)vcombine_s8(vld1_s8(p), vdup_n_s8(0));
    memcpy(&a, p, (size_t)n < sizeof a ? (size_t)n : sizeof a);
    return a;
}

static inline smelt_vi smelt_vi_widen(const void *p)
{
    return (smelt_vi)vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)smelt_vi_repeat(p)))));
}

static inline smelt_vi smelt_vi_widen_pairs(const void *p) { return (smelt_vi)vmovl_s8(vld1_s8(p)); }

static inline smelt_vi smelt_vi_narrow(smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const int16x8_t first = vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b);
    const int16x8_t second = vqmovn_high_s32(vqmovn_s32((int32x4_t)c), (int32x4_t)d);
    return (smelt_vi)vqmovn_high_s16(vqmovn_s16(first), second);
}

static inline smelt_vi smelt_vi_pairs(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    const int16x8_t a = (int16x8_t)inputs, b = (int16x8_t)weights;
    const int32x4_t products = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
    return (smelt_vi)((smelt_vu)sums + (smelt_vu)products);
}

#if SMELT_FLIP != 0
#error "NEON multiplies signed inputs; set input_flip to 0 in target.yaml"
#endif
static inline smelt_vi smelt_vi_quads(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
#ifdef __ARM_FEATURE_DOTPROD
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(inputs), "w"(weights));
    return sums;
#else
    /* The first two bytes of each word go to the lower half, and the last two to the upper. */
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    const int8x16_t a = vqtbl1q_s8((int8x16_t)inputs, order), b = vqtbl1q_s8((int8x16_t)weights, order);
    const int32x4_t half = vpadalq_s16((int32x4_t)sums, vmull_s8(vget_low_s8(a), vget_low_s8(b)));
    return (smelt_vi)vpadalq_s16(half, vmull_high_s8(a, b));
#endif
}

/* SDOT can take one word of a register, which spares repeating it. As a float, it is loaded straight into one. */
static inline smelt_vi smelt_vi_quads_at(smelt_vi sums, const void *inputs, smelt_vi weights)
{
#ifdef __ARM_FEATURE_DOTPROD
    float word;
    memcpy(&word, inputs, sizeof word);
    __asm__("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(weights), "w"(word));
    return sums;
#else
    return smelt_vi_quads(sums, smelt_vi_repeat(inputs), weights);
#endif
}

static inline void smelt_vi_zip_quads(smelt_vi words[4], smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const int8x16x2_t ac = vzipq_s8((int8x16_t)a, (int8x16_t)c), bd = vzipq_s8((int8x16_t)b, (int8x16_t)d);
    words[0] = (smelt_vi)vzip1q_s8(ac.val[0], bd.val[0]), words[1] = (smelt_vi)vzip2q_s8(ac.val[0], bd.val[0]);
    words[2] = (smelt_vi)vzip1q_s8(ac.val[1], bd.val[1]), words[3] = (smelt_vi)vzip2q_s8(ac.val[1], bd.val[1]);
}

static inline smelt_vi smelt_vi_zip_pairs(const void *a, const void *b)
{
    const int8x8_t first = vget_low_s8((int8x16_t)smelt_vi_repeat(a));
    const int8x8_t second = vget_low_s8((int8x16_t)smelt_vi_repeat(b));
    return (smelt_vi)vmovl_s8(vzip1_s8(first, second));
}

static inline smelt_vi smelt_vi_drop_fourths(smelt_vi a)
{
    const uint8x16_t order = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
    return (smelt_vi)vqtbl1q_u8((uint8x16_t)a, order);
}

/* SQDMULH doubles the product, and saturates only if both factors are negative. */
static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)vqdmulhq_s32((int32x4_t)a, (int32x4_t)b) >> 1;
}

static inline smelt_vi smelt_vi_min(smelt_vi a, smelt_vi b) { return (smelt_vi)vminq_s32((int32x4_t)a, (int32x4_t)b); }

static inline smelt_vi smelt_vi_max(smelt_vi a, smelt_vi b) { return (smelt_vi)vmaxq_s32((int32x4_t)a, (int32x4_t)b); }

static inline smelt_vi smelt_vi_min_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)vminq_s8((int8x16_t)a, (int8x16_t)b);
}

static inline smelt_vi smelt_vi_max_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)vmaxq_s8((int8x16_t)a, (int8x16_t)b);
}

static inline int32_t smelt_vi_sum(smelt_vi a) { return vaddvq_s32((int32x4_t)a); }

static inline int32_t smelt_vi_greatest(smelt_vi a) { return vmaxvq_s32((int32x4_t)a); }

static inline smelt_vi smelt_vi_gather(const void *table, smelt_vi indices)
{
    const int32_t *const words = table;
    return (smelt_vi){words[indices[0]], words[indices[1]], words[indices[2]], words[indices[3]]};
}

static inline smelt_vi smelt_vi_look_up(const void *table, smelt_vi indices)
{
    uint8x16_t found = vdupq_n_u8(0);
    SMELT_UNROLL for (int i = 0; i < 256; i += 64) {
        const uint8x16_t within = vsubq_u8((uint8x16_t)indices, vdupq_n_u8((uint8_t)i));
        found = vqtbx4q_u8(found, vld1q_u8_x4((const uint8_t *)table + i), within);
    }
    return (smelt_vi)found;
}

static inline smelt_v16 smelt_v16_zip(smelt_v16 a, smelt_v16 b, int upper)
{
    return (smelt_v16)(upper ? vzip2q_s8((int8x16_t)a, (int8x16_t)b) : vzip1q_s8((int8x16_t)a, (int8x16_t)b));
}

#ifdef __ARM_FEATURE_MATMUL_INT8
#define SMELT_OCTETS 1
#else
#define SMELT_OCTETS 0
#endif

/* SMMLA has two channels of both pixels in a vector. */
#if SMELT_OCTETS
static inline void smelt_vi_pair_sums(smelt_vi *a, smelt_vi *b)
{
    const int64x2_t first = (int64x2_t)*a, second = (int64x2_t)*b;
    *a = (smelt_vi)vzip1q_s64(first, second), *b = (smelt_vi)vzip2q_s64(first, second);
}
#endif

/* Volatile, or GCC hoists the loads of a whole step and spills sums. */
#if SMELT_OCTETS
static SMELT_FOLDED void smelt_vi_octets(smelt_vi *a, smelt_vi *b, const void *first, const void *second,
                                         smelt_vi weights, smelt_vi next)
{
    const int8x16_t inputs = vcombine_s8(vld1_s8(first), vld1_s8(second));
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(*a) : "w"(inputs), "w"(vzip1q_s32(weights, next)));
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(*b) : "w"(inputs), "w"(vzip2q_s32(weights, next)));
}
#endif
