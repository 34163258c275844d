/* The fixed-point steps of QAttention, QNorm, Curve and QSoftmax. Package layers defines their bits. */

/* The weight of a key, up to 2^14 for that with the greatest score. */
static inline int32_t smelt_fixed_weight(int32_t score, int32_t greatest, int spread, int32_t sharpness)
{
    const int32_t u = smelt_high_word((int32_t)(((uint32_t)(score - greatest) << spread) - 1), sharpness);
    const int32_t f = u & 0xffff, power = 16384 + ((11401 + ((3703 + (1278 * f >> 16)) * f >> 16)) * f >> 16);
    return ((power << smelt_max((u >> 16) + 16, 0)) + 32768) >> 16;
}

/* (multiplier << 8) / total, or 0 for a total of 0, with no division of 64 bits. */
static inline int32_t smelt_fixed_share(uint32_t multiplier, uint32_t total)
{
    return total ? (int32_t)((multiplier / total << 8) + (multiplier % total << 8) / total) : 0;
}

/* The mean of bytes, with 15 fractional bits. */
static inline int32_t smelt_fixed_mean(int32_t sum, uint32_t count)
{
    const uint32_t above = (uint32_t)sum + 128 * count;
    return (int32_t)((above / count << 15) + (above % count << 15) / count) - (128 << 15);
}

static inline uint32_t smelt_high_word_u32(uint32_t a, uint32_t b) { return (uint32_t)((uint64_t)a * b >> 32); }

/* Counts the pairs of zero bits that lead a number that is not 0. */
static inline int smelt_leading_pairs(uint64_t v)
{
#if defined(__GNUC__) && (defined(__ARM_FEATURE_CLZ) || defined(__x86_64__)) && !defined(__CUDACC__)
    return __builtin_clzll(v) / 2;
#else
    int pairs = v >> 32 ? 0 : 16;
    for (uint32_t word = (uint32_t)(pairs ? v : v >> 32); word < 1u << 30; word <<= 2) pairs++;
    return pairs;
#endif
}

/* mantissa * 2^exponent / sqrt(max(v, least)), by three of Newton's steps. */
static inline uint32_t smelt_over_root(uint32_t mantissa, int exponent, uint64_t v, uint64_t least)
{
    if (v < least) v = least;
    const int pairs = smelt_leading_pairs(v);
    const uint32_t m = (uint32_t)(v << 2 * pairs >> 32);
    uint32_t root = 0x88000000u - smelt_high_word_u32(m, 0x4d000000u);
    SMELT_UNROLL for (int i = 0; i < 3; i++) {
        root = smelt_high_word_u32(root, (3u << 28) - smelt_high_word_u32(smelt_high_word_u32(root, root), m)) << 3;
    }
    return (uint32_t)((uint64_t)root * mantissa >> (62 - pairs - exponent));
}

/* A Curve before its clamp. */
static inline int32_t smelt_curve_at(const int32_t *knots, int bits, int32_t x)
{
    const uint32_t u = (uint32_t)(x + 32768), first = (uint32_t)knots[u >> bits];
    const int32_t rise = (int32_t)(((uint32_t)knots[(u >> bits) + 1] - first) * (u & ((1u << bits) - 1)));
    return (int32_t)(first + (uint32_t)(rise >> bits)) >> 4;
}

/* The power of a QSoftmax of int16, for a distance below the greatest element. */
static inline uint32_t smelt_wide_power(const uint32_t *powers, int distance)
{
    return (uint32_t)smelt_high_word((int32_t)powers[distance & 255], (int32_t)powers[256 + (distance >> 8)]) << 2;
}
