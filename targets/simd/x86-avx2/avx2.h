/* Vectors of floats on AVX2. vector.h says what the operations mean. */

#include <immintrin.h>
#define SMELT_LANES 8
#if SMELT_LANES != SMELT_VECTOR_LANES
#error "AVX2 has 8 lanes; correct the key vector of target.yaml"
#endif
typedef __m256 smelt_vf;
typedef __m256 smelt_vm;

static inline smelt_vm smelt_vm_first(int n)
{
    return _mm256_castsi256_ps(_mm256_cmpgt_epi32(_mm256_set1_epi32(n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

static inline smelt_vf smelt_vf_set(float a) { return _mm256_set1_ps(a); }

static inline smelt_vf smelt_vf_load(const float *p) { return _mm256_loadu_ps(p); }

static inline void smelt_vf_store(float *p, smelt_vf a) { _mm256_storeu_ps(p, a); }

static inline smelt_vf smelt_vf_load_first(const float *p, int n)
{
    return _mm256_maskload_ps(p, _mm256_castps_si256(smelt_vm_first(n)));
}

/* In pieces, since a masked store is very slow on Zen. */
static inline void smelt_vf_store_first(float *p, smelt_vf a, int n)
{
    __m128 rest = _mm256_castps256_ps128(a);
    if (n & 8) smelt_vf_store(p, a);
    if (n & 4) _mm_storeu_ps(p, rest), rest = _mm256_extractf128_ps(a, 1);
    if (n & 2) memcpy(p + (n & 4), &rest, 2 * sizeof *p), rest = _mm_movehl_ps(rest, rest);
    if (n & 1) p[n & 6] = _mm_cvtss_f32(rest);
}

static inline smelt_vf smelt_vf_load_float16(const uint16_t *p) { return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)p)); }

static inline void smelt_vf_store_float16(uint16_t *p, smelt_vf a)
{
    _mm_storeu_si128((__m128i *)p, _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}

static inline smelt_vf smelt_vf_load_bfloat16(const uint16_t *p)
{
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)p)), 16));
}

static inline void smelt_vf_store_bfloat16(uint16_t *p, smelt_vf a)
{
    const __m256i bits = _mm256_castps_si256(a), odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i high = _mm256_srli_epi32(_mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd), 16);
    const __m256i nan = _mm256_castps_si256(_mm256_cmp_ps(a, a, _CMP_UNORD_Q));
    const __m256i all = _mm256_blendv_epi8(high, _mm256_set1_epi32(0x7fc0), nan);
    _mm_storeu_si128((__m128i *)p, _mm_packus_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
}

static inline smelt_vf smelt_vf_load_int8(const int8_t *p)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)p)));
}

static inline smelt_vf smelt_vf_load_uint8(const uint8_t *p)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p)));
}

static inline void smelt_vf_store_bytes(void *p, smelt_vf a)
{
    const __m256i low = _mm256_and_si256(_mm256_cvttps_epi32(a), _mm256_set1_epi32(0xff));
    const __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
    _mm_storel_epi64((__m128i *)p, _mm_packus_epi16(halves, halves));
}

static inline smelt_vf smelt_vf_add(smelt_vf a, smelt_vf b) { return _mm256_add_ps(a, b); }

static inline smelt_vf smelt_vf_sub(smelt_vf a, smelt_vf b) { return _mm256_sub_ps(a, b); }

static inline smelt_vf smelt_vf_mul(smelt_vf a, smelt_vf b) { return _mm256_mul_ps(a, b); }

static inline smelt_vf smelt_vf_div(smelt_vf a, smelt_vf b) { return _mm256_div_ps(a, b); }

static inline smelt_vf smelt_vf_fma(smelt_vf a, smelt_vf b, smelt_vf c) { return _mm256_fmadd_ps(a, b, c); }

static inline smelt_vf smelt_vf_sqrt(smelt_vf a) { return _mm256_sqrt_ps(a); }

static inline smelt_vf smelt_vf_abs(smelt_vf a) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), a); }

static inline smelt_vf smelt_vf_neg(smelt_vf a) { return _mm256_xor_ps(_mm256_set1_ps(-0.0f), a); }

static inline smelt_vf smelt_vf_with_sign(smelt_vf positive, smelt_vf of)
{
    return _mm256_or_ps(positive, _mm256_and_ps(_mm256_set1_ps(-0.0f), of));
}

static inline smelt_vf smelt_vf_round(smelt_vf a) { return _mm256_round_ps(a, _MM_FROUND_TO_NEAREST_INT); }

static inline smelt_vf smelt_vf_floor(smelt_vf a) { return _mm256_round_ps(a, _MM_FROUND_TO_NEG_INF); }

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return _mm256_round_ps(a, _MM_FROUND_TO_POS_INF); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return _mm256_round_ps(a, _MM_FROUND_TO_ZERO); }

/* The sum has the biased exponent in its lowest bits. */
static inline smelt_vf smelt_vf_scale(smelt_vf a, smelt_vf n)
{
    const __m256i exponent = _mm256_castps_si256(_mm256_add_ps(n, _mm256_set1_ps(0x1.8p23f + 127)));
    return _mm256_mul_ps(a, _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23)));
}

