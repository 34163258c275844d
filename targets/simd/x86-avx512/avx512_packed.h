/* Unpacking on AVX-512. packed.h says what the operations mean. */

typedef __m512i smelt_vw;

static inline smelt_vw smelt_vw_load(const uint32_t *p) { return _mm512_loadu_si512(p); }

/* A permutation looks at the low four bits, so it is a table of all values of a narrow field. */
static SMELT_ALWAYS_INLINE smelt_vf smelt_vw_field(smelt_vw words, int bits, int j)
{
    const smelt_vf nibbles = _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1);
    const smelt_vw low = j ? _mm512_srli_epi32(words, (unsigned)(j * bits)) : words;
    if (bits == 2) return _mm512_permutevar_ps(_mm512_setr4_ps(0, 1, -2, -1), low);
    if (bits == 4) return _mm512_permutexvar_ps(low, nibbles);
    return _mm512_cvtepi32_ps(_mm512_srai_epi32(j == 3 ? words : _mm512_slli_epi32(words, (unsigned)(24 - j * 8)), 24));
}

#define SMELT_TERNARY_STEP 2

/* All sums of two floats with signs: lane i has the one that the bits of i stand for. */
static inline smelt_vf smelt_ternary_terms(const float *p)
{
    const smelt_vf sign = _mm512_set1_ps(-0.0f);
    const smelt_vf first = _mm512_maskz_xor_ps(0xaaaa, _mm512_maskz_mov_ps(0x8888, sign), _mm512_set1_ps(p[0]));
    const smelt_vf second = _mm512_maskz_xor_ps(0xf0f0, _mm512_maskz_mov_ps(0xf000, sign), _mm512_set1_ps(p[1]));
    return _mm512_add_ps(first, second);
}

static SMELT_ALWAYS_INLINE smelt_vf smelt_ternary_pick(smelt_vf terms, smelt_vw words, int j)
{
    return _mm512_permutexvar_ps(j ? _mm512_srli_epi32(words, (unsigned)(2 * j)) : words, terms);
}

/* Without VNNI the sums are int16, which eight pairs of such products cannot overflow. */
#ifdef __AVX512VNNI__
static inline smelt_vi smelt_vi_nibbles(smelt_vi sums, smelt_vi weights, smelt_vi inputs)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
    return sums;
}
static inline smelt_vi smelt_vi_nibble_sums(smelt_vi sums) { return sums; }
#else
static inline smelt_vi smelt_vi_nibbles(smelt_vi sums, smelt_vi weights, smelt_vi inputs)
{
    smelt_vi products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(weights), "v"(inputs));
    return sums;
}
static inline smelt_vi smelt_vi_nibble_sums(smelt_vi sums)
{
    return (smelt_vi)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1));
}
#endif
