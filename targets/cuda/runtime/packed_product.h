/*
 * Products of floats and packed weights on tensor cores, with the conventions of products.h. No operand is rounded:
 * each is a sum of terms of 16 bits, and quantised weights are whole numbers, whose scale is applied to their sums.
 * Each paragraph is one helper.
 */

/* A tile of an operand, as Terms panels of the type Type whose sum it is. */
template <typename Matrix, typename Type, int Terms, int Lines, int Depth>
struct smelt_terms {
    struct Term {
        typedef Type Element;
        static constexpr int width = Matrix::width < 8 ? Matrix::width : 8;
        static constexpr bool along_depth = Matrix::along_depth;
    };
    typedef smelt_panel<Term, Lines, Depth> Panel;
    static constexpr int bytes = Terms * Panel::bytes;

    /* An infinity or a NaN goes into the last term, which meets only the first term of a weight. */
    static __device__ void split(float rest, smelt_pack<uint16_t, Term::width> *terms, int i)
    {
        const uint32_t kept = fabsf(rest) < INFINITY ? 0xffff0000 : 0;
        SMELT_UNROLL for (int term = 0; term < Terms - 1; term++) {
            const uint32_t bits = __float_as_uint(rest) & kept;
            terms[term].at[i] = (uint16_t)(bits >> 16);
            rest -= __uint_as_float(bits);
        }
        constexpr bool brain = smelt_same<Type, smelt_bfloat16>::value;
        terms[Terms - 1].at[i] = brain ? smelt_narrow_bfloat16(rest) : smelt_narrow_float16(rest);
    }

    /* Stores what a smelt_staging holds. Quantised weights also leave a scale for each 16 of a line. */
    template <typename Staging>
    static __device__ void store(const Staging &staging, char *tile, [[maybe_unused]] float *scales)
    {
        SMELT_UNROLL for (int step = 0; step < Staging::steps; step++) {
            int line, k;
            if (!Staging::place(step, line, k)) continue;
            const typename Matrix::Run &run = staging.held[step];
            if constexpr (Matrix::scaled) {
                if (k % 16 == 0) scales[k / 16 * Lines + line] = run.scale;
            }
            SMELT_UNROLL for (int first = 0; first < Matrix::width; first += Term::width) {
                smelt_pack<uint16_t, Term::width> terms[Terms];
                SMELT_UNROLL for (int i = 0; i < Term::width; i++) {
                    if constexpr (Matrix::scaled) {
                        split(run.steps(first + i), terms, i);
                    } else if constexpr (Terms > 1) {
                        split(run[first + i], terms, i);
                    } else {
                        terms[0].at[i] = run.pack.at[first + i];
                    }
                }
                char *const to = tile + Panel::offset(line, k + first);
                SMELT_UNROLL for (int term = 0; term < Terms; term++) {
                    smelt_put<Term::width>((uint16_t *)(to + term * Panel::bytes), terms[term]);
                }
            }
        }
    }
};

/*
 * A block computes a Tile, while it loads the next round of the depth into registers. Team is its warps, as in
 * smelt_tensor_product. Tensor cores truncate as they add, so they sum only 16 of the depth, the least terms first.
 * The product of the last terms of a float32 and a float16, which is below 2^-22 of the whole, is left out.
 */
template <typename Size, typename Tile, typename Team, bool DownRows, typename Type, int LeftTerms, int RightTerms,
          typename Left, typename Right, typename Finish>
