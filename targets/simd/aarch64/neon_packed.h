/* Unpacking on NEON. packed.h says what the operations mean. */

typedef int32x4_t smelt_vw;

static inline smelt_vw smelt_vw_load(const uint32_t *p) { return vreinterpretq_s32_u32(vld1q_u32(p)); }

/* The operators take counts that are constant only once the call is inlined; the intrinsics do not. */
static SMELT_ALWAYS_INLINE smelt_vf smelt_vw_field(smelt_vw words, int bits, int j)
{
    return vcvtq_f32_s32(vreinterpretq_s32_u32(vreinterpretq_u32_s32(words) << (32 - (j + 1) * bits)) >> (32 - bits));
}

static inline smelt_vf smelt_ternary_terms(const float *p) { return vld1q_dup_f32(p); }

/* The upper bit of a field negates, and the lower one keeps. */
static SMELT_ALWAYS_INLINE smelt_vf smelt_ternary_pick(smelt_vf terms, smelt_vw words, int j)
{
    const uint32x4_t top = vreinterpretq_u32_s32(words) << (30 - 2 * j);
    const uint32x4_t with_sign = veorq_u32(vreinterpretq_u32_f32(terms), vandq_u32(top, vdupq_n_u32(1u << 31)));
    return vreinterpretq_f32_u32(vandq_u32(with_sign, vtstq_u32(top, vdupq_n_u32(1u << 30))));
}
