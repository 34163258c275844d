/* --math bfloat16 on AVX-512. plain_bfloat16.h says what the operations mean. Without BF16 they work, but slowly. */

static inline smelt_vf smelt_vf_to_pairs(smelt_vf a, smelt_vf b)
{
#ifdef __AVX512BF16__
    return (smelt_vf)_mm512_cvtne2ps_pbh(b, a);
#else
    return smelt_vf_to_pairs_by_parts(a, b);
#endif
}

static inline smelt_vf smelt_vf_zip_pairs(smelt_vf a, smelt_vf b)
{
    const smelt_vi lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const __m512i order = (__m512i)(lanes | (lanes + SMELT_LANES) << 16);
    return (smelt_vf)_mm512_permutexvar_epi16(order, (__m512i)smelt_vf_to_pairs(a, b));
}

/* In assembly, as smelt_vi_pairs is. */
static inline smelt_vf smelt_vf_dot(smelt_vf a, smelt_vf b, smelt_vf c)
{
#ifdef __AVX512BF16__
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
#else
    return smelt_vf_dot_by_parts(a, b, c);
#endif
}
