/* Each paragraph is one helper. Generated code gets those that it mentions. */

/* Kernels stay functions, so that the stack is that of the deepest one and a profiler can name them. GCC must not
 * look inside them either: given constant addresses, version 12 can conclude that one has no effect, and drop its call. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define SMELT_KERNEL static __attribute__((noipa))
#elif defined(__GNUC__)
#define SMELT_KERNEL static __attribute__((noinline))
#else
#define SMELT_KERNEL static
#endif

#ifdef __cplusplus
#define SMELT_RESTRICT __restrict
#else
#define SMELT_RESTRICT restrict
#endif

/* Unrolls the short loop that follows, so that its sums stay in registers. */
#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 8)
#define SMELT_UNROLL _Pragma("GCC unroll 16")
#else
#define SMELT_UNROLL
#endif

#define SMELT_CHECK(call) do { const int status = (call); if (status) return status; } while (0)

#define SMELT_ERROR_INDEX 1

#define SMELT_ERROR_SHAPE 2

#define SMELT_ERROR_LIMIT 3

#define SMELT_ERROR_DEVICE 6

#define SMELT_ERROR_RANKS 8

static inline int smelt_min(int a, int b) { return a < b ? a : b; }

static inline int smelt_max(int a, int b) { return a > b ? a : b; }

static inline int32_t smelt_clamp(int32_t v, int32_t low, int32_t high) { return v < low ? low : v > high ? high : v; }

static inline int smelt_within(int position, int size) { return (unsigned)position < (unsigned)size; }

/* As smelt_clamp, with one test for a value that is in range. */
static inline int32_t smelt_limit(int32_t v, int32_t low, int32_t high)
{
    return (uint32_t)v - (uint32_t)low <= (uint32_t)(high - low) ? v : v < low ? low : high;
}

static inline int32_t smelt_high_word(int32_t a, int32_t b) { return (int32_t)((int64_t)a * b >> 32); }

/* The first tap that is not before position 0, of a window whose taps lie step apart from start on. */
static inline int smelt_first_tap(int start, int step) { return start < 0 ? (step - 1 - start) / step : 0; }

/* The first of a window's taps that is not before position size, or their count. */
static inline int smelt_end_tap(int start, int step, int taps, int size)
{
    return start < size ? smelt_min(taps, (size - start + step - 1) / step) : 0;
}

/* Rounds a fixed-point number, halves upwards, adds a zero point and clamps. */
static inline int32_t smelt_round_up(int64_t v, int shift, int32_t zero, int32_t low, int32_t high)
{
    if (shift > 32) { /* the high word decides */
        return smelt_clamp((((int32_t)(v >> 32) + ((int32_t)1 << (shift - 33))) >> (shift - 32)) + zero, low, high);
    }
    v = ((v + ((int64_t)1 << (shift - 1))) >> shift) + zero;
    return v < low ? low : v > high ? high : (int32_t)v;
}

/* The same with halves going to the even neighbour. */
static inline int32_t smelt_round_even(int64_t v, int shift, int32_t zero, int32_t low, int32_t high)
{
    return smelt_round_up(v + ((v >> shift) & 1) - 1, shift, zero, low, high);
}
