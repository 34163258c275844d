/* Vectors of floats on WebAssembly. vector.h says what the operations mean; clang makes good code of the others. */

#include <wasm_simd128.h>
#define SMELT_LANES 4
#if SMELT_LANES != SMELT_VECTOR_LANES
#error "SIMD128 has 4 lanes; correct the key vector of target.yaml"
#endif

static inline smelt_vf smelt_vf_set(float a) { return (smelt_vf)wasm_f32x4_splat(a); }

/* SIMD128 cannot fuse, so this rounds twice. */
static inline smelt_vf smelt_vf_fma(smelt_vf a, smelt_vf b, smelt_vf c) { return a * b + c; }

static inline smelt_vf smelt_vf_cancel(smelt_vf a, float b, smelt_vf c)
{
    typedef double wide __attribute__((vector_size(8 * SMELT_LANES)));
    const wide sum = __builtin_convertvector(a, wide) * (double)b + __builtin_convertvector(c, wide);
    return __builtin_convertvector(sum, smelt_vf);
}

/* ln 2 is split so that n times its first part is exact. */
static inline smelt_vf smelt_vf_exp_rest(smelt_vf a, smelt_vf n) { return a - n * 0x1.62e4p-1f - n * 0x1.7f7d1cp-20f; }

static inline smelt_vf smelt_vf_sqrt(smelt_vf a) { return (smelt_vf)wasm_f32x4_sqrt((v128_t)a); }

static inline smelt_vf smelt_vf_round(smelt_vf a) { return (smelt_vf)wasm_f32x4_nearest((v128_t)a); }

static inline smelt_vf smelt_vf_floor(smelt_vf a) { return (smelt_vf)wasm_f32x4_floor((v128_t)a); }

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return (smelt_vf)wasm_f32x4_ceil((v128_t)a); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return (smelt_vf)wasm_f32x4_trunc((v128_t)a); }

static inline smelt_vf smelt_vf_at_least(smelt_vf a, smelt_vf low)
{
    return (smelt_vf)wasm_f32x4_pmax((v128_t)a, (v128_t)low);
}

static inline smelt_vf smelt_vf_at_most(smelt_vf a, smelt_vf high)
{
    return (smelt_vf)wasm_f32x4_pmin((v128_t)a, (v128_t)high);
}

static inline smelt_vf smelt_vf_add_pairs(smelt_vf a, smelt_vf b)
{
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    SMELT_UNROLL for (int round = 0; round < 2; round++) {
        const smelt_vf a = rows[0], b = rows[1], c = rows[2], d = rows[3];
        rows[0] = __builtin_shufflevector(a, c, 0, 4, 1, 5), rows[1] = __builtin_shufflevector(a, c, 2, 6, 3, 7);
        rows[2] = __builtin_shufflevector(b, d, 0, 4, 1, 5), rows[3] = __builtin_shufflevector(b, d, 2, 6, 3, 7);
    }
}
