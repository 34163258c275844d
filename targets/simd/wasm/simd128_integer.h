/* Vectors of integers on WebAssembly. integer.h says what the operations mean. */

static inline smelt_vi smelt_vi_widen(const void *p)
{
    return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(p)));
}

static inline smelt_vi smelt_vi_widen_pairs(const void *p) { return wasm_i16x8_load8x8(p); }

static inline smelt_vi smelt_vi_narrow(smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    return wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(a, b), wasm_i16x8_narrow_i32x4(c, d));
}

static inline smelt_vi smelt_vi_pairs(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    return wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(inputs, weights));
}

static inline smelt_vi smelt_vi_zip_pairs(const void *a, const void *b)
{
    return wasm_i16x8_extend_low_i8x16(smelt_v16_zip(wasm_v128_load32_zero(a), wasm_v128_load32_zero(b), 0));
}

static inline void smelt_vi_zip_quads(smelt_vi words[4], smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    SMELT_UNROLL for (int j = 0; j < 4; j++) {
        words[j] = smelt_v16_zip(smelt_v16_zip(a, c, j / 2), smelt_v16_zip(b, d, j / 2), j % 2);
    }
}

static inline smelt_vi smelt_vi_drop_fourths(smelt_vi a)
{
    return wasm_i8x16_shuffle(a, a, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
}

static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b)
{
    return wasm_i32x4_shuffle(wasm_i64x2_extmul_low_i32x4(a, b), wasm_i64x2_extmul_high_i32x4(a, b), 1, 3, 5, 7);
}

static inline smelt_vi smelt_vi_min(smelt_vi a, smelt_vi b) { return wasm_i32x4_min(a, b); }

static inline smelt_vi smelt_vi_max(smelt_vi a, smelt_vi b) { return wasm_i32x4_max(a, b); }

static inline smelt_vi smelt_vi_min_bytes(smelt_vi a, smelt_vi b) { return wasm_i8x16_min(a, b); }

static inline smelt_vi smelt_vi_max_bytes(smelt_vi a, smelt_vi b) { return wasm_i8x16_max(a, b); }

static inline smelt_v16 smelt_v16_zip(smelt_v16 a, smelt_v16 b, int upper)
{
    return upper ? wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                 : wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

static inline smelt_vi smelt_vi_gather(const void *table, smelt_vi indices)
{
    const int32_t *const words = table;
    return (smelt_vi){words[indices[0]], words[indices[1]], words[indices[2]], words[indices[3]]};
}

/* A swizzle gives 0 for an index beyond its 16 bytes. */
static inline smelt_vi smelt_vi_look_up(const void *table, smelt_vi indices)
{
    smelt_vi found = {0};
    SMELT_UNROLL for (int i = 0; i < 256; i += 16) {
        found |= wasm_i8x16_swizzle(wasm_v128_load((const char *)table + i), indices ^ smelt_vi_set_bytes(i));
    }
    return found;
}
