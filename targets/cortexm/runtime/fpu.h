/* Helpers for the floating-point unit. They also build without one, so that an int8 model with float inputs does. */

static inline void smelt_copy_floats(float *to, const float *from, int count)
{
#ifdef __ARM_FP
    for (; count >= 8; count -= 8) {
        __asm__ volatile("vldmia %1!, {s0-s7}\n\tvstmia %0!, {s0-s7}"
                         : "+r"(to), "+r"(from) : : "d0", "d1", "d2", "d3", "memory");
    }
#endif
    for (; count > 0; count--) {
        float element = *from++;
        __asm__("" : "+r"(element)); /* or the loop would become a call of memcpy */
        *to++ = element;
    }
}

/* Rounds to the nearest even number, adds a small one, and converts. Large values stay large, and NaN gives 0. */
static inline int32_t smelt_round_plus(float a, float zero)
{
#ifdef __ARM_FP
    int32_t whole;
    __asm__("vadd.f32 %1, %1, %2\n\tvsub.f32 %1, %1, %3\n\tvcvt.s32.f32 %1, %1\n\tvmov %0, %1"
            : "=r"(whole), "+&t"(a) : "t"(12582912.0f), "t"(12582912.0f - zero));
    return whole;
#else
    a += 12582912.0f;
    SMELT_OPAQUE(a);
    a -= 12582912.0f - zero;
    return a != a ? 0 : a < -65536.0f ? -65536 : a > 65536.0f ? 65536 : (int32_t)a;
#endif
}

static inline int32_t smelt_saturate_int8(int32_t a)
{
    __asm__("ssat %0, #8, %0" : "+r"(a) : : "cc");
    return a;
}

static inline int32_t smelt_saturate_int16(int32_t a)
{
    __asm__("ssat %0, #16, %0" : "+r"(a) : : "cc");
    return a;
}

static inline int32_t smelt_saturate_uint8(int32_t a)
{
    __asm__("usat %0, #8, %0" : "+r"(a) : : "cc");
    return a;
}

/* VFMA takes three cycles, and a copy where it adds a constant. VMUL and VADD take one each. */
static inline float smelt_times(float a, float b)
{
    float product = a * b;
#ifdef __ARM_FP
    __asm__("" : "+t"(product));
#endif
    return product;
}

/* As the generic one. GCC makes no SSAT of limits that it uses twice. */
static inline int32_t smelt_fixed_tanh(const int32_t *middle, int32_t sum)
{
    const int32_t a = smelt_saturate_int16(sum), entry = middle[a >> 7];
    return (entry + (int16_t)entry * (int16_t)((a << 8) & 0x7f00)) >> 16;
}

/* A number that rounds to the same integer as a / b, for a constant b. VDIV takes 14 cycles, and is needed only where
 * products on either side of the quotient round apart. */
static inline float smelt_rough_quotient(float a, float b)
{
#ifdef __ARM_FP
    float low = smelt_times(a, 1 / b * 0.9999997f);
    float first = low + 12582912.0f, second = smelt_times(a, 1 / b * 1.0000003f) + 12582912.0f;
    __asm__("" : "+t"(first), "+t"(second));
    if (__builtin_expect(first != second, 0)) __asm__ volatile("vdiv.f32 %0, %1, %2" : "=t"(low) : "t"(a), "t"(b));
    return low;
#else
    return smelt_times(a, 1) / b; /* clang warns of a helper that only the other branch calls */
#endif
}

/* A number with 16 bits after its point, whose whole part saturates to the same byte as round(a / b) + zero, for a
 * b whose reciprocal is normal. It is a / b + zero + 1/2 + 1/512 to within 1/8192, so only a fraction below 1/256 leaves doubt. */
static inline int32_t smelt_fixed_quotient(float a, float b, float zero)
{
#ifdef __ARM_FP
    float sum = smelt_times(a, 1 / b) + (zero + 0.5019531f);
    int32_t fixed;
    __asm__("vcvt.s32.f32 %1, %1, #16\n\tvmov %0, %1" : "=r"(fixed), "+t"(sum));
    if (__builtin_expect(fixed & 0xff00, 1)) return fixed;
    __asm__ volatile("vdiv.f32 %0, %0, %1" : "+t"(a) : "t"(b));
    return smelt_saturate_int16(smelt_round_plus(a, zero)) * 65536;
#else
    return smelt_saturate_int16(smelt_round_plus(smelt_times(a, 1) / b, zero)) * 65536;
#endif
}

/* Whether that takes a b and a zero, for bytes from the least on. */
static inline int smelt_suits_bytes(float b, float zero, float least)
{
    return b > 7.888609e-31f && b < 1.2676506e+30f && zero >= least && zero <= least + 255 && (float)(int)zero == zero;
}

static inline int32_t smelt_whole_int8(int32_t fixed)
{
    __asm__("ssat %0, #8, %0, asr #16" : "+r"(fixed) : : "cc");
    return fixed;
}

static inline int32_t smelt_whole_uint8(int32_t fixed)
{
    __asm__("usat %0, #8, %0, asr #16" : "+r"(fixed) : : "cc");
    return fixed;
}

/* Holds a value in a core register until here, so that its move to the FPU does not come between the loads. */
#define SMELT_KEEP(v) __asm__ volatile("" : "+r"(v))

/* As the generic one, which is what VCVT does. */
static inline int32_t smelt_to_int32f(float a)
{
#ifdef __ARM_FP
    int32_t whole;
    __asm__("vcvt.s32.f32 %1, %1\n\tvmov %0, %1" : "=r"(whole), "+t"(a));
    return whole;
#else
    return a >= 2147483648.0f ? INT32_MAX : a > -2147483648.0f ? (int32_t)a : a == a ? INT32_MIN : 0;
#endif
}

/* As floorf, which is a call where there is no VRINTM. */
static inline float smelt_floorf(float a)
{
    const float nearest = smelt_froundf(a);
    return nearest > a ? nearest - 1 : nearest;
}
