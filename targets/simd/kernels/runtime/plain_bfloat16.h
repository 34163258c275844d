/* The operations of --math bfloat16, which an instruction set may replace. A pair is two bfloat16 in the place of one
 * float, the first in its lower half. Those by parts serve where the flags allow no instruction, so may go unused. */

/* Rounds the lanes of a, and then those of b, to pairs. */
__attribute__((unused))
static inline smelt_vf smelt_vf_to_pairs_by_parts(smelt_vf a, smelt_vf b)
{
    uint16_t halves[2 * SMELT_LANES];
    smelt_vf_store_bfloat16(halves, a), smelt_vf_store_bfloat16(halves + SMELT_LANES, b);
    return (smelt_vf)smelt_vi_load(halves);
}

static inline smelt_vf smelt_vf_to_pairs(smelt_vf a, smelt_vf b) { return smelt_vf_to_pairs_by_parts(a, b); }

/* Rounds each lane of a and the same one of b to a pair. */
static inline smelt_vf smelt_vf_zip_pairs(smelt_vf a, smelt_vf b)
{
    return (smelt_vf)((smelt_vu)smelt_vf_round_bfloat16(a) >> 16 | (smelt_vu)smelt_vf_round_bfloat16(b));
}

/* Rounds a to half a vector of pairs. */
static inline void smelt_vf_store_pairs(float *p, smelt_vf a)
{
    const smelt_vf pairs = smelt_vf_to_pairs(a, a);
    memcpy(p, &pairs, sizeof pairs / 2);
}

static inline smelt_vf smelt_vf_repeat_pair(const float *p) { return (smelt_vf)smelt_vi_repeat(p); }

/* Adds to each lane of c the two products of the pairs in a and b. */
__attribute__((unused))
static inline smelt_vf smelt_vf_dot_by_parts(smelt_vf a, smelt_vf b, smelt_vf c)
{
    const smelt_vu x = (smelt_vu)a, y = (smelt_vu)b;
    c = smelt_vf_fma((smelt_vf)(x & 0xffff0000u), (smelt_vf)(y & 0xffff0000u), c);
    return smelt_vf_fma((smelt_vf)(x << 16), (smelt_vf)(y << 16), c);
}

static inline smelt_vf smelt_vf_dot(smelt_vf a, smelt_vf b, smelt_vf c) { return smelt_vf_dot_by_parts(a, b, c); }
