/* Helium as an instruction set of the vector layer, whose vector.h says what the operations mean. It flushes subnormal
 * floats to zero, and divides a lane at a time.
 *
 * GCC 12 takes a predicated store to write all lanes, a gather to read no memory, and any other load or store intrinsic
 * to touch only its first element, and so moves them past other accesses. Memory is therefore reached in plain C, in
 * assembly that names all of it, or between barriers. */

#include <arm_mve.h>
#define SMELT_LANES 4
typedef float32x4_t smelt_vf;
typedef mve_pred16_t smelt_vm;

static inline smelt_vm smelt_vm_first(int n) { return vctp32q((uint32_t)n); }

static inline smelt_vf smelt_vf_set(float a) { return vdupq_n_f32(a); }

static inline smelt_vf smelt_vf_load(const float *p)
{
    SMELT_DECLARE_LANES;
    return *(const lanes_t *)p;
}

static inline void smelt_vf_store(float *p, smelt_vf a)
{
    SMELT_DECLARE_LANES;
    *(lanes_t *)p = a;
}

static inline smelt_vf smelt_vf_load_first(const float *p, int n)
{
    __asm__ volatile("" ::: "memory");
    smelt_vf a = vldrwq_z_f32(p, smelt_vm_first(n));
    __asm__ volatile("" : "+w"(a) : : "memory");
    return a;
}

static inline smelt_vf smelt_vf_load_int8(const int8_t *p)
{
    int32x4_t a;
    __asm__("vldrb.s32 %q0, [%1]" : "=w"(a) : "l"(p), "m"(*(const int8_t(*)[4])(const void *)p));
    return vcvtq_f32_s32(a);
}

static inline smelt_vf smelt_vf_load_uint8(const uint8_t *p)
{
    uint32x4_t a;
    __asm__("vldrb.u32 %q0, [%1]" : "=w"(a) : "l"(p), "m"(*(const uint8_t(*)[4])(const void *)p));
    return vcvtq_f32_u32(a);
}

static inline void smelt_vf_store_bytes(void *p, smelt_vf a)
{
    __asm__("vstrb.32 %q1, [%2]" : "=m"(*(uint8_t(*)[4])p) : "w"(vcvtq_s32_f32(a)), "l"(p));
}

static inline smelt_vf smelt_vf_gather(const float *p, smelt_vi offsets)
{
    smelt_vf a;
    __asm__ volatile("vldrw.u32 %q0, [%1, %q2, uxtw #2]" : "=&w"(a) : "r"(p), "w"(offsets) : "memory");
    return a;
}

static inline void smelt_vf_scatter(float *p, smelt_vi offsets, smelt_vf a)
{
    __asm__ volatile("vstrw.32 %q0, [%1, %q2, uxtw #2]" : : "w"(a), "r"(p), "w"(offsets) : "memory");
}

static inline smelt_vf smelt_vf_load_strided(const float *p, int stride, int n)
{
    if (n < 1) return smelt_vf_zero();
    const smelt_vf a = smelt_vf_gather(p, smelt_vi_offsets(stride, n));
    return n < SMELT_LANES ? smelt_vf_fill(a, n, 0) : a;
}

/* Only a whole vector is scattered, since the lanes after n would land on the last element. */
static inline void smelt_vf_store_strided(float *p, smelt_vf a, int stride, int n)
{
    if (n >= SMELT_LANES) smelt_vf_scatter(p, smelt_vi_offsets(stride, SMELT_LANES), a);
    else SMELT_UNROLL for (int i = 0; i < SMELT_LANES - 1; i++) if (i < n) p[i * stride] = a[i];
}

static inline smelt_vf smelt_vf_fma(smelt_vf a, smelt_vf b, smelt_vf c) { return vfmaq_f32(c, a, b); }

static inline smelt_vf smelt_vf_fms(smelt_vf a, smelt_vf b, smelt_vf c) { return vfmsq_f32(c, a, b); }

static inline smelt_vf smelt_vf_horner(smelt_vf a, smelt_vf b, float c) { return vfmasq_n_f32(a, b, c); }

static inline smelt_vf smelt_vf_times(smelt_vf a, float b) { return vmulq_n_f32(a, b); }

static inline smelt_vf smelt_vf_times_plus(smelt_vf a, float b, smelt_vf c) { return vfmaq_n_f32(c, a, b); }

/* 1 / a for an a from 1 to 2. The difference of the bits is within 6% of it. One step triples its exact digits, and
 * the next doubles them. */
