/* The arithmetic of the tuned kernels: with Xpulpimg, or in plain RV32IMA if SMELT_NO_XPULP is defined. */

/* smelt_lanes loads the bytes that one smelt_dot multiplies, from an address that is a multiple of their number. */
#ifndef SMELT_NO_XPULP
#define SMELT_LANES 4
#define SMELT_ONES 0x01010101
static inline int32_t smelt_lanes(const int8_t *bytes)
{
    typedef int32_t __attribute__((may_alias)) word;
    return *(const word *)(const void *)bytes;
}
#else
#define SMELT_LANES 1
#define SMELT_ONES 1
static inline int32_t smelt_lanes(const int8_t *bytes) { return *bytes; }
#endif

static inline uint32_t smelt_dot(uint32_t sum, int32_t a, int32_t b)
{
#ifndef SMELT_NO_XPULP
    __asm__(".insn r 0x57, 1, 0x5c, %0, %1, %2" : "+r"(sum) : "r"(a), "r"(b)); /* pv.sdotsp.b */
#else
    sum += (uint32_t)(a * b);
    __asm__("" : "+r"(sum)); /* or the compiler reorders the sums, and runs out of registers */
#endif
    return sum;
}

static inline uint32_t smelt_mac(uint32_t sum, int32_t a, int32_t b)
{
#ifndef SMELT_NO_XPULP
    __asm__(".insn r 0x33, 0, 0x21, %0, %1, %2" : "+r"(sum) : "r"(a), "r"(b)); /* p.mac */
    return sum;
#else
    return smelt_dot(sum, a, b);
#endif
}

__attribute__((always_inline))
static inline int32_t smelt_clamp(int32_t v, int32_t low, int32_t high)
{
#ifndef SMELT_NO_XPULP
    if (__builtin_constant_p(low) && __builtin_constant_p(high) && low == -128 && high == 127) {
        __asm__(".insn i 0x33, 1, %0, %1, 0x148" : "=r"(v) : "r"(v)); /* p.clip */
    } else {
        __asm__(".insn r 0x33, 6, 0x02, %0, %1, %2" : "=r"(v) : "r"(v), "r"(low));  /* p.max */
        __asm__(".insn r 0x33, 4, 0x02, %0, %1, %2" : "=r"(v) : "r"(v), "r"(high)); /* p.min */
    }
    return v;
#else
    return v < low ? low : v > high ? high : v;
#endif
}
