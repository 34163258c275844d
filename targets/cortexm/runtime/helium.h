/* Helpers for Helium. GCC 12 makes no tail-predicated loops of intrinsics. Those named as in dsp.h replace them. */

static inline void smelt_fill_bytes(int8_t *to, int value, int count)
{
    __asm__ volatile("vdup.8 q0, %1\n\twlstp.8 lr, %2, 2f\n1:\tvstrb.8 q0, [%0], #16\n\tletp lr, 1b\n2:"
                     : "+&r"(to) : "r"(value), "r"(count) : "q0", "lr", "memory");
}

static inline void smelt_copy_bytes(int8_t *to, const int8_t *from, int count)
{
    if (__builtin_constant_p(count) && (count == 4 || count == 8)) {
        memcpy(to, from, (size_t)count);
        return;
    }
    if (__builtin_constant_p(count) && count == 16) {
        __asm__ volatile("vldrb.8 q0, [%1]\n\tvstrb.8 q0, [%0]" : : "r"(to), "r"(from) : "q0", "memory");
        return;
    }
    __asm__ volatile("wlstp.8 lr, %2, 2f\n1:\tvldrb.8 q0, [%1], #16\n\tvstrb.8 q0, [%0], #16\n\tletp lr, 1b\n2:"
                     : "+&r"(to), "+&r"(from) : "r"(count) : "q0", "lr", "memory");
}

static inline void smelt_fill_halfwords(int16_t *to, int value, int count)
{
    __asm__ volatile("vdup.16 q0, %1\n\twlstp.16 lr, %2, 2f\n1:\tvstrh.16 q0, [%0], #16\n\tletp lr, 1b\n2:"
                     : "+&r"(to) : "r"(value), "r"(count) : "q0", "lr", "memory");
}

static inline void smelt_copy_halfwords(int16_t *to, const int16_t *from, int count)
{
    smelt_copy_bytes((int8_t *)to, (const int8_t *)from, 2 * count);
}

/* Inverts the top bit of each byte. */
static inline void smelt_flip_bytes(uint8_t *to, const uint8_t *from, int count)
{
    __asm__ volatile("vmov.i8 q1, #0x80\n\twlstp.8 lr, %2, 2f\n"
                     "1:\tvldrb.8 q0, [%1], #16\n\tveor q0, q0, q1\n\tvstrb.8 q0, [%0], #16\n\tletp lr, 1b\n2:"
                     : "+&r"(to), "+&r"(from) : "r"(count) : "q0", "q1", "lr", "memory");
}

static inline int smelt_greatest_byte(const int8_t *bytes, int count)
{
    int greatest = -128;
    __asm__ volatile("wlstp.8 lr, %2, 2f\n1:\tvldrb.8 q0, [%1], #16\n\tvmaxv.s8 %0, q0\n\tletp lr, 1b\n2:"
                     : "+&r"(greatest), "+&r"(bytes) : "r"(count) : "q0", "lr", "memory");
    return greatest;
}

/* memmove, a vector at a time. */
SMELT_KERNEL void smelt_move_bytes(void *to, const void *from, int count)
{
    int8_t *target = (int8_t *)to;
    const int8_t *source = (const int8_t *)from;
    if (target > source) {
        target += count, source += count;
        __asm__ volatile("wls lr, %2, 2f\n1:\tvldrb.8 q0, [%1, #-16]!\n\tvstrb.8 q0, [%0, #-16]!\n\tle lr, 1b\n2:"
                         : "+&r"(target), "+&r"(source) : "r"(count / 16) : "q0", "lr", "memory");
        count %= 16; /* what is left fits one vector, which is loaded before it is stored */
    }
    smelt_copy_bytes((int8_t *)to, (const int8_t *)from, count);
}

static inline void smelt_copy_floats(float *to, const float *from, int count)
{
    smelt_copy_bytes((int8_t *)to, (const int8_t *)from, 4 * count);
}

/* Converts floats of 16 bits as it copies them. Binutils 2.40 assembles VCVTB rightly only for q0. */
static inline void smelt_copy_halves(float *to, const uint16_t *from, int count)
{
    __asm__ volatile("wlstp.32 lr, %2, 2f\n1:\tvldrh.u32 q0, [%1], #8\n\tvcvtb.f32.f16 q0, q0\n"
                     "\tvstrw.32 q0, [%0], #16\n\tletp lr, 1b\n2:"
                     : "+&l"(to), "+&l"(from) : "r"(count) : "q0", "lr", "memory");
}

static inline float smelt_sum_floats(const float *floats, int count)
{
    float sum;
    __asm__ volatile("vmov.i32 q0, #0\n\twlstp.32 lr, %2, 2f\n"
                     "1:\tvldrw.32 q1, [%1], #16\n\tvadd.f32 q0, q0, q1\n\tletp lr, 1b\n"
                     "2:\tvadd.f32 s0, s0, s1\n\tvadd.f32 s2, s2, s3\n\tvadd.f32 %0, s0, s2"
                     : "=t"(sum), "+&r"(floats) : "r"(count) : "q0", "q1", "lr", "memory");
    return sum;
}

/* Adds up the squares of the distances from a mean. */
static inline float smelt_sum_squares(const float *floats, int count, float mean)
{
    float sum;
    __asm__ volatile("vmov.i32 q0, #0\n\twlstp.32 lr, %2, 2f\n"
                     "1:\tvldrw.32 q1, [%1], #16\n\tvsub.f32 q1, q1, %3\n\tvfma.f32 q0, q1, q1\n\tletp lr, 1b\n"
                     "2:\tvadd.f32 s0, s0, s1\n\tvadd.f32 s2, s2, s3\n\tvadd.f32 %0, s0, s2"
                     : "=t"(sum), "+&r"(floats) : "r"(count), "r"(mean) : "q0", "q1", "lr", "memory");
    return sum;
}
