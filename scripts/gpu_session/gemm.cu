/* Times a compiled float16 product of two SIDE x SIDE matrices beside cuBLAS, for gemm.py, and compares the
 * results. The simulator has no cuBLAS, so there a plain loop stands in for it. */
#ifdef __CUDACC__
#include <cublas_v2.h>
#include <cuda_runtime.h>
#else
#include "board/cuda_sim.h"
#endif
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

#define CHECK(call) \
    do { \
        if (const int status = (int)(call)) fprintf(stderr, "%s gave %d\n", #call, status), exit(1); \
    } while (0)

static const size_t elements = (size_t)SIDE * SIDE, bytes = elements * sizeof(uint16_t);
static cudaStream_t stream;

static float widen(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent == 31 ? NAN : ldexpf(fraction + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
    return bits >> 15 ? -size : size;
}

static uint16_t *fetch(const uint16_t *matrix)
{
    uint16_t *const host = (uint16_t *)malloc(bytes);
    CHECK(!host);
    CHECK(cudaMemcpy(host, matrix, bytes, cudaMemcpyDeviceToHost));
    return host;
}

/* Random numbers from 1/8 to 2 in size, of either sign. */
static void fill(uint16_t *matrix)
{
    uint16_t *const host = fetch(matrix);
    for (size_t i = 0; i < elements; i++) host[i] = (uint16_t)(0x3000 | (rand() & 0x8fff));
    CHECK(cudaMemcpy(matrix, host, bytes, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    free(host);
}

/* The mean of REPEAT calls in a row, after as many to warm up. */
template <class Call> static double microseconds(Call call)
{
    cudaEvent_t start, end;
    float milliseconds;

    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    for (int i = 0; i < 2 * REPEAT; i++) {
        if (i == REPEAT) CHECK(cudaEventRecord(start, stream));
        call();
    }
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    return 1e3 * milliseconds / REPEAT;
}

/* Sets want to the product, and returns the time that cuBLAS takes for it, or 0. */
static double reference(const uint16_t *a, const uint16_t *b, float *want)
{
#ifdef __CUDACC__
    const float one = 1, zero = 0;
    cublasHandle_t handle;
    uint16_t *c;

    CHECK(cublasCreate(&handle));
    CHECK(cublasSetStream(handle, stream));
    CHECK(cudaMalloc(&c, bytes));
    const double time = microseconds([&] {
        /* cuBLAS is column-major, so the operands change places. Both sides sum in float32. */
        CHECK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, b, CUDA_R_16F, SIDE, a, CUDA_R_16F,
                           SIDE, &zero, c, CUDA_R_16F, SIDE, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    });
    const uint16_t *const product = fetch(c);
    for (size_t i = 0; i < elements; i++) want[i] = widen(product[i]);
    return time;
#else
    a = fetch(a), b = fetch(b);
    for (size_t i = 0; i < elements; i++) {
        for (size_t k = 0; k < SIDE; k++) want[i] += widen(a[i - i % SIDE + k]) * widen(b[k * SIDE + i % SIDE]);
    }
    return 0;
#endif
}

int main()
{
    float *const want = (float *)calloc(elements, sizeof *want);
    net_device *device;
    size_t wrong = 0;

    CHECK(!want);
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(net_device_create(&device));
    void *const arena = net_device_arena(device);
    fill(net_input_a(arena));
    fill(net_input_b(arena));
    const double theirs = reference(net_input_a(arena), net_input_b(arena), want);
    const double ours = microseconds([&] { CHECK(net_device_enqueue(device, stream)); });
    CHECK(net_device_wait(device, stream));
    const uint16_t *const got = fetch(net_output_c(arena));
    const float floor = 1e-3f * sqrtf(SIDE);
    for (size_t i = 0; i < elements; i++) wrong += !(fabsf(widen(got[i]) - want[i]) <= floor + 2e-3f * fabsf(want[i]));
    printf("{\"smelt\": %.3f, \"cublas\": %.3f, \"wrong\": %zu}\n", ours, theirs, wrong);
    return 0;
}
