/* Vectors of floats on WebAssembly. vector.h says what the operations mean; clang makes good code of the others. */

#include <wasm_simd128.h>
#define SMELT_LANES 4
#if SMELT_LANES != SMELT_VECTOR_LANES
#error "SIMD128 has 4 lanes; correct the key vector of target.yaml"
#endif

static inline smelt_vf smelt_vf_set(float a) { return (smelt_vf)wasm_f32x4_splat(a); }

/* clang keeps a loop over the lanes, and then passes each through memory. */
static inline smelt_vm smelt_vm_first(int n) { return (smelt_vm){0, 1, 2, 3} < n; }

static inline smelt_vf smelt_vf_repeat(const float *p, int n)
{
    return n == 2 ? (smelt_vf)wasm_v128_load64_splat(p) : smelt_vf_load(p);
}

static inline smelt_vf smelt_vf_load_first(const float *p, int n)
{
    return n > 3 ? smelt_vf_load(p) : (smelt_vf){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
}

static inline void smelt_vf_store_first(float *p, smelt_vf a, int n)
{
    SMELT_UNROLL SMELT_EACH_LANE if (i < n) p[i] = a[i];
}

static inline smelt_vf smelt_vf_load_int8(const int8_t *p) { return __builtin_convertvector(smelt_vi_widen(p), smelt_vf); }

static inline smelt_vf smelt_vf_load_uint8(const uint8_t *p)
{
    return __builtin_convertvector(smelt_vi_widen(p) & 0xff, smelt_vf);
}

static inline void smelt_vf_store_bytes(void *p, smelt_vf a)
{
    const smelt_vi whole = __builtin_convertvector(a, smelt_vi);
    wasm_v128_store32_lane(p, wasm_i8x16_shuffle(whole, whole, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), 0);
}

static inline float smelt_vf_greatest(smelt_vf a)
{
    a = smelt_vf_at_least(a, __builtin_shufflevector(a, a, 2, 3, 0, 1));
    return a[1] > a[0] ? a[1] : a[0];
}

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
