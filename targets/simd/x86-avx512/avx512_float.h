/* What the float products need of AVX-512, beyond avx512.h. plain_float.h says what each does. */

static inline smelt_vf smelt_vf_hold(smelt_vf a)
{
    __asm__("" : "+v"(a));
    return a;
}

static inline smelt_vf smelt_vf_repeat(const float *p, int n)
{
    double pair;
    if (n == 16) return smelt_vf_load(p);
    if (n == 8) return _mm512_broadcast_f32x8(_mm256_loadu_ps(p));
    if (n == 4) return _mm512_broadcast_f32x4(_mm_loadu_ps(p));
    memcpy(&pair, p, sizeof pair);
    return _mm512_castpd_ps(_mm512_set1_pd(pair));
}

static inline smelt_vf smelt_vf_add_pairs(smelt_vf a, smelt_vf b)
{
    const __m512i even = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
    const __m512i odd = _mm512_set_epi32(31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1);
    return _mm512_add_ps(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b));
}
