/* A model of the NPU. It knows nothing of Smelt: only its command stream, and the addresses in its base registers. */

typedef struct {
    const uint8_t *next, *end;
    const void *const *bases;
} smelt_npu_state;

static int32_t smelt_npu_word(const uint8_t *bytes)
{
    return (int32_t)(bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24);
}

/* The next word of the stream, or -1 past its end. */
static int32_t smelt_npu_fetch(smelt_npu_state *npu)
{
    if (npu->end - npu->next < 4) return -1;
    npu->next += 4;
    return smelt_npu_word(npu->next - 4);
}

static void smelt_npu_fetch_all(smelt_npu_state *npu, int32_t *words, int count)
{
    for (int i = 0; i < count; i++) words[i] = smelt_npu_fetch(npu);
}

/* Its axes are batch, channels, rows and columns. */
typedef struct {
    int8_t *first;
    int32_t shape[4], strides[4];
} smelt_npu_tensor;

static void smelt_npu_fetch_tensor(smelt_npu_state *npu, smelt_npu_tensor *t)
{
    t->first = (int8_t *)(uintptr_t)npu->bases[(uint32_t)smelt_npu_fetch(npu) % SMELT_NPU_BASES];
    t->first += smelt_npu_fetch(npu);
    smelt_npu_fetch_all(npu, t->shape, 4);
    smelt_npu_fetch_all(npu, t->strides, 4);
}

static int8_t *smelt_npu_at(const smelt_npu_tensor *t, const int32_t *index)
{
    return t->first + (index[0] * t->strides[0] + index[1] * t->strides[1] + index[2] * t->strides[2] +
                       index[3] * t->strides[3]);
}

/* Steps to the next element, and returns 0 after the last. */
static int smelt_npu_advance(const smelt_npu_tensor *t, int32_t *index)
{
    for (int axis = 3; axis >= 0; axis--) {
        if (++index[axis] < t->shape[axis]) return 1;
        index[axis] = 0;
    }
    return 0;
}

typedef struct {
    int32_t kernel[2], strides[2], dilations[2], before[2];
} smelt_npu_window;

static void smelt_npu_fetch_window(smelt_npu_state *npu, smelt_npu_window *w)
{
    smelt_npu_fetch_all(npu, w->kernel, 2);
    smelt_npu_fetch_all(npu, w->strides, 2);
    smelt_npu_fetch_all(npu, w->dilations, 2);
    smelt_npu_fetch_all(npu, w->before, 2);
}

/* The element of one channel under a tap of an output's window, or NULL in the padding. */
static const int8_t *smelt_npu_tap(const smelt_npu_tensor *x, const smelt_npu_window *w, const int32_t *output,
                                   int32_t channel, int32_t tap)
{
    const int32_t row = output[2] * w->strides[0] + tap / w->kernel[1] * w->dilations[0] - w->before[0];
    const int32_t column = output[3] * w->strides[1] + tap % w->kernel[1] * w->dilations[1] - w->before[1];
    const int32_t index[4] = {output[0], channel, row, column};

    return row >= 0 && row < x->shape[2] && column >= 0 && column < x->shape[3] ? smelt_npu_at(x, index) : NULL;
}

/* Multiplies as TFLite does: it rounds the product's high word, and then again as it shifts that to the right. */
static int64_t smelt_npu_scale(int32_t value, int32_t multiplier, int32_t shift)
{
    const int first = shift > 0 ? 31 - shift : 31, second = shift > 0 ? 0 : -shift;
    const int64_t high = ((int64_t)value * multiplier + ((int64_t)1 << first >> 1)) >> first;
    const int64_t half = (int64_t)1 << second >> 1;

    return high >= 0 ? (high + half) >> second : -((half - high) >> second);
}

/* A range is a zero point, the least result and the greatest. */
static int8_t smelt_npu_saturate(int64_t steps, const int32_t *range)
{
    steps += range[0];
    return (int8_t)(steps < range[1] ? range[1] : steps > range[2] ? range[2] : steps);
}

