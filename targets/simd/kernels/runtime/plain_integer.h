/* The operations on vectors of integers that an instruction set may replace, in plain C for a little-endian processor.
 * integer.h says what they mean. */

/* A vector's bytes and pairs, for those that work an element at a time. */
typedef union {
    smelt_vi words;
    int16_t pairs[SMELT_BYTES / 2];
    int8_t bytes[SMELT_BYTES];
} smelt_elements;

static SMELT_FOLDED smelt_vi smelt_vi_load_bytes(const void *p, int n)
{
    smelt_vi a = {0};
    memcpy(&a, p, (size_t)n < sizeof a ? (size_t)n : sizeof a);
    return a;
}

static SMELT_FOLDED void smelt_vi_store_bytes(void *p, smelt_vi a, int n) { smelt_vi_store_part(p, a, 0, n); }

static inline smelt_vi smelt_vi_widen(const void *p)
{
    smelt_vi a = {0};
    SMELT_EACH_LANE a[i] = ((const int8_t *)p)[i];
    return a;
}

static inline smelt_vi smelt_vi_widen_pairs(const void *p)
{
    smelt_elements a;
    for (int i = 0; i < SMELT_BYTES / 2; i++) a.pairs[i] = ((const int8_t *)p)[i];
    return a.words;
}

static inline smelt_vi smelt_vi_narrow(smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const smelt_vi all[] = {a, b, c, d};
    smelt_elements narrow;
    for (int i = 0; i < SMELT_BYTES; i++) {
        narrow.bytes[i] = (int8_t)smelt_clamp(all[i / SMELT_LANES][i % SMELT_LANES], INT8_MIN, INT8_MAX);
    }
    return narrow.words;
}

/* Each word's signed element of some bits that begins at a bit. */
static inline smelt_vu smelt_vi_element(smelt_vi a, int first, int bits)
{
    return (smelt_vu)((smelt_vi)((smelt_vu)a << (32 - first - bits)) >> (32 - bits));
}

SMELT_KERNEL smelt_vi smelt_vi_pairs(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    smelt_vu total = (smelt_vu)sums;
    total += smelt_vi_element(inputs, 0, 16) * smelt_vi_element(weights, 0, 16);
    total += smelt_vi_element(inputs, 16, 16) * smelt_vi_element(weights, 16, 16);
    return (smelt_vi)total;
}

SMELT_KERNEL smelt_vi smelt_vi_quads(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    smelt_vu total = (smelt_vu)sums;
    for (int bit = 0; bit < 32; bit += 8) {
        const smelt_vu input = SMELT_FLIP ? (smelt_vu)inputs >> bit & 0xff : smelt_vi_element(inputs, bit, 8);
        total += input * smelt_vi_element(weights, bit, 8);
    }
    return (smelt_vi)total;
}

static inline smelt_vi smelt_vi_pairs_at(smelt_vi sums, const void *inputs, smelt_vi weights)
{
    return smelt_vi_pairs(sums, smelt_vi_repeat(inputs), weights);
}

static inline smelt_vi smelt_vi_quads_at(smelt_vi sums, const void *inputs, smelt_vi weights)
{
    return smelt_vi_quads(sums, smelt_vi_repeat(inputs), weights);
}

static inline smelt_vi smelt_vi_small_quads(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
    return smelt_vi_quads(sums, inputs, weights);
}

static inline smelt_vi smelt_vi_small_quads_at(smelt_vi sums, const void *inputs, smelt_vi weights)
{
    return smelt_vi_small_quads(sums, smelt_vi_repeat(inputs), weights);
}

static inline smelt_vi smelt_vi_pick(const uint8_t *window, smelt_vi order)
{
    uint8_t bytes[SMELT_BYTES];
    smelt_vi_store(bytes, order);
    for (int i = 0; i < SMELT_BYTES; i++) bytes[i] = window[bytes[i]];
    return smelt_vi_load(bytes);
}

static inline void smelt_vi_zip_quads(smelt_vi words[4], smelt_vi a, smelt_vi b, smelt_vi c, smelt_vi d)
{
    const smelt_elements rows[] = {{a}, {b}, {c}, {d}};
    int8_t zipped[4 * SMELT_BYTES];
    for (int i = 0; i < 4 * SMELT_BYTES; i++) zipped[i] = rows[i % 4].bytes[i / 4];
    memcpy(words, zipped, sizeof zipped);
}

static inline smelt_vi smelt_vi_zip_pairs(const void *a, const void *b)
{
    return (smelt_vi_widen(a) & 0xffff) | (smelt_vi)((smelt_vu)smelt_vi_widen(b) << 16);
}

static inline smelt_vi smelt_vi_drop_fourths(smelt_vi a)
{
    smelt_elements kept = {a};
    for (int i = 0; i < 3 * SMELT_LANES; i++) kept.bytes[i] = kept.bytes[i + i / 3];
    return kept.words;
}

static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b)
{
    SMELT_EACH_LANE a[i] = smelt_high_word(a[i], b[i]);
    return a;
}

static inline smelt_vi smelt_vi_min(smelt_vi a, smelt_vi b) { return b ^ ((a ^ b) & (a < b)); }

static inline smelt_vi smelt_vi_max(smelt_vi a, smelt_vi b) { return b ^ ((a ^ b) & (a > b)); }

static inline smelt_vi smelt_vi_min_bytes(smelt_vi a, smelt_vi b)
{
    smelt_elements least = {a}, other = {b};
    for (int i = 0; i < SMELT_BYTES; i++) least.bytes[i] = (int8_t)smelt_min(least.bytes[i], other.bytes[i]);
    return least.words;
}

static inline smelt_vi smelt_vi_max_bytes(smelt_vi a, smelt_vi b) { return ~smelt_vi_min_bytes(~a, ~b); }

static inline int32_t smelt_vi_sum(smelt_vi a)
{
    uint32_t sum = 0;
    SMELT_EACH_LANE sum += (uint32_t)a[i];
    return (int32_t)sum;
}

static inline int32_t smelt_vi_greatest(smelt_vi a)
{
    int32_t greatest = a[0];
    SMELT_EACH_LANE if (a[i] > greatest) greatest = a[i];
    return greatest;
}

static inline smelt_vi smelt_vi_gather(const void *table, smelt_vi indices)
{
    SMELT_EACH_LANE indices[i] = (int32_t)((const uint32_t *)table)[indices[i]];
    return indices;
}

static inline smelt_vi smelt_vi_look_up(const void *table, smelt_vi indices)
{
    smelt_elements found = {indices};
    for (int i = 0; i < SMELT_BYTES; i++) found.bytes[i] = ((const int8_t *)table)[(uint8_t)found.bytes[i]];
    return found.words;
}

static inline smelt_v16 smelt_v16_zip(smelt_v16 a, smelt_v16 b, int upper)
{
    smelt_v16 zipped = {0};
    for (int i = 0; i < 8; i++) zipped[2 * i] = a[8 * upper + i], zipped[2 * i + 1] = b[8 * upper + i];
    return zipped;
}
