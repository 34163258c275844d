/* The operations on vectors of floats that an instruction set may replace, in plain C with the vector types of GCC and
 * clang. vector.h and packed.h say what they mean. Each works with any replacement of the others, as long as a
 * smelt_vf stays a vector of SMELT_LANES floats; whoever replaces smelt_vm replaces all that mention it. */

#define SMELT_LANES SMELT_VECTOR_LANES

typedef float smelt_vf __attribute__((vector_size(4 * SMELT_LANES)));

typedef int32_t smelt_vm __attribute__((vector_size(4 * SMELT_LANES)));

#define SMELT_EACH_LANE for (int i = 0; i < SMELT_LANES; i++)

static inline smelt_vm smelt_vm_first(int n)
{
    smelt_vm m = {0};
    SMELT_EACH_LANE m[i] = -(i < n);
    return m;
}

static inline smelt_vf smelt_vf_set(float a) { return a - (smelt_vf){0}; }

/* a itself, but in a register, for a compiler that would otherwise load it again for each use. */
static inline smelt_vf smelt_vf_hold(smelt_vf a) { return a; }

static inline smelt_vf smelt_vf_load(const float *p)
{
    smelt_vf a;
    memcpy(&a, p, sizeof a);
    return a;
}

static inline void smelt_vf_store(float *p, smelt_vf a) { memcpy(p, &a, sizeof a); }

static inline smelt_vf smelt_vf_load_first(const float *p, int n)
{
    smelt_vf a = {0};
    SMELT_EACH_LANE if (i < n) a[i] = p[i];
    return a;
}

static inline void smelt_vf_store_first(float *p, smelt_vf a, int n) { SMELT_EACH_LANE if (i < n) p[i] = a[i]; }

/* n floats over and over, for an n that is a power of two from 2 to SMELT_LANES. */
static inline smelt_vf smelt_vf_repeat(const float *p, int n)
{
    smelt_vf a = {0};
    SMELT_EACH_LANE a[i] = p[i % n];
    return a;
}

static inline smelt_vf smelt_vf_load_float16(const uint16_t *p)
{
    smelt_vf a = {0};
    SMELT_EACH_LANE a[i] = smelt_load_float16(p, i);
    return a;
}

static inline void smelt_vf_store_float16(uint16_t *p, smelt_vf a) { SMELT_EACH_LANE smelt_store_float16(p, i, a[i]); }

static inline smelt_vf smelt_vf_load_bfloat16(const uint16_t *p)
{
    smelt_vf a = {0};
    SMELT_EACH_LANE a[i] = smelt_load_bfloat16(p, i);
    return a;
}

static inline void smelt_vf_store_bfloat16(uint16_t *p, smelt_vf a)
{
    SMELT_EACH_LANE smelt_store_bfloat16(p, i, a[i]);
}

static inline smelt_vf smelt_vf_load_int8(const int8_t *p)
{
    smelt_vf a = {0};
    SMELT_EACH_LANE a[i] = p[i];
    return a;
}

static inline smelt_vf smelt_vf_load_uint8(const uint8_t *p)
{
    smelt_vf a = {0};
    SMELT_EACH_LANE a[i] = p[i];
    return a;
}

static inline void smelt_vf_store_bytes(void *p, smelt_vf a)
{
    const smelt_vi whole = __builtin_convertvector(a, smelt_vi);
    SMELT_EACH_LANE ((uint8_t *)p)[i] = (uint8_t)whole[i];
}

static inline smelt_vf smelt_vf_add(smelt_vf a, smelt_vf b) { return a + b; }

static inline smelt_vf smelt_vf_sub(smelt_vf a, smelt_vf b) { return a - b; }

static inline smelt_vf smelt_vf_mul(smelt_vf a, smelt_vf b) { return a * b; }

static inline smelt_vf smelt_vf_div(smelt_vf a, smelt_vf b) { return a / b; }

static inline smelt_vf smelt_vf_neg(smelt_vf a) { return -a; }

