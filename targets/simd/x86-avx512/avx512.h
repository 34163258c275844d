/* Vectors of floats on AVX-512. vector.h says what the operations mean. */

#include <immintrin.h>
#define SMELT_LANES 16
#if SMELT_LANES != SMELT_VECTOR_LANES
#error "AVX-512 has 16 lanes; correct the key vector of target.yaml"
#endif
typedef __m512 smelt_vf;
typedef __mmask16 smelt_vm;

static inline smelt_vm smelt_vm_first(int n) { return (smelt_vm)((1u << n) - 1); }

static inline smelt_vf smelt_vf_set(float a) { return _mm512_set1_ps(a); }

static inline smelt_vf smelt_vf_load(const float *p) { return _mm512_loadu_ps(p); }

static inline void smelt_vf_store(float *p, smelt_vf a) { _mm512_storeu_ps(p, a); }

static inline smelt_vf smelt_vf_load_first(const float *p, int n) { return _mm512_maskz_loadu_ps(smelt_vm_first(n), p); }

static inline void smelt_vf_store_first(float *p, smelt_vf a, int n) { _mm512_mask_storeu_ps(p, smelt_vm_first(n), a); }

static inline smelt_vf smelt_vf_load_float16(const uint16_t *p)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)p));
}

static inline void smelt_vf_store_float16(uint16_t *p, smelt_vf a)
{
    _mm256_storeu_si256((__m256i *)p, _mm512_maskz_cvtps_ph(0xffff, a, _MM_FROUND_TO_NEAREST_INT));
}

static inline smelt_vf smelt_vf_load_bfloat16(const uint16_t *p)
{
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)p)), 16));
}

static inline void smelt_vf_store_bfloat16(uint16_t *p, smelt_vf a)
{
    const __m512i bits = _mm512_castps_si512(a), odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
    const __m512i high = _mm512_srli_epi32(_mm512_add_epi32(_mm512_add_epi32(bits, _mm512_set1_epi32(0x7fff)), odd), 16);
    const smelt_vm nan = _mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q);
    _mm256_storeu_si256((__m256i *)p, _mm512_cvtepi32_epi16(_mm512_mask_mov_epi32(high, nan, _mm512_set1_epi32(0x7fc0))));
}

static inline smelt_vf smelt_vf_load_int8(const int8_t *p)
{
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)p)));
}

static inline smelt_vf smelt_vf_load_uint8(const uint8_t *p)
{
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p)));
}

static inline void smelt_vf_store_bytes(void *p, smelt_vf a)
{
    _mm_storeu_si128((__m128i *)p, _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(a)));
}

static inline smelt_vf smelt_vf_add(smelt_vf a, smelt_vf b) { return _mm512_add_ps(a, b); }

static inline smelt_vf smelt_vf_sub(smelt_vf a, smelt_vf b) { return _mm512_sub_ps(a, b); }

static inline smelt_vf smelt_vf_mul(smelt_vf a, smelt_vf b) { return _mm512_mul_ps(a, b); }

static inline smelt_vf smelt_vf_div(smelt_vf a, smelt_vf b) { return _mm512_div_ps(a, b); }

static inline smelt_vf smelt_vf_fma(smelt_vf a, smelt_vf b, smelt_vf c) { return _mm512_fmadd_ps(a, b, c); }

static inline smelt_vf smelt_vf_sqrt(smelt_vf a) { return _mm512_sqrt_ps(a); }

static inline smelt_vf smelt_vf_abs(smelt_vf a) { return _mm512_andnot_ps(_mm512_set1_ps(-0.0f), a); }

static inline smelt_vf smelt_vf_neg(smelt_vf a) { return _mm512_xor_ps(_mm512_set1_ps(-0.0f), a); }

static inline smelt_vf smelt_vf_with_sign(smelt_vf positive, smelt_vf of)
{
    return _mm512_or_ps(positive, _mm512_and_ps(_mm512_set1_ps(-0.0f), of));
}

static inline smelt_vf smelt_vf_round(smelt_vf a) { return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEAREST_INT); }

static inline smelt_vf smelt_vf_floor(smelt_vf a) { return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEG_INF); }

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return _mm512_roundscale_ps(a, _MM_FROUND_TO_POS_INF); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return _mm512_roundscale_ps(a, _MM_FROUND_TO_ZERO); }

