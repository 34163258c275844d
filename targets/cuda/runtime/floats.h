/* Floats of 16 bits, which a device converts with one instruction, and softmax. Each paragraph is one helper. */

static inline float smelt_widen_float16(uint16_t bits)
{
#ifdef __CUDA_ARCH__
    float a;
    asm("cvt.f32.f16 %0, %1;" : "=f"(a) : "h"(bits));
    return a;
#else
    return smelt_decode_float16(bits);
#endif
}

static inline uint16_t smelt_narrow_float16(float a)
{
#ifdef __CUDA_ARCH__
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(a));
    return bits;
#else
    return smelt_encode_float16(a);
#endif
}

static inline uint16_t smelt_narrow_bfloat16(float a)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(a));
    return bits;
#else
    return smelt_encode_bfloat16(a);
#endif
}

#define smelt_load_float16(p, i) smelt_widen_float16((p)[i])

#define smelt_store_float16(p, i, a) ((p)[i] = smelt_narrow_float16(a))

#define smelt_round_float16(a) smelt_widen_float16(smelt_narrow_float16(a))

#define smelt_store_bfloat16(p, i, a) ((p)[i] = smelt_narrow_bfloat16(a))

#define smelt_round_bfloat16(a) smelt_decode_bfloat16(smelt_narrow_bfloat16(a))

/* The power of a score, relative to the greatest so far. While there is none, a hidden key still weighs 0. */
static __device__ __forceinline__ float smelt_weight(float score, float greatest)
{
    return expf(score - (greatest == -INFINITY ? 0 : greatest));
}

/* Weighs the sums for one element of a query's result. Each part has Width sums, its greatest score and its total. */
template <int Parts, int Width>
static __device__ __forceinline__ float smelt_join_values(const float *parts, int d, float &total)
{
    constexpr int pitch = Width + 2;
    float greatest = -INFINITY, sum = 0;
    SMELT_UNROLL_BY(8) for (int i = 0; i < Parts; i++) greatest = fmaxf(greatest, parts[i * pitch + Width]);
    total = 0;
    SMELT_UNROLL_BY(8) for (int i = 0; i < Parts; i++) {
        const float weight = smelt_weight(parts[i * pitch + Width], greatest);
        total += weight * parts[i * pitch + Width + 1];
        sum += weight * parts[i * pitch + d];
    }
    return sum;
}