static __device__ __forceinline__ void smelt_product_of_terms(int block, Left left, Right right, Finish finish)
{
    typedef smelt_terms<Left, Type, LeftTerms, Tile::rows, Tile::depth> Lefts;
    typedef smelt_terms<Right, Type, RightTerms, Tile::columns, Tile::depth> Rights;
    typedef smelt_fragments<Tile, Team> Own;
    constexpr int steps = Tile::depth / Team::depth / 16, operand_bytes = Lefts::bytes + Rights::bytes;
    constexpr int operands = operand_bytes / 4 + Tile::depth / 16 * Tile::columns;
    SMELT_SHARED(float, shared, [operands > Own::strip_size ? operands : Own::strip_size]);
    char *const lefts = (char *)shared, *const rights = lefts + Lefts::bytes;
    float *const scales = shared + operand_bytes / 4;
    int first_row, first_column;
    smelt_place_tile<Size, Tile>(block, first_row, first_column);

    smelt_staging<Left, Size::rows, Size::depth, Tile::rows, Tile::depth, Own::threads> next_left;
    smelt_staging<Right, Size::columns, Size::depth, Tile::columns, Tile::depth, Own::threads> next_right;
    float sums[Own::down][Own::across][4] = {};
    const int first_k = Size::first_k(), end_k = Size::end_k();
    next_left.load(left, first_row, first_k);
    next_right.load(right, first_column, first_k);
    SMELT_UNROLL_BY(1) for (int next_k = first_k + Tile::depth; next_k < end_k + Tile::depth; next_k += Tile::depth) {
        __syncthreads();
        Lefts::store(next_left, lefts, nullptr);
        Rights::store(next_right, rights, scales);
        __syncthreads();
        if (next_k < end_k) {
            next_left.load(left, first_row, next_k);
            next_right.load(right, first_column, next_k);
        }
        SMELT_UNROLL_BY(1) for (int step = 0; step < steps; step++) {
            const int k = (Own::slice() * steps + step) * 16;
            uint32_t a[LeftTerms][4], b[RightTerms][2 * Own::across];
            const float *const own_scales = scales + k / 16 * Tile::columns + threadIdx.x % 4 * 2;
            smelt_pack<float, 2> factors[Own::across];
            SMELT_UNROLL for (int j = 0; j < Own::across; j++) {
                const int column = Own::column() + 8 * j;
                factors[j] = {{1, 1}};
                if (Right::scaled) factors[j] = smelt_get<2>(own_scales + column);
                SMELT_UNROLL for (int n = 0; n < RightTerms && j % 2 == 0; n++) {
                    Rights::Panel::template load<false>(b[n] + 2 * j, rights + n * Rights::Panel::bytes, column, k);
                }
            }
            SMELT_UNROLL for (int i = 0; i < Own::down; i++) {
                const int row = i * Own::Strip::rows + Own::row();
                SMELT_UNROLL for (int m = 0; m < LeftTerms; m++) {
                    Lefts::Panel::template load<true>(a[m], lefts + m * Lefts::Panel::bytes, row, k);
                }
                SMELT_UNROLL for (int j = 0; j < Own::across; j++) {
                    float part[4] = {};
                    SMELT_UNROLL for (int order = LeftTerms - 1; order >= 0; order--) {
                        SMELT_UNROLL for (int n = 0; n < RightTerms; n++) {
                            if (n <= order) smelt_mma<Type, Type>(part, a[order - n], b[n] + 2 * j);
                        }
                    }
                    SMELT_UNROLL for (int at = 0; at < 4; at++) {
                        sums[i][j][at] = smelt_multiply_add(part[at], factors[j].at[at % 2], sums[i][j][at]);
                    }
                }
            }
        }
    }
    const auto sum = [&](int i, int j, int at, int, int) { return sums[i][j][at]; };
    Own::template drain<Size, DownRows>(shared, first_row, first_column, sum, finish);
}

/* Turing's tensor cores lack bfloat16, so there the same threads compute the tile as a PlainTeam. */
template <typename Size, typename Tile, typename Team, bool DownRows, typename Type, int LeftTerms, int RightTerms,
          typename PlainTile, typename PlainTeam, typename Left, typename Right, typename Finish>
static __device__ __forceinline__ void smelt_packed_product(int block, Left left, Right right, Finish finish)
{
    if constexpr (SMELT_CUDA_ARCH < 800 && smelt_same<Type, smelt_bfloat16>::value) {
        smelt_tiled_product<Size, PlainTile, PlainTeam, DownRows>(block, left, right, finish);
    } else {
        smelt_product_of_terms<Size, Tile, Team, DownRows, Type, LeftTerms, RightTerms>(block, left, right, finish);
    }
}
