/* Integer arithmetic with no undefined cases: division by zero gives 0, and everything else wraps. */

static inline int32_t smelt_div_s32(int32_t a, int32_t b) { return b == -1 ? (int32_t)(0u - (uint32_t)a) : b ? a / b : 0; }

static inline uint32_t smelt_div_u32(uint32_t a, uint32_t b) { return b ? a / b : 0; }

static inline int32_t smelt_rem_s32(int32_t a, int32_t b) { return b == 0 || b == -1 ? 0 : a % b; }

static inline uint32_t smelt_rem_u32(uint32_t a, uint32_t b) { return b ? a % b : 0; }

static inline uint32_t smelt_shl_u32(uint32_t a, uint32_t count) { return count < 32 ? a << count : 0; }

static inline uint32_t smelt_shr_u32(uint32_t a, uint32_t count) { return count < 32 ? a >> count : 0; }

static inline int32_t smelt_shr_s32(int32_t a, int32_t count) { return a >> ((uint32_t)count < 32 ? count : 31); }

static inline int64_t smelt_div_s64(int64_t a, int64_t b) { return b == -1 ? (int64_t)(0u - (uint64_t)a) : b ? a / b : 0; }

static inline uint64_t smelt_div_u64(uint64_t a, uint64_t b) { return b ? a / b : 0; }

static inline int64_t smelt_rem_s64(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

static inline uint64_t smelt_rem_u64(uint64_t a, uint64_t b) { return b ? a % b : 0; }

static inline uint64_t smelt_shl_u64(uint64_t a, uint64_t count) { return count < 64 ? a << count : 0; }

static inline uint64_t smelt_shr_u64(uint64_t a, uint64_t count) { return count < 64 ? a >> count : 0; }

static inline int64_t smelt_shr_s64(int64_t a, int64_t count) { return a >> ((uint64_t)count < 64 ? count : 63); }

static inline uint64_t smelt_pow_u64(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base) {
        if (exponent & 1) power *= base;
    }
    return power;
}

static inline uint64_t smelt_pow_s64(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1) return 0;
    return smelt_pow_u64((uint64_t)base, (uint64_t)exponent);
}

#define smelt_pow_u32 smelt_pow_u64

#define smelt_pow_s32 smelt_pow_s64

/* Halves a weight for every 32, to the nearest, by which x lies below the greatest. */
static inline uint32_t smelt_halved(uint32_t weight, int32_t greatest, int32_t x)
{
    const uint32_t distance = (uint32_t)greatest - (uint32_t)x;
    return distance < 1008 ? weight >> ((distance + 16) >> 5) : 0;
}

static inline int32_t smelt_fixed_limit(int32_t a, int32_t most) { return smelt_clamp(a, -most, most); }

/* tanh from 12 fractional bits to 15. Each word around the middle of the table has a value, and twice the rise. */
static inline int32_t smelt_fixed_tanh(const int32_t *middle, int32_t sum)
{
    const int32_t a = smelt_clamp(sum, INT16_MIN, INT16_MAX), entry = middle[a >> 7];
    return (entry + (entry & 0xffff) * ((a & 127) << 8)) >> 16;
}
