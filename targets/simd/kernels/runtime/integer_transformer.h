/* The helpers of QAttention and QNorm. Rows in the scratch are padded to whole vectors, which may hold anything. */

static SMELT_FOLDED void smelt_vi_stage_query(uint8_t *to, const int8_t *from, int depth, int zero)
{
    smelt_stage_centered(to, from, depth, 0, zero);
}

/* Lays keys out as rows of a pitch in words, one for each pair of their elements. An odd depth ends with a 0. */
static SMELT_FOLDED void smelt_vi_stage_keys(uint8_t *to, const int8_t *from, int stride, int keys, int depth, int pitch)
{
    for (int k = 0; k < keys; k += SMELT_LANES) {
        for (int d = 0; d < depth; d += 2 * SMELT_LANES) {
            smelt_vf square[SMELT_LANES];
            SMELT_UNROLL for (int i = 0; i < SMELT_LANES; i++) {
                const int8_t *const key = from + smelt_min(k + i, keys - 1) * stride + d;
                const smelt_vi bytes = smelt_vi_load_bytes(key, smelt_min(depth - d, 2 * SMELT_LANES));
                square[i] = (smelt_vf)smelt_vi_widen_pairs(&bytes);
            }
            smelt_vf_transpose(square);
            SMELT_UNROLL for (int i = 0; i < SMELT_LANES; i++) {
                smelt_vi_store(to + 4 * ((d / 2 + i) * pitch + k), (smelt_vi)square[i]);
            }
        }
    }
}

/* Joins each two rows of values into one of pairs, with a pitch in words. */
static SMELT_FOLDED void smelt_vi_stage_values(uint8_t *to, const int8_t *from, int stride, int keys, int width, int pitch)
{
    for (int k = 0; k < keys; k += 2) {
        const int8_t *const even = from + k * stride, *const odd = k + 1 < keys ? even + stride : even;
        SMELT_UNROLL for (int n = 0; n < width; n += SMELT_LANES) {
            const int count = smelt_min(width - n, SMELT_LANES);
            const smelt_vu upper = (smelt_vu)smelt_vi_widen_some(odd + n, 1, count) << 16;
            smelt_vi_store(to + 4 * (k / 2 * pitch + n), (smelt_vi_widen_some(even + n, 1, count) & 0xffff) | (smelt_vi)upper);
        }
    }
}

/* Multiplies up to 4 rows of pairs, with a pitch in bytes, by some columns of a matrix, up to 2 vectors at a time. The
 * matrix and the result have the same pitch in words. */
static SMELT_FOLDED void smelt_vi_multiply_pairs(int32_t *to, int pitch, const void *rows, int row_pitch,
                                                 const uint8_t *matrix, int pairs, int columns, int height, int vectors)
{
    for (int n = 0; n < columns; n += vectors * SMELT_LANES) {
        smelt_vi sums[4][2] = {{{0}}};
        const uint8_t *pair = (const uint8_t *)rows;
        SMELT_READ_AFRESH(pair);
        for (int i = 0; i < pairs; i++, pair += 4) {
            SMELT_UNROLL for (int j = 0; j < vectors; j++) {
                const smelt_vi column = smelt_vi_load(matrix + 4 * (i * pitch + n + j * SMELT_LANES));
                SMELT_UNROLL for (int r = 0; r < height; r++) {
                    sums[r][j] = smelt_vi_pairs_at(sums[r][j], pair + r * row_pitch, column);
                }
            }
        }
        SMELT_UNROLL for (int r = 0; r < height; r++) {
            SMELT_UNROLL for (int j = 0; j < vectors; j++) smelt_vi_store(to + r * pitch + n + j * SMELT_LANES, sums[r][j]);
        }
    }
}

/* All ones in the lanes of the keys from first on that a mask of n bools hides. */
static SMELT_FOLDED smelt_vi smelt_vi_hidden(const void *mask, int first, int n)
{
    const int8_t *const bools = (const int8_t *)mask + first;
    return (n - first >= SMELT_LANES ? smelt_vi_widen(bools) : smelt_vi_widen_some(bools, 1, n - first)) == 0;
}

static SMELT_FOLDED void smelt_vi_hide_scores(int32_t *scores, const void *mask, int n)
{
    for (int i = 0; i < n; i += SMELT_LANES) {
        const smelt_vi hidden = smelt_vi_hidden(mask, i, n);
        smelt_vi_store(scores + i, (smelt_vi_load(scores + i) & ~hidden) | (INT32_MIN & hidden));
    }
}

static SMELT_FOLDED void smelt_vi_hide_weights(int16_t *weights, const void *mask, int n)
{
    for (int i = 0; i < n; i += SMELT_LANES) {
        smelt_vi_store_int16(weights + i, smelt_vi_load_int16(weights + i) & ~smelt_vi_hidden(mask, i, n));
    }
}

static SMELT_FOLDED int32_t smelt_vi_greatest_score(const int32_t *scores, int n)
{
    smelt_vi greatest = smelt_vi_set(INT32_MIN);
    int i = 0;
    for (; i + SMELT_LANES <= n; i += SMELT_LANES) greatest = smelt_vi_max(greatest, smelt_vi_load(scores + i));
    if (i < n) greatest = smelt_vi_max(greatest, smelt_vi_fill(smelt_vi_load(scores + i), n - i, INT32_MIN));
    return smelt_vi_greatest(greatest);
}

