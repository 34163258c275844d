/* Vectors of floats on RVV, for clang. vector.h says what the operations mean.
 *
 * A vector has SMELT_LANES elements however long the registers are: clang sets vl to that. Its own vector types cannot
 * be cast to those of the intrinsics unless the length is fixed, so the few intrinsics here work on memory. */

#define SMELT_LANES 8
#if SMELT_LANES != SMELT_VECTOR_LANES
#error "These operations have 8 lanes; correct the key vector of target.yaml"
#endif

/* Loops that copy or fill stay loops, which clang vectorises, and do not become calls of the C library. */
#define SMELT_KERNEL static __attribute__((noinline, no_builtin("memcpy", "memmove", "memset")))

SMELT_KERNEL void smelt_rvv_memmove(void *to, const void *from, size_t bytes)
{
    for (size_t done = 0, n; done < bytes; done += n) {
        n = __riscv_vsetvl_e8m8(bytes - done);
        const size_t i = (uintptr_t)to < (uintptr_t)from ? done : bytes - done - n;
        __riscv_vse8((uint8_t *)to + i, __riscv_vle8_v_u8m8((const uint8_t *)from + i, n), n);
    }
}

/* Copies up to a vector. */
static inline void smelt_rvv_move(void *to, const void *from, int bytes)
{
    __riscv_vse8_v_u8m2(to, __riscv_vle8_v_u8m2(from, (size_t)bytes), (size_t)bytes);
}

static inline smelt_vf smelt_vf_load_first(const float *p, int n)
{
    smelt_vf a = {0};
    if (__builtin_constant_p(n)) {
        memcpy(&a, p, sizeof *p * (size_t)smelt_clamp(n, 0, SMELT_LANES));
    } else {
        smelt_rvv_move(&a, p, 4 * smelt_clamp(n, 0, SMELT_LANES));
    }
    return a;
}

static inline void smelt_vf_store_first(float *p, smelt_vf a, int n)
{
    if (__builtin_constant_p(n)) {
        memcpy(p, &a, sizeof *p * (size_t)smelt_clamp(n, 0, SMELT_LANES));
    } else {
        smelt_rvv_move(p, &a, 4 * smelt_clamp(n, 0, SMELT_LANES));
    }
}

static inline smelt_vf smelt_vf_load_strided(const float *p, int stride, int n)
{
    uint32_t lanes[SMELT_LANES] = {0};
    const size_t vl = (size_t)smelt_clamp(n, 0, SMELT_LANES);
    __riscv_vse32(lanes, __riscv_vlse32_v_u32m2((const uint32_t *)p, 4 * (ptrdiff_t)stride, vl), vl);
    return smelt_vf_load((const float *)lanes);
}

static inline smelt_vf smelt_vf_load_int8(const int8_t *p) { return smelt_vf_of_int32((smelt_vf)smelt_vi_widen(p)); }

static inline smelt_vf smelt_vf_load_uint8(const uint8_t *p)
{
    return smelt_vf_of_int32((smelt_vf)(smelt_vi_widen(p) & 0xff));
}

static inline void smelt_vf_store_bytes(void *p, smelt_vf a)
{
    const smelt_v8 bytes = __builtin_convertvector(smelt_rvv_nearest(a), smelt_v8);
    memcpy(p, &bytes, sizeof bytes);
}

static inline smelt_vf smelt_vf_load_bfloat16(const uint16_t *p)
{
    return (smelt_vf)((smelt_vu)smelt_vi_load_int16((const int16_t *)p) << 16);
}

static inline void smelt_vf_store_bfloat16(uint16_t *p, smelt_vf a)
{
    const smelt_vf rounded = (smelt_vf)((smelt_vu)a + 0x7fff + ((smelt_vu)a >> 16 & 1));
    const smelt_vf kept = smelt_vf_select(smelt_vf_eq(a, a), rounded, smelt_vf_set_int32(0x7fc00000));
    smelt_vi_store_int16((int16_t *)p, (smelt_vi)kept >> 16);
}

