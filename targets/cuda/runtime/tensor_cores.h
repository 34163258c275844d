/* Matrix products on tensor cores, with the conventions of products.h. Each paragraph is one helper. */

/*
 * An operand's tile in shared memory. Elements of 16 bits lie as they do in global memory; bytes always lie along the
 * depth. Each row's chunks of 16 bytes are permuted, so that eight rows have the same chunk in different banks.
 */
template <typename Matrix, int Lines, int Depth>
struct smelt_panel {
    typedef typename Matrix::Element::Stored Stored;
    static constexpr int size = sizeof(Stored), bytes = Lines * Depth * size, width = Matrix::width;
    static constexpr bool transposed = !Matrix::along_depth && size == 2;
    static constexpr int chunks = (transposed ? Lines : Depth) * size / 16;
    static_assert(Matrix::along_depth || transposed || width == 1, "bytes are transposed one by one");

    static __device__ int offset(int line, int k)
    {
        const unsigned row = transposed ? k : line, byte = (transposed ? line : k) * size;
        const unsigned twist = chunks < 8 ? row * chunks / 8 % chunks : row % 8;
        return (int)(row * chunks * 16 + (byte ^ twist * 16));
    }

    /* Starts to fill a tile. Whatever lies beyond the depth is zero. */
    template <int TotalLines, int Threads>
    static __device__ void fill(char *tile, const Matrix &matrix, int first_line, int first_k, int depth_left)
    {
        constexpr int runs = Lines * Depth / width, abreast = (Matrix::along_depth ? Depth : Lines) / width;
        SMELT_UNROLL_BY((width * size == 16 ? 16 : 4)) for (int step = 0; step * Threads < runs; step++) {
            const unsigned run = threadIdx.x + step * Threads;
            if (runs % Threads && run >= runs) break;
            const int major = run / abreast, minor = run % abreast * width;
            const int line = Matrix::along_depth ? major : minor, k = Matrix::along_depth ? minor : major;
            Stored *const to = (Stored *)(tile + offset(line, k));
            if (depth_left < Depth && k >= depth_left) {
                smelt_put<width>(to, {});
                continue;
            }
            const int source = smelt_line_inside<TotalLines, Lines, Matrix>(first_line + line);
            const Stored *const from = matrix.address(source, first_k + k);
            if (Matrix::padded && !from) {
                smelt_put<width>(to, Matrix::padding().pack);
            } else if constexpr (width * size >= 4) {
                smelt_start_copy<width * size>(to, from);
            } else {
                smelt_put<width>(to, smelt_get<width>(from));
            }
        }
    }

    /* Loads 16 lines of 32 bytes: one left fragment, or two right ones. */
    template <bool IsLeft>
    static __device__ void load(uint32_t *fragments, const char *tile, int line, int k)
    {
        const int row = threadIdx.x % 8, low = threadIdx.x / 8 % 2, high = threadIdx.x / 16 % 2;
        line += (IsLeft ? low : high) * 8 + (transposed ? 0 : row);
        k += (IsLeft ? high : low) * (16 / size) + (transposed ? row : 0);
        smelt_load_matrices<transposed>(fragments, tile + offset(line, k));
    }
};

/* A warp's share of a Tile: `down` fragments of sums, a Strip apart, by `across` that are neighbours. */
template <typename Tile, typename Team>
struct smelt_fragments {
    typedef smelt_size<16 * Team::rows, Tile::columns, Team::depth> Strip;
    static constexpr int threads = 32 * Team::rows * Team::columns * Team::depth;
    static constexpr int down = Tile::rows / Strip::rows, across = Tile::columns / Team::columns / 8;
    static constexpr int pitch = Tile::columns + 8, strip_size = Strip::depth * Strip::rows * pitch;

    static __device__ int slice() { return threadIdx.x / 32 / (Team::rows * Team::columns); }
    static __device__ int row() { return threadIdx.x / 32 / Team::columns % Team::rows * 16; }
    static __device__ int column() { return threadIdx.x / 32 % Team::columns * across * 8; }

    /* Finishes the tile through shared memory. sum(i, j, at, row, column) is an element of a fragment. */
    template <typename Size, bool DownRows, typename Sum, typename Read, typename Finish>
    static __device__ __forceinline__ void drain(Sum *strip, int first_row, int first_column, Read sum, Finish finish)
    {
        const int own_row = row() + threadIdx.x % 32 / 4, own_column = column() + threadIdx.x % 4 * 2;
        SMELT_UNROLL_BY(1) for (int pass = 0; pass < down; pass++, first_row += Strip::rows) {
            __syncthreads();
            SMELT_UNROLL for (int i = 0; i < down; i++) {
                if (i != pass) continue;
                SMELT_UNROLL for (int pair = 0; pair < 2 * across; pair++) {
                    const int j = pair / 2, r = own_row + pair % 2 * 8, c = own_column + 8 * j;
                    smelt_pack<Sum, 2> results;
                    SMELT_UNROLL for (int n = 0; n < 2; n++) {
                        results.at[n] = sum(i, j, pair % 2 * 2 + n, first_row + r, first_column + c + n);
                    }
                    smelt_put<2>(strip + (slice() * Strip::rows + r) * pitch + c, results);
                }
            }
            __syncthreads();
            smelt_drain<Size, Strip, pitch, threads, DownRows>(strip, first_row, first_column, finish);
        }
    }
};

