/* Helpers of the float products and windows. */

/* Unrolls a loop over the sums of a tile, so that they stay in registers. */
#define SMELT_UNROLL_TILE _Pragma("GCC unroll 32")

/* For helpers whose vectors must stay in registers. Inlined at -O0, they get warnings for dead branches. */
#ifdef __OPTIMIZE__
#define SMELT_ALWAYS_INLINE __attribute__((always_inline)) inline
#else
#define SMELT_ALWAYS_INLINE inline
#endif

/* Starts to bring an address, which need not be valid, to the second cache. */
static inline void smelt_prefetch_far(uintptr_t address) { __builtin_prefetch((const void *)address, 0, 2); }

static inline void smelt_clear_floats(float *p, int n)
{
    int i = 0;
    for (; i + SMELT_LANES <= n; i += SMELT_LANES) smelt_vf_store(p + i, smelt_vf_hold(smelt_vf_zero()));
    if (i < n) smelt_vf_store_first(p + i, smelt_vf_zero(), n - i);
}

/* Winograd's F(2, 3): takes 4 inputs to the points 0, 1, -1 and infinity. */
static SMELT_ALWAYS_INLINE void smelt_winograd_points(smelt_vf *v0, smelt_vf *v1, smelt_vf *v2, smelt_vf *v3)
{
    const smelt_vf a = *v1, b = *v2;
    *v0 = smelt_vf_sub(b, *v0), *v1 = smelt_vf_add(b, a), *v2 = smelt_vf_sub(b, a), *v3 = smelt_vf_sub(*v3, a);
}

/* Takes the sums at those points back to 2 outputs. */
static SMELT_ALWAYS_INLINE void smelt_winograd_outputs(smelt_vf *v0, smelt_vf *v1, smelt_vf v2, smelt_vf v3)
{
    *v0 = smelt_vf_add(smelt_vf_add(*v1, v2), *v0);
    *v1 = smelt_vf_add(smelt_vf_sub(*v1, v2), v3);
}
