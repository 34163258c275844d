/* Unpacking on AVX2. packed.h says what the operations mean. */

typedef __m256i smelt_vw;

static inline smelt_vw smelt_vw_load(const uint32_t *p) { return _mm256_loadu_si256((const __m256i *)p); }

static SMELT_ALWAYS_INLINE smelt_vf smelt_vw_field(smelt_vw words, int bits, int j)
{
    const int above = 32 - (j + 1) * bits;
    return _mm256_cvtepi32_ps(_mm256_srai_epi32(above ? _mm256_slli_epi32(words, above) : words, 32 - bits));
}

/* Each half has 0, the float, 0 and its negation. */
static inline smelt_vf smelt_ternary_terms(const float *p)
{
    const smelt_vf signs = _mm256_setr_ps(0, 0, 0, -0.0f, 0, 0, 0, -0.0f);
    return _mm256_blend_ps(_mm256_xor_ps(_mm256_set1_ps(*p), signs), _mm256_setzero_ps(), 0x55);
}

static SMELT_ALWAYS_INLINE smelt_vf smelt_ternary_pick(smelt_vf terms, smelt_vw words, int j)
{
    return _mm256_permutevar_ps(terms, j ? _mm256_srli_epi32(words, 2 * j) : words);
}

/* Without VNNI the sums are int16, which eight pairs of such products cannot overflow. */
#ifdef __AVXVNNI__
static inline smelt_vi smelt_vi_nibbles(smelt_vi sums, smelt_vi weights, smelt_vi inputs)
{
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(inputs));
    return sums;
}
static inline smelt_vi smelt_vi_nibble_sums(smelt_vi sums) { return sums; }
#else
static inline smelt_vi smelt_vi_nibbles(smelt_vi sums, smelt_vi weights, smelt_vi inputs)
{
    smelt_vi products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(weights), "x"(inputs));
    return sums;
}
static inline smelt_vi smelt_vi_nibble_sums(smelt_vi sums)
{
    return (smelt_vi)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}
#endif
