/* Vectors of integers on RVV, for clang. integer.h says what the operations mean. */

/* As many bytes as a smelt_vi has words. */
typedef int8_t smelt_v8 __attribute__((vector_size(SMELT_LANES)));

typedef int8_t smelt_vb __attribute__((vector_size(SMELT_BYTES)));

typedef int64_t smelt_vl __attribute__((vector_size(2 * SMELT_BYTES)));

static SMELT_FOLDED smelt_vi smelt_vi_load_bytes(const void *p, int n)
{
    smelt_vi a = {0};
    if (n >= SMELT_BYTES) return smelt_vi_load(p);
    smelt_rvv_move(&a, p, n);
    return a;
}

static SMELT_FOLDED void smelt_vi_store_part(void *p, smelt_vi a, int first, int n)
{
    if (n >= SMELT_BYTES) {
        smelt_vi_store(p, a);
    } else {
        smelt_rvv_move(p, (const char *)&a + first, n);
    }
}

static inline smelt_vi smelt_vi_widen(const void *p)
{
    smelt_v8 bytes;
    memcpy(&bytes, p, sizeof bytes);
    return __builtin_convertvector(bytes, smelt_vi);
}

static inline smelt_vi smelt_vi_widen_pairs(const void *p)
{
    smelt_v16 bytes;
    memcpy(&bytes, p, sizeof bytes);
    return (smelt_vi)__builtin_convertvector(bytes, smelt_vh);
}

static inline smelt_v8 smelt_rvv_saturate(smelt_vi a)
{
    const smelt_vi within = smelt_vi_min(smelt_vi_max(a, smelt_vi_set(INT8_MIN)), smelt_vi_set(INT8_MAX));
    return __builtin_convertvector(within, smelt_v8);
}

#define SMELT_RVV_16 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

static inline smelt_vi smelt_vi_narrow(smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const smelt_v16 low = __builtin_shufflevector(smelt_rvv_saturate(a), smelt_rvv_saturate(b), SMELT_RVV_16);
    const smelt_v16 high = __builtin_shufflevector(smelt_rvv_saturate(c), smelt_rvv_saturate(d), SMELT_RVV_16);
    return (smelt_vi)__builtin_shufflevector(low, high, SMELT_RVV_16, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
                                             28, 29, 30, 31);
}

static inline smelt_vi smelt_vi_pairs(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    return (smelt_vi)((smelt_vu)sums + smelt_vi_element(inputs, 0, 16) * smelt_vi_element(weights, 0, 16) +
                      smelt_vi_element(inputs, 16, 16) * smelt_vi_element(weights, 16, 16));
}

/* Each input is the scalar operand of a multiply-add. */
static inline smelt_vi smelt_vi_pairs_at(smelt_vi sums, const void *inputs, smelt_vi weights)
{
    int16_t pair[2];
    memcpy(pair, __builtin_assume_aligned(inputs, 2), sizeof pair);
    return (smelt_vi)((smelt_vu)sums + smelt_vi_element(weights, 0, 16) * (uint32_t)pair[0] +
                      smelt_vi_element(weights, 16, 16) * (uint32_t)pair[1]);
}

static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b)
{
    const smelt_vl product = __builtin_convertvector(a, smelt_vl) * __builtin_convertvector(b, smelt_vl);
    return __builtin_convertvector(product >> 32, smelt_vi);
}

static inline smelt_vi smelt_vi_min(smelt_vi a, smelt_vi b) { return __builtin_elementwise_min(a, b); }

static inline smelt_vi smelt_vi_max(smelt_vi a, smelt_vi b) { return __builtin_elementwise_max(a, b); }

static inline smelt_vi smelt_vi_min_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)__builtin_elementwise_min((smelt_vb)a, (smelt_vb)b);
}

static inline smelt_vi smelt_vi_max_bytes(smelt_vi a, smelt_vi b)
{
    return (smelt_vi)__builtin_elementwise_max((smelt_vb)a, (smelt_vb)b);
}

static inline int32_t smelt_vi_sum(smelt_vi a) { return (int32_t)__builtin_reduce_add((smelt_vu)a); }

static inline int32_t smelt_vi_greatest(smelt_vi a) { return __builtin_reduce_max(a); }

static inline smelt_vi smelt_vi_gather(const void *table, smelt_vi indices)
{
    smelt_vu words = (smelt_vu)indices << 2;
    const vuint32m2_t offsets = __riscv_vle32_v_u32m2((const uint32_t *)&words, SMELT_LANES);
    __riscv_vse32((uint32_t *)&words, __riscv_vluxei32((const uint32_t *)table, offsets, SMELT_LANES), SMELT_LANES);
    return (smelt_vi)words;
}

static inline smelt_vi smelt_vi_look_up(const void *table, smelt_vi indices)
{
    const vuint8m2_t offsets = __riscv_vle8_v_u8m2((const uint8_t *)&indices, SMELT_BYTES);
    __riscv_vse8((uint8_t *)&indices, __riscv_vluxei8((const uint8_t *)table, offsets, SMELT_BYTES), SMELT_BYTES);
    return indices;
}

static SMELT_FOLDED void smelt_transpose_bytes(void *to, int to_pitch, const void *from, int from_pitch, int rows,
                                               int columns)
{
    for (int i = 0; i < columns; i++) {
        const vuint8m1_t column = __riscv_vlse8_v_u8m1((const uint8_t *)from + i, from_pitch, (size_t)rows);
        __riscv_vse8((uint8_t *)to + i * to_pitch, column, (size_t)rows);
    }
}
