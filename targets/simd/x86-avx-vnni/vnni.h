/* Quads on AVX-VNNI. integer.h says what the operation means. */

#if SMELT_FLIP != 128
#error "AVX-VNNI multiplies unsigned inputs; set input_flip to 128 in target.yaml"
#endif
static inline smelt_vi smelt_vi_quads(smelt_vi sums, smelt_vi inputs, smelt_vi weights)
{
#ifndef __AVXVNNI__
    /* One weight of each two makes a small quad. */
    sums = smelt_vi_small_quads(sums, inputs, weights & 0x00ff00ff);
    weights &= ~0x00ff00ff;
#endif
    return smelt_vi_small_quads(sums, inputs, weights);
}
