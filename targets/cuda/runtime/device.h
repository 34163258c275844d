/* What the generic kernels and the launches need on a GPU. Each paragraph is one helper. */

/* A helper may be mentioned only in a template that the model does not instantiate. */
#define SMELT_KERNEL static __attribute__((unused)) __device__ __forceinline__

#define SMELT_RESTRICT __restrict__

#ifdef __CUDA_ARCH__
#define SMELT_UNROLL _Pragma("unroll")
#else
#define SMELT_UNROLL
#endif

/* A GPU has instructions for most of the work of these. */
static inline float smelt_fexpf(float a) { return expf(a); }

static inline float smelt_exp_negativef(float a) { return expf(a); }

static inline float smelt_flogf(float a) { return logf(a); }

static inline float smelt_ftanhf(float a) { return tanhf(a); }

static inline float smelt_ferff(float a) { return erff(a); }

static inline float smelt_fsigmoidf(float a)
{
    const float small = expf(-fabsf(a));
    return (a < 0 ? small : 1) / (1 + small);
}

/* Keeps the first failure of a run. */
static __device__ __forceinline__ void smelt_report(int *run_status, int status)
{
    if (status) atomicCAS(run_status, 0, status);
}

#define SMELT_REPORT(call) smelt_report(run_status, call)

/* Enables one body of a branch, or neither if the branch around it is not taken. */
static __global__ void smelt_choose(uint8_t *pair, const uint8_t *condition, const uint8_t *outer)
{
    const bool reached = !outer || *outer;
    pair[0] = reached && *condition;
    pair[1] = reached && !*condition;
}

/* Returns from the enclosing function if a call to the CUDA runtime fails. */
#define SMELT_CUDA(call) SMELT_CHECK(status_of(call))

/* Copies a part of the device's arena from the same part of one in host memory. */
#define SMELT_UPLOAD(host, offset, bytes) \
    SMELT_CUDA(cudaMemcpyAsync(device->memory + (offset), (const uint8_t *)(host) + (offset), bytes, \
                               cudaMemcpyHostToDevice, (cudaStream_t)stream))

#define SMELT_DOWNLOAD(host, offset, bytes) \
    SMELT_CUDA(cudaMemcpyAsync((uint8_t *)(host) + (offset), device->memory + (offset), bytes, \
                               cudaMemcpyDeviceToHost, (cudaStream_t)stream))

#define SMELT_START(entry, grid, block, shared_bytes, ...) \
    do { \
        SMELT_LAUNCH(entry, grid, block, shared_bytes, stream, __VA_ARGS__); \
        SMELT_CUDA(cudaGetLastError()); \
    } while (0)
