/* The helpers of float_attention.c.tmpl. They take four queries at once, whose operands lie at four offsets. */

/* Counts the keys up to the last that any of the masks shows. */
static inline int smelt_last_seen(const void *mask, const int32_t *at, int step, int keys)
{
    for (; keys > 0; keys--) {
        const uint8_t *const last = (const uint8_t *)mask + (keys - 1) * step;
        if (last[at[0]] | last[at[1]] | last[at[2]] | last[at[3]]) break;
    }
    return keys;
}

/* What the weights of a query are multiplied by, given its greatest score and their total. */
static inline float smelt_share_of(float greatest, float total, float if_blind)
{
    return greatest == -INFINITY ? if_blind : 1 / (total + (greatest - greatest));
}

static inline void smelt_fpu_stage_queries(float *to, const float *x, const int32_t *at, int depth, float scale)
{
    for (int j = 0; j < 4; j++) {
        _Pragma("GCC unroll 4") for (int d = 0; d < depth; d++) to[4 * d + j] = x[at[j] + d] * scale;
    }
}

static inline void smelt_fpu_add_masks(float *scores, const float *mask, const int32_t *at, int step, int keys)
{
    for (int k = 0; k < keys; k++, mask += step, scores += 4) {
        SMELT_UNROLL for (int j = 0; j < 4; j++) scores[j] += mask[at[j]];
    }
}

static inline void smelt_fpu_apply_masks(float *scores, const void *mask, const int32_t *at, int step, int keys)
{
    for (int k = 0; k < keys; k++) {
        SMELT_UNROLL for (int j = 0; j < 4; j++) {
            if (!((const uint8_t *)mask)[k * step + at[j]]) scores[4 * k + j] = -INFINITY;
        }
    }
}

/* 2^a for an a of at most 0, within 2e-7. With 23 fractional bits, a is nearly the float's bits, and a polynomial of its
 * fraction makes up the difference. Results below 2e-38 are only roughly right. */
static inline float smelt_fpu_power(float a)
{
    int32_t fixed, bits;
    __asm__("vcvt.s32.f32 %1, %1, #23\n\tvmov %0, %1" : "=r"(fixed), "+t"(a));
    const int32_t f = (int32_t)(((uint32_t)fixed << 9) ^ 0x80000000u);
    int32_t p = smelt_add_high_word(84281733, smelt_add_high_word(14693065, 2034856, f), f);
    p = smelt_add_high_word(-92112256, smelt_add_high_word(-21197617, smelt_add_high_word(364775760, p, f), f), f);
    __asm__("usat %0, #30, %1" : "=r"(bits) : "r"(fixed + (127 << 23) + (p >> 7)) : "cc");
    return smelt_decode_float32((uint32_t)bits);
}

/* Turns scores into weights of at most 1. A NaN among a query's scores becomes its greatest. */
SMELT_KERNEL void smelt_fpu_soften(float *scores, float *shares, int keys, float if_blind)
{
    float greatest[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY}, totals[4] = {0};
    float *const end = scores + 4 * keys;
    for (const float *key = scores; key != end; key += 4) {
        float four[4];
        SMELT_UNROLL for (int j = 0; j < 4; j++) four[j] = key[j];
        __asm__("" : "+t"(four[0]), "+t"(four[1]), "+t"(four[2]), "+t"(four[3]));
        SMELT_UNROLL for (int j = 0; j < 4; j++) {
            if (__builtin_expect(!(four[j] <= greatest[j]), 0) && greatest[j] == greatest[j]) greatest[j] = four[j];
        }
    }
    for (float *key = scores; key != end; key += 4) {
        float four[4];
        SMELT_UNROLL for (int j = 0; j < 4; j++) four[j] = key[j];
        __asm__("" : "+t"(four[0]), "+t"(four[1]), "+t"(four[2]), "+t"(four[3]));
        SMELT_UNROLL for (int j = 0; j < 4; j++) {
            totals[j] += key[j] = smelt_fpu_power((four[j] - greatest[j]) * 1.44269504f);
        }
    }
    SMELT_UNROLL for (int j = 0; j < 4; j++) shares[j] = smelt_share_of(greatest[j], totals[j], if_blind);
}

static inline void smelt_mve_stage_queries(float *to, const float *x, const int32_t *at, int depth, float scale)
{
    __asm__ volatile("vldrw.32 q1, [%2]\n\tdls lr, %3\n1:\tvldrw.32 q0, [%1, q1, uxtw #2]\n\tvmul.f32 q0, q0, %4\n"
                     "\tadd %1, %1, #4\n\tvstrw.32 q0, [%0], #16\n\tle lr, 1b"
                     : "+&r"(to), "+&r"(x) : "r"(at), "r"(depth), "r"(scale) : "q0", "q1", "lr", "memory");
}

static inline void smelt_mve_add_masks(float *scores, const float *mask, const int32_t *at, int step, int keys)
{
    __asm__ volatile("vldrw.32 q2, [%2]\n\twls lr, %3, 2f\n1:\tvldrw.32 q0, [%1, q2, uxtw #2]\n\tadd %1, %1, %4\n"
                     "\tvldrw.32 q1, [%0]\n\tvadd.f32 q0, q0, q1\n\tvstrw.32 q0, [%0], #16\n\tle lr, 1b\n2:"
                     : "+&r"(scores), "+&r"(mask) : "r"(at), "r"(keys), "r"(4 * step) : "q0", "q1", "q2", "lr", "memory");
}

static inline void smelt_mve_apply_masks(float *scores, const void *mask, const int32_t *at, int step, int keys)
{
    __asm__ volatile("vldrw.32 q2, [%2]\n\tvdup.32 q1, %5\n\twls lr, %3, 2f\n1:\tvldrb.u32 q0, [%1, q2]\n"
                     "\tadd %1, %1, %4\n\tvpt.i32 eq, q0, zr\n\tvstrwt.32 q1, [%0], #16\n\tle lr, 1b\n2:"
                     : "+&r"(scores), "+&r"(mask) : "r"(at), "r"(keys), "r"(step), "r"(0xff800000u)
                     : "q0", "q1", "q2", "p0", "lr", "memory");
}

/* Replaces the totals that helium_soften.S.tmpl has found by shares. After them lie the greatest scores, and the
 * greatest magnitudes, which show a NaN. */
static inline void smelt_mve_share(float *found, float if_blind)
{
    SMELT_UNROLL for (int j = 0; j < 4; j++) {
        found[j] = found[8 + j] != found[8 + j] ? NAN : smelt_share_of(found[4 + j], found[j], if_blind);
    }
}
