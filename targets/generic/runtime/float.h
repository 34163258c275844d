/* Floating-point helpers. NaN wins a minimum or maximum; casts to integers saturate, and give 0 for NaN. */

static inline float smelt_fminf(float a, float b) { return b < a || b != b ? b : a; }

static inline float smelt_fmaxf(float a, float b) { return b > a || b != b ? b : a; }

static inline float smelt_squaref(float a) { return a * a; }

static inline int32_t smelt_saturatef(float a, int32_t low, int32_t high)
{
    return a >= (float)high ? high : a > (float)low ? (int32_t)a : a == a ? low : 0;
}

static inline int32_t smelt_to_int32f(float a)
{
    return a >= 2147483648.0f ? INT32_MAX : a > -2147483648.0f ? (int32_t)a : a == a ? INT32_MIN : 0;
}

static inline uint32_t smelt_to_uint32f(float a) { return a >= 4294967296.0f ? UINT32_MAX : a > 0 ? (uint32_t)a : 0; }

static inline int64_t smelt_to_int64f(float a)
{
    return a >= 9223372036854775808.0f ? INT64_MAX : a > -9223372036854775808.0f ? (int64_t)a : a == a ? INT64_MIN : 0;
}

static inline uint64_t smelt_to_uint64f(float a)
{
    return a >= 18446744073709551616.0f ? UINT64_MAX : a > 0 ? (uint64_t)a : 0;
}

static inline uint32_t smelt_encode_float32(float a)
{
    uint32_t bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}

static inline float smelt_decode_float32(uint32_t bits)
{
    float a;
    memcpy(&a, &bits, sizeof a);
    return a;
}

/* As nearbyintf, which is a slow call on many processors. Adding 2^23 leaves the whole part in the low bits. */
static inline float smelt_froundf(float a)
{
    const int32_t whole = (int32_t)(smelt_encode_float32(fabsf(a) + 8388608.0f) & 0xffffff);
    return fabsf(a) < 8388608.0f ? copysignf((float)whole, a) : a;
}

static inline double smelt_fmin(double a, double b) { return b < a || b != b ? b : a; }

static inline double smelt_fmax(double a, double b) { return b > a || b != b ? b : a; }

static inline double smelt_square(double a) { return a * a; }

static inline double smelt_exp_negative(double a) { return exp(a); }

static inline double smelt_fsigmoid(double a)
{
    const double small = exp(-fabs(a));
    return (a < 0 ? small : 1) / (1 + small);
}

static inline int32_t smelt_saturate(double a, int32_t low, int32_t high)
{
    return a >= (double)high ? high : a > (double)low ? (int32_t)a : a == a ? low : 0;
}

static inline int32_t smelt_to_int32(double a)
{
    return a >= 2147483648.0 ? INT32_MAX : a > -2147483648.0 ? (int32_t)a : a == a ? INT32_MIN : 0;
}

static inline uint32_t smelt_to_uint32(double a) { return a >= 4294967296.0 ? UINT32_MAX : a > 0 ? (uint32_t)a : 0; }

static inline int64_t smelt_to_int64(double a)
{
    return a >= 9223372036854775808.0 ? INT64_MAX : a > -9223372036854775808.0 ? (int64_t)a : a == a ? INT64_MIN : 0;
}

static inline uint64_t smelt_to_uint64(double a)
{
    return a >= 18446744073709551616.0 ? UINT64_MAX : a > 0 ? (uint64_t)a : 0;
}

static inline uint64_t smelt_encode_float64(double a)
{
    uint64_t bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}

static inline double smelt_decode_float64(uint64_t bits)
{
    double a;
    memcpy(&a, &bits, sizeof a);
    return a;
}

/* Makes a matrix triangular, with the greatest pivots, and returns the product of those. */
static inline double smelt_determinant(double *matrix, int size)
{
    double product = 1;
    for (int k = 0; k < size; k++) {
        double *const top = matrix + k * size, *pivot = top;
        for (int i = k + 1; i < size; i++) {
            if (fabs(matrix[i * size + k]) > fabs(pivot[k])) pivot = matrix + i * size;
        }
        product *= pivot == top ? pivot[k] : -pivot[k];
        if (pivot[k] == 0) continue;
        for (int j = k; j < size; j++) {
            const double lower = pivot[j];
            pivot[j] = top[j];
            top[j] = lower;
        }
        for (int i = k + 1; i < size; i++) {
            const double factor = matrix[i * size + k] / top[k];
            for (int j = k + 1; j < size; j++) matrix[i * size + j] -= factor * top[j];
        }
    }
    return product;
}