/* Zve32f has no conversion of float16. The product moves the exponent, and is exact for subnormal numbers too. */
static inline smelt_vf smelt_vf_load_float16(const uint16_t *p)
{
    const smelt_vu bits = (smelt_vu)smelt_vi_load_int16((const int16_t *)p);
    const smelt_vf size = (smelt_vf)((bits & 0x7fff) << 13), finite = size * 0x1p112f;
    const smelt_vf special = (smelt_vf)((smelt_vu)size | 0x7f800000);
    const smelt_vm is_finite = smelt_vf_lt(finite, smelt_vf_set(65536));
    return smelt_vf_with_sign(smelt_vf_select(is_finite, finite, special), (smelt_vf)bits);
}

/* Adding a power of two that is 13 bits larger rounds the fraction, and leaves it in the lowest bits. */
static inline void smelt_vf_store_float16(uint16_t *p, smelt_vf a)
{
    const smelt_vf size = smelt_vf_at_most(smelt_vf_abs(a), smelt_vf_set(65536));
    const smelt_vi exponent = smelt_vi_max((smelt_vi)size & 0x7f800000, smelt_vi_set(113 << 23));
    const smelt_vu larger = (smelt_vu)exponent + (13 << 23), fraction = (smelt_vu)(size + (smelt_vf)larger) - larger;
    const smelt_vu bits = fraction + (smelt_vu)((exponent >> 13) - (113 << 10));
    const smelt_vf kept = smelt_vf_select(smelt_vf_eq(a, a), (smelt_vf)bits, smelt_vf_set_int32(0x7e00));
    smelt_vi_store_int16((int16_t *)p, (smelt_vi)((smelt_vu)kept | ((smelt_vu)a >> 16 & 0x8000)));
}

static inline smelt_vf smelt_vf_fma(smelt_vf a, smelt_vf b, smelt_vf c) { return __builtin_elementwise_fma(a, b, c); }

static inline smelt_vf smelt_vf_sqrt(smelt_vf a) { return __builtin_elementwise_sqrt(a); }

static inline smelt_vf smelt_vf_round(smelt_vf a) { return __builtin_elementwise_rint(a); }

static inline smelt_vf smelt_vf_floor(smelt_vf a) { return __builtin_elementwise_floor(a); }

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return __builtin_elementwise_ceil(a); }

static inline smelt_vf smelt_vf_greater(smelt_vf a, smelt_vf b) { return __builtin_elementwise_max(a, b); }

static inline float smelt_vf_greatest(smelt_vf a) { return __builtin_reduce_max(a); }

/* clang makes one reduction of a sum that it may reorder. */
static inline float smelt_vf_sum(smelt_vf a)
{
#pragma clang fp reassociate(on)
    return a[0] + a[1] + a[2] + a[3] + a[4] + a[5] + a[6] + a[7];
}

static inline smelt_vf smelt_vf_add_pairs(smelt_vf a, smelt_vf b)
{
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15);
}

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    smelt_vf square[SMELT_LANES];
    SMELT_UNROLL SMELT_EACH_LANE smelt_vf_store_strided((float *)square + i, rows[i], SMELT_LANES, SMELT_LANES);
    SMELT_UNROLL SMELT_EACH_LANE rows[i] = square[i];
}

static inline void smelt_vf_store_strided(float *p, smelt_vf a, int stride, int n)
{
    const size_t vl = (size_t)smelt_clamp(n, 0, SMELT_LANES);
    __riscv_vsse32((uint32_t *)p, 4 * (ptrdiff_t)stride, __riscv_vle32_v_u32m2((const uint32_t *)&a, vl), vl);
}

/* After any inline assembly, clang sets the vector length again. */
#define SMELT_KEEP_ORDER __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Has a group computed by this point, so that the registers of its operands are free for what follows. */
#define SMELT_RVV_SETTLE(group) __asm__ volatile("" : "+vr"(group))
