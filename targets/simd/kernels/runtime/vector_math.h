/* Elementary functions of vectors, within 3 units in the last place. The polynomials are minimax fits. */

/* a * b + c for a constant c: one step of Horner's rule. */
static inline smelt_vf smelt_vf_horner(smelt_vf a, smelt_vf b, float c) { return smelt_vf_fma(a, b, smelt_vf_set(c)); }

/* The whole number nearest to a / ln 2. */
static inline smelt_vf smelt_vf_exp_power(smelt_vf a)
{
    return smelt_vf_sub(smelt_vf_horner(a, smelt_vf_set(1.44269502f), 12582912.0f), smelt_vf_set(12582912.0f));
}

/* a * b + c, where the terms may cancel, so that the product must not be rounded. */
static inline smelt_vf smelt_vf_cancel(smelt_vf a, float b, smelt_vf c) { return smelt_vf_fma(a, smelt_vf_set(b), c); }

/* a - n * ln 2. */
static inline smelt_vf smelt_vf_exp_rest(smelt_vf a, smelt_vf n)
{
    return smelt_vf_cancel(n, 1.9046542e-09f, smelt_vf_cancel(n, -0.6931472f, a));
}

/* exp(a) / 2^n, for the n above. */
static inline smelt_vf smelt_vf_exp_fraction(smelt_vf a, smelt_vf n)
{
    const smelt_vf r = smelt_vf_exp_rest(a, n);
    smelt_vf p = smelt_vf_horner(smelt_vf_set(0.00138145592f), r, 0.0083687352f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, r, 0.041668389f), r, 0.166665211f), r, 0.49999994f);
    return smelt_vf_horner(smelt_vf_horner(p, r, 1), r, 1);
}

static inline smelt_vf smelt_vf_exp(smelt_vf a)
{
    const smelt_vm vanishes = smelt_vf_lt(a, smelt_vf_set(-104)); /* To underflow is slow. */
    const smelt_vf b = smelt_vf_select(vanishes, smelt_vf_zero(), smelt_vf_at_most(a, smelt_vf_set(89)));
    const smelt_vf n = smelt_vf_exp_power(b);
    return smelt_vf_select(vanishes, smelt_vf_zero(), smelt_vf_scale_far(smelt_vf_exp_fraction(b, n), n));
}

/* exp(a) for an a from -87 to 88. */
static inline smelt_vf smelt_vf_exp_near(smelt_vf a)
{
    const smelt_vf n = smelt_vf_exp_power(a);
    return smelt_vf_scale(smelt_vf_exp_fraction(a, n), n);
}

/* exp(a) for an a of at most 0. Results below 2e-38 are 0. */
static inline smelt_vf smelt_vf_exp_negative(smelt_vf a)
{
    const smelt_vf least = smelt_vf_set(-87);
    return smelt_vf_select(smelt_vf_lt(a, least), smelt_vf_zero(), smelt_vf_exp_near(smelt_vf_at_least(a, least)));
}

/* 2^a for an a from 0 to 1. */
static inline smelt_vf smelt_vf_exp2_fraction(smelt_vf a)
{
    const smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(0.00186695252f), a, 0.00901748054f), a, 0.0557995141f);
    return smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, a, 0.240164593f), a, 0.693151295f), a, 1);
}

/* 2^a for an a of at most 0. Results below 2^-125 are 0. */
static inline smelt_vf smelt_vf_exp2_by_floor(smelt_vf a)
{
    const smelt_vf least = smelt_vf_set(-125), b = smelt_vf_at_least(a, least), n = smelt_vf_floor(b);
    return smelt_vf_select(smelt_vf_lt(a, least), smelt_vf_zero(), smelt_vf_scale(smelt_vf_exp2_fraction(smelt_vf_sub(b, n)), n));
}

static inline smelt_vf smelt_vf_sigmoid(smelt_vf a)
{
    const smelt_vf one = smelt_vf_set(1), small = smelt_vf_exp_negative(smelt_vf_neg(smelt_vf_abs(a)));
    return smelt_vf_div(smelt_vf_select(smelt_vf_lt(a, smelt_vf_zero()), small, one), smelt_vf_add(one, small));
}

static inline smelt_vf smelt_vf_tanh(smelt_vf a)
{
    const smelt_vf one = smelt_vf_set(1), b = smelt_vf_at_most(smelt_vf_abs(a), smelt_vf_set(10)), s = smelt_vf_mul(b, b);
    const smelt_vf rest = smelt_vf_div(smelt_vf_set(2), smelt_vf_add(smelt_vf_exp_near(smelt_vf_add(b, b)), one));
    smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(-0.0057170447f), s, 0.0206505861f), s, -0.0537434965f);
    p = smelt_vf_fma(smelt_vf_mul(smelt_vf_horner(smelt_vf_horner(p, s, 0.133314908f), s, -0.333332837f), s), b, b);
    return smelt_vf_with_sign(smelt_vf_select(smelt_vf_lt(b, smelt_vf_set(0.625f)), p, smelt_vf_sub(one, rest)), a);
}

