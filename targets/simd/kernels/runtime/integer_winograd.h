/* Winograd's F(2, 3) and F(4, 3) in integers, at the points 0, 1, -1, perhaps 2 and -2, and infinity. The weights have
 * been scaled to whole numbers, so the outputs come 2 and 24 times too large along each axis. */

/* Takes n inputs, 4 or 6, to the points. */
static SMELT_FOLDED void smelt_qwinograd_points(smelt_vh d[6], int n)
{
    if (n == 4) {
        const smelt_vh a = d[1], b = d[2];
        d[0] -= b, d[1] = a + b, d[2] = b - a, d[3] = a - d[3];
        return;
    }
    const smelt_vh a = d[4] - d[2] * 4, b = d[3] - d[1] * 4, c = d[4] - d[2], e = (d[3] - d[1]) * 2;
    d[0] = (d[0] - d[2]) * 4 + c, d[5] = d[5] - d[3] - e * 2;
    d[1] = a + b, d[2] = a - b, d[3] = c + e, d[4] = c - e;
}

/* Transforms a vector of pairs, from a channel on, of n by n pixels. The points go a pitch apart. */
static SMELT_FOLDED void smelt_qwinograd_inputs(uint8_t *to, int pitch, const int8_t **pixels, int channel, int n)
{
    smelt_vh d[6];
    for (int j = 0; j < n; j++) {
        SMELT_UNROLL for (int i = 0; i < n; i++) d[i] = (smelt_vh)smelt_vi_widen_pairs(pixels[i * n + j] + channel);
        smelt_qwinograd_points(d, n);
        SMELT_UNROLL for (int i = 0; i < n; i++) smelt_vi_store(to + (i * n + j) * pitch, (smelt_vi)d[i]);
    }
    for (int i = 0; i < n; i++) {
        SMELT_UNROLL for (int j = 0; j < n; j++) d[j] = (smelt_vh)smelt_vi_load(to + (i * n + j) * pitch);
        smelt_qwinograd_points(d, n);
        SMELT_UNROLL for (int j = 0; j < n; j++) smelt_vi_store(to + (i * n + j) * pitch, (smelt_vi)d[j]);
    }
}

/* Takes the sums at the points back to n outputs, 2 or 4. */
static SMELT_FOLDED void smelt_qwinograd_back(smelt_vu m[6], int n)
{
    const smelt_vu a = m[1] + m[2], b = m[1] - m[2];
    if (n == 2) {
        m[0] += a, m[1] = b - m[3];
        return;
    }
    const smelt_vu c = m[3] + m[4], e = (m[3] - m[4]) * 2;
    m[0] += a + c, m[1] = b + e, m[2] = a + c * 4, m[3] = b + e * 4 + m[5] * 2;
}

/* Turns the points of a patch, a pitch apart, into its n by n sums, which begin each row of n + 2. Modulo 2^32,
 * 0x38e38e39 is a ninth. */
static SMELT_FOLDED void smelt_qwinograd_outputs(uint8_t *at, int pitch, int n)
{
    smelt_vu m[6];
    for (int j = 0; j < n + 2; j++) {
        SMELT_UNROLL for (int i = 0; i < n + 2; i++) m[i] = (smelt_vu)smelt_vi_load(at + (i * (n + 2) + j) * pitch);
        smelt_qwinograd_back(m, n);
        SMELT_UNROLL for (int i = 0; i < n; i++) smelt_vi_store(at + (i * (n + 2) + j) * pitch, (smelt_vi)m[i]);
    }
    for (int i = 0; i < n; i++, at += (n + 2) * pitch) {
        SMELT_UNROLL for (int j = 0; j < n + 2; j++) m[j] = (smelt_vu)smelt_vi_load(at + j * pitch);
        smelt_qwinograd_back(m, n);
        SMELT_UNROLL for (int j = 0; j < n; j++) {
            smelt_vi_store(at + j * pitch, n == 2 ? (smelt_vi)m[j] >> 2 : (smelt_vi)(m[j] * 0x38e38e39u) >> 6);
        }
    }
}
