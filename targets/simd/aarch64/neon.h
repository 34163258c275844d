/* Vectors of floats on NEON. vector.h says what the operations mean. */

#include <arm_neon.h>
#define SMELT_LANES 4
#if SMELT_LANES != SMELT_VECTOR_LANES
#error "NEON has 4 lanes; correct the key vector of target.yaml"
#endif
typedef float32x4_t smelt_vf;
typedef uint32x4_t smelt_vm;

static inline smelt_vm smelt_vm_first(int n)
{
    static const int32_t lanes[4] = {0, 1, 2, 3};
    return vcltq_s32(vld1q_s32(lanes), vdupq_n_s32(n));
}

static inline smelt_vf smelt_vf_set(float a) { return vdupq_n_f32(a); }

static inline smelt_vf smelt_vf_load(const float *p) { return vld1q_f32(p); }

static inline void smelt_vf_store(float *p, smelt_vf a) { vst1q_f32(p, a); }

static inline smelt_vf smelt_vf_load_first(const float *p, int n)
{
    smelt_vf a = vdupq_n_f32(0);
    if (n > 3) return vld1q_f32(p);
    if (n > 0) a = vld1q_lane_f32(p, a, 0);
    if (n > 1) a = vld1q_lane_f32(p + 1, a, 1);
    return n > 2 ? vld1q_lane_f32(p + 2, a, 2) : a;
}

static inline void smelt_vf_store_first(float *p, smelt_vf a, int n)
{
    if (n > 3) {
        vst1q_f32(p, a);
        return;
    }
    if (n > 0) vst1q_lane_f32(p, a, 0);
    if (n > 1) vst1q_lane_f32(p + 1, a, 1);
    if (n > 2) vst1q_lane_f32(p + 2, a, 2);
}

static inline smelt_vf smelt_vf_load_float16(const uint16_t *p) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p))); }

static inline void smelt_vf_store_float16(uint16_t *p, smelt_vf a) { vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(a))); }

static inline smelt_vf smelt_vf_load_bfloat16(const uint16_t *p) { return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(p), 16)); }

static inline void smelt_vf_store_bfloat16(uint16_t *p, smelt_vf a)
{
    const uint32x4_t bits = vreinterpretq_u32_f32(a), odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    const uint32x4_t rounded = vaddq_u32(vaddq_u32(bits, vdupq_n_u32(0x7fff)), odd);
    vst1_u16(p, vshrn_n_u32(vbslq_u32(vceqq_f32(a, a), rounded, vdupq_n_u32(0x7fc00000)), 16));
}

static inline smelt_vf smelt_vf_load_int8(const int8_t *p)
{
    int32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(bytes))))));
}

static inline smelt_vf smelt_vf_load_uint8(const uint8_t *p)
{
    uint32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(bytes))))));
}

static inline void smelt_vf_store_bytes(void *p, smelt_vf a)
{
    const int16x4_t halves = vmovn_s32(vcvtq_s32_f32(a));
    const int32_t bytes = vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0);
    memcpy(p, &bytes, sizeof bytes);
}

static inline smelt_vf smelt_vf_add(smelt_vf a, smelt_vf b) { return vaddq_f32(a, b); }

static inline smelt_vf smelt_vf_sub(smelt_vf a, smelt_vf b) { return vsubq_f32(a, b); }

static inline smelt_vf smelt_vf_mul(smelt_vf a, smelt_vf b) { return vmulq_f32(a, b); }

static inline smelt_vf smelt_vf_div(smelt_vf a, smelt_vf b) { return vdivq_f32(a, b); }

static inline smelt_vf smelt_vf_fma(smelt_vf a, smelt_vf b, smelt_vf c) { return vfmaq_f32(c, a, b); }

static inline smelt_vf smelt_vf_sqrt(smelt_vf a) { return vsqrtq_f32(a); }

static inline smelt_vf smelt_vf_abs(smelt_vf a) { return vabsq_f32(a); }

static inline smelt_vf smelt_vf_neg(smelt_vf a) { return vnegq_f32(a); }

static inline smelt_vf smelt_vf_with_sign(smelt_vf positive, smelt_vf of) { return vbslq_f32(vdupq_n_u32(1u << 31), of, positive); }

static inline smelt_vf smelt_vf_round(smelt_vf a) { return vrndnq_f32(a); }

static inline smelt_vf smelt_vf_floor(smelt_vf a) { return vrndmq_f32(a); }

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return vrndpq_f32(a); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return vrndq_f32(a); }

/* The sum has the biased exponent in its lowest bits. */
static inline smelt_vf smelt_vf_scale(smelt_vf a, smelt_vf n)
{
    const uint32x4_t exponent = vreinterpretq_u32_f32(vaddq_f32(n, vdupq_n_f32(0x1.8p23f + 127)));
    return vmulq_f32(a, vreinterpretq_f32_u32(vshlq_n_u32(exponent, 23)));
}

static inline smelt_vf smelt_vf_at_least(smelt_vf a, smelt_vf low) { return vmaxq_f32(a, low); }

static inline smelt_vf smelt_vf_at_most(smelt_vf a, smelt_vf high) { return vminq_f32(a, high); }

static inline smelt_vf smelt_vf_max(smelt_vf a, smelt_vf b) { return vmaxq_f32(a, b); }

static inline smelt_vf smelt_vf_min(smelt_vf a, smelt_vf b) { return vminq_f32(a, b); }

static inline smelt_vm smelt_vf_eq(smelt_vf a, smelt_vf b) { return vceqq_f32(a, b); }

static inline smelt_vm smelt_vf_lt(smelt_vf a, smelt_vf b) { return vcltq_f32(a, b); }

static inline smelt_vm smelt_vf_le(smelt_vf a, smelt_vf b) { return vcleq_f32(a, b); }

static inline smelt_vf smelt_vf_select(smelt_vm m, smelt_vf a, smelt_vf b) { return vbslq_f32(m, a, b); }

static inline float smelt_vf_sum(smelt_vf a) { return vaddvq_f32(a); }

static inline float smelt_vf_greatest(smelt_vf a) { return vmaxvq_f32(a); }

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    const smelt_vf a = vzip1q_f32(rows[0], rows[2]), b = vzip2q_f32(rows[0], rows[2]);
    const smelt_vf c = vzip1q_f32(rows[1], rows[3]), d = vzip2q_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(a, c), rows[1] = vzip2q_f32(a, c), rows[2] = vzip1q_f32(b, d), rows[3] = vzip2q_f32(b, d);
}

static inline smelt_vf smelt_vf_sum_each(smelt_vf rows[SMELT_LANES])
{
    return vpaddq_f32(vpaddq_f32(rows[0], rows[1]), vpaddq_f32(rows[2], rows[3]));
}

static inline smelt_vf smelt_vf_exponent(smelt_vf a)
{
    return vsubq_f32(vcvtq_f32_u32(vshrq_n_u32(vreinterpretq_u32_f32(a), 23)), vdupq_n_f32(127));
}

static inline smelt_vf smelt_vf_gate(smelt_vf a, smelt_vf b) { return smelt_vf_gate_by_division(a, b); }

static inline smelt_vf smelt_vf_gelu(smelt_vf a) { return smelt_vf_gelu_by_exp(a); }

static inline smelt_vf smelt_vf_exp_term(smelt_vf a) { return smelt_vf_exp_term_by_shift(a); }
