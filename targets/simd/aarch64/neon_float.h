/* What the float products need of NEON, beyond neon.h. plain_float.h says what each does. */

static inline smelt_vf smelt_vf_repeat(const float *p, int n)
{
    return n == 4 ? vld1q_f32(p) : vcombine_f32(vld1_f32(p), vld1_f32(p));
}

static inline smelt_vf smelt_vf_add_pairs(smelt_vf a, smelt_vf b) { return vpaddq_f32(a, b); }
