/* Elementary functions of floats that call no library, within 4 units in the last place. The polynomials are minimax
 * fits. */

/* A core whose fused multiply-add is slower than two instructions replaces this with a product that cannot be fused. */
static inline float smelt_times(float a, float b) { return a * b; }

static inline float smelt_times_plus(float a, float b, float c) { return smelt_times(a, b) + c; }

/* exp(a) / 2^n, where n is the whole number nearest to a / ln 2. Its product with the first part of ln 2 is exact. */
static inline float smelt_exp_fraction(float a, float n)
{
    const float r = smelt_times_plus(n, 2.12194442e-4f, smelt_times_plus(n, -0.693359375f, a));
    float p = smelt_times_plus(smelt_times_plus(0.00829031505f, r, 0.0418979302f), r, 0.166676357f);
    p = smelt_times_plus(smelt_times_plus(p, r, 0.499991506f), r, 0.999999702f);
    return smelt_times_plus(p, r, 1);
}

/* exp(a) for an a from -87 to 88. */
static inline float smelt_exp_near(float a)
{
    const int32_t biased = (int32_t)smelt_times_plus(a, 1.44269502f, 127.5f);
    return smelt_times(smelt_exp_fraction(a, (float)biased - 127), smelt_decode_float32((uint32_t)biased << 23));
}

/* exp(a) for an a of at most 0. Results below 2e-38 are 0. */
static inline float smelt_exp_negativef(float a) { return a > -87 ? smelt_exp_near(a) : a == a ? 0 : a; }

/* The power of two has two factors, since it may be no normal float. */
static inline float smelt_fexpf(float a)
{
    if (!(fabsf(a) < 104)) return a < 0 ? 0 : a + INFINITY;
    const uint32_t biased = (uint32_t)smelt_times_plus(a, 1.44269502f, 254.5f), half = biased / 2;
    const float first = smelt_times(smelt_exp_fraction(a, (float)biased - 254), smelt_decode_float32(half << 23));
    return first * smelt_decode_float32((biased - half) << 23);
}

/* tanh(a) for an a within 0.625 of 0. */
static inline float smelt_tanh_near(float a)
{
    const float s = a * a;
    float p = smelt_times_plus(smelt_times_plus(-0.0057170447f, s, 0.0206505861f), s, -0.0537434965f);
    p = smelt_times_plus(smelt_times_plus(p, s, 0.133314908f), s, -0.333332837f);
    return smelt_times_plus(p, s, 1) * a;
}

static inline float smelt_ftanhf(float a)
{
    const float b = fabsf(a);
    if (b < 0.625f) return smelt_tanh_near(a);
    if (!(b < 10)) return a > 0 ? 1 : a < 0 ? -1 : a;
    const float positive = 1 - 2 / (smelt_exp_near(b + b) + 1);
    return a < 0 ? -positive : positive;
}

static inline float smelt_fsigmoidf(float a)
{
    const float b = fabsf(a);
    if (b < 1.25f) return smelt_times_plus(smelt_tanh_near(0.5f * a), 0.5f, 0.5f);
    return b < 87 ? 1 / (1 + smelt_exp_near(-a)) : a > 0 ? 1 : a < 0 ? 0 : a;
}

/* Below 1, p is erf(b) / b - 1. Above, it is log(erfc(b)) / b. */
static inline float smelt_ferff(float a)
{
    const float b = fabsf(a), s = a * a;
    if (b < 1) {
        float p = smelt_times_plus(smelt_times_plus(7.88912294e-05f, s, -0.000802084222f), s, 0.00518953567f);
        p = smelt_times_plus(smelt_times_plus(p, s, -0.0268544443f), s, 0.112836003f);
        return smelt_times_plus(smelt_times_plus(smelt_times_plus(p, s, -0.37612626f), s, 0.128379166f), a, a);
    }
    if (!(b < 4)) return a > 0 ? 1 : a < 0 ? -1 : a;
    float p = smelt_times_plus(smelt_times_plus(-1.41336805e-05f, b, 0.000352330593f), b, -0.00376465381f);
    p = smelt_times_plus(smelt_times_plus(p, b, 0.0240254961f), b, -0.106549092f);
    p = 1 - smelt_exp_near(smelt_times_plus(smelt_times_plus(p, b, -0.634958327f), b, -1.12869716f) * b);
    return a < 0 ? -p : p;
}

/* a is (1 + f) * 2^n, where 1 + f is within a factor of sqrt(2) of 1. */
static inline float smelt_flogf(float a)
{
    uint32_t bits = smelt_encode_float32(a);
    if (bits - 0x00800000u >= 0x7f000000u) { /* no positive normal number */
        if (bits << 1 == 0) return -INFINITY;
        if (bits >= 0x7f800000u) return bits == 0x7f800000u ? a : NAN;
        bits = smelt_encode_float32((float)bits) - (149u << 23);
    }
    const int32_t n = (int32_t)(bits - 0x3f3504f3u) >> 23;
    const float f = smelt_decode_float32(bits - ((uint32_t)n << 23)) - 1;
    float p = smelt_times_plus(smelt_times_plus(-0.0762190744f, f, 0.129081726f), f, -0.13244839f);
    p = smelt_times_plus(smelt_times_plus(smelt_times_plus(p, f, 0.141812652f), f, -0.166087568f), f, 0.200019985f);
    p = smelt_times_plus(smelt_times_plus(smelt_times_plus(p, f, -0.250016004f), f, 0.333333254f), f, -0.499999881f);
    return smelt_times_plus((float)n, 0.693147182f, smelt_times_plus(p * f, f, f));
}