static inline smelt_vf smelt_vf_at_least(smelt_vf a, smelt_vf low) { return _mm256_max_ps(low, a); }

static inline smelt_vf smelt_vf_at_most(smelt_vf a, smelt_vf high) { return _mm256_min_ps(high, a); }

static inline smelt_vm smelt_vf_eq(smelt_vf a, smelt_vf b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }

static inline smelt_vm smelt_vf_lt(smelt_vf a, smelt_vf b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }

static inline smelt_vm smelt_vf_le(smelt_vf a, smelt_vf b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }

static inline smelt_vf smelt_vf_select(smelt_vm m, smelt_vf a, smelt_vf b) { return _mm256_blendv_ps(b, a, m); }

static inline float smelt_vf_sum(smelt_vf a)
{
    const __m128 four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

static inline float smelt_vf_greatest(smelt_vf a)
{
    const __m128 four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    smelt_vf mixed[SMELT_LANES];
    SMELT_UNROLL for (int i = 0; i < 8; i += 4) {
        const smelt_vf a = _mm256_unpacklo_ps(rows[i], rows[i + 1]), b = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        const smelt_vf c = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]), d = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        mixed[i] = _mm256_shuffle_ps(a, c, 0x44), mixed[i + 1] = _mm256_shuffle_ps(a, c, 0xee);
        mixed[i + 2] = _mm256_shuffle_ps(b, d, 0x44), mixed[i + 3] = _mm256_shuffle_ps(b, d, 0xee);
    }
    SMELT_UNROLL for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(mixed[i], mixed[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(mixed[i], mixed[i + 4], 0x31);
    }
}

static inline smelt_vf smelt_vf_sum_each(smelt_vf rows[SMELT_LANES])
{
    const smelt_vf a = _mm256_hadd_ps(_mm256_hadd_ps(rows[0], rows[1]), _mm256_hadd_ps(rows[2], rows[3]));
    const smelt_vf b = _mm256_hadd_ps(_mm256_hadd_ps(rows[4], rows[5]), _mm256_hadd_ps(rows[6], rows[7]));
    return _mm256_add_ps(_mm256_permute2f128_ps(a, b, 0x20), _mm256_permute2f128_ps(a, b, 0x31));
}

static inline smelt_vf smelt_vf_exponent(smelt_vf a)
{
    return _mm256_sub_ps(_mm256_cvtepi32_ps(_mm256_srli_epi32(_mm256_castps_si256(a), 23)), _mm256_set1_ps(127));
}

/* A polynomial for each half from 0 to 4. */
static inline smelt_vf smelt_vf_erf(smelt_vf a)
{
    static const float terms[8][8] = {
        {-0.010678415f, 0.010280854f, 0.017549321f, -0.022998221f, -0.023346404f, 0.029843386f, 0.023569457f,
         -0.001987385f},
        {-0.01882694f, -0.044537686f, -0.010206771f, 0.04931518f, 0.038103633f, -0.05391015f, -0.041533668f,
         0.0038585195f},
        {0.12188146f, 0.0009264063f, -0.056418177f, -0.03530334f, -0.013380008f, 0.041259147f, 0.029121641f,
         -0.00300272f},
        {-0.002095631f, 0.18564594f, 0.064370885f, -0.037633836f, -0.025320217f, -0.020610144f, -0.010638861f,
         0.001179825f},
        {-0.37590155f, -0.14695005f, 0.13926373f, 0.13753082f, 0.046614498f, 0.010450055f, 0.002470413f,
         -0.0002324048f},
        {-8.941981e-06f, -0.43934873f, -0.41518533f, -0.17829336f, -0.04119912f, -0.0056209974f, -0.0005581291f,
         1.29084e-05f},
        {1.1283792f, 0.8787812f, 0.41511002f, 0.118927084f, 0.020662742f, 0.0021837812f, 0.00014365568f,
         3.7115171e-06f},
        {0, 0.5204999f, 0.8427008f, 0.96610516f, 0.9953223f, 0.999593f, 0.9999779f, 0.9999993f},
    };
    const smelt_vf b = smelt_vf_at_most(smelt_vf_abs(a), smelt_vf_set(3.9999f));
    const __m256i half = _mm256_cvttps_epi32(smelt_vf_add(b, b));
    const smelt_vf t = smelt_vf_fma(_mm256_cvtepi32_ps(half), smelt_vf_set(-0.5f), b);
    smelt_vf p = _mm256_permutevar8x32_ps(smelt_vf_load(terms[0]), half);
    SMELT_UNROLL for (int i = 1; i < 8; i++) {
        p = smelt_vf_fma(p, t, _mm256_permutevar8x32_ps(smelt_vf_load(terms[i]), half));
    }
    return smelt_vf_with_sign(p, a);
}

static inline smelt_vf smelt_vf_gate(smelt_vf a, smelt_vf b) { return smelt_vf_gate_by_division(a, b); }

static inline smelt_vf smelt_vf_gelu(smelt_vf a) { return smelt_vf_gelu_by_exp(a); }

static inline smelt_vf smelt_vf_exp_term(smelt_vf a) { return smelt_vf_exp_term_by_shift(a); }
