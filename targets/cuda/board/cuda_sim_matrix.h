/* Part of cuda_sim.h: the PTX instructions around tensor cores, which on a device are inline assembly. */

namespace cuda_sim {

inline bool is_whole(Thread *warp, unsigned mask)
{
    const int first = (int)(warp - block.threads);
    if (mask != 0xffffffff) fail(cudaErrorLaunchFailure, "divergent warp: a matrix instruction needs all lanes", first);
    return !fault;
}

inline void require_alignment(const void *pointer, size_t bytes)
{
    if ((uintptr_t)pointer % bytes) trap(cudaErrorMisalignedAddress, "misaligned address");
}

/* Each element type gives the type of its sums, and element i of a register. */
struct Float16 {
    typedef float Sum;
    static constexpr int per_register = 2;
    static float element(uint32_t word, int i)
    {
        const uint32_t bits = word >> 16 * i, sign = (bits & 0x8000) << 16, magnitude = (bits & 0x7fff) << 13;
        if (magnitude >= 0x7c00 << 13) return __uint_as_float(sign | 0x7f800000 | magnitude);
        return __uint_as_float(sign | magnitude) * __uint_as_float((127 + 112) << 23);
    }
};

struct BFloat16 {
    typedef float Sum;
    static constexpr int per_register = 2;
    static float element(uint32_t word, int i) { return __uint_as_float(word >> 16 * i << 16); }
};

template <class T> struct Byte {
    typedef uint32_t Sum; /* wraps */
    static constexpr int per_register = 4;
    static uint32_t element(uint32_t word, int i) { return (uint32_t)(T)(word >> 8 * i); }
};

struct Fragments {
    void *sums;
    const uint32_t *a, *b;
};

/*
 * Lane 4g + t has word t of a row of 16 bytes in each register. Those of a are rows g and g + 8 of the first half of
 * the depth, and then of the second; those of b are column g of each half. Its sums are those rows' columns 2t, 2t + 1.
 * The instructions of Turing have only one of the halves, and for bytes only 8 rows.
 */
template <class Left, class Right, int rows, int halves> inline void multiply_fragments(Thread *warp, unsigned mask)
{
    typedef typename Left::Sum Sum;
    constexpr int width = Left::per_register, depth = 4 * halves * width, down = rows / 8;
    if (!is_whole(warp, mask)) return;
    Sum a[rows][depth], b[depth][8], sums[rows][8];
    for (int lane = 0; lane < warpSize; lane++) {
        const Fragments &own = *(Fragments *)warp[lane].operands;
        const int g = lane / 4, t = lane % 4;
        for (int i = 0; i < width; i++) {
            for (int r = 0; r < down * halves; r++) {
                a[g + r % down * 8][(r / down * 4 + t) * width + i] = Left::element(own.a[r], i);
            }
            for (int r = 0; r < halves; r++) b[(r * 4 + t) * width + i][g] = Right::element(own.b[r], i);
        }
        for (int r = 0; r < 2 * down; r++) sums[g + r / 2 * 8][2 * t + r % 2] = ((Sum *)own.sums)[r];
    }
    for (int row = 0; row < rows; row++) {
        for (int k = 0; k < depth; k++) {
            for (int column = 0; column < 8; column++) sums[row][column] += a[row][k] * b[k][column];
        }
    }
    for (int lane = 0; lane < warpSize; lane++) {
        Sum *const own = (Sum *)((Fragments *)warp[lane].operands)->sums;
        for (int r = 0; r < 2 * down; r++) own[r] = sums[lane / 4 + r / 2 * 8][lane % 4 * 2 + r % 2];
    }
}

/* mma.sync.aligned.m16n8k16.row.col, or m16n8k32 for bytes; with one half, m16n8k8 or m8n8k16. */
template <class Left, class Right = Left, int rows = 16, int halves = 2>
inline void mma(void *sums, const uint32_t *a, const uint32_t *b)
{
    Fragments own = {sums, a, b};
    meet_warp(0xffffffff, multiply_fragments<Left, Right, rows, halves>, &own, 0);
}

struct MatrixRow {
    uint32_t *registers;
    const char *row;
};

template <bool transposed> inline void distribute_matrices(Thread *warp, unsigned mask)
{
    if (!is_whole(warp, mask)) return;
    for (int lane = 0; lane < warpSize; lane++) {
        for (int matrix = 0; matrix < 4; matrix++) {
            uint16_t pair[2];
            for (int i = 0; i < 2; i++) {
                const int major = lane / 4, minor = lane % 4 * 2 + i;
                const char *const row = ((MatrixRow *)warp[8 * matrix + (transposed ? minor : major)].operands)->row;
                memcpy(pair + i, row + 2 * (transposed ? major : minor), 2);
            }
            memcpy(((MatrixRow *)warp[lane].operands)->registers + matrix, pair, 4);
        }
    }
}

/* ldmatrix.sync.aligned.m8n8.x4.shared.b16, perhaps .trans: lane 8m + r gives the address of row r of matrix m. */
template <bool transposed> inline void ldmatrix(uint32_t *registers, const void *row)
{
    MatrixRow own = {registers, (const char *)row};
    require_alignment(row, 16);
    meet_warp(0xffffffff, distribute_matrices<transposed>, &own, 0);
}

/* A copy into shared memory, which holds poison until the thread waits for it. */
struct Copy {
    void *to;
    int age; /* how many groups have been committed since it began */
    unsigned size;
    char bytes[16];
};

constexpr int most_copies = 256;
CUDA_SIM_GLOBAL Copy copies[most_threads][most_copies];

/* cp.async.shared.global of 4, 8 or 16 bytes. */
inline void copy_async(void *to, const void *from, unsigned size)
{
    int &count = block.threads[block.current].copies;
    require_alignment(to, size);
    require_alignment(from, size);
    if (count == most_copies) trap(cudaErrorLaunchFailure, "more copies are under way than the simulator can hold");
    Copy &copy = copies[block.current][count++];
    copy = {memset(to, poison, size), 0, size, {0}};
    memcpy(copy.bytes, from, size);
}

/* cp.async.commit_group */
inline void commit_copies()
{
    for (int i = 0; i < block.threads[block.current].copies; i++) copies[block.current][i].age++;
}

/* cp.async.wait_group */
inline void await_copies(int groups_left)
{
    int &count = block.threads[block.current].copies, done = 0;
    Copy *const own = copies[block.current];
    for (; done < count && own[done].age > groups_left; done++) memcpy(own[done].to, own[done].bytes, own[done].size);
    count -= done;
    memmove(own, own + done, (size_t)count * sizeof *own);
}

} // namespace cuda_sim