/* smelt_fixed_weight of each score. */
static SMELT_FOLDED void smelt_vi_weigh(int16_t *weights, const int32_t *scores, int n, int32_t greatest, int spread,
                                        int32_t sharpness)
{
    const smelt_vi zero = smelt_vi_set(0);
    for (int i = 0; i < n; i += SMELT_LANES) {
        const smelt_vu below = (((smelt_vu)smelt_vi_load(scores + i) - (uint32_t)greatest) << spread) - 1;
        const smelt_vi u = smelt_vi_high((smelt_vi)below, smelt_vi_set(sharpness)), f = u & 0xffff;
        const smelt_vi power = 16384 + ((11401 + ((3703 + (1278 * f >> 16)) * f >> 16)) * f >> 16);
        smelt_vi_store_int16(weights + i, ((power << (smelt_vi_max((u >> 16) + 16, zero) & 15)) + 32768) >> 16);
    }
}

/* Clears the weights from n to the end, and adds up the others. */
static SMELT_FOLDED int32_t smelt_vi_close_weights(int16_t *weights, int n, int end)
{
    smelt_vi total = smelt_vi_set(0);
    int i = 0;
    for (; i + SMELT_LANES <= n; i += SMELT_LANES) total += smelt_vi_load_int16(weights + i);
    for (; i < end; i += SMELT_LANES) {
        const smelt_vi kept = smelt_vi_fill(smelt_vi_load_int16(weights + i), n - i, 0);
        smelt_vi_store_int16(weights + i, kept);
        total += kept;
    }
    return smelt_vi_sum(total);
}

/* Clamps the first n words of a, at most all, and stores them as bytes. */
static SMELT_FOLDED void smelt_vi_store_clamped(int8_t *to, smelt_vi a, int n, int low, int high)
{
    smelt_vi_store_bytes(to, smelt_vi_limit_bytes(smelt_vi_narrow(a, a, a, a), low, high), n);
}

static SMELT_FOLDED void smelt_vi_finish_mix(int8_t *y, const int32_t *sums, int n, int32_t center, int32_t share,
                                             int shift, int zero, int low, int high)
{
    SMELT_UNROLL for (int i = 0; i < n; i += SMELT_LANES) {
        const smelt_vi centered = (smelt_vi)((smelt_vu)smelt_vi_load(sums + i) - (uint32_t)center);
        const smelt_vi steps = smelt_vi_scale_fully(centered, smelt_vi_set(share), smelt_vi_set(0), shift, zero, 0);
        smelt_vi_store_clamped(y + i, steps, smelt_min(n - i, SMELT_LANES), low, high);
    }
}

static SMELT_FOLDED void smelt_vi_add_moments(int32_t *sum, int32_t *squares, const int8_t *x, int n)
{
    smelt_vi firsts = smelt_vi_set(0), seconds = firsts;
    const int whole = n - n % (2 * SMELT_LANES);
    for (int i = 0; i < whole; i += 2 * SMELT_LANES) {
        const smelt_vi pairs = smelt_vi_widen_pairs(x + i);
        firsts = smelt_vi_pairs(firsts, pairs, smelt_vi_set_pairs(1)), seconds = smelt_vi_pairs(seconds, pairs, pairs);
    }
    for (int i = whole; i < n; i++) *sum += x[i], *squares += x[i] * x[i];
    *sum += smelt_vi_sum(firsts), *squares += smelt_vi_sum(seconds);
}

/* Up to a vector of a QNorm's results. The gains and the biases lie a step apart, which is 0 or 1. */
static SMELT_FOLDED smelt_vi smelt_vi_normalized(const int8_t *x, int n, uint32_t factor, uint32_t offset,
                                                 const int32_t *gains, int gain_step, const int32_t *biases, int bias_step)
{
    const smelt_vi normal = (smelt_vi)((smelt_vu)smelt_vi_widen_some(x, 1, n) * factor + offset);
    const smelt_vi gain = gain_step ? smelt_vi_load_bytes(gains, 4 * n) : smelt_vi_set(*gains), sign = gain >> 31;
    const smelt_vi bias = bias_step ? smelt_vi_load_bytes(biases, 4 * n) : smelt_vi_set(*biases);
    return smelt_vi_high((normal ^ sign) - sign, (gain ^ sign) - sign) + bias;
}

static SMELT_FOLDED void smelt_vi_normalize(int8_t *y, const int8_t *x, int n, uint32_t factor, uint32_t offset,
                                            const int32_t *gains, int gain_step, const int32_t *biases, int bias_step,
                                            int shift, int low, int high)
{
    const int rest = n % SMELT_LANES;
    for (; n >= SMELT_LANES; n -= SMELT_LANES, x += SMELT_LANES, y += SMELT_LANES) {
        const smelt_vi steps = smelt_vi_normalized(x, SMELT_LANES, factor, offset, gains, gain_step, biases, bias_step);
        smelt_vi_store_clamped(y, steps >> shift, SMELT_LANES, low, high);
        gains += gain_step * SMELT_LANES, biases += bias_step * SMELT_LANES;
    }
    if (rest) {
        const smelt_vi steps = smelt_vi_normalized(x, rest, factor, offset, gains, gain_step, biases, bias_step);
        smelt_vi_store_clamped(y, steps >> shift, rest, low, high);
    }
}
