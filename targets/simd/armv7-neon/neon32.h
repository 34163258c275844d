/* The operations on floats for which 32-bit NEON lacks the instructions of aarch64/neon.h. It flushes subnormal floats
 * to zero. Quotients and roots are taken a lane at a time, since its estimates are not rounded as C's results are. */

static inline smelt_vf smelt_vf_load_float16(const uint16_t *p)
{
    smelt_vf a;
    __asm__("vcvt.f32.f16 %q0, %P1" : "=w"(a) : "w"(vld1_u16(p)));
    return a;
}

static inline void smelt_vf_store_float16(uint16_t *p, smelt_vf a)
{
    uint16x4_t halves;
    __asm__("vcvt.f16.f32 %P0, %q1" : "=w"(halves) : "w"(a));
    vst1_u16(p, halves);
}

static inline smelt_vf smelt_vf_div(smelt_vf a, smelt_vf b) { return a / b; }

static inline smelt_vf smelt_vf_sqrt(smelt_vf a) { return smelt_vf_each(sqrtf, a); }

/* From 2^23 on, every float is whole. */
static inline smelt_vf smelt_vf_round(smelt_vf a)
{
    const smelt_vf big = vdupq_n_f32(0x1p23f), b = vabsq_f32(a);
    return vbslq_f32(vcltq_f32(b, big), smelt_vf_with_sign(vsubq_f32(vaddq_f32(b, big), big), a), a);
}

static inline smelt_vf smelt_vf_floor(smelt_vf a)
{
    const smelt_vf near = smelt_vf_round(a);
    return vsubq_f32(near, smelt_vf_truth(vcltq_f32(a, near)));
}

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return vnegq_f32(smelt_vf_floor(vnegq_f32(a))); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return smelt_vf_with_sign(smelt_vf_floor(vabsq_f32(a)), a); }

static inline smelt_vf smelt_vf_add_pairs(smelt_vf a, smelt_vf b)
{
    return vcombine_f32(vpadd_f32(vget_low_f32(a), vget_high_f32(a)), vpadd_f32(vget_low_f32(b), vget_high_f32(b)));
}

static inline float smelt_vf_sum(smelt_vf a)
{
    const float32x2_t half = vpadd_f32(vget_low_f32(a), vget_high_f32(a));
    return vget_lane_f32(vpadd_f32(half, half), 0);
}

static inline float smelt_vf_greatest(smelt_vf a)
{
    const float32x2_t half = vpmax_f32(vget_low_f32(a), vget_high_f32(a));
    return vget_lane_f32(vpmax_f32(half, half), 0);
}

static inline smelt_vf smelt_vf_sum_each(smelt_vf rows[SMELT_LANES])
{
    return smelt_vf_add_pairs(smelt_vf_add_pairs(rows[0], rows[1]), smelt_vf_add_pairs(rows[2], rows[3]));
}

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    const float32x4x2_t ac = vzipq_f32(rows[0], rows[2]), bd = vzipq_f32(rows[1], rows[3]);
    const float32x4x2_t lower = vzipq_f32(ac.val[0], bd.val[0]), upper = vzipq_f32(ac.val[1], bd.val[1]);
    rows[0] = lower.val[0], rows[1] = lower.val[1], rows[2] = upper.val[0], rows[3] = upper.val[1];
}
