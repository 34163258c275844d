/* Conversions of floats to integers that avoid vfcvt.rtz, on which QEMU 7.2 can abort. */

static inline smelt_vi smelt_rvv_nearest(smelt_vf a) { return __builtin_convertvector(smelt_vf_round(a), smelt_vi); }

static inline smelt_vf smelt_vf_whole_int32(smelt_vf a) { return (smelt_vf)smelt_rvv_nearest(smelt_vf_trunc(a)); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return smelt_vf_with_sign(smelt_vf_floor(smelt_vf_abs(a)), a); }

/* a itself, but clang does not vectorise the loop around it. */
static inline float smelt_rvv_scalar(float a)
{
#ifdef __riscv_flen
    __asm__("" : "+f"(a));
#endif
    return a;
}

static inline int32_t smelt_saturatef(float a, int32_t low, int32_t high)
{
    return smelt_clamp(smelt_to_int32f(a), low, high);
}

static inline int32_t smelt_to_int32f(float a)
{
    return a >= 0x1p31f ? INT32_MAX : a > -0x1p31f ? (int32_t)smelt_rvv_scalar(a) : a == a ? INT32_MIN : 0;
}

static inline uint32_t smelt_to_uint32f(float a)
{
    return a >= 0x1p32f ? UINT32_MAX : a > 0 ? (uint32_t)smelt_rvv_scalar(a) : 0;
}

/* The scalar exponential converts such a sum. */
static inline float smelt_times_plus(float a, float b, float c) { return smelt_rvv_scalar(a * b + c); }
