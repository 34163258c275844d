/*
 * Matrix products on a GPU's ordinary units. Each paragraph is one helper.
 *
 * Operands are like smelt_matrix. finish(row, column, sum) stores a result; those of neighbouring rows are neighbours
 * in memory if DownRows, and otherwise those of neighbouring columns. `block` counts the blocks of one product.
 */

/* Finds a block's tile. Blocks that run at one time get a patch of eight rows of tiles, whose operands fit in cache. */
template <typename Size, typename Tile>
static __device__ __forceinline__ void smelt_place_tile(int block, int &row, int &column)
{
    constexpr int down = (Size::rows + Tile::rows - 1) / Tile::rows, tall = down < 8 ? down : 8;
    constexpr int patch = tall * ((Size::columns + Tile::columns - 1) / Tile::columns);
    const int first = block / patch * tall, height = down % tall ? smelt_min(tall, down - first) : tall;
    row = (first + block % patch % height) * Tile::rows;
    column = block % patch / height * Tile::columns;
}

/* Split-K: the blocks along y each sum a Part of the depth, which is a whole number of their rounds. */
template <typename Whole, int Part>
struct smelt_in_parts : Whole {
    static constexpr int parts = (Whole::depth + Part - 1) / Part, results = Whole::rows * Whole::columns;

    static __device__ int first_k() { return blockIdx.y * Part; }
    static __device__ int end_k() { return smelt_min(first_k() + Part, Whole::depth); }
};

/* Takes the place of `finish` in the first launch of a split product. */
template <typename Size, typename Sum>
static __device__ __forceinline__ auto smelt_keep_part(Sum *parts)
{
    Sum *const own = parts + blockIdx.y * Size::results;
    return [=](int row, int column, Sum sum) { own[row * Size::columns + column] = sum; };
}

/* The second launch adds up the parts of each result in their order. */
template <typename Size, int Blocks, int Threads, typename Sum, typename Finish>
static __device__ __forceinline__ void smelt_join_parts(int block, const Sum *parts, Finish finish)
{
    SMELT_UNROLL_BY(1) for (int i = block * Threads + threadIdx.x; i < Size::results; i += Blocks * Threads) {
        Sum sum = parts[i];
        SMELT_UNROLL_BY(8) for (int part = 1; part < Size::parts; part++) sum += parts[part * Size::results + i];
        finish(i / Size::columns, i % Size::columns, sum);
    }
}

/* A tile that overhangs its matrix reads the last lines again, which spares its loads a test. */
template <int Total, int Lines, typename Matrix>
static __device__ __forceinline__ int smelt_line_inside(int line)
{
    return Total % Lines ? smelt_min(line, Total - (Matrix::along_depth ? 1 : Matrix::width)) : line;
}

/* Adds up the slices of a strip of sums in shared memory, and finishes them in the order of the output. */
template <typename Size, typename Strip, int Pitch, int Threads, bool DownRows, typename Sum, typename Finish>
static __device__ __forceinline__ void smelt_drain(const Sum *strip, int first_row, int first_column, Finish finish)
{
    SMELT_UNROLL_BY(4) for (int i = threadIdx.x; i < Strip::rows * Strip::columns; i += Threads) {
        const int r = DownRows ? i % Strip::rows : i / Strip::columns;
        const int c = DownRows ? i / Strip::rows : i % Strip::columns;
        if (first_row + r >= Size::rows || first_column + c >= Size::columns) continue;
        Sum sum = strip[r * Pitch + c];
        SMELT_UNROLL for (int slice = 1; slice < Strip::depth; slice++) {
            sum += strip[(slice * Strip::rows + r) * Pitch + c];
        }
        finish(first_row + r, first_column + c, sum);
    }
}

/* A thread's share of an operand's tile, on its way through registers into shared memory as [Depth][Lines + 4]. */
template <typename Matrix, int TotalLines, int TotalDepth, int Lines, int Depth, int Threads>
struct smelt_staging {
    static constexpr int width = Matrix::width, runs = Lines * Depth / width, steps = (runs + Threads - 1) / Threads;
    typename Matrix::Run held[steps];

    /* Along the depth, neighbouring threads take only eight elements of a line: a whole sector, and no bank twice. */
    static __device__ bool place(int step, int &line, int &k)
    {
        constexpr int abreast = !Matrix::along_depth ? Lines / width : width < 8 ? 8 / width : 1;
        const int run = threadIdx.x + step * Threads;
        line = Matrix::along_depth ? run / abreast % Lines : run % abreast * width;
        k = Matrix::along_depth ? (run / (abreast * Lines) * abreast + run % abreast) * width : run / abreast;
        return runs % Threads == 0 || run < runs;
    }

