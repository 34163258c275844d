/* --math bfloat16 on NEON. plain_bfloat16.h says what the operations mean. Without BF16 they work, but slowly. */

static inline smelt_vf smelt_vf_to_pairs(smelt_vf a, smelt_vf b)
{
#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
    return vreinterpretq_f32_bf16(vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(a), b));
#else
    return smelt_vf_to_pairs_by_parts(a, b);
#endif
}

static inline smelt_vf smelt_vf_zip_pairs(smelt_vf a, smelt_vf b)
{
    return smelt_vf_to_pairs(vzip1q_f32(a, b), vzip2q_f32(a, b));
}

static inline smelt_vf smelt_vf_dot(smelt_vf a, smelt_vf b, smelt_vf c)
{
#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
    return vbfdotq_f32(c, vreinterpretq_bf16_f32(a), vreinterpretq_bf16_f32(b));
#else
    return smelt_vf_dot_by_parts(a, b, c);
#endif
}
