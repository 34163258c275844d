/* What is built alike on every instruction set, from the operations in plain_float.h, which each may replace.
 *
 * A smelt_vf is SMELT_LANES floats, and a smelt_vm a truth for each lane. No address needs alignment. The operations
 * smelt_vf_NAME work lane by lane, and round as C does:
 *
 *   load_first, store_first  touch only n elements, from 0 to SMELT_LANES; the other lanes are loaded as 0
 *   load_TYPE, store_TYPE    convert from and to elements of another type
 *   store_bytes              stores the low byte of whole numbers
 *   fma                      is a * b + c, rounded once. Whoever must round twice also replaces smelt_vf_cancel
 *   min, max                 give NaN if either is. at_least and at_most are cheaper, for a bound that is no NaN
 *   scale                    is a * 2^n for a whole n from -126 to 127, and scale_far for twice that range
 *   exponent                 is the power of two in a positive normal float, and 128 for infinity
 *   erf, exp2_negative       are as exact as the functions of vector_math.h; the second is 2^a for an a of at most 0
 *   sum, greatest            reduce the lanes; greatest may miss a NaN
 *   sum_each                 has the sum of each of SMELT_LANES vectors, which it spoils, in a lane
 *   transpose                exchanges the rows and the lanes of SMELT_LANES vectors
 */

/* A vector at any float's address, for the operators of GCC and clang. */
#define SMELT_DECLARE_LANES typedef float lanes_t __attribute__((vector_size(4 * SMELT_LANES), aligned(4), may_alias))

static inline smelt_vf smelt_vf_zero(void) { return smelt_vf_set(0); }

/* The first n lanes of a, and a filler in the others. */
static inline smelt_vf smelt_vf_fill(smelt_vf a, int n, float filler)
{
    return smelt_vf_select(smelt_vm_first(n), a, smelt_vf_set(filler));
}

static inline smelt_vf smelt_vf_load_first_float16(const uint16_t *p, int n)
{
    uint16_t lanes[SMELT_LANES] = {0};
    memcpy(lanes, p, (size_t)n * sizeof *p);
    return smelt_vf_load_float16(lanes);
}

static inline smelt_vf smelt_vf_load_first_bfloat16(const uint16_t *p, int n)
{
    uint16_t lanes[SMELT_LANES] = {0};
    memcpy(lanes, p, (size_t)n * sizeof *p);
    return smelt_vf_load_bfloat16(lanes);
}

static inline smelt_vf smelt_vf_load_first_int8(const int8_t *p, int n)
{
    int8_t lanes[SMELT_LANES] = {0};
    memcpy(lanes, p, (size_t)n);
    return smelt_vf_load_int8(lanes);
}

static inline smelt_vf smelt_vf_load_first_uint8(const uint8_t *p, int n)
{
    uint8_t lanes[SMELT_LANES] = {0};
    memcpy(lanes, p, (size_t)n);
    return smelt_vf_load_uint8(lanes);
}

/* A float cannot hold every int32, so those keep their bits until smelt_vf_of_int32 converts them. */
static inline smelt_vf smelt_vf_load_int32(const int32_t *p) { return (smelt_vf)smelt_vi_load(p); }

static inline smelt_vf smelt_vf_set_int32(int32_t a) { return (smelt_vf)smelt_vi_set(a); }

static inline smelt_vf smelt_vf_of_int32(smelt_vf a) { return __builtin_convertvector((smelt_vi)a, smelt_vf); }

static inline smelt_vf smelt_vf_load_first_int32(const int32_t *p, int n)
{
    int32_t lanes[SMELT_LANES] = {0};
    memcpy(lanes, p, (size_t)n * sizeof *p);
    return smelt_vf_load_int32(lanes);
}

static inline void smelt_vf_store_first_float16(uint16_t *p, smelt_vf a, int n)
{
    uint16_t lanes[SMELT_LANES];
    smelt_vf_store_float16(lanes, a);
    memcpy(p, lanes, (size_t)n * sizeof *p);
}

static inline void smelt_vf_store_first_bfloat16(uint16_t *p, smelt_vf a, int n)
{
    uint16_t lanes[SMELT_LANES];
    smelt_vf_store_bfloat16(lanes, a);
    memcpy(p, lanes, (size_t)n * sizeof *p);
}

static inline void smelt_vf_store_first_bytes(void *p, smelt_vf a, int n)
{
    uint8_t lanes[SMELT_LANES];
    smelt_vf_store_bytes(lanes, a);
    memcpy(p, lanes, (size_t)n);
}

static inline smelt_vf smelt_vf_round_float16(smelt_vf a)
{
    uint16_t lanes[SMELT_LANES];
    smelt_vf_store_float16(lanes, a);
    return smelt_vf_load_float16(lanes);
}

static inline smelt_vf smelt_vf_round_bfloat16(smelt_vf a)
{
    uint16_t lanes[SMELT_LANES];
    smelt_vf_store_bfloat16(lanes, a);
    return smelt_vf_load_bfloat16(lanes);
}

/* A cast to an integer type with these bounds. Adding 0 makes -0 positive. */
static inline smelt_vf smelt_vf_saturate(smelt_vf a, float low, float high)
{
    const smelt_vf within = smelt_vf_at_most(smelt_vf_at_least(a, smelt_vf_set(low)), smelt_vf_set(high));
    return smelt_vf_select(smelt_vf_eq(a, a), smelt_vf_add(smelt_vf_trunc(within), smelt_vf_zero()), smelt_vf_zero());
}