    __device__ void load(const Matrix &matrix, int first_line, int first_k)
    {
        SMELT_UNROLL for (int step = 0; step < steps; step++) {
            int line, k;
            const bool inside = place(step, line, k) && (TotalDepth % Depth == 0 || first_k + k < TotalDepth);
            const int source = smelt_line_inside<TotalLines, Lines, Matrix>(first_line + line);
            held[step] = {};
            if (inside) held[step] = matrix(source, first_k + k);
        }
    }

    __device__ void store(float *tile) const
    {
        SMELT_UNROLL for (int step = 0; step < steps; step++) {
            int line, k;
            if (!place(step, line, k)) continue;
            float *const to = tile + k * (Lines + 4) + line;
            if constexpr (Matrix::along_depth) {
                SMELT_UNROLL for (int i = 0; i < width; i++) to[i * (Lines + 4)] = held[step][i];
            } else {
                smelt_pack<float, width> values;
                SMELT_UNROLL for (int i = 0; i < width; i++) values.at[i] = held[step][i];
                smelt_put<width>(to, values);
            }
        }
    }
};

/*
 * A block computes a Tile, while it loads the next part of the depth into a second buffer. Team is its threads: down,
 * across, and in slices of the depth, which keep a small product's threads busy. Each thread sums squares of 4 by 4.
 */
template <typename Size, typename Tile, typename Team, bool DownRows, typename Left, typename Right, typename Finish>
static __device__ __forceinline__ void smelt_tiled_product(int block, Left left, Right right, Finish finish)
{
    constexpr int threads = Team::rows * Team::columns * Team::depth, share = Tile::depth / Team::depth;
    constexpr int down = Tile::rows / Team::rows, across = Tile::columns / Team::columns;
    constexpr int left_pitch = Tile::rows + 4, pitch = Tile::columns + 4, buffer = Tile::depth * (left_pitch + pitch);
    typedef smelt_size<4 * Team::rows, Tile::columns, Team::depth> Strip;
    constexpr int strip = Strip::depth * Strip::rows * pitch;
    SMELT_SHARED(float, shared, [2 * buffer > strip ? 2 * buffer : strip]);
    const int thread = threadIdx.x, slice = thread / (Team::rows * Team::columns);
    const int row = thread / Team::columns % Team::rows * 4, column = thread % Team::columns * 4;
    int first_row, first_column;
    smelt_place_tile<Size, Tile>(block, first_row, first_column);

    smelt_staging<Left, Size::rows, Size::depth, Tile::rows, Tile::depth, threads> next_left;
    smelt_staging<Right, Size::columns, Size::depth, Tile::columns, Tile::depth, threads> next_right;
    float sums[down][across] = {};
    const int first_k = Size::first_k(), end_k = Size::end_k();
    next_left.load(left, first_row, first_k);
    next_right.load(right, first_column, first_k);
    SMELT_UNROLL_BY(1) for (int next_k = first_k + Tile::depth; next_k < end_k + Tile::depth; next_k += Tile::depth) {
        float *const lefts = shared + next_k / Tile::depth % 2 * buffer;
        float *const rights = lefts + Tile::depth * left_pitch;
        next_left.store(lefts);
        next_right.store(rights);
        __syncthreads();
        if (next_k < end_k) {
            next_left.load(left, first_row, next_k);
            next_right.load(right, first_column, next_k);
        }
        SMELT_UNROLL for (int step = 0; step < share; step++) {
            const int k = slice * share + step;
            smelt_pack<float, 4> a[down / 4], b[across / 4];
            SMELT_UNROLL for (int i = 0; i < down; i += 4) {
                a[i / 4] = smelt_get<4>(lefts + k * left_pitch + i * Team::rows + row);
            }
            SMELT_UNROLL for (int j = 0; j < across; j += 4) {
                b[j / 4] = smelt_get<4>(rights + k * pitch + j * Team::columns + column);
            }
            SMELT_UNROLL for (int i = 0; i < down; i++) {
                SMELT_UNROLL for (int j = 0; j < across; j++) {
                    sums[i][j] = smelt_multiply_add(a[i / 4].at[i % 4], b[j / 4].at[j % 4], sums[i][j]);
                }
            }
        }
    }

    SMELT_UNROLL_BY(1) for (int pass = 0; pass < down / 4; pass++, first_row += Strip::rows) {
        __syncthreads();
        SMELT_UNROLL for (int i = 0; i < down; i++) {
            if (i / 4 != pass) continue;
            float *const to = shared + (slice * Strip::rows + row + i % 4) * pitch + column;
            SMELT_UNROLL for (int j = 0; j < across; j += 4) {
                smelt_put<4>(to + j * Team::columns, {{sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]}});
            }
        }
        __syncthreads();
        smelt_drain<Size, Strip, pitch, threads, DownRows>(shared, first_row, first_column, finish);
    }
}

