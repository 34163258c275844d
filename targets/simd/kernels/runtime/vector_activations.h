/* Activations in fewer operations than their formulas take, step by step. */

/* Added to a number from -127 to 128, this leaves the nearest whole one in the lowest bits, as a float's exponent. */
#define SMELT_EXPONENT_BIAS (12582912.0f + 127)

/* 2^n for such a sum: 0 for -127, and infinity for 128. */
static inline smelt_vf smelt_vf_biased_power(smelt_vf biased) { return (smelt_vf)((smelt_vu)biased << 23); }

/* Splits 2^(a * b) into a power of two, which it stores, and the factor that it returns. */
static SMELT_ALWAYS_INLINE smelt_vf smelt_vf_exp2_of_product(smelt_vf a, smelt_vf b, smelt_vf *power)
{
    const smelt_vf bias = smelt_vf_set(SMELT_EXPONENT_BIAS), biased = smelt_vf_fma(a, b, bias);
    const smelt_vf r = smelt_vf_fma(a, b, smelt_vf_sub(bias, biased));
    smelt_vf p = smelt_vf_horner(smelt_vf_set(0.0013264739f), r, 0.00967151672f);
    p = smelt_vf_horner(p, r, 0.0555073358f);
    *power = smelt_vf_biased_power(biased);
    return smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, r, 0.240222424f), r, 0.693147004f), r, 1);
}

/* exp(a) for an a of at most 0, as a term of a sum that is at least 1. */
static inline smelt_vf smelt_vf_exp_term(smelt_vf a)
{
    return smelt_vf_exp2_negative(smelt_vf_mul(a, smelt_vf_set(1.44269502f)));
}

/* The same, for an instruction set that lacks one of its own for 2^a. */
static inline smelt_vf smelt_vf_exp_term_by_shift(smelt_vf a)
{
    smelt_vf power;
    const smelt_vf b = smelt_vf_at_least(a, smelt_vf_set(-88));
    const smelt_vf factor = smelt_vf_exp2_of_product(b, smelt_vf_set(1.44269502f), &power);
    return smelt_vf_mul(factor, power);
}

/* a * sigmoid(b). */
static inline smelt_vf smelt_vf_gate(smelt_vf a, smelt_vf b) { return smelt_vf_mul(a, smelt_vf_sigmoid(b)); }

/* The same as a / (1 + exp(-b)), for an instruction set that divides quickly, and by infinity too. */
static inline smelt_vf smelt_vf_gate_by_division(smelt_vf a, smelt_vf b)
{
    const smelt_vf c = smelt_vf_at_most(smelt_vf_at_least(b, smelt_vf_set(-89)), smelt_vf_set(80));
    const smelt_vf bias = smelt_vf_set(SMELT_EXPONENT_BIAS), biased = smelt_vf_fma(c, smelt_vf_set(-1.44269502f), bias);
    const smelt_vf n = smelt_vf_sub(biased, bias);
    const smelt_vf r = smelt_vf_fma(n, smelt_vf_set(-1.9046542e-09f), smelt_vf_fma(n, smelt_vf_set(0.6931472f), c));
    smelt_vf p = smelt_vf_horner(smelt_vf_set(0.00138145592f), r, -0.0083687352f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, r, 0.041668389f), r, -0.166665211f), r, 0.49999994f);
    p = smelt_vf_horner(smelt_vf_horner(p, r, -1), r, 1);
    return smelt_vf_div(a, smelt_vf_horner(p, smelt_vf_biased_power(biased), 1));
}

/* a * (1 + erf(a / sqrt(2))) / 2. */
static inline smelt_vf smelt_vf_gelu(smelt_vf a)
{
    const smelt_vf half = smelt_vf_times(a, 0.5f);
    return smelt_vf_fma(smelt_vf_erf(smelt_vf_times(a, 0.707106769f)), half, half);
}

/* The same, for an instruction set with no quick table look-up. The polynomial is log2(erfc(b / sqrt(2))) / b. */
static inline smelt_vf smelt_vf_gelu_by_exp(smelt_vf a)
{
    const smelt_vf half = smelt_vf_set(0.5f), b = smelt_vf_at_most(smelt_vf_abs(a), smelt_vf_set(6));
    smelt_vf power, p = smelt_vf_horner(smelt_vf_set(1.77551519e-05f), b, -0.000647757552f);
    p = smelt_vf_horner(smelt_vf_horner(smelt_vf_horner(p, b, 0.00772404252f), b, -0.0529267378f), b, -0.459082723f);
    p = smelt_vf_exp2_of_product(smelt_vf_horner(p, b, -1.15111685f), b, &power);
    const smelt_vf erf = smelt_vf_with_sign(smelt_vf_fms(p, power, smelt_vf_set(1)), a);
    return smelt_vf_mul(a, smelt_vf_fma(erf, half, half));
}
