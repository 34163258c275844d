/* What the float products need of AVX2, beyond avx2.h. plain_float.h says what each does. */

static inline smelt_vf smelt_vf_hold(smelt_vf a)
{
    __asm__("" : "+x"(a));
    return a;
}

static inline smelt_vf smelt_vf_repeat(const float *p, int n)
{
    double pair;
    if (n == 8) return smelt_vf_load(p);
    if (n == 4) return _mm256_broadcast_ps((const __m128 *)(const void *)p);
    memcpy(&pair, p, sizeof pair);
    return _mm256_castpd_ps(_mm256_set1_pd(pair));
}

static inline smelt_vf smelt_vf_add_pairs(smelt_vf a, smelt_vf b)
{
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(_mm256_hadd_ps(a, b)), 0xd8));
}
