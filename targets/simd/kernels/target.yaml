# The vector layer. It comes between the engines of a manifest with the key `vector` and those that it extends.
version: 1
name: vector-kernels

passes: [multiply_inputs_ahead]

engines:
  - name: integer
    templates: [integer/*.tmpl]
    runtime: [runtime/integer*.h]
    bindings:
      - &qdepthwise
        name: qdepthwise
        kind: QConv
        summary: rows zipped into words, so that a dot product does several taps
        signatures: ["(int8|int16, int8|uint8, int32) -> int8|int16|int32"]
        layout: channels-last
        offsets: true
        tune: qdepthwise
        parser: qdepthwise
        template: qdepthwise.c.tmpl
      - {<<: *qdepthwise, name: qdepthwise_1, parser: qdepthwise_1, summary: tiles of one vector of channels}
      - {<<: *qdepthwise, name: qdepthwise_2, parser: qdepthwise_2, summary: tiles of two vectors of channels}
      - name: qwinograd
        kind: QConv
        summary: 3x3 windows with fewer products for 2x2 or 4x4 outputs, exactly, where that seems faster
        signatures: ["(int8, int8|uint8, int32) -> int8"]
        layout: channels-last
        offsets: true
        lavish: true
        tune: qconv
        parser: qwinograd
        template: qwinograd.c.tmpl
      - &qconv
        name: qconv
        kind: QConv
        summary: staged bands of inputs times packed weights, in the tile that seems fastest
        signatures: ["(int8|int16, int8|uint8, int32) -> int8|int16|int32"]
        layout: channels-last
        offsets: true
        tune: qconv
        parser: qconv
        template: qconv.c.tmpl
      - {<<: *qconv, name: qconv_1, parser: qconv_1, summary: tiles of one vector of channels}
      - {<<: *qconv, name: qconv_2, parser: qconv_2, summary: tiles of two vectors of channels}
      - {<<: *qconv, name: qconv_4, parser: qconv_4, summary: tiles of four vectors of channels}
      - name: qmatmul
        kind: QMatMul
        summary: both operands staged as int16, less their zero points
        signatures: ["(A: int8|uint8, B: int8|uint8, A, B) -> int8|int32"]
        layout: row-major
        splits: [{axis: -1, static: true}]
        parser: qmatmul
        template: qmatmul_pairs.c.tmpl
      - name: qadd
        kind: QAdd
        signatures: ["(int8, int8) -> int8"]
        in_place: true
        parser: qadd
        template: qelementwise.c.tmpl
      - name: qmul
        kind: QMul
        signatures: ["(int8, int8) -> int8"]
        in_place: true
        parser: qmul
        template: qelementwise.c.tmpl
      - name: lookup
        kind: Lookup
        summary: the table is shuffled in registers
        signatures: ["(int8|uint8, T: int8|uint8) -> T"]
        in_place: true
        parser: lookup
        template: lookup_rows.c.tmpl
      - name: byte_copy
        kind: Elementwise
        summary: copies and transposes bytes, 16 by 16 at a time
        signatures: ["(T: int8|uint8|bool) -> T"]
        parser: byte_copy
        template: byte_copy.c.tmpl
      - name: qmax_pool
        kind: MaxPool
        signatures: ["(int8) -> int8"]
        layout: channels-last
        splits: [{axis: 1, static: true}]
        parser: qmax_pool
        template: qmax_pool.c.tmpl
      - name: qaverage_pool
        kind: QAveragePool
        signatures: ["(int8) -> int8"]
        layout: channels-last
        splits: [{axis: 1, static: true}]
        parser: qaverage_pool
        template: qaverage_pool_vectors.c.tmpl
      - name: qattention
        kind: QAttention
        summary: a few rows by two vectors of keys, staged as int16
        signatures: ["(int8, int8, int8) -> int8", "(int8, int8, int8, bool) -> int8"]
        parser: qattention
        template: qattention_tiles.c.tmpl
      - name: qnorm
        kind: QNorm
        signatures: ["(int8, int32, int32) -> int8"]
        in_place: true
        parser: qnorm
        template: qnorm_runs.c.tmpl
      - name: qsoftmax
        kind: QSoftmax
        signatures: ["(int8) -> int8"]
        in_place: true
        parser: qsoftmax
        template: qsoftmax_rows.c.tmpl

  - name: packed
    needs: [fpu]
    templates: [packed/*.tmpl]
    runtime: [runtime/packed.h]
    bindings:
      - name: packed_bytes
        kind: PackedMatMul
        summary: with --math int8, inputs rounded to int8 in groups of 32, and dot products of bytes
        signatures: &packed ["(T: float32|float16|bfloat16, int2|uint2|int4|uint4|int8|uint8, T, any, T) -> any"]
        parser: packed_bytes
        template: packed_bytes.c.tmpl
      - name: packed_gather
        kind: PackedGather
        summary: rows of a tied table, from the panels of its product
        signatures: ["(int2|uint2|int4|uint4|int8|uint8, int32|int64, T: float32|float16|bfloat16, any) -> T"]
        parser: packed_gather
        template: packed_gather.c.tmpl
      - name: packed_matmul
        kind: PackedMatMul
        summary: weights of 2 to 8 bits, unpacked in registers
        signatures: *packed
        parser: packed_product
        template: packed_product.c.tmpl
      - name: packed_depthwise
        kind: PackedConv
        summary: a vector of channels at a time
        signatures: *packed
        parser: packed_depthwise
        template: packed_depthwise.c.tmpl
      - name: packed_conv
        kind: PackedConv
        summary: a few patches by a panel that is unpacked in registers
        signatures: *packed
        parser: packed_product
        template: packed_product.c.tmpl
      - name: packed_depthwise_transpose
        kind: PackedConvTranspose
        summary: a vector of channels at a time
        signatures: *packed
        parser: packed_depthwise
        template: packed_depthwise.c.tmpl
      - name: packed_conv_transpose
        kind: PackedConvTranspose
        summary: patches with zeros for the taps that meet no input
        signatures: *packed
        parser: packed_product
        template: packed_product.c.tmpl

  - name: forest
    templates: [forest/*.tmpl]
    runtime: [runtime/forest.h]
    bindings:
      - name: forest_sweeps
        kind: Forest
        summary: features ranked into bytes, and four vectors of rows through every decision of a small tree
        signatures: ["(T: float32|float64) -> T"]
        lavish: true
        parser: forest_sweeps
        template: forest_sweeps.c.tmpl
      - name: forest_walks
        kind: Forest
        summary: eight rows or eight trees at a time, without branches
        signatures: ["(T: float32|float64) -> T"]
        lavish: true
        parser: forest
        template: forest_walks.c.tmpl

  - name: float
    needs: [fpu]
    templates: [float/*.tmpl]
    runtime: [runtime/float.h]
    bindings:
      - name: float_dots
        kind: MatMul
        summary: a few rows times a transposed matrix that is no constant
        signatures: ["(T: float32|float16|bfloat16, T, T, float32|float16|bfloat16...) -> float32|float16|bfloat16"]
        parser: float_dots
        template: float_dots.c.tmpl
      - &float_matmul
        name: float_matmul
        kind: MatMul
        summary: register tiles on packed or strided columns, in the shape that seems fastest
        signatures: &floats
          - "(T: float32|float16|bfloat16, T, T, float32|float16|bfloat16...) -> float32|float16|bfloat16"
          - "(float32, float16|bfloat16, float32, float32|float16|bfloat16...) -> float32|float16|bfloat16"
        tune: float_matmul
        parser: float_matmul
        template: float_product.c.tmpl
      - {<<: *float_matmul, name: float_matmul_2, parser: float_matmul_2, summary: tiles of two vectors of columns}
      - {<<: *float_matmul, name: float_matmul_3, parser: float_matmul_3, summary: tiles of three vectors of columns}
      - {<<: *float_matmul, name: float_matmul_4, parser: float_matmul_4, summary: tiles of four vectors of columns}
      - name: float_depthwise
        kind: Conv
        summary: some pixels of a row by a vector of channels
        signatures: *floats
        parser: float_depthwise
        template: float_channelwise.c.tmpl
      - &float_winograd
        name: float_winograd
        kind: Conv
        summary: 3x3 windows with fewer products for 2x2 outputs, where that seems faster
        signatures: ["(float32, float32, float32, float32|float16|bfloat16...) -> float32|float16|bfloat16"]
        tune: float_conv
        parser: float_winograd
        template: float_winograd.c.tmpl
      - &float_conv
        name: float_conv
        kind: Conv
        summary: register tiles straight on the input or on padded blocks of it
        signatures: *floats
        tune: float_conv
        parser: float_conv
        template: float_product.c.tmpl
      - {<<: *float_conv, name: float_conv_2, parser: float_conv_2, summary: tiles of two vectors of channels}
      - {<<: *float_conv, name: float_conv_3, parser: float_conv_3, summary: tiles of three vectors of channels}
      - {<<: *float_conv, name: float_conv_4, parser: float_conv_4, summary: tiles of four vectors of channels}
      - {<<: *float_winograd, name: float_winograd_2, parser: float_winograd_2, summary: the same where it seems slower}
      - name: float_conv_transpose
        kind: ConvTranspose
        summary: an ordinary convolution for each phase of the strides
        signatures: *floats
        parser: float_conv_transpose
        template: float_product.c.tmpl
      - name: float_interpolate
        kind: Interpolate
        summary: vectors of channels, or rows that are resized once and then blended
        signatures: ["(T: float32|float16|bfloat16) -> T"]
        parser: float_interpolate
        template: float_interpolate.c.tmpl
      - name: float_max_pool
        kind: MaxPool
        signatures: &pool ["(T: float32|float16|bfloat16) -> T"]
        parser: float_pool
        template: float_channelwise.c.tmpl
      - name: float_average_pool
        kind: AveragePool
        signatures: *pool
        parser: float_pool
        template: float_channelwise.c.tmpl

  - name: vector
    needs: [fpu]
    templates: [vector/*.tmpl]
    runtime: [runtime/vector*.h, runtime/plain*.h]
    bindings:
      - name: elementwise
        kind: Elementwise
        summary: a vector at a time along the innermost axis
        signatures: ["(any...) -> any"]
        in_place: true
        parser: elementwise
        template: vector_elementwise.c.tmpl
      - name: copy
        kind: Elementwise
        summary: whole rows, or squares transposed in registers
        signatures: ["(float32) -> float32"]
        in_place: true
        parser: copy
        template: vector_copy.c.tmpl
      - name: reduce
        kind: Reduce
        signatures: ["(T: float32|float16|bfloat16) -> T"]
        parser: fold
        template: vector_reduce.c.tmpl
      - name: softmax
        kind: Softmax
        signatures: ["(T: float32|float16|bfloat16) -> T"]
        in_place: true
        parser: fold
        template: vector_softmax.c.tmpl
      - name: layer_norm
        kind: LayerNorm
        signatures: ["(T: float32|float16|bfloat16, T, T) -> T"]
        in_place: true
        parser: layer_norm
        template: vector_normalize.c.tmpl
      - name: rms_norm
        kind: RMSNorm
        signatures: ["(T: float32|float16|bfloat16, T) -> T"]
        in_place: true
        parser: fold
        template: vector_normalize.c.tmpl
      - &fft
        name: fft
        kind: Fourier
        summary: every fourth point of a signal in each of four lanes
        signatures: ["(float32, float32) -> float32"]
        parser: fft
        template: vector_fft.c.tmpl
      - {<<: *fft, name: power_spectrum, kind: PowerSpectrum}
      - name: fourier
        kind: Fourier
        summary: a signal in each lane
        signatures: ["(float32, float32) -> float32"]
        parser: fourier
        template: vector_fourier.c.tmpl
      - name: attention
        kind: Attention
        summary: a few queries at a time, on transposed keys
        signatures:
          - "(T: float32|float16|bfloat16, T, T) -> T"
          - "(T: float32|float16|bfloat16, T, T, bool|float32|float16|bfloat16) -> T"
        parser: attention
        template: vector_attention.c.tmpl
      - name: curve
        kind: Curve
        signatures: ["(int16, int32) -> int16"]
        in_place: true
        template: vector_curve.c.tmpl
      - name: wide_softmax
        kind: QSoftmax
        signatures: ["(int16) -> int16"]
        in_place: true
        parser: wide_softmax
        template: vector_wide_softmax.c.tmpl
      - name: qgates
        kind: QGates
        summary: a vector of units at a time
        signatures: ["(int16, int16) -> int16", "(int16, int16, int16|int32) -> int16|int32"]
        layout: row-major
        splits: [{axis: 1, whole: true}]
        parser: gates
        template: vector_gates.c.tmpl
