/* Vectors of integers on AVX-512. integer.h says what the operations mean. */

static SMELT_FOLDED smelt_vi smelt_vi_load_bytes(const void *p, int n)
{
    return n == SMELT_BYTES ? smelt_vi_load(p) : (smelt_vi)_mm512_maskz_loadu_epi8((1ull << n) - 1, p);
}

static SMELT_FOLDED void smelt_vi_store_bytes(void *p, smelt_vi a, int n)
{
    if (__builtin_constant_p(n) && n % 8 == 0) {
        smelt_vi_store_part(p, a, 0, n);
    } else {
        _mm512_mask_storeu_epi8(p, n == SMELT_BYTES ? ~0ull : (1ull << n) - 1, (__m512i)a);
    }
}

static inline smelt_vi smelt_vi_widen(const void *p) { return (smelt_vi)_mm512_cvtepi8_epi32(_mm_loadu_si128(p)); }

static inline smelt_vi smelt_vi_widen_pairs(const void *p)
{
    return (smelt_vi)_mm512_cvtepi8_epi16(_mm256_loadu_si256(p));
}

/* Packing and unpacking stay within 128 bits. This transposes the words as a matrix of four by four, to make up. */
static inline __m512i smelt_vi_across(__m512i a)
{
    return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), a);
}

static inline smelt_vi smelt_vi_narrow(smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const __m512i first = _mm512_packs_epi32((__m512i)a, (__m512i)b);
    const __m512i second = _mm512_packs_epi32((__m512i)c, (__m512i)d);
    return (smelt_vi)smelt_vi_across(_mm512_packs_epi16(first, second));
}

/* In assembly, since with intrinsics GCC 12 copies every sum to another register and back. */
static inline smelt_vi smelt_vi_pairs(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
#ifdef __AVX512VNNI__
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
#else
    __asm__("vpaddd %1, %0, %0" : "+v"(sums) : "v"(_mm512_madd_epi16((__m512i)inputs, (__m512i)weights)));
#endif
    return sums;
}

#if SMELT_FLIP != 128
#error "AVX-512 multiplies unsigned inputs; set input_flip to 128 in target.yaml"
#endif
static inline smelt_vi smelt_vi_quads(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
#ifdef __AVX512VNNI__
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
    return sums;
#else
    /* With one weight of each two at a time, VPMADDUBSW cannot saturate. */
    const smelt_vi ones = smelt_vi_set_pairs(1), even = weights & 0x00ff00ff;
    sums = smelt_vi_pairs(sums, (smelt_vi)_mm512_maddubs_epi16((__m512i)inputs, (__m512i)even), ones);
    return smelt_vi_pairs(sums, (smelt_vi)_mm512_maddubs_epi16((__m512i)inputs, (__m512i)(weights ^ even)), ones);
#endif
}

static inline void smelt_vi_zip_quads(smelt_vi words[4], smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const __m512i p = smelt_vi_across((__m512i)a), q = smelt_vi_across((__m512i)b);
    const __m512i r = smelt_vi_across((__m512i)c), s = smelt_vi_across((__m512i)d);
    const __m512i pq0 = _mm512_unpacklo_epi8(p, q), pq1 = _mm512_unpackhi_epi8(p, q);
    const __m512i rs0 = _mm512_unpacklo_epi8(r, s), rs1 = _mm512_unpackhi_epi8(r, s);
    words[0] = (smelt_vi)_mm512_unpacklo_epi16(pq0, rs0), words[1] = (smelt_vi)_mm512_unpackhi_epi16(pq0, rs0);
    words[2] = (smelt_vi)_mm512_unpacklo_epi16(pq1, rs1), words[3] = (smelt_vi)_mm512_unpackhi_epi16(pq1, rs1);
}

static inline smelt_vi smelt_vi_drop_fourths(smelt_vi a)
{
    const __m512i within = _mm512_shuffle_epi8((__m512i)a, _mm512_set4_epi32(0, 0x0e0d0c0a, 0x09080605, 0x04020100));
    const __m512i kept = _mm512_setr_epi32(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
    return (smelt_vi)_mm512_permutexvar_epi32(kept, within);
}

static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b)
{
    const __m512i even = _mm512_mul_epi32((__m512i)a, (__m512i)b);
    const __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64((__m512i)a, 32), _mm512_srli_epi64((__m512i)b, 32));
    return (smelt_vi)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}

static inline smelt_vi smelt_vi_min(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

static inline smelt_vi smelt_vi_max(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

static inline smelt_vi smelt_vi_min_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm512_min_epi8((__m512i)a, (__m512i)b);
}

static inline smelt_vi smelt_vi_max_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm512_max_epi8((__m512i)a, (__m512i)b);
}

static inline int32_t smelt_vi_sum(smelt_vi a) { return _mm512_reduce_add_epi32((__m512i)a); }

static inline int32_t smelt_vi_greatest(smelt_vi a) { return _mm512_reduce_max_epi32((__m512i)a); }

/* By permuting, since the microcode of many processors makes VPGATHERDD several times slower. */
static inline smelt_vi smelt_vi_gather(const void *table, smelt_vi indices)
{
    const uint32_t *const words = table;
    __m512i found[8];
    SMELT_UNROLL for (int i = 0; i < 8; i++) {
        const __m512i first = _mm512_loadu_si512(words + 32 * i), second = _mm512_loadu_si512(words + 32 * i + 16);
        found[i] = _mm512_permutex2var_epi32(first, (__m512i)indices, second);
    }
    SMELT_UNROLL for (int bit = 0; bit < 3; bit++) {
        const __mmask16 upper = _mm512_test_epi32_mask((__m512i)indices, _mm512_set1_epi32(32 << bit));
        const int kept = 4 >> bit;
        SMELT_UNROLL for (int i = 0; i < kept; i++) {
            found[i] = _mm512_mask_mov_epi32(found[2 * i], upper, found[2 * i + 1]);
        }
    }
    return (smelt_vi)found[0];
}

/* Each word of 16 bits looks up two entries for its low byte and two for its high byte, and keeps one of each. */
static inline smelt_vi smelt_vi_look_up(const void *table, smelt_vi indices)
{
    const uint8_t *const entries = table;
    const __m512i low = (__m512i)indices, high = _mm512_srli_epi16(low, 8);
    __m512i found[2];
    SMELT_UNROLL for (int i = 0; i < 2; i++) {
        const __m512i index = i ? high : low, half = _mm512_srli_epi16(index, 1);
        const __m512i first =
            _mm512_permutex2var_epi16(_mm512_loadu_si512(entries), half, _mm512_loadu_si512(entries + 64));
        const __m512i second =
            _mm512_permutex2var_epi16(_mm512_loadu_si512(entries + 128), half, _mm512_loadu_si512(entries + 192));
        const __m512i both =
            _mm512_mask_mov_epi16(first, _mm512_test_epi16_mask(index, _mm512_set1_epi16(0x80)), second);
        found[i] = _mm512_mask_srli_epi16(both, _mm512_test_epi16_mask(index, _mm512_set1_epi16(1)), both, 8);
    }
    return ((smelt_vi)found[0] & 0x00ff00ff) | (smelt_vi)_mm512_slli_epi16(found[1], 8);
}

static inline smelt_v16 smelt_v16_zip(smelt_v16 a, smelt_v16 b, int upper)
{
    return (smelt_v16)(upper ? _mm_unpackhi_epi8((__m128i)a, (__m128i)b) : _mm_unpacklo_epi8((__m128i)a, (__m128i)b));
}
