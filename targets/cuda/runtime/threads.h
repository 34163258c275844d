/* How the threads of a block work together. Each paragraph is one helper. */

#ifdef __CUDACC__
#define SMELT_SHARED(type, name, extents) __shared__ __align__(16) type name extents
#endif

#ifdef __CUDACC__
#define SMELT_DYNAMIC_SHARED(type, name) extern __shared__ __align__(128) type name[]
#endif

#ifdef __CUDA_ARCH__
#define SMELT_PRAGMA(text) _Pragma(#text)
#define SMELT_UNROLL_BY(count) SMELT_PRAGMA(unroll count)
#else
#define SMELT_UNROLL_BY(count)
#endif

/*
 * Combines each of the values over a team, and gives all its members the same result. The members of a team are Stride
 * threads apart, and all numbers are powers of two. Every thread of the block must call this.
 */
template <int Team, int Stride, int Threads, typename T, int Count, typename Combine>
static __device__ __forceinline__ void smelt_fold(T (&values)[Count], Combine combine)
{
    constexpr int span = Team * Stride, apart = Stride > 32 ? Stride : 32;
    if constexpr (Team > 1 && Stride < 32) {
        SMELT_UNROLL for (int bit = Stride; bit < span && bit < 32; bit *= 2) {
            SMELT_UNROLL for (int i = 0; i < Count; i++) {
                values[i] = combine(values[i], (T)__shfl_xor_sync(0xffffffff, +values[i], bit));
            }
        }
    }
    if constexpr (span > apart) {
        SMELT_SHARED(T, parts, [Count][Threads]);
        const int thread = threadIdx.x, first = thread / span * span + thread % apart;
        SMELT_UNROLL for (int i = 0; i < Count; i++) parts[i][thread] = values[i];
        __syncthreads();
        SMELT_UNROLL for (int i = 0; i < Count; i++) {
            values[i] = parts[i][first];
            for (int other = apart; other < span; other += apart) values[i] = combine(values[i], parts[i][first + other]);
        }
        __syncthreads();
    }
    (void)values, (void)combine;
}

struct smelt_sum {
    template <typename T> __device__ T operator()(T a, T b) const { return a + b; }
};

/* Ignores NaN. */
struct smelt_greater {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

/* One instruction on a device, however the compiler is told to contract. */
SMELT_KERNEL float smelt_multiply_add(float a, float b, float c)
{
#ifdef __CUDA_ARCH__
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}
template <typename Sum>
static __device__ __forceinline__ Sum smelt_multiply_add(int32_t a, int32_t b, Sum c)
{
    return c + (Sum)a * (Sum)b;
}
