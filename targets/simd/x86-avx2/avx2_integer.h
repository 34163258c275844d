/* Vectors of integers on AVX2. integer.h says what the operations mean. VPMADDUBSW saturates, so it multiplies
 * only small quads. */

static SMELT_FOLDED smelt_vi smelt_vi_load_bytes(const void *p, int n)
{
    smelt_vi a = {0}; /* if it follows the returns, GCC 12's sanitizer takes it for out of scope */
    if (n == SMELT_BYTES) return smelt_vi_load(p);
    if (n == 16) return (smelt_vi)_mm256_zextsi128_si256(_mm_loadu_si128(p));
    if (n == 8) return (smelt_vi)_mm256_zextsi128_si256(_mm_loadl_epi64(p));
    memcpy(&a, p, (size_t)n < sizeof a ? (size_t)n : sizeof a);
    return a;
}

static inline smelt_vi smelt_vi_widen(const void *p)
{
    smelt_vi words = (smelt_vi)_mm256_cvtepi8_epi32(_mm_loadl_epi64(p));
#ifdef __AVX512VL__
    __asm__("" : "+v"(words)); /* GCC 12 crashes when it merges this load with a mask that follows. */
#endif
    return words;
}

static inline smelt_vi smelt_vi_widen_pairs(const void *p)
{
    return (smelt_vi)_mm256_cvtepi8_epi16(_mm_loadu_si128(p));
}

static inline smelt_vi smelt_vi_narrow(smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const __m256i first = _mm256_packs_epi32((__m256i)a, (__m256i)b);
    const __m256i second = _mm256_packs_epi32((__m256i)c, (__m256i)d);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return (smelt_vi)_mm256_permutevar8x32_epi32(_mm256_packs_epi16(first, second), order);
}

/* In assembly, since GCC 12 would compute many products before it adds any, and run out of registers. */
static inline smelt_vi smelt_vi_pairs(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
#ifdef __AVXVNNI__
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
#else
    smelt_vi products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(inputs), "x"(weights));
#endif
    return sums;
}

static inline smelt_vi smelt_vi_small_quads(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
#ifdef __AVXVNNI__
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
#else
    smelt_vi products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(inputs), "x"(weights), "x"(smelt_vi_set_pairs(1)));
#endif
    return sums;
}

static inline smelt_vi smelt_vi_pick(const void *window, smelt_vi order)
{
    return (smelt_vi)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(window)), (__m256i)order);
}

static inline void smelt_vi_zip_quads(smelt_vi words[4], smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
    const __m256i p = _mm256_permutevar8x32_epi32((__m256i)a, order);
    const __m256i q = _mm256_permutevar8x32_epi32((__m256i)b, order);
    const __m256i r = _mm256_permutevar8x32_epi32((__m256i)c, order);
    const __m256i s = _mm256_permutevar8x32_epi32((__m256i)d, order);
    const __m256i pq0 = _mm256_unpacklo_epi8(p, q), pq1 = _mm256_unpackhi_epi8(p, q);
    const __m256i rs0 = _mm256_unpacklo_epi8(r, s), rs1 = _mm256_unpackhi_epi8(r, s);
    words[0] = (smelt_vi)_mm256_unpacklo_epi16(pq0, rs0), words[1] = (smelt_vi)_mm256_unpackhi_epi16(pq0, rs0);
    words[2] = (smelt_vi)_mm256_unpacklo_epi16(pq1, rs1), words[3] = (smelt_vi)_mm256_unpackhi_epi16(pq1, rs1);
}

static inline smelt_vi smelt_vi_zip_pairs(const void *a, const void *b)
{
    return (smelt_vi)_mm256_cvtepi8_epi16(_mm_unpacklo_epi8(_mm_loadl_epi64(a), _mm_loadl_epi64(b)));
}

static inline smelt_vi smelt_vi_drop_fourths(smelt_vi a)
{
    const __m256i order = _mm256_broadcastsi128_si256(_mm_setr_epi32(0x04020100, 0x09080605, 0x0e0d0c0a, 0));
    const __m256i within = _mm256_shuffle_epi8((__m256i)a, order);
    return (smelt_vi)_mm256_permutevar8x32_epi32(within, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
}

static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b)
{
    const __m256i even = _mm256_mul_epi32((__m256i)a, (__m256i)b);
    const __m256i odd =
        _mm256_mul_epi32(_mm256_shuffle_epi32((__m256i)a, 0xf5), _mm256_shuffle_epi32((__m256i)b, 0xf5));
    return (smelt_vi)_mm256_blend_epi32(odd, _mm256_shuffle_epi32(even, 0xf5), 0x55);
}

static inline smelt_vi smelt_vi_min(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

static inline smelt_vi smelt_vi_max(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

static inline smelt_vi smelt_vi_min_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm256_min_epi8((__m256i)a, (__m256i)b);
}

static inline smelt_vi smelt_vi_max_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)_mm256_max_epi8((__m256i)a, (__m256i)b);
}

static inline int32_t smelt_vi_sum(smelt_vi a)
{
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));
    four = _mm_add_epi32(four, _mm_shuffle_epi32(four, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(four, _mm_shuffle_epi32(four, 0xb1)));
}

static inline int32_t smelt_vi_greatest(smelt_vi a)
{
    __m128i four = _mm_max_epi32(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));
    four = _mm_max_epi32(four, _mm_shuffle_epi32(four, 0x4e));
    return _mm_cvtsi128_si32(_mm_max_epi32(four, _mm_shuffle_epi32(four, 0xb1)));
}

/* Word by word, since the microcode of many processors makes VPGATHERDD slower. */
static inline smelt_vi smelt_vi_gather(const void *table, smelt_vi indices)
{
    const int32_t *const words = table;
    uint32_t at[SMELT_LANES];
    smelt_vi_store(at, indices);
    __asm__("" : "+m"(at)); /* To load the indices is cheaper than to extract them. */
    return (smelt_vi){words[at[0]], words[at[1]], words[at[2]], words[at[3]],
                      words[at[4]], words[at[5]], words[at[6]], words[at[7]]};
}

/* VPSHUFB gives 0 for an index whose top bit is set, which is how each sixteenth of the table keeps to its own. */
static inline smelt_vi smelt_vi_look_up(const void *table, smelt_vi indices)
{
    smelt_vi found = {0};
    SMELT_UNROLL for (int i = 0; i < 256; i += 16) {
        const __m256i part = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)((const uint8_t *)table + i)));
        found |= (smelt_vi)_mm256_shuffle_epi8(part, _mm256_adds_epu8((__m256i)indices, _mm256_set1_epi8(0x70)));
        indices = (smelt_vi)_mm256_sub_epi8((__m256i)indices, _mm256_set1_epi8(16));
    }
    return found;
}

static inline smelt_v16 smelt_v16_zip(smelt_v16 a, smelt_v16 b, int upper)
{
    return (smelt_v16)(upper ? _mm_unpackhi_epi8((__m128i)a, (__m128i)b) : _mm_unpacklo_epi8((__m128i)a, (__m128i)b));
}