/* Filters lie as [outputs][depth][taps], where depth is 1 for a depthwise layer. Base 0 is the weight memory. */
static void smelt_npu_convolve(smelt_npu_state *npu, const smelt_npu_tensor *x, const smelt_npu_tensor *y,
                               const smelt_npu_window *w, int32_t depth)
{
    const uint8_t *const weights = (const uint8_t *)npu->bases[0];
    const int32_t taps = w->kernel[0] * w->kernel[1], group = y->shape[1] / (x->shape[1] / depth);
    int32_t zero = smelt_npu_fetch(npu), range[3], offsets[4], index[4] = {0, 0, 0, 0};

    smelt_npu_fetch_all(npu, range, 3);
    smelt_npu_fetch_all(npu, offsets, 4);
    do {
        const int32_t c = index[1];
        const int8_t *const filter = (const int8_t *)weights + offsets[0] + c * depth * taps;
        uint32_t sum = (uint32_t)smelt_npu_word(weights + offsets[1] + 4 * c);

        for (int32_t tap = 0; tap < taps; tap++) {
            const int8_t *const in = smelt_npu_tap(x, w, index, c / group * depth, tap);
            for (int32_t k = 0; in && k < depth; k++) {
                sum += (uint32_t)((in[k * x->strides[1]] - zero) * filter[k * taps + tap]);
            }
        }
        const int32_t multiplier = smelt_npu_word(weights + offsets[2] + 4 * c);
        const int32_t shift = smelt_npu_word(weights + offsets[3] + 4 * c);
        *smelt_npu_at(y, index) = smelt_npu_saturate(smelt_npu_scale((int32_t)sum, multiplier, shift), range);
    } while (smelt_npu_advance(y, index));
}

static void smelt_npu_add(smelt_npu_state *npu, const smelt_npu_tensor *a, const smelt_npu_tensor *y)
{
    smelt_npu_tensor b;
    int32_t zeros[2], left, scales[6], range[3], index[4] = {0, 0, 0, 0};

    smelt_npu_fetch_tensor(npu, &b);
    smelt_npu_fetch_all(npu, zeros, 2);
    left = smelt_npu_fetch(npu);
    smelt_npu_fetch_all(npu, scales, 6);
    smelt_npu_fetch_all(npu, range, 3);
    do {
        const int64_t sum = smelt_npu_scale((*smelt_npu_at(a, index) - zeros[0]) * (1 << left), scales[0], scales[1]) +
                            smelt_npu_scale((*smelt_npu_at(&b, index) - zeros[1]) * (1 << left), scales[2], scales[3]);
        *smelt_npu_at(y, index) = smelt_npu_saturate(smelt_npu_scale((int32_t)sum, scales[4], scales[5]), range);
    } while (smelt_npu_advance(y, index));
}

/* An average that keeps its scale is divided, with halves away from 0. Any other is multiplied. */
static void smelt_npu_pool(smelt_npu_state *npu, const smelt_npu_tensor *x, const smelt_npu_tensor *y,
                           const smelt_npu_window *w, int averages)
{
    int32_t zero = 0, divides = 0, scale[2] = {0, 0}, range[3] = {0, 0, 0}, index[4] = {0, 0, 0, 0};

    if (averages) {
        zero = smelt_npu_fetch(npu);
        divides = smelt_npu_fetch(npu);
        smelt_npu_fetch_all(npu, scale, 2);
        smelt_npu_fetch_all(npu, range, 3);
    }
    do {
        int32_t sum = 0, count = 0, most = INT8_MIN;

        for (int32_t tap = 0; tap < w->kernel[0] * w->kernel[1]; tap++) {
            const int8_t *const in = smelt_npu_tap(x, w, index, index[1], tap);
            if (in) sum += *in, count++, most = *in > most ? *in : most;
        }
        if (!averages) {
            *smelt_npu_at(y, index) = (int8_t)most;
        } else if (divides) {
            *smelt_npu_at(y, index) = smelt_npu_saturate((sum + (sum > 0 ? count : -count) / 2) / count - zero, range);
        } else {
            *smelt_npu_at(y, index) = smelt_npu_saturate(smelt_npu_scale(sum - count * zero, scale[0], scale[1]), range);
        }
    } while (smelt_npu_advance(y, index));
}

static int smelt_npu_execute(smelt_npu_state *npu)
{
    enum { END, CONV, DEPTHWISE, DENSE, ADD, MAX_POOL, AVERAGE_POOL };
    int32_t opcode;

    if (smelt_npu_fetch(npu) != 0x3155504e) return -1;
    while ((opcode = smelt_npu_fetch(npu)) >= CONV && opcode <= AVERAGE_POOL) {
        smelt_npu_tensor x, y;
        smelt_npu_window w = {{1, 1}, {1, 1}, {1, 1}, {0, 0}};

        smelt_npu_fetch_tensor(npu, &x);
        smelt_npu_fetch_tensor(npu, &y);
        if (opcode != DENSE && opcode != ADD) smelt_npu_fetch_window(npu, &w);
        if (opcode == ADD) {
            smelt_npu_add(npu, &x, &y);
        } else if (opcode >= MAX_POOL) {
            smelt_npu_pool(npu, &x, &y, &w, opcode == AVERAGE_POOL);
        } else {
            smelt_npu_convolve(npu, &x, &y, &w, opcode == DEPTHWISE ? 1 : x.shape[1]);
        }
    }
    return opcode == END ? 0 : -1;
}
