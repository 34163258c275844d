/* Weights of 2 to 8 bits, which are unpacked in registers. Each paragraph is one helper. */

/* Neighbours in a row that share a scale and a zero point. Codes are unsigned, and fill words from the low bits up. */
template <int Bits, int Words, bool WholeZero>
struct smelt_codes {
    static constexpr int width = Words * 32 / Bits;
    smelt_pack<uint32_t, Words> words;
    float scale, zero;

    /* A code becomes a float where it lies, under an exponent that makes its lowest bit worth 1. */
    __device__ float steps(int i) const
    {
        const int bit = i * Bits % 16;
        const uint32_t half = words.at[i * Bits / 32] >> (i * Bits & 16), exponent = (uint32_t)(150 - bit) << 23;
        const float base = __uint_as_float(exponent);
        const float biased = __uint_as_float((half & ((1u << Bits) - 1) << bit) | exponent);
        return WholeZero ? biased - (base + zero) : biased - base - zero;
    }

    __device__ float operator[](int i) const { return steps(i) * scale; }

    __device__ float add_products(const float *factors, float sum) const
    {
        float part = 0;
        SMELT_UNROLL for (int i = 0; i < width; i++) part = smelt_multiply_add(factors[i], steps(i), part);
        return smelt_multiply_add(part, scale, sum);
    }
};

/* The same for weights of -1, 0 and 1, in two's complement. */
template <int Words>
struct smelt_trits {
    static constexpr int width = Words * 16;
    smelt_pack<uint32_t, Words> words;
    float scale;

    __device__ bool counts(int i) const { return words.at[i / 16] & 1u << i % 16 * 2; }

    __device__ float with_sign(int i, float a) const
    {
        return __uint_as_float(__float_as_uint(a) ^ (words.at[i / 16] << (30 - i % 16 * 2) & 0x80000000));
    }

    __device__ float steps(int i) const { return counts(i) ? with_sign(i, 1) : 0; }

    __device__ float operator[](int i) const { return counts(i) ? with_sign(i, scale) : 0; }

    __device__ float add_products(const float *factors, float sum) const
    {
        float part = 0;
        SMELT_UNROLL for (int i = 0; i < width; i++) {
            if (counts(i)) part += with_sign(i, factors[i]);
        }
        return smelt_multiply_add(part, scale, sum);
    }
};

/* The right operand of a product, whose runs read(column, k) makes. The last of a row may reach beyond the depth. */
template <typename Codes, typename Read>
struct smelt_quantized {
    typedef Codes Run;
    static constexpr int width = Codes::width;
    static constexpr bool along_depth = true, scaled = true;
    Read read;

    __device__ Run operator()(int column, int k) const { return read(column, k); }
};

template <typename Read>
static __device__ __forceinline__ auto smelt_quantized_by(Read read)
{
    return smelt_quantized<decltype(read(0, 0)), Read>{read};
}