/* Not inlined, since a tile has dozens of these and each is a call for each lane. */
SMELT_KERNEL smelt_vf smelt_vf_fma(smelt_vf a, smelt_vf b, smelt_vf c)
{
    SMELT_EACH_LANE c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

static inline smelt_vf smelt_vf_sqrt(smelt_vf a) { return smelt_vf_each(sqrtf, a); }

static inline smelt_vf smelt_vf_abs(smelt_vf a) { return (smelt_vf)((smelt_vi)a & INT32_MAX); }

static inline smelt_vf smelt_vf_with_sign(smelt_vf positive, smelt_vf of)
{
    return (smelt_vf)((smelt_vi)positive | ((smelt_vi)of & INT32_MIN));
}

static inline smelt_vf smelt_vf_round(smelt_vf a) { return smelt_vf_each(rintf, a); }

static inline smelt_vf smelt_vf_floor(smelt_vf a) { return smelt_vf_each(floorf, a); }

static inline smelt_vf smelt_vf_ceil(smelt_vf a) { return smelt_vf_each(ceilf, a); }

static inline smelt_vf smelt_vf_trunc(smelt_vf a) { return smelt_vf_each(truncf, a); }

/* The sum has the biased exponent in its lowest bits. */
static inline smelt_vf smelt_vf_scale(smelt_vf a, smelt_vf n)
{
    return a * (smelt_vf)((smelt_vu)(n + (12582912.0f + 127)) << 23);
}

static inline smelt_vf smelt_vf_scale_far(smelt_vf a, smelt_vf n)
{
    const smelt_vf half = smelt_vf_floor(n * 0.5f);
    return smelt_vf_scale(smelt_vf_scale(a, half), n - half);
}

static inline smelt_vf smelt_vf_exponent(smelt_vf a)
{
    return __builtin_convertvector((smelt_vi)((smelt_vu)a >> 23), smelt_vf) - 127;
}

static inline smelt_vm smelt_vf_eq(smelt_vf a, smelt_vf b) { return (smelt_vm)(a == b); }

static inline smelt_vm smelt_vf_lt(smelt_vf a, smelt_vf b) { return (smelt_vm)(a < b); }

static inline smelt_vm smelt_vf_le(smelt_vf a, smelt_vf b) { return (smelt_vm)(a <= b); }

static inline smelt_vf smelt_vf_select(smelt_vm m, smelt_vf a, smelt_vf b)
{
    return (smelt_vf)((m & (smelt_vm)a) | (~m & (smelt_vm)b));
}

static inline smelt_vf smelt_vf_at_least(smelt_vf a, smelt_vf low)
{
    return smelt_vf_select(smelt_vf_lt(a, low), low, a);
}

static inline smelt_vf smelt_vf_at_most(smelt_vf a, smelt_vf high)
{
    return smelt_vf_select(smelt_vf_lt(high, a), high, a);
}

static inline smelt_vf smelt_vf_max(smelt_vf a, smelt_vf b)
{
    return smelt_vf_select(smelt_vf_eq(b, b), smelt_vf_at_least(a, b), b);
}

static inline smelt_vf smelt_vf_min(smelt_vf a, smelt_vf b)
{
    return smelt_vf_select(smelt_vf_eq(b, b), smelt_vf_at_most(a, b), b);
}

/* The sums of neighbouring lanes of a, and then those of b. */
static inline smelt_vf smelt_vf_add_pairs(smelt_vf a, smelt_vf b)
{
    smelt_vf sums = {0};
    for (int i = 0; i < SMELT_LANES / 2; i++) {
        sums[i] = a[2 * i] + a[2 * i + 1], sums[SMELT_LANES / 2 + i] = b[2 * i] + b[2 * i + 1];
    }
    return sums;
}

static inline float smelt_vf_sum(smelt_vf a)
{
    for (int n = SMELT_LANES; n > 1; n /= 2) a = smelt_vf_add_pairs(a, a);
    return a[0];
}

static inline float smelt_vf_greatest(smelt_vf a)
{
    float greatest = a[0];
    SMELT_EACH_LANE if (a[i] > greatest) greatest = a[i];
    return greatest;
}

static inline smelt_vf smelt_vf_sum_each(smelt_vf rows[SMELT_LANES])
{
    for (int n = SMELT_LANES / 2; n > 0; n /= 2) {
        for (int i = 0; i < n; i++) rows[i] = smelt_vf_add_pairs(rows[2 * i], rows[2 * i + 1]);
    }
    return rows[0];
}

static inline void smelt_vf_transpose(smelt_vf rows[SMELT_LANES])
{
    float square[SMELT_LANES][SMELT_LANES];
    for (int j = 0; j < SMELT_LANES; j++) SMELT_EACH_LANE square[i][j] = rows[j][i];
    SMELT_EACH_LANE rows[i] = smelt_vf_load(square[i]);
}

/* Below 1, p is erf(b) / b - 1. Above, q is log(erfc(b)) / b. */
static inline smelt_vf smelt_vf_erf(smelt_vf a)
{
    const smelt_vf one = smelt_vf_set(1), b = smelt_vf_at_most(smelt_vf_abs(a), smelt_vf_set(4)), s = smelt_vf_mul(b, b);
    smelt_vf p = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(7.88912294e-05f), s, -0.000802084222f), s, 0.00518953567f);
    smelt_vf q = smelt_vf_horner(smelt_vf_horner(smelt_vf_set(-1.41336805e-05f), b, 0.000352330593f), b, -0.00376465381f);
    p = smelt_vf_horner(smelt_vf_horner(p, s, -0.0268544443f), s, 0.112836003f);
    q = smelt_vf_horner(smelt_vf_horner(q, b, 0.0240254961f), b, -0.106549092f);
    p = smelt_vf_horner(smelt_vf_horner(p, s, -0.37612626f), s, 0.128379166f);
    q = smelt_vf_horner(smelt_vf_horner(q, b, -0.634958327f), b, -1.12869716f);
    q = smelt_vf_sub(one, smelt_vf_exp_near(smelt_vf_mul(q, b)));
    return smelt_vf_with_sign(smelt_vf_select(smelt_vf_lt(b, one), smelt_vf_fma(p, b, b), q), a);
}

static inline smelt_vf smelt_vf_exp2_negative(smelt_vf a) { return smelt_vf_exp2_by_floor(a); }

typedef smelt_vi smelt_vw;

static inline smelt_vw smelt_vw_load(const uint32_t *p) { return (smelt_vw)smelt_vi_load(p); }

static SMELT_ALWAYS_INLINE smelt_vf smelt_vw_field(smelt_vw words, int bits, int j)
{
    return __builtin_convertvector((smelt_vi)((smelt_vu)words << (32 - (j + 1) * bits)) >> (32 - bits), smelt_vf);
}

#define SMELT_TERNARY_STEP 1

static inline smelt_vf smelt_ternary_terms(const float *p) { return smelt_vf_set(*p); }

/* The upper bit of a field negates, and the lower one keeps. */
static SMELT_ALWAYS_INLINE smelt_vf smelt_ternary_pick(smelt_vf terms, smelt_vw words, int j)
{
    const smelt_vu top = (smelt_vu)words << (30 - 2 * j);
    return (smelt_vf)(((smelt_vu)terms ^ (top & 0x80000000u)) & (smelt_vu)((smelt_vi)(top << 1) >> 31));
}
