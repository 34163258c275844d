/* Neighbouring elements that move as one, and matrices that are read so. Each paragraph is one helper. */

template <typename T, int Width>
struct smelt_pack {
    alignas(sizeof(T) * Width < 16 ? sizeof(T) * Width : 16) T at[Width];
};

/* The address must be aligned as the pack is. */
template <int Width, typename T>
static __device__ __forceinline__ smelt_pack<T, Width> smelt_get(const T *from)
{
    return *(const smelt_pack<T, Width> *)from;
}

template <int Width, int Step, typename T>
static __device__ __forceinline__ smelt_pack<T, Width> smelt_get_apart(const T *from)
{
    smelt_pack<T, Width> pack;
    SMELT_UNROLL for (int i = 0; i < Width; i++) pack.at[i] = from[i * Step];
    return pack;
}

template <int Width, typename T>
static __device__ __forceinline__ void smelt_put(T *to, const smelt_pack<T, Width> &pack)
{
    *(smelt_pack<T, Width> *)to = pack;
}

template <int Width, int Step, typename T>
static __device__ __forceinline__ void smelt_put_apart(T *to, const smelt_pack<T, Width> &pack)
{
    SMELT_UNROLL for (int i = 0; i < Width; i++) to[i * Step] = pack.at[i];
}

/* The element types of products: how each is stored, and what it is worth. */
struct smelt_float32 {
    typedef float Stored;
    static __device__ float value(float a) { return a; }
};

struct smelt_float16 {
    typedef uint16_t Stored;
    static __device__ float value(uint16_t bits) { return smelt_widen_float16(bits); }
};

struct smelt_bfloat16 {
    typedef uint16_t Stored;
    static __device__ float value(uint16_t bits) { return smelt_decode_bfloat16(bits); }
};

struct smelt_int8 {
    typedef int8_t Stored;
    static __device__ int32_t value(int8_t a) { return a; }
};

struct smelt_uint8 {
    typedef uint8_t Stored;
    static __device__ int32_t value(uint8_t a) { return a; }
};

template <int Zero>
struct smelt_int16 {
    typedef int16_t Stored;
    static __device__ int32_t value(int16_t a) { return a - Zero; }
};

/* Neighbours in a matrix. They stay as they were loaded, so that a thread need not wait for them until it uses them. */
template <typename Element, int Width>
struct smelt_run {
    smelt_pack<typename Element::Stored, Width> pack;

    __device__ auto operator[](int i) const { return Element::value(pack.at[i]); }

    template <typename Factor, typename Sum>
    __device__ Sum add_products(const Factor *factors, Sum sum) const
    {
        SMELT_UNROLL for (int i = 0; i < Width; i++) sum = smelt_multiply_add(factors[i], (*this)[i], sum);
        return sum;
    }
};

/*
 * One operand of a product. Its lines are the rows of the left one, or the columns of the right one. Runs of Width
 * elements lie along the depth or else across the lines, and are aligned. address(line, k) finds a run; if Padded, it
 * may give null for one whose elements are all Padding.
 */
template <typename Type, int Width, bool AlongDepth, bool Padded, int Padding, typename Address>
struct smelt_matrix {
    typedef Type Element;
    typedef smelt_run<Type, Width> Run;
    static constexpr int width = Width;
    static constexpr bool along_depth = AlongDepth, padded = Padded, scaled = false;
    Address address;

    static __device__ Run padding()
    {
        Run run;
        SMELT_UNROLL for (int i = 0; i < Width; i++) run.pack.at[i] = Padding;
        return run;
    }

    __device__ Run operator()(int line, int k) const
    {
        const typename Type::Stored *const at = address(line, k);
        return Padded && !at ? padding() : Run{smelt_get<Width>(at)};
    }
};

template <typename Type, int Width, bool AlongDepth, bool Padded = false, int Padding = 0, typename Address>
static __device__ __forceinline__ auto smelt_matrix_at(Address address)
{
    return smelt_matrix<Type, Width, AlongDepth, Padded, Padding, Address>{address};
}

/* The extents of a product, or of a part of one. */
template <int Rows, int Columns, int Depth>
struct smelt_size {
    static constexpr int rows = Rows, columns = Columns, depth = Depth;

    /* The stretch of the depth that this block sums. */
    static __device__ constexpr int first_k() { return 0; }
    static __device__ constexpr int end_k() { return Depth; }
};
