/* Steps of element-wise programs on values that are no floats. A bool is 0 or 1, and an int32 keeps its bits. */

/* A bool in memory may be any byte. */
static inline smelt_vf smelt_vf_of_bool(smelt_vf a) { return smelt_vf_at_most(a, smelt_vf_set(1)); }

static inline smelt_vf smelt_vf_is_equal(smelt_vf a, smelt_vf b) { return smelt_vf_truth(smelt_vf_eq(a, b)); }

static inline smelt_vf smelt_vf_is_less(smelt_vf a, smelt_vf b) { return smelt_vf_truth(smelt_vf_lt(a, b)); }

static inline smelt_vf smelt_vf_is_at_most(smelt_vf a, smelt_vf b) { return smelt_vf_truth(smelt_vf_le(a, b)); }

static inline smelt_vf smelt_vf_choose(smelt_vf condition, smelt_vf a, smelt_vf b)
{
    return smelt_vf_select(smelt_vf_eq(condition, smelt_vf_zero()), b, a);
}

static inline smelt_vf smelt_vf_is_nonzero(smelt_vf a) { return smelt_vf_choose(a, smelt_vf_set(1), smelt_vf_zero()); }

static inline smelt_vf smelt_vf_not(smelt_vf a) { return smelt_vf_sub(smelt_vf_set(1), a); }

static inline smelt_vf smelt_vf_xor(smelt_vf a, smelt_vf b) { return smelt_vf_abs(smelt_vf_sub(a, b)); }

static inline smelt_vf smelt_vf_to_int8(smelt_vf a) { return smelt_vf_saturate(a, INT8_MIN, INT8_MAX); }

static inline smelt_vf smelt_vf_to_uint8(smelt_vf a) { return smelt_vf_saturate(a, 0, UINT8_MAX); }

static inline smelt_vf smelt_vf_add_int32(smelt_vf a, smelt_vf b) { return (smelt_vf)((smelt_vu)a + (smelt_vu)b); }

static inline smelt_vf smelt_vf_sub_int32(smelt_vf a, smelt_vf b) { return (smelt_vf)((smelt_vu)a - (smelt_vu)b); }

static inline smelt_vf smelt_vf_mul_int32(smelt_vf a, smelt_vf b) { return (smelt_vf)((smelt_vu)a * (smelt_vu)b); }

static inline smelt_vf smelt_vf_and_int32(smelt_vf a, smelt_vf b) { return (smelt_vf)((smelt_vu)a & (smelt_vu)b); }

/* All lanes of b have the same count, from 0 to 31. */
static inline smelt_vf smelt_vf_shr_int32(smelt_vf a, smelt_vf b) { return (smelt_vf)((smelt_vi)a >> ((smelt_vi)b)[0]); }

static inline smelt_vf smelt_vf_whole_int32(smelt_vf a) { return (smelt_vf)__builtin_convertvector(a, smelt_vi); }

static inline smelt_vf smelt_vf_min_int32(smelt_vf a, smelt_vf b)
{
    const smelt_vi less = (smelt_vi)a < (smelt_vi)b;
    return (smelt_vf)((less & (smelt_vi)a) | (~less & (smelt_vi)b));
}

static inline smelt_vf smelt_vf_max_int32(smelt_vf a, smelt_vf b)
{
    const smelt_vi less = (smelt_vi)a < (smelt_vi)b;
    return (smelt_vf)((less & (smelt_vi)b) | (~less & (smelt_vi)a));
}
