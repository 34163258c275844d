/* Helpers for Armv6-M. Those named as in the generic runtime replace them. */

/* There is no long multiplication, and the library's takes twice as long as this. b is not negative. */
static inline int32_t smelt_high_word(int32_t a, int32_t b)
{
#if __ARM_ARCH_ISA_THUMB == 2 /* later cores have one */
    return (int32_t)((int64_t)a * b >> 32);
#else
    const uint32_t a_low = (uint16_t)a, b_low = (uint16_t)b;
    const int32_t first = (a >> 16) * (int32_t)b_low + (int32_t)(a_low * b_low >> 16);
    const uint32_t second = a_low * (uint32_t)(b >> 16) + (uint16_t)first;
    return (a >> 16) * (b >> 16) + (first >> 16) + (int32_t)(second >> 16);
#endif
}
