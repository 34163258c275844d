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

/* Keeps the compiler from hoisting the loads of later steps, for which there are no registers. */
#define SMELT_KEEP_ORDER __asm__ volatile("")
