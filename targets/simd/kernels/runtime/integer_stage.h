/* Staging: copying inputs into scratch, with their padding, as the dot products read them. An element takes size
 * bytes there: 1 in quads and 2 in pairs. Nothing is read beyond the inputs. */

static SMELT_FOLDED smelt_vi smelt_stage_value(int a, int size)
{
    return size == 1 ? smelt_vi_set_bytes(a ^ SMELT_FLIP) : smelt_vi_set_pairs(a);
}

/* Stages n times the same element, and may write a vector more. */
static SMELT_FOLDED void smelt_stage_fill(uint8_t *to, int a, int n, int size)
{
    for (int i = 0; i < n * size; i += SMELT_BYTES) smelt_vi_store(to + i, smelt_stage_value(a, size));
}

static SMELT_FOLDED smelt_vi smelt_stage_load(const void *from, int size)
{
    return size == 1 ? smelt_vi_load(from) ^ smelt_vi_set_bytes(SMELT_FLIP) : smelt_vi_widen_pairs(from);
}

/* Stages n adjacent elements, and may write a vector more. */
static SMELT_FOLDED void smelt_stage_run(uint8_t *to, const int8_t *from, int n, int size)
{
    const int step = SMELT_BYTES / size;
    if (n < step) {
        const smelt_vi bytes = smelt_vi_load_bytes(from, n);
        smelt_vi_store(to, smelt_stage_load(&bytes, size));
        return;
    }
    for (int i = 0; i < n - step; i += step) smelt_vi_store(to + i * size, smelt_stage_load(from + i, size));
    smelt_vi_store(to + (n - step) * size, smelt_stage_load(from + n - step, size));
}

/* Stages pixels of three or four channels, each of which lies in a plane of its own. */
static SMELT_FOLDED void smelt_stage_planes(uint8_t *to, const int8_t *from, int pixels, int channels, int plane,
                                            int size)
{
    for (int i = 0; i < pixels; i += SMELT_BYTES) {
        const int n = smelt_min(SMELT_BYTES, pixels - i);
        smelt_vi words[4];
        smelt_vi_zip_quads(words, smelt_vi_load_bytes(from + i, n), smelt_vi_load_bytes(from + i + plane, n),
                           smelt_vi_load_bytes(from + i + 2 * plane, n),
                           smelt_vi_load_bytes(from + i + (channels - 1) * plane, n));
        SMELT_UNROLL for (int j = 0; j < 4; j++) {
            if (j * SMELT_LANES >= n) break;
            const smelt_vi bytes = channels == 3 ? smelt_vi_drop_fourths(words[j]) : words[j];
            uint8_t *const at = to + (i + j * SMELT_LANES) * channels * size;
            smelt_vi_store(at, smelt_stage_load(&bytes, size));
            if (size == 2) {
                smelt_vi_store(at + SMELT_BYTES, smelt_stage_load((const char *)&bytes + SMELT_BYTES / 2, 2));
            }
        }
    }
}

/* Stages pixels that lie pitch apart, and whose channels lie step apart. It may write two vectors more. */
static SMELT_FOLDED void smelt_stage_pixels(uint8_t *to, const int8_t *from, int pixels, int pitch, int channels,
                                            int step, int size)
{
    if (pixels < 1) return; /* or GCC may warn of a negative count */
    if (step == 1 && pitch == channels) {
        smelt_stage_run(to, from, pixels * channels, size);
    } else if (pitch == 1 && (channels == 3 || channels == 4)) {
        smelt_stage_planes(to, from, pixels, channels, step, size);
    } else if (step == 1 && channels >= 4) {
        for (int i = 0; i < pixels; i++) smelt_stage_run(to + i * channels * size, from + i * pitch, channels, size);
    } else {
        for (int i = 0; i < pixels; i++) {
            for (int c = 0; c < channels; c++, to += size) {
                const int16_t element = (int16_t)(from[i * pitch + c * step] ^ (size == 1 ? SMELT_FLIP : 0));
                memcpy(to, &element, (size_t)size);
            }
        }
    }
}

/* The same for int16. */
static SMELT_FOLDED void smelt_stage_wide_pixels(uint8_t *to, const int16_t *from, int pixels, int pitch, int channels,
                                                 int step)
{
    if (pixels < 1) return;
    if (step == 1 && pitch == channels) {
        memcpy(to, from, sizeof *from * (size_t)(pixels * channels));
        return;
    }
    for (int i = 0; i < pixels; i++) {
        for (int c = 0; c < channels; c++, to += sizeof *from) memcpy(to, from + i * pitch + c * step, sizeof *from);
    }
}