/*
 * For few rows, where reading the right operand once is all the work. A block computes a Tile; its threads are
 * Team::columns across, and Team::depth along the depth. Neighbours lie along the depth if DepthFirst.
 */
template <typename Size, typename Tile, typename Team, bool DepthFirst, typename Sum, typename Left, typename Right,
          typename Finish>
static __device__ __forceinline__ void smelt_vector_product(int block, Left left, Right right, Finish finish)
{
    constexpr int own = Tile::columns / Team::columns, apart = Right::along_depth ? Team::columns : 1;
    constexpr int deep = Right::along_depth ? Right::width : 1, loads = Right::along_depth ? own : 1;
    const int thread = threadIdx.x, slice = DepthFirst ? thread % Team::depth : thread / Team::columns;
    int first_row, first_column;
    smelt_place_tile<Size, Tile>(block, first_row, first_column);
    first_column += (DepthFirst ? thread / Team::depth : thread % Team::columns) * (own / loads);

    Sum sums[Tile::rows * own] = {};
    SMELT_UNROLL_BY((deep * Tile::rows > 16 ? 1 : 4))
    for (int k = Size::first_k() + slice * deep; k < Size::end_k(); k += Team::depth * deep) {
        typename Right::Run runs[loads];
        SMELT_UNROLL for (int c = 0; c < loads; c++) {
            runs[c] = right(smelt_line_inside<Size::columns, Tile::columns, Right>(first_column + c * apart), k);
        }
        SMELT_UNROLL for (int r = 0; r < Tile::rows; r++) {
            decltype(Left::Element::value(0)) factors[deep];
            SMELT_UNROLL for (int i = 0; i < deep; i += Left::width) {
                typename Left::Run run = {};
                if (Size::depth % deep == 0 || k + i < Size::depth) {
                    run = left(smelt_line_inside<Size::rows, Tile::rows, Left>(first_row + r), k + i);
                }
                SMELT_UNROLL for (int j = 0; j < Left::width; j++) factors[i + j] = run[j];
            }
            SMELT_UNROLL for (int c = 0; c < own; c++) {
                Sum &sum = sums[r * own + c];
                if constexpr (Right::along_depth) {
                    sum = runs[c].add_products(factors, sum);
                } else {
                    sum = smelt_multiply_add(factors[0], runs[0][c], sum);
                }
            }
        }
    }

    smelt_fold<Team::depth, DepthFirst ? 1 : Team::columns, Team::columns * Team::depth>(sums, smelt_sum());
    SMELT_UNROLL_BY(1) for (int result = slice; result < Tile::rows * own; result += Team::depth) {
        const int row = first_row + result / own, column = first_column + result % own * apart;
        Sum sum = 0;
        SMELT_UNROLL for (int i = 0; i < Tile::rows * own; i++) sum = i == result ? sums[i] : sum;
        if (row < Size::rows && column < Size::columns) finish(row, column, sum);
    }
}

/* A thread for each result, straight from global memory. Operands have runs of one element. */
template <typename Size, typename Tile, typename Team, bool DownRows, typename Left, typename Right, typename Finish>
static __device__ __forceinline__ void smelt_naive_product(int block, Left left, Right right, Finish finish)
{
    const int thread = threadIdx.x;
    int row, column;
    smelt_place_tile<Size, Tile>(block, row, column);
    row += DownRows ? thread % Team::rows : thread / Team::columns;
    column += DownRows ? thread / Team::rows : thread % Team::columns;
    if (row >= Size::rows || column >= Size::columns) return;
    float sum = 0;
    for (int k = Size::first_k(); k < Size::end_k(); k++) {
        sum = smelt_multiply_add(left(row, k)[0], right(column, k)[0], sum);
    }
    finish(row, column, sum);
}
