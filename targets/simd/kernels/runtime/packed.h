/* Helpers of the kernels on quantised weights. plain_float.h has the others, which an instruction set may replace:
 *
 *   smelt_vw             is a word of 32 bits for each lane
 *   smelt_vw_field       converts the jth signed field of some bits in each word. Both must be constants
 *   smelt_ternary_terms  prepares the next SMELT_TERNARY_STEP floats for smelt_ternary_pick
 *   smelt_ternary_pick   adds them up, with the signs of the fields of two bits from the jth on */

/* Starts to fetch the words that will be read a little later. One core cannot keep the memory busy otherwise. */
static inline void smelt_fetch_ahead(const uint32_t *words, int count)
{
    SMELT_UNROLL for (int i = 0; i < count; i += 16) {
        __builtin_prefetch((const void *)((uintptr_t)(words + i) + 4096), 0, 2);
    }
}

/* The same for one of several streams, each of which need not be as far ahead. */
static inline void smelt_fetch_stream(const uint32_t *words, int count)
{
    SMELT_UNROLL for (int i = 0; i < count; i += 16) {
        __builtin_prefetch((const void *)((uintptr_t)(words + i) + 2048), 0, 2);
    }
}

/* Keeps the compiler from hoisting the loads of later steps, for which there are no registers. */
#define SMELT_KEEP_ORDER __asm__ volatile("")

/* Keeps it from holding what a step has loaded for the next one, which can load it again. */
#define SMELT_FORGET_LOADS __asm__ volatile("" ::: "memory")

/* The jth field of some bits in each byte of a vector, as a byte. Both must be constants. */
static SMELT_ALWAYS_INLINE smelt_vi smelt_vi_fields(const uint32_t *p, int bits, int j)
{
    return (smelt_vi)((smelt_vu)smelt_vi_load(p) >> j * bits) & smelt_vi_set_bytes((1 << bits) - 1);
}

/* smelt_vi_nibbles is smelt_vi_quads for weights from 0 to 15 and signed inputs, at most 8 times on sums that began as
 * 0. Those may have any form, until smelt_vi_nibble_sums makes them words. Whoever replaces one replaces both. */
static inline smelt_vi smelt_vi_nibbles(smelt_vi sums, smelt_vi weights, smelt_vi inputs)
{
    return smelt_vi_quads(sums, weights, inputs);
}
static inline smelt_vi smelt_vi_nibble_sums(smelt_vi sums) { return sums; }

/* Rounds each group of 32 floats to int8 from -127 to 127. Two floats follow each: its scale, and minus the sum of the
 * int8. A NaN or an infinity makes that sum NaN, and so reaches the products. */
SMELT_KERNEL void smelt_round_row(uint8_t *to, const float *from, int count)
{
    enum { vectors = 32 / SMELT_LANES };
    for (int k = 0; k < count; k += 32, to += 40) {
        smelt_vf top = smelt_vf_zero(), poison = top, sum = top;
        SMELT_UNROLL for (int v = 0; v < vectors; v++) {
            const smelt_vf a = smelt_vf_load(from + k + v * SMELT_LANES);
            top = smelt_vf_greater(top, smelt_vf_abs(a)), poison = smelt_vf_add(poison, smelt_vf_sub(a, a));
        }
        const float scale = smelt_vf_greatest(top) / 127;
        smelt_vi steps[8] = {0};
        SMELT_UNROLL for (int v = 0; v < vectors; v++) {
            const smelt_vf a = smelt_vf_div(smelt_vf_load(from + k + v * SMELT_LANES), smelt_vf_set(scale));
            const smelt_vf within = smelt_vf_at_most(smelt_vf_at_least(a, smelt_vf_set(-127)), smelt_vf_set(127));
            const smelt_vf whole = smelt_vf_select(smelt_vf_eq(a, a), smelt_vf_round(within), smelt_vf_zero());
            steps[v] = __builtin_convertvector(whole, smelt_vi), sum = smelt_vf_sub(sum, whole);
        }
        SMELT_UNROLL for (int v = 0; v < vectors; v += 4) {
            const smelt_vi bytes = smelt_vi_narrow(steps[v], steps[v + 1], steps[v + 2], steps[v + 3]);
            smelt_vi_store_part(to + v * SMELT_LANES, bytes, 0, smelt_min(SMELT_BYTES, 32));
        }
        const float heading[] = {scale, smelt_vf_sum(smelt_vf_add(sum, poison))};
        memcpy(to + 32, heading, sizeof heading);
    }
}