static inline smelt_vf smelt_vf_scale(smelt_vf a, smelt_vf n) { return _mm512_scalef_ps(a, n); }

static inline smelt_vf smelt_vf_scale_far(smelt_vf a, smelt_vf n) { return _mm512_scalef_ps(a, n); }

static inline smelt_vf smelt_vf_at_least(smelt_vf a, smelt_vf low) { return _mm512_max_ps(low, a); }

static inline smelt_vf smelt_vf_at_most(smelt_vf a, smelt_vf high) { return _mm512_min_ps(high, a); }

static inline smelt_vm smelt_vf_eq(smelt_vf a, smelt_vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }

static inline smelt_vm smelt_vf_lt(smelt_vf a, smelt_vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }

static inline smelt_vm smelt_vf_le(smelt_vf a, smelt_vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }

static inline smelt_vf smelt_vf_select(smelt_vm m, smelt_vf a, smelt_vf b) { return _mm512_mask_blend_ps(m, b, a); }

static inline smelt_vf smelt_vf_max(smelt_vf a, smelt_vf b)
{
    return smelt_vf_select(smelt_vf_eq(b, b), smelt_vf_at_least(a, b), b);
}

static inline smelt_vf smelt_vf_min(smelt_vf a, smelt_vf b)
{
    return smelt_vf_select(smelt_vf_eq(b, b), smelt_vf_at_most(a, b), b);
}

static inline float smelt_vf_sum(smelt_vf a) { return _mm512_reduce_add_ps(a); }

static inline float smelt_vf_greatest(smelt_vf a) { return _mm512_reduce_max_ps(a); }

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    smelt_vf mixed[SMELT_LANES];
    SMELT_UNROLL for (int i = 0; i < 16; i += 4) {
        const smelt_vf a = _mm512_unpacklo_ps(rows[i], rows[i + 1]), b = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
        const smelt_vf c = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]), d = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        mixed[i] = _mm512_shuffle_ps(a, c, 0x44), mixed[i + 1] = _mm512_shuffle_ps(a, c, 0xee);
        mixed[i + 2] = _mm512_shuffle_ps(b, d, 0x44), mixed[i + 3] = _mm512_shuffle_ps(b, d, 0xee);
    }
    SMELT_UNROLL for (int i = 0; i < 4; i++) {
        const smelt_vf a = _mm512_shuffle_f32x4(mixed[i], mixed[i + 4], 0x88);
        const smelt_vf b = _mm512_shuffle_f32x4(mixed[i], mixed[i + 4], 0xdd);
        const smelt_vf c = _mm512_shuffle_f32x4(mixed[i + 8], mixed[i + 12], 0x88);
        const smelt_vf d = _mm512_shuffle_f32x4(mixed[i + 8], mixed[i + 12], 0xdd);
        rows[i] = _mm512_shuffle_f32x4(a, c, 0x88), rows[i + 8] = _mm512_shuffle_f32x4(a, c, 0xdd);
        rows[i + 4] = _mm512_shuffle_f32x4(b, d, 0x88), rows[i + 12] = _mm512_shuffle_f32x4(b, d, 0xdd);
    }
}

static inline smelt_vf smelt_vf_sum_each(smelt_vf rows[SMELT_LANES])
{
    SMELT_UNROLL for (int i = 0; i < 8; i++) {
        rows[i] = _mm512_add_ps(_mm512_unpacklo_ps(rows[2 * i], rows[2 * i + 1]), _mm512_unpackhi_ps(rows[2 * i], rows[2 * i + 1]));
    }
    SMELT_UNROLL for (int i = 0; i < 4; i++) {
        const smelt_vf a = rows[2 * i], b = rows[2 * i + 1];
        rows[i] = _mm512_add_ps(_mm512_shuffle_ps(a, b, 0x44), _mm512_shuffle_ps(a, b, 0xee));
    }
    SMELT_UNROLL for (int i = 0; i < 2; i++) {
        const smelt_vf a = rows[2 * i], b = rows[2 * i + 1];
        rows[i] = _mm512_add_ps(_mm512_shuffle_f32x4(a, b, 0x88), _mm512_shuffle_f32x4(a, b, 0xdd));
    }
    return _mm512_add_ps(_mm512_shuffle_f32x4(rows[0], rows[1], 0x88), _mm512_shuffle_f32x4(rows[0], rows[1], 0xdd));
}