/* Stages n words of which every element is the same. */
static SMELT_FOLDED void smelt_stage_fill_words(uint8_t *to, int a, int n, int size)
{
    const smelt_vi words = smelt_stage_value(a, size);
    int i = 0;
    for (; i + SMELT_LANES <= n; i += SMELT_LANES) smelt_vi_store(to + 4 * i, words);
    if (i < n) smelt_vi_store_bytes(to + 4 * i, words, 4 * (n - i));
}

/* Stages n quads, at most SMELT_BYTES, with an element from each of four rows. */
static SMELT_FOLDED void smelt_stage_some_quads(uint8_t *to, const int8_t *a, const int8_t *b, const int8_t *c,
                                                const int8_t *d, int n)
{
    const smelt_vi flip = smelt_vi_set_bytes(SMELT_FLIP);
    smelt_vi words[4];
    smelt_vi_zip_quads(words, smelt_vi_load_bytes(a, n) ^ flip, smelt_vi_load_bytes(b, n) ^ flip,
                       smelt_vi_load_bytes(c, n) ^ flip, smelt_vi_load_bytes(d, n) ^ flip);
    SMELT_UNROLL for (int j = 0; j < 4; j++) {
        const int bytes = smelt_min(SMELT_BYTES, 4 * n - j * SMELT_BYTES);
        if (bytes > 0) smelt_vi_store_bytes(to + j * SMELT_BYTES, words[j], bytes);
    }
}

/* Stages n quads with an element from each of four rows. */
static SMELT_FOLDED void smelt_stage_quads(uint8_t *to, const int8_t *a, const int8_t *b, const int8_t *c,
                                           const int8_t *d, int n)
{
    int i = 0;
    for (; i + SMELT_BYTES <= n; i += SMELT_BYTES) {
        smelt_stage_some_quads(to + 4 * i, a + i, b + i, c + i, d + i, SMELT_BYTES);
    }
    if (n % SMELT_BYTES > 0) smelt_stage_some_quads(to + 4 * i, a + i, b + i, c + i, d + i, n % SMELT_BYTES);
}

/* Stages n pairs with an element from each of two rows. */
static SMELT_FOLDED void smelt_stage_pairs(uint8_t *to, const int8_t *a, const int8_t *b, int n)
{
    int i = 0;
    for (; i + SMELT_LANES <= n; i += SMELT_LANES) smelt_vi_store(to + 4 * i, smelt_vi_zip_pairs(a + i, b + i));
    if (i < n) {
        const smelt_vi first = smelt_vi_load_bytes(a + i, n - i), second = smelt_vi_load_bytes(b + i, n - i);
        smelt_vi_store_bytes(to + 4 * i, smelt_vi_zip_pairs(&first, &second), 4 * (n - i));
    }
}

/* The same for int16. */
static SMELT_FOLDED void smelt_stage_wide_pairs(uint8_t *to, const int16_t *a, const int16_t *b, int n)
{
    int i = 0;
    for (; i + SMELT_LANES <= n; i += SMELT_LANES) {
        smelt_vs first, second;
        memcpy(&first, a + i, sizeof first);
        memcpy(&second, b + i, sizeof second);
        const smelt_vi lower = __builtin_convertvector(first, smelt_vi) & 0xffff;
        smelt_vi_store(to + 4 * i, lower | __builtin_convertvector(second, smelt_vi) * (1 << 16));
    }
    for (; i < n; i++) {
        const int16_t pair[2] = {a[i], b[i]};
        memcpy(to + 4 * i, pair, sizeof pair);
    }
}

/* Stages n adjacent bytes as pairs, less a zero point, and may write a vector more. A flip of 128 reads uint8. */
static SMELT_FOLDED void smelt_stage_centered(uint8_t *to, const void *from, int n, int flip, int zero)
{
    for (int i = 0; i < n; i += SMELT_BYTES / 2) {
        const int count = smelt_min(SMELT_BYTES / 2, n - i);
        const smelt_vi bytes = smelt_vi_load_bytes((const char *)from + i, count) ^ smelt_vi_set_bytes(flip);
        smelt_vi_store(to + 2 * i, (smelt_vi)((smelt_vh)smelt_vi_widen_pairs(&bytes) - (int16_t)(zero - flip)));
    }
}