/* Stands for the zero points of an operand, where none have to be taken off. */
struct smelt_no_zeros {
    __device__ uint32_t operator()(int) const { return 0; }
};

/*
 * A block computes a Tile, with Stages rounds of the depth in its dynamic shared memory or on their way there. Team is
 * its warps: down, across, and in slices of the depth. A warp loads its next fragments while it multiplies.
 *
 * For bytes, left_zero(row) times the column's sum is taken off each result, and so is right_zero(column) times the
 * row's. Those sums are products with a fragment of ones.
 */
template <typename Size, typename Tile, typename Team, bool DownRows, int Stages, typename Sum, typename Left,
          typename Right, typename Finish, typename LeftZero = smelt_no_zeros, typename RightZero = smelt_no_zeros>
static __device__ __forceinline__ void smelt_tensor_product(int block, Left left, Right right, Finish finish,
                                                            LeftZero left_zero = {}, RightZero right_zero = {})
{
    typedef smelt_panel<Left, Tile::rows, Tile::depth> Lefts;
    typedef smelt_panel<Right, Tile::columns, Tile::depth> Rights;
    typedef typename Left::Element A;
    typedef typename Right::Element B;
    typedef smelt_fragments<Tile, Team> Own;
    constexpr int threads = Own::threads, down = Own::down, across = Own::across;
    constexpr int stage_bytes = Lefts::bytes + Rights::bytes;
    constexpr int deep = 32 / Lefts::size, steps = Tile::depth / Team::depth / deep;
    const int rounds = (Size::end_k() - Size::first_k() + Tile::depth - 1) / Tile::depth;
    constexpr bool sum_columns = !smelt_same<LeftZero, smelt_no_zeros>::value;
    constexpr bool sum_rows = !smelt_same<RightZero, smelt_no_zeros>::value;
    static_assert(steps % 2 == 0, "the two sets of fragments take turns");
    SMELT_DYNAMIC_SHARED(char, shared_bytes);
    char *const shared = shared_bytes;
    const int slice = Own::slice(), row = Own::row(), column = Own::column();
    int first_row, first_column;
    smelt_place_tile<Size, Tile>(block, first_row, first_column);

    const auto fill = [&](int round, int stage) {
        if (round < rounds) {
            char *const tile = shared + stage * stage_bytes;
            const int k = Size::first_k() + round * Tile::depth;
            const int depth_left = Size::depth % Tile::depth ? Size::depth - k : Tile::depth;
            Lefts::template fill<Size::rows, threads>(tile, left, first_row, k, depth_left);
            Rights::template fill<Size::columns, threads>(tile + Lefts::bytes, right, first_column, k, depth_left);
        }
        smelt_group_copies();
    };
    uint32_t a[2][down][4], b[2][across * 2];
    const auto load = [&](int stage, int step) {
        const char *const tile = shared + stage * stage_bytes;
        const int k = (slice * steps + step) * deep;
        SMELT_UNROLL for (int i = 0; i < down; i++) {
            Lefts::template load<true>(a[step % 2][i], tile, i * Own::Strip::rows + row, k);
        }
        SMELT_UNROLL for (int j = 0; j < across; j += 2) {
            Rights::template load<false>(b[step % 2] + 2 * j, tile + Lefts::bytes, column + 8 * j, k);
        }
    };

    /* The last row and column are for the sums of columns and of rows. */
    Sum sums[down + 1][across + 1][4] = {};
    const uint32_t ones[4] = {0x01010101, 0x01010101, 0x01010101, 0x01010101};
    SMELT_UNROLL_BY(1) for (int round = 0; round < Stages - 1; round++) fill(round, round);
    smelt_await_copies<Stages - 2>();
    __syncthreads();
    load(0, 0);
    SMELT_UNROLL_BY(1) for (int round = 0, stage = 0, spent = Stages - 1; round < rounds; round++) {
        SMELT_UNROLL for (int step = 0; step < steps; step++) {
            if (step == steps - 1) {
                smelt_await_copies<Stages - 2>();
                __syncthreads();
                spent = stage;
                stage = stage + 1 < Stages ? stage + 1 : 0;
            }
            load(stage, (step + 1) % steps);
            if (step == 0) fill(round + Stages - 1, spent);
            SMELT_UNROLL for (int i = 0; i < down + sum_columns; i++) {
                SMELT_UNROLL for (int j = 0; j < across + (sum_rows && i < down); j++) {
                    const uint32_t *const fragment = j < across ? b[step % 2] + 2 * j : ones;
                    smelt_mma<A, B>(sums[i][j], i < down ? a[step % 2][i] : ones, fragment);
                }
            }
        }
    }

    const auto sum = [&](int i, int j, int at, int sum_row, int sum_column) {
        Sum result = sums[i][j][at];
        if (sum_columns) result -= sums[down][j][at] * left_zero(smelt_min(sum_row, Size::rows - 1));
        if (sum_rows) result -= sums[i][across][at] * right_zero(smelt_min(sum_column, Size::columns - 1));
        return result;
    };
    Own::template drain<Size, DownRows>((Sum *)shared, first_row, first_column, sum, finish);
}