static inline smelt_vf smelt_vf_exponent(smelt_vf a)
{
    return _mm512_sub_ps(_mm512_cvtepi32_ps(_mm512_srli_epi32(_mm512_castps_si512(a), 23)), _mm512_set1_ps(127));
}

/* A polynomial for each quarter from 0 to 4. The sum with 2^21 has the quarter's number in its lowest bits. */
static inline smelt_vf smelt_vf_erf(smelt_vf a)
{
    static const float terms[6][16] = {
        {0.10482549f, 0.046303008f, -0.029066453f, -0.07650831f, -0.054226253f, -0.03652485f, -0.010745258f,
         0.003666119f, 0.001144521f, -0.0011633227f, 0.018836906f, -0.0030250193f, 0.01227872f, -0.0055941204f,
         -0.014223416f, 0.0028169125f},
        {0.0025409388f, 0.13642071f, 0.19356893f, 0.1599341f, 0.06228242f, -0.0070717726f, -0.042607732f,
         -0.044435784f, -0.027121061f, -0.012487446f, -0.017253932f, -2.0629323e-05f, -0.008248379f, 0.003352475f,
         0.00886249f, -0.0017677596f},
        {-0.37640554f, -0.31033638f, -0.14788204f, 0.025098262f, 0.13964917f, 0.16729449f, 0.13798901f, 0.089236595f,
         0.046639938f, 0.020341806f, 0.010289127f, 0.0020781301f, 0.0023774377f, -5.9719745e-04f, -0.0019118683f,
         3.9222816e-04f},
        {1.0268288e-05f, -0.26494244f, -0.43930393f, -0.48206127f, -0.4152095f, -0.29560807f, -0.17831182f,
         -0.09226875f, -0.04119367f, -0.015949572f, -0.005621439f, -0.0015524832f, -5.6030194e-04f, -2.4118397e-05f,
         1.558061e-04f, -3.767863e-05f},
        {1.1283791f, 1.0600132f, 0.8787806f, 0.64292705f, 0.4151104f, 0.23651926f, 0.11892733f, 0.052772146f,
         0.020662617f, 0.007138602f, 0.0021838457f, 5.844289e-04f, 1.4373394e-04f, 2.6973981e-05f, -7.831785e-08f,
         1.9596057e-06f},
        {0, 0.2763264f, 0.5204999f, 0.71115565f, 0.8427008f, 0.92290014f, 0.96610516f, 0.9866717f, 0.9953223f,
         0.9985373f, 0.999593f, 0.9998994f, 0.9999779f, 0.9999957f, 0.9999993f, 0.9999999f},
    };
    const smelt_vf b = smelt_vf_at_most(smelt_vf_abs(a), smelt_vf_set(3.9999f)), shift = smelt_vf_set(0x1p21f);
    const smelt_vf start = _mm512_add_round_ps(b, shift, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    const smelt_vf t = smelt_vf_sub(b, smelt_vf_sub(start, shift));
    const __m512i quarter = _mm512_castps_si512(start);
    smelt_vf p = _mm512_permutexvar_ps(quarter, smelt_vf_load(terms[0]));
    SMELT_UNROLL for (int i = 1; i < 6; i++) p = smelt_vf_fma(p, t, _mm512_permutexvar_ps(quarter, smelt_vf_load(terms[i])));
    return smelt_vf_with_sign(p, a);
}

static inline smelt_vf smelt_vf_exp2_negative(smelt_vf a)
{
    const smelt_vm matters = _mm512_cmp_ps_mask(a, smelt_vf_set(-125), _CMP_NLT_UQ);
    return _mm512_maskz_scalef_ps(matters, smelt_vf_exp2_fraction(_mm512_reduce_ps(a, _MM_FROUND_TO_NEG_INF)), a);
}

static inline smelt_vf smelt_vf_gate(smelt_vf a, smelt_vf b) { return smelt_vf_gate_by_division(a, b); }