/* 1 where a truth holds, and 0 elsewhere. */
static inline smelt_vf smelt_vf_truth(smelt_vm m) { return smelt_vf_select(m, smelt_vf_set(1), smelt_vf_zero()); }

/* A function of the C library on each lane. */
static inline smelt_vf smelt_vf_each(float (*function)(float), smelt_vf a)
{
    float lanes[SMELT_LANES];
    smelt_vf_store(lanes, a);
    for (int i = 0; i < SMELT_LANES; i++) lanes[i] = function(lanes[i]);
    return smelt_vf_load(lanes);
}

static inline smelt_vf smelt_vf_each_pair(float (*function)(float, float), smelt_vf a, smelt_vf b)
{
    float first[SMELT_LANES], second[SMELT_LANES];
    smelt_vf_store(first, a), smelt_vf_store(second, b);
    for (int i = 0; i < SMELT_LANES; i++) first[i] = function(first[i], second[i]);
    return smelt_vf_load(first);
}

/* Copies n elements that lie a stride apart into lanes, which it returns. */
static inline void *smelt_gather(void *lanes, const void *p, int size, int stride, int n)
{
    for (int i = 0; i < n; i++) memcpy((char *)lanes + i * size, (const char *)p + (ptrdiff_t)i * stride * size, (size_t)size);
    return lanes;
}

static inline void smelt_scatter(void *p, const void *lanes, int size, int stride, int n)
{
    for (int i = 0; i < n; i++) memcpy((char *)p + (ptrdiff_t)i * stride * size, (const char *)lanes + i * size, (size_t)size);
}

/* n floats that lie a stride apart, and then zeros. */
static inline smelt_vf smelt_vf_load_strided(const float *p, int stride, int n)
{
    float lanes[SMELT_LANES] = {0};
    return smelt_vf_load(smelt_gather(lanes, p, sizeof *p, stride, n));
}

static inline void smelt_vf_store_strided(float *p, smelt_vf a, int stride, int n)
{
    float lanes[SMELT_LANES];
    smelt_vf_store(lanes, a);
    smelt_scatter(p, lanes, sizeof *p, stride, n);
}

/* The offsets of n elements that lie a stride apart. The lanes after them repeat the last. */
static inline smelt_vi smelt_vi_offsets(int stride, int n)
{
    smelt_vi offsets = {0};
    SMELT_UNROLL SMELT_EACH_LANE offsets[i] = smelt_min(i, n - 1) * stride;
    return offsets;
}

/* c - a * b, rounded once. */
static inline smelt_vf smelt_vf_fms(smelt_vf a, smelt_vf b, smelt_vf c) { return smelt_vf_fma(smelt_vf_neg(a), b, c); }

/* a * b and a * b + c, for an instruction set that can take b from a scalar register. */
static inline smelt_vf smelt_vf_times(smelt_vf a, float b) { return smelt_vf_mul(a, smelt_vf_set(b)); }

static inline smelt_vf smelt_vf_times_plus(smelt_vf a, float b, smelt_vf c) { return smelt_vf_fma(smelt_vf_set(b), a, c); }

/* The lanes combined, in every lane. A NaN wins. */
static inline smelt_vf smelt_vf_fold_add(smelt_vf a) { return smelt_vf_set(smelt_vf_sum(a)); }

static inline smelt_vf smelt_vf_fold_max(smelt_vf a)
{
    const float nan_or_zero = smelt_vf_sum(smelt_vf_select(smelt_vf_eq(a, a), smelt_vf_zero(), a));
    return smelt_vf_set(nan_or_zero == 0 ? smelt_vf_greatest(a) : nan_or_zero);
}

/* These may miss a NaN. */
static inline smelt_vf smelt_vf_greater(smelt_vf a, smelt_vf b) { return smelt_vf_at_least(a, b); }

static inline smelt_vf smelt_vf_fold_greater(smelt_vf a) { return smelt_vf_set(smelt_vf_greatest(a)); }

static inline smelt_vf smelt_vf_fold_min(smelt_vf a) { return smelt_vf_neg(smelt_vf_fold_max(smelt_vf_neg(a))); }

static inline smelt_vf smelt_vf_square(smelt_vf a) { return smelt_vf_mul(a, a); }

/* to[row * to_pitch + column] = from[column * from_pitch + row], for at most SMELT_LANES rows and columns. */
SMELT_KERNEL void smelt_transpose_square(float *to, ptrdiff_t to_pitch, const float *from, ptrdiff_t from_pitch, int rows, int columns)
{
    smelt_vf square[SMELT_LANES];
    if (rows >= SMELT_LANES && columns >= SMELT_LANES) {
        SMELT_UNROLL for (int i = 0; i < SMELT_LANES; i++) square[i] = smelt_vf_load(from + i * from_pitch);
        smelt_vf_transpose(square);
        SMELT_UNROLL for (int i = 0; i < SMELT_LANES; i++) smelt_vf_store(to + i * to_pitch, square[i]);
        return;
    }
    rows = smelt_min(rows, SMELT_LANES), columns = smelt_min(columns, SMELT_LANES);
    for (int i = 0; i < SMELT_LANES; i++) square[i] = i < columns ? smelt_vf_load_first(from + i * from_pitch, rows) : smelt_vf_zero();
    smelt_vf_transpose(square);
    for (int i = 0; i < rows; i++) smelt_vf_store_first(to + i * to_pitch, square[i], columns);
}
