/* Random numbers, from the SplitMix64 generator of Steele, Lea and Flood. */

static inline uint64_t smelt_split_mix(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15ull;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ z >> 27) * 0x94d049bb133111ebull;
    return z ^ z >> 31;
}

static inline float smelt_uniformf(uint64_t *state)
{
    return (float)(uint32_t)(smelt_split_mix(state) >> 40) / (1L << 24);
}

static inline double smelt_uniform(uint64_t *state) { return (double)(smelt_split_mix(state) >> 11) / (1LL << 53); }
