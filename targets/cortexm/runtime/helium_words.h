/* Helium's instructions for some of the vector layer's operations on words. The tables of a gather are constant. */

static inline smelt_vi smelt_vi_words_at(const void *table, smelt_vi indices)
{
    smelt_vi words;
    __asm__("vldrw.u32 %q0, [%1, %q2, uxtw #2]" : "=&w"(words) : "r"(table), "w"(indices));
    return words;
}

static inline smelt_vi smelt_vi_high(smelt_vi a, smelt_vi b)
{
    __asm__("vmulh.s32 %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

static inline smelt_vi smelt_vi_min(smelt_vi a, smelt_vi b)
{
    __asm__("vmin.s32 %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

static inline smelt_vi smelt_vi_max(smelt_vi a, smelt_vi b)
{
    __asm__("vmax.s32 %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

/* Four elements that lie a pitch apart. */
static SMELT_FOLDED smelt_vi smelt_mve_load_int8(const int8_t *p, int pitch)
{
    smelt_vi a = {0, pitch, 2 * pitch, 3 * pitch};
    if (pitch == 0) return smelt_vi_set(*p);
    if (pitch == 1) __asm__ volatile("vldrb.s32 %q0, [%1]" : "=w"(a) : "l"(p) : "memory");
    else __asm__ volatile("vldrb.s32 %q0, [%1, %q2]" : "=&w"(a) : "r"(p), "w"(a) : "memory");
    return a;
}

static SMELT_FOLDED smelt_vi smelt_mve_load_int32(const int32_t *p, int pitch)
{
    smelt_vi a = {0, pitch, 2 * pitch, 3 * pitch};
    if (pitch == 0) return smelt_vi_set(*p);
    if (pitch == 1) __asm__ volatile("vldrw.32 %q0, [%1]" : "=w"(a) : "r"(p) : "memory");
    else __asm__ volatile("vldrw.32 %q0, [%1, %q2, uxtw #2]" : "=&w"(a) : "r"(p), "w"(a) : "memory");
    return a;
}

static SMELT_FOLDED void smelt_mve_store_int8(int8_t *p, int pitch, smelt_vi a)
{
    const smelt_vi offsets = {0, pitch, 2 * pitch, 3 * pitch};
    if (pitch == 1) __asm__ volatile("vstrb.32 %q1, [%0]" : : "l"(p), "w"(a) : "memory");
    else __asm__ volatile("vstrb.32 %q1, [%0, %q2]" : : "r"(p), "w"(a), "w"(offsets) : "memory");
}
