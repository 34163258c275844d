/* The PTX instructions around tensor cores, which board/cuda_sim_matrix.h describes. Each paragraph is one helper. */

/* Gives an instruction on bytes, such as SMELT_MMA, the types of the operands Left and Right. */
#define SMELT_ON_BYTES(instruction, shape, ...) \
    do { \
        constexpr bool signed_left = smelt_same<Left, smelt_int8>::value; \
        constexpr bool signed_right = smelt_same<Right, smelt_int8>::value; \
        if constexpr (signed_left && signed_right) instruction(shape ".row.col.s32.s8.s8.s32", __VA_ARGS__); \
        if constexpr (signed_left && !signed_right) instruction(shape ".row.col.s32.s8.u8.s32", __VA_ARGS__); \
        if constexpr (!signed_left && signed_right) instruction(shape ".row.col.s32.u8.s8.s32", __VA_ARGS__); \
        if constexpr (!signed_left && !signed_right) instruction(shape ".row.col.s32.u8.u8.s32", __VA_ARGS__); \
    } while (0)

#define SMELT_MMA(shape_and_types, sum) \
    asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

/* Turing's instruction for bytes takes 8 rows, and half of the depth. */
#define SMELT_QUARTER_MMA(shape_and_types, sums, a, b) \
    asm("mma.sync.aligned." shape_and_types " {%0, %1}, {%2}, {%3}, {%0, %1};" \
        : "+r"((sums)[0]), "+r"((sums)[1]) : "r"(a), "r"(b))

template <typename A, typename B>
struct smelt_same {
    static constexpr bool value = false;
};
template <typename A> struct smelt_same<A, A> {
    static constexpr bool value = true;
};

/* Turing's tensor cores lack bfloat16, so each lane fetches its two rows and two columns from those that hold them. */
SMELT_KERNEL void smelt_mma_by_shuffles(float *sums, const uint32_t *a, const uint32_t *b)
{
    const int row_holder = threadIdx.x % 32 / 4 * 4, column_holder = threadIdx.x % 4 * 8;
    SMELT_UNROLL_BY(1) for (int word = 0; word < 4; word++) {
        SMELT_UNROLL for (int half = 0; half < 2; half++) {
            uint32_t rows[2], columns[2];
            SMELT_UNROLL for (int i = 0; i < 2; i++) {
                rows[i] = __shfl_sync(0xffffffff, a[2 * half + i], row_holder + word);
                columns[i] = __shfl_sync(0xffffffff, b[half], column_holder + 4 * i + word);
            }
            SMELT_UNROLL for (int i = 0; i < 4; i++) {
                const uint32_t row = rows[i / 2], column = columns[i % 2], high = 0xffff0000;
                sums[i] = smelt_multiply_add(__uint_as_float(row << 16), __uint_as_float(column << 16), sums[i]);
                sums[i] = smelt_multiply_add(__uint_as_float(row & high), __uint_as_float(column & high), sums[i]);
            }
        }
    }
}

/* Adds to 16 by 8 sums the product of fragments that are 32 bytes deep. */
template <typename Left, typename Right>
static __device__ __forceinline__ void smelt_mma(float *sums, const uint32_t *a, const uint32_t *b)
{
    static_assert(smelt_same<Left, Right>::value, "floats of two types cannot be multiplied");
    constexpr bool brain = smelt_same<Left, smelt_bfloat16>::value;
#if SMELT_CUDA_ARCH < 800
    if constexpr (brain) {
        smelt_mma_by_shuffles(sums, a, b);
    } else {
        SMELT_UNROLL for (int half = 0; half < 2; half++) {
#ifdef __CUDACC__
            asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
#else
            cuda_sim::mma<cuda_sim::Float16, cuda_sim::Float16, 16, 1>(sums, a + 2 * half, b + half);
#endif
        }
    }
#elif defined(__CUDACC__)
    if constexpr (brain) SMELT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    if constexpr (!brain) SMELT_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
#else
    if constexpr (brain) cuda_sim::mma<cuda_sim::BFloat16>(sums, a, b);
    if constexpr (!brain) cuda_sim::mma<cuda_sim::Float16>(sums, a, b);
#endif
}
template <typename Left, typename Right>
static __device__ __forceinline__ void smelt_mma(uint32_t *sums, const uint32_t *a, const uint32_t *b)
{
#ifndef __CUDACC__
    typedef cuda_sim::Byte<typename Left::Stored> A;
    typedef cuda_sim::Byte<typename Right::Stored> B;
#endif
#if SMELT_CUDA_ARCH < 800
    SMELT_UNROLL for (int i = 0; i < 4; i++) {
#ifdef __CUDACC__
        SMELT_ON_BYTES(SMELT_QUARTER_MMA, "m8n8k16", sums + i % 2 * 2, a[i], b[i / 2]);
#else
        cuda_sim::mma<A, B, 8, 1>(sums + i % 2 * 2, a + i, b + i / 2);
#endif
    }
#elif defined(__CUDACC__)
    SMELT_ON_BYTES(SMELT_MMA, "m16n8k32", "+r");
#else
    cuda_sim::mma<A, B>(sums, a, b);
#endif
}

template <bool Transposed>
static __device__ __forceinline__ void smelt_load_matrices(uint32_t *to, const void *row)
{
#ifdef __CUDACC__
    const uint32_t address = (uint32_t)__cvta_generic_to_shared(row);
    if constexpr (Transposed) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
    }
#else
    cuda_sim::ldmatrix<Transposed>(to, row);
#endif
}

/* Starts to copy 4, 8 or 16 aligned bytes into shared memory. Turing copies them at once, through registers. */
template <int Bytes>
static __device__ __forceinline__ void smelt_start_copy(void *to, const void *from)
{
#if SMELT_CUDA_ARCH < 800
    smelt_put<Bytes / 4>((uint32_t *)to, smelt_get<Bytes / 4>((const uint32_t *)from));
#elif defined(__CUDACC__)
    const uint32_t address = (uint32_t)__cvta_generic_to_shared(to);
    if constexpr (Bytes == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(address), "l"(from) : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" : : "r"(address), "l"(from), "n"(Bytes) : "memory");
    }
#else
    cuda_sim::copy_async(to, from, Bytes);
#endif
}

/* Makes one group of the copies that the thread has started since the last. */
SMELT_KERNEL void smelt_group_copies()
{
#ifndef __CUDACC__
    cuda_sim::commit_copies();
#elif SMELT_CUDA_ARCH >= 800
    asm volatile("cp.async.commit_group;" : : : "memory");
#endif
}

/* Waits for all of the thread's groups but the latest few. */
template <int Latest>
static __device__ __forceinline__ void smelt_await_copies()
{
#ifndef __CUDACC__
    cuda_sim::await_copies(Latest);
#elif SMELT_CUDA_ARCH >= 800
    asm volatile("cp.async.wait_group %0;" : : "n"(Latest) : "memory");
#endif
}
