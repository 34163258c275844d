static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b) /* the port's own */
{
    for (int i = 0; i < SMELT_LANES; i++) a[i] = (int32_t)((int64_t)a[i] * b[i] >> 32);
    return a;
}