static inline smelt_vf smelt_vf_expm1(smelt_vf a)
{
    const smelt_vf one = smelt_vf_set(1);
    smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(2.47257685e-05f), a, 0.000203667805f), a, 0.00138962246f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, a, 0.00833036285f), a, 0.0416662134f), a, 0.166667134f);
    p = smelt_vf_mul(smelt_vf_horner(smelt_vf_horner(p, a, 0.50000006f), a, 1), a);
    return smelt_vf_select(smelt_vf_lt(smelt_vf_abs(a), one), p, smelt_vf_sub(smelt_vf_exp(a), one));
}

/* The logarithm of (1 + f) * 2^n, where 1 + f is within a factor of sqrt(2) of 1. */
static inline smelt_vf smelt_vf_log_of_parts(smelt_vf f, smelt_vf n)
{
    smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(-0.0762190744f), f, 0.129081726f), f, -0.13244839f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, f, 0.141812652f), f, -0.166087568f), f, 0.200019985f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, f, -0.250016004f), f, 0.333333254f), f, -0.499999881f);
    return smelt_vf_times_plus(n, 0.6931472f, smelt_vf_fma(smelt_vf_mul(p, f), f, f));
}

/* A subnormal is its bits times 2^-149, which holds also where arithmetic would flush it to zero. */
static inline smelt_vf smelt_vf_log(smelt_vf a)
{
    const smelt_vf zero = smelt_vf_zero(), infinity = smelt_vf_set(INFINITY);
    const smelt_vm is_tiny = smelt_vf_lt(a, smelt_vf_set(1.1754944e-38f));
    const smelt_vf lift = smelt_vf_select(is_tiny, smelt_vf_set(149), zero);
    const smelt_vf b = smelt_vf_select(is_tiny, smelt_vf_of_int32(smelt_vf_abs(a)), a);
    const smelt_vf e = smelt_vf_exponent(smelt_vf_mul(b, smelt_vf_set(1.41421354f)));
    const smelt_vf f = smelt_vf_sub(smelt_vf_scale_far(b, smelt_vf_neg(e)), smelt_vf_set(1)), n = smelt_vf_sub(e, lift);
    smelt_vf p = smelt_vf_log_of_parts(f, n);
    p = smelt_vf_select(smelt_vf_lt(a, infinity), p, a);
    p = smelt_vf_select(smelt_vf_lt(smelt_vf_with_sign(b, a), zero), smelt_vf_set(NAN), p);
    return smelt_vf_select(smelt_vf_eq(b, zero), smelt_vf_neg(infinity), p);
}

/* The quotient makes up for the rounding of 1 + a. */
static inline smelt_vf smelt_vf_log1p(smelt_vf a)
{
    const smelt_vf one = smelt_vf_set(1), sum = smelt_vf_add(one, a), rough = smelt_vf_log(sum);
    const smelt_vf fine = smelt_vf_add(rough, smelt_vf_div(smelt_vf_sub(a, smelt_vf_sub(sum, one)), sum));
    return smelt_vf_select(smelt_vf_eq(sum, one), a, smelt_vf_select(smelt_vf_eq(fine, fine), fine, rough));
}

/* sin(a - turns * pi), where that angle is within a right angle of 0, and negated if the whole number flips is odd. */
static inline smelt_vf smelt_vf_sin_reduced(smelt_vf a, smelt_vf turns, smelt_vf flips)
{
    const smelt_vf half = smelt_vf_mul(flips, smelt_vf_set(0.5f));
    const smelt_vf sign = smelt_vf_horner(smelt_vf_sub(half, smelt_vf_floor(half)), smelt_vf_set(-4), 1);
    smelt_vf r = smelt_vf_cancel(turns, 8.742278e-08f, smelt_vf_cancel(turns, -3.1415927f, a));
    r = smelt_vf_fma(turns, smelt_vf_set(3.430249e-15f), r);
    const smelt_vf s = smelt_vf_square(r);
    smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(2.60514048e-06f), s, -0.000198094407f), s, 0.00833306648f);
    p = smelt_vf_mul(smelt_vf_horner(p, s, -0.166666597f), s);
    return smelt_vf_mul(smelt_vf_fma(p, r, r), sign);
}

/* Calls a function of the C library for the angles that three parts of pi cannot reduce. Other lanes keep the result
 * that they have, so that none depends on its neighbours. */
static inline smelt_vf smelt_vf_mend_large_angles(smelt_vf result, float (*function)(float), smelt_vf a)
{
    const float limit = 65536.0f;
    if (smelt_vf_sum(smelt_vf_abs(a)) < limit) return result;
    return smelt_vf_select(smelt_vf_lt(smelt_vf_abs(a), smelt_vf_set(limit)), result, smelt_vf_each(function, a));
}

static inline smelt_vf smelt_vf_sin(smelt_vf a)
{
    const smelt_vf turns = smelt_vf_round(smelt_vf_mul(a, smelt_vf_set(0.318309873f)));
    const smelt_vf near = smelt_vf_select(smelt_vf_eq(a, smelt_vf_zero()), a, smelt_vf_sin_reduced(a, turns, turns));
    return smelt_vf_mend_large_angles(near, sinf, a);
}

static inline smelt_vf smelt_vf_cos(smelt_vf a)
{
    const smelt_vf flips = smelt_vf_ceil(smelt_vf_mul(a, smelt_vf_set(0.318309873f)));
    return smelt_vf_mend_large_angles(smelt_vf_sin_reduced(a, smelt_vf_sub(flips, smelt_vf_set(0.5f)), flips), cosf, a);
}