static inline smelt_vf smelt_vf_reciprocal(smelt_vf a)
{
    const smelt_vf negative = vnegq_f32(a);
    smelt_vf r = (smelt_vf)vsubq_n_u32((uint32x4_t)~(smelt_vu)a, ~0x7ef311c7u);
    const smelt_vf error = smelt_vf_horner(r, negative, 1);
    r = smelt_vf_fma(smelt_vf_fma(error, error, error), r, r);
    return smelt_vf_fma(smelt_vf_horner(negative, r, 1), r, r);
}

static inline smelt_vf smelt_vf_round(smelt_vf a) { return vrndnq_f32(a); }

static inline smelt_vf smelt_vf_floor(smelt_vf a) { return vrndmq_f32(a); }

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return vrndpq_f32(a); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return vrndq_f32(a); }

static inline smelt_vm smelt_vf_eq(smelt_vf a, smelt_vf b) { return vcmpeqq_f32(a, b); }

/* The conditions LT and LE hold for a NaN. */
static inline smelt_vm smelt_vf_lt(smelt_vf a, smelt_vf b) { return vcmpgtq_f32(b, a); }

static inline smelt_vm smelt_vf_le(smelt_vf a, smelt_vf b) { return vcmpgeq_f32(b, a); }

static inline smelt_vf smelt_vf_select(smelt_vm m, smelt_vf a, smelt_vf b) { return vpselq_f32(a, b, m); }

/* GCC would fetch each lane by way of an integer register. */
static inline float smelt_vf_sum(smelt_vf a)
{
    register smelt_vf lanes __asm__("q0") = a;
    float sum;
    __asm__("vadd.f32 s0, s0, s1\n\tvadd.f32 s2, s2, s3\n\tvadd.f32 %0, s0, s2" : "=t"(sum), "+w"(lanes));
    return sum;
}

static inline smelt_vf smelt_vf_greater(smelt_vf a, smelt_vf b) { return vmaxnmq_f32(a, b); }

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    float square[SMELT_LANES * SMELT_LANES];
    const smelt_vi column = smelt_vi_offsets(SMELT_LANES, SMELT_LANES);
    SMELT_UNROLL SMELT_EACH_LANE smelt_vf_store(square + i * SMELT_LANES, rows[i]);
    SMELT_UNROLL SMELT_EACH_LANE rows[i] = smelt_vf_gather(square + i, column);
}

static inline float smelt_vf_greatest(smelt_vf a) { return vmaxnmvq_f32(-INFINITY, a); }

static inline smelt_vf smelt_vf_scale(smelt_vf a, smelt_vf n)
{
    return a * (smelt_vf)((smelt_vu)vaddq_n_f32(n, 12582912.0f + 127) << 23);
}

/* The functions below need no comparisons and few vectors of constants, since there are only eight registers. */

/* The greater of two numbers that are at most 0. A NaN stays if a is a result of arithmetic, which makes it positive. */
static inline smelt_vf smelt_vf_floor_at(smelt_vf a, float least)
{
    return (smelt_vf)vminq_u32((uint32x4_t)a, (uint32x4_t)smelt_vf_set(least));
}

/* The least power of two is 0. */
static inline smelt_vf smelt_vf_exp2_negative(smelt_vf a)
{
    const smelt_vf b = smelt_vf_floor_at(a, -127), n = smelt_vf_floor(b);
    return smelt_vf_scale(smelt_vf_exp2_fraction(b - n), n);
}

/* Rounding the product adds about |a| units in the last place to the error of a result that is exp(a) small. */
static inline smelt_vf smelt_vf_exp_negative(smelt_vf a) { return smelt_vf_exp2_negative(smelt_vf_times(a, 1.44269502f)); }

static inline smelt_vf smelt_vf_sigmoid(smelt_vf a)
{
    const smelt_vf small = smelt_vf_exp2_negative(smelt_vf_times(smelt_vf_abs(a), -1.44269502f));
    const smelt_vf large = smelt_vf_reciprocal(vaddq_n_f32(small, 1));
    return vmulq_m_f32(large, large, small, vcmpltq_n_s32((int32x4_t)a, 0));
}

/* 2^a - 1 for an a from -127 to 0. */
static inline smelt_vf smelt_vf_exp2_less_one(smelt_vf a)
{
    const smelt_vf biased = vaddq_n_f32(a, 12582912.0f + 127), f = a - vsubq_n_f32(biased, 12582912.0f + 127);
    const smelt_vf power = (smelt_vf)((smelt_vu)biased << 23);
    smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(0.00015403521f), f, 0.00133907411f), f, 0.00961823761f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, f, 0.0555035733f), f, 0.240226492f), f, 0.693147182f);
    return smelt_vf_fma(p * f, power, vsubq_n_f32(power, 1));
}

