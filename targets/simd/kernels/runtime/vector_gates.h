/* Operations on vectors of integers for the gates of recurrent cells. An instruction set may replace each. */

static inline smelt_vi smelt_vi_load_int16(const int16_t *p)
{
    smelt_vs halves;
    memcpy(&halves, p, sizeof halves);
    return __builtin_convertvector(halves, smelt_vi);
}

static inline void smelt_vi_store_int16(int16_t *p, smelt_vi a)
{
    const smelt_vs halves = __builtin_convertvector(a, smelt_vs);
    memcpy(p, &halves, sizeof halves);
}

static inline smelt_vi smelt_vi_load_int32(const int32_t *p) { return smelt_vi_load(p); }

static inline void smelt_vi_store_int32(int32_t *p, smelt_vi a) { memcpy(p, &a, sizeof a); }

/* smelt_fixed_limit and smelt_fixed_tanh on each lane. */
static inline smelt_vi smelt_vi_limit(smelt_vi a, int32_t most)
{
    return smelt_vi_min(smelt_vi_max(a, smelt_vi_set(-most)), smelt_vi_set(most));
}

static inline smelt_vi smelt_vi_tanh(const int32_t *middle, smelt_vi sums)
{
    const smelt_vi a = smelt_vi_min(smelt_vi_max(sums, smelt_vi_set(INT16_MIN)), smelt_vi_set(INT16_MAX));
    smelt_vi entries = a >> 7;
    SMELT_UNROLL SMELT_EACH_LANE entries[i] = middle[entries[i]];
    return (entries + (entries & 0xffff) * ((a & 127) << 8)) >> 16;
}
