/* Functions and softmax of int16. */

/* The words of a table of any length at some indices. An instruction set may replace it. */
static inline smelt_vi smelt_vi_words_at(const void *table, smelt_vi indices)
{
    SMELT_UNROLL SMELT_EACH_LANE indices[i] = ((const int32_t *)table)[indices[i]];
    return indices;
}

static inline smelt_vi smelt_vi_clamp(smelt_vi a, int32_t low, int32_t high)
{
    return smelt_vi_min(smelt_vi_max(a, smelt_vi_set(low)), smelt_vi_set(high));
}

/* smelt_curve_at and smelt_wide_power on each lane. */
static SMELT_FOLDED smelt_vi smelt_vi_curve_at(const int32_t *knots, int bits, smelt_vi x)
{
    const smelt_vi u = x + 32768;
    const smelt_vu first = (smelt_vu)smelt_vi_words_at(knots, u >> bits);
    const smelt_vu rise = ((smelt_vu)smelt_vi_words_at(knots + 1, u >> bits) - first) * (smelt_vu)(u & ((1 << bits) - 1));
    return (smelt_vi)(first + (smelt_vu)((smelt_vi)rise >> bits)) >> 4;
}

static inline smelt_vi smelt_vi_wide_power(const uint32_t *powers, smelt_vi distance)
{
    return smelt_vi_high(smelt_vi_words_at(powers, distance & 255), smelt_vi_words_at(powers + 256, distance >> 8)) << 2;
}

/* The powers are summed in two halves of 15 bits. The reciprocal multiplies as a signed number and a correction. */
static SMELT_FOLDED void smelt_vi_wide_softmax(int16_t *y, const int16_t *x, int n, const uint32_t *powers,
                                               int32_t multiplier, int shift, int zero, int low, int high)
{
    const int whole = n - n % SMELT_LANES;
    smelt_vi most = smelt_vi_set(INT16_MIN), upper = smelt_vi_set(0), lower = upper;
    for (int i = 0; i < whole; i += SMELT_LANES) most = smelt_vi_max(most, smelt_vi_load_int16(x + i));
    int greatest = smelt_vi_greatest(most);
    for (int i = whole; i < n; i++) greatest = smelt_max(greatest, x[i]);
    for (int i = 0; i < whole; i += SMELT_LANES) {
        const smelt_vi power = smelt_vi_wide_power(powers, greatest - smelt_vi_load_int16(x + i));
        upper += power >> 15, lower += power & 0x7fff;
    }
    uint64_t sum = ((uint64_t)smelt_vi_sum(upper) << 15) + (uint64_t)smelt_vi_sum(lower);
    for (int i = whole; i < n; i++) sum += smelt_wide_power(powers, greatest - x[i]);
    const uint32_t reciprocal = sum ? (uint32_t)(((uint64_t)multiplier << 31) / sum) : 0;
    const smelt_vi each = smelt_vi_set((int32_t)reciprocal);
    for (int i = 0; i < whole; i += SMELT_LANES) {
        const smelt_vi power = smelt_vi_wide_power(powers, greatest - smelt_vi_load_int16(x + i));
        const smelt_vi share = smelt_vi_high(each, power) + (power & each >> 31);
        smelt_vi_store_int16(y + i, smelt_vi_clamp(((share + (1 << (shift - 33))) >> (shift - 32)) + zero, low, high));
    }
    for (int i = whole; i < n; i++) {
        const uint64_t share = (uint64_t)smelt_wide_power(powers, greatest - x[i]) * reciprocal;
        y[i] = (int16_t)smelt_round_up((int64_t)share, shift, zero, low, high);
    }
}