/* The magnitude of one vector with the sign of another. */
static inline smelt_vf smelt_vf_with_sign(smelt_vf a, smelt_vf of)
{
    return (smelt_vf)vsliq_n_u32((uint32x4_t)a, (uint32x4_t)((smelt_vu)of >> 31), 31);
}

static inline smelt_vf smelt_vf_tanh(smelt_vf a)
{
    const smelt_vf m = smelt_vf_exp2_less_one(smelt_vf_floor_at(smelt_vf_times(smelt_vf_abs(a), -2.88539004f), -127));
    return smelt_vf_with_sign(m * smelt_vf_reciprocal(vaddq_n_f32(m, 2)), a);
}

/* a times infinity, plus infinity, is infinity for a positive a and otherwise NaN. */
static inline smelt_vf smelt_vf_log(smelt_vf a)
{
    const uint32x4_t bits = (uint32x4_t)a;
    const int32x4_t n = (int32x4_t)vsubq_n_u32(bits, 0x3f3504f3u) >> 23;
    const smelt_vf p = smelt_vf_log_of_parts(vsubq_n_f32((smelt_vf)(bits - ((uint32x4_t)n << 23)), 1), vcvtq_f32_s32(n));
    const smelt_vm is_special = vcmpcsq_n_u32(vsubq_n_u32(bits, 0x00800000u), 0x7f000000u);
    if (!is_special) return p;
    const smelt_vf special = vaddq_n_f32(smelt_vf_times(a, INFINITY), INFINITY);
    return smelt_vf_select(vcmpeqq_n_f32(a, 0), smelt_vf_set(-INFINITY), smelt_vf_select(is_special, special, p));
}

/* p is log2(erfc(-b)) / b. */
static inline smelt_vf smelt_vf_erf(smelt_vf a)
{
    const smelt_vf b = smelt_vf_floor_at(smelt_vf_times(smelt_vf_abs(a), -1), -4);
    smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(-1.33532476e-05f), b, -0.000169713763f), b, -0.000912965508f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, b, -0.00240496383f), b, -0.000231350845f), b, 0.0276320614f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, b, 0.148277074f), b, -0.918447614f), b, 1.62790704f);
    return smelt_vf_with_sign(smelt_vf_exp2_less_one(p * b), a);
}

static inline smelt_vi smelt_vi_load_int16(const int16_t *p)
{
    int32x4_t a;
    __asm__("vldrh.s32 %q0, [%1]" : "=w"(a) : "l"(p), "m"(*(const int16_t(*)[4])(const void *)p));
    return (smelt_vi)a;
}

static inline void smelt_vi_store_int16(int16_t *p, smelt_vi a)
{
    __asm__("vstrh.32 %q1, [%2]" : "=m"(*(int16_t(*)[4])(void *)p) : "w"((int32x4_t)a), "l"(p));
}

static inline smelt_vi smelt_vi_load_int32(const int32_t *p) { return (smelt_vi)smelt_vf_load((const float *)(const void *)p); }

static inline void smelt_vi_store_int32(int32_t *p, smelt_vi a) { smelt_vf_store((float *)(void *)p, (smelt_vf)a); }

static inline smelt_vf smelt_vf_of_int32(smelt_vf a) { return vcvtq_f32_s32((int32x4_t)a); }

static inline smelt_vf smelt_vf_whole_int32(smelt_vf a) { return (smelt_vf)vcvtq_s32_f32(a); }

static inline smelt_vf smelt_vf_min_int32(smelt_vf a, smelt_vf b) { return (smelt_vf)vminq_s32((int32x4_t)a, (int32x4_t)b); }

static inline smelt_vf smelt_vf_max_int32(smelt_vf a, smelt_vf b) { return (smelt_vf)vmaxq_s32((int32x4_t)a, (int32x4_t)b); }

static inline smelt_vi smelt_vi_limit(smelt_vi a, int32_t most)
{
    return (smelt_vi)vminq_s32(vmaxq_s32((int32x4_t)a, vdupq_n_s32(-most)), vdupq_n_s32(most));
}

/* The sums are saturated in the high halves. The table is constant, so its gather may move. */
static inline smelt_vi smelt_vi_tanh(const int32_t *middle, smelt_vi sums)
{
    const int32x4_t a = vqshlq_n_s32((int32x4_t)sums, 16), entries = vldrwq_gather_shifted_offset_s32(middle, (uint32x4_t)(a >> 23));
    return (smelt_vi)((entries + vmullbq_int_s16((int16x8_t)entries, (int16x8_t)vandq_s32(a >> 8, vdupq_n_s32(0x7f00)))) >> 16);
}
