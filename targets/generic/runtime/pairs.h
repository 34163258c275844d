/* Arithmetic on two halfwords in a word, for cores with no vectors. */

/* Lets a word be loaded or stored whole where unaligned accesses are not. */
#ifdef __GNUC__
#define SMELT_AT_WORD(pointer) __builtin_assume_aligned(pointer, 4)
#else
#define SMELT_AT_WORD(pointer) (pointer)
#endif

/* Two of the four signed bytes of a word, each plus 128. */
static inline uint32_t smelt_even_bytes(uint32_t word) { return (word ^ 0x80808080u) & 0x00ff00ffu; }

static inline uint32_t smelt_odd_bytes(uint32_t word) { return (word ^ 0x80808080u) >> 8 & 0x00ff00ffu; }

/* Divides sums of such bytes by 2^shift, with ties to even or to odd, and gives four signed bytes. */
static inline uint32_t smelt_mean_bytes(uint32_t even, uint32_t odd, int shift, int to_odd)
{
    const uint32_t ones = 0x00010001u, half = ones << (shift - 1);
    even += to_odd ? half - (even >> shift & ones) : half - ones + (even >> shift & ones);
    odd += to_odd ? half - (odd >> shift & ones) : half - ones + (odd >> shift & ones);
    return ((even >> shift & 0x00ff00ffu) | (odd << (8 - shift) & 0xff00ff00u)) ^ 0x80808080u;
}

/* v >> shift, clamped. A core with a saturating shift replaces this and the next. */
#define SMELT_BYTE(v, shift, low, high) (int8_t)smelt_limit((v) >> (shift), low, high)

#define SMELT_SCALED_BYTE(sum, multiplier, addend, shift, low, high) \
    SMELT_BYTE(smelt_high_word(sum, multiplier) + (addend), shift, low, high)

/* Marks the end of a run of loads, for a core on which that is faster. */
#define SMELT_LOADS_FIRST() (void)0

static inline int smelt_greatest_byte(const int8_t *bytes, int count)
{
    int greatest = bytes[0];
    SMELT_UNROLL for (int i = 1; i < count; i++) greatest = smelt_max(greatest, bytes[i]);
    return greatest;
}
