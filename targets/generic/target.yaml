version: 1
name: generic
description: Portable C99, built with this machine's C compiler

memories:
  - {name: flash}
  - {name: ram}

toolchain:
  compiler: cc
  compiler_package: gcc
  library_package: libc6-dev
  flags: [-O2]
  libraries: [-lm]

board:
  files: [board/board.h, board/main.c, board/model.c.tmpl, board/hosted.c, board/bare_metal.c, board/smelt_serial.c]
  omit: [bare_metal.c]
  stack: 256K

engines:
  - name: generic
    templates: [kernels/*.tmpl]
    runtime: [runtime/*.h]
    bindings:
      - name: elementwise
        kind: Elementwise
        summary: one loop for a whole chain, over any strides
        signatures: ["(any...) -> any"]
        in_place: true
        template: elementwise.c.tmpl
      - name: reduce
        kind: Reduce
        signatures: ["(T) -> T"]
        parser: reduce
        template: reduce.c.tmpl
      - name: arg_reduce
        kind: ArgReduce
        signatures: ["(any) -> int64"]
        template: arg_reduce.c.tmpl
      - name: cumulate
        kind: Cumulate
        signatures: ["(T) -> T"]
        in_place: true
        parser: cumulate
        template: cumulate.c.tmpl
      - name: determinant
        kind: Determinant
        signatures: ["(T: any float) -> T"]
        parser: determinant
        template: determinant.c.tmpl
      - name: softmax
        kind: Softmax
        signatures: ["(T: any float) -> T"]
        in_place: true
        parser: softmax
        template: softmax.c.tmpl
      - name: layer_norm
        kind: LayerNorm
        signatures: ["(T: any float, T, T) -> T"]
        in_place: true
        parser: normalization
        template: normalize.c.tmpl
      - name: rms_norm
        kind: RMSNorm
        signatures: ["(T: any float, T) -> T"]
        in_place: true
        parser: normalization
        template: normalize.c.tmpl
      - name: matmul
        kind: MatMul
        summary: eight columns at a time
        signatures: ["(T, T, T) -> any", "(float32, float16|bfloat16, float32) -> any"]
        parser: matmul
        template: matmul.c.tmpl
      - name: conv
        kind: Conv
        summary: constant weights, eight channels at a time
        signatures: ["(T: any float, T, T) -> any", "(float32, float16|bfloat16, float32) -> any"]
        layout: channels-last
        layout_need: preferred
        parser: conv
        template: conv.c.tmpl
      - name: conv_direct
        kind: Conv
        summary: weights that are known only at run time
        signatures: ["(T: any float, T, T) -> any", "(float32, float16|bfloat16, float32) -> any"]
        template: conv_direct.c.tmpl
      - name: max_pool
        kind: MaxPool
        signatures: ["(T) -> T"]
        template: max_pool.c.tmpl
      - name: average_pool
        kind: AveragePool
        signatures: ["(T: any float) -> T"]
        template: average_pool.c.tmpl

      # Moving elements
      - name: concat
        kind: Concat
        signatures: ["(T...) -> T"]
        template: concat.c.tmpl
      - name: iota
        kind: Iota
        signatures: ["(any) -> int64"]
        template: iota.c.tmpl
      - name: pad
        kind: Pad
        signatures: ["(T, T) -> T"]
        parser: pad
        template: pad.c.tmpl
      - name: gather
        kind: Gather
        summary: one check for each row
        signatures: ["(T, int32|int64) -> T"]
        parser: gather
        template: gather.c.tmpl
      - name: gather_elements
        kind: GatherElements
        signatures: ["(T, int32|int64) -> T"]
        parser: elements
        template: gather.c.tmpl
      - name: scatter
        kind: ScatterElements
        summary: in place where the data is not read again
        signatures: ["(T, int32|int64, T) -> T"]
        parser: scatter
        template: scatter.c.tmpl
      - name: overwrite
        kind: Overwrite
        summary: in place where the data is not read again
        signatures: ["(T, T) -> T"]
        layout: row-major
        layout_need: dense
        parser: overwrite
        template: overwrite.c.tmpl
      - name: sort
        kind: Sort
        summary: a heap inside the output
        signatures: ["(any) -> int32"]
        parser: sort
        template: sort.c.tmpl

      # Lengths that depend on the data
      - name: non_zero
        kind: NonZero
        signatures: ["(bool) -> (int64, int64)"]
        template: non_zero.c.tmpl
      - name: non_max_suppression
        kind: NonMaxSuppression
        signatures: ["(float32, float32, int64, float32, float32) -> (int64, int64)"]
        parser: suppress
        template: non_max_suppression.c.tmpl
      - name: require
        kind: Require
        signatures: ["(bool, int64) -> int64"]
        template: require.c.tmpl
      - name: compact
        kind: Compact
        signatures: ["(T) -> T"]
        in_place: true
        parser: compact
        template: compact.c.tmpl

      # Images, signals and attention
      - name: conv_transpose
        kind: ConvTranspose
        summary: constant weights, eight channels at a time, over only the taps that meet the input
        signatures: ["(T: any float, T, T) -> any", "(float32, float16|bfloat16, float32) -> any"]
        layout: channels-last
        layout_need: preferred
        parser: conv
        template: conv.c.tmpl
      - name: conv_transpose_direct
        kind: ConvTranspose
        summary: weights that are known only at run time
        signatures: ["(T: any float, T, T) -> any", "(float32, float16|bfloat16, float32) -> any"]
        template: conv_direct.c.tmpl
      - name: resize_nearest
        kind: ResizeNearest
        signatures: ["(T) -> T"]
        parser: resize_nearest
        template: resize_nearest.c.tmpl
      - name: interpolate
        kind: Interpolate
        signatures: ["(T: any float) -> T"]
        parser: interpolate
        template: interpolate.c.tmpl
      - name: arg_max_pool
        kind: ArgMaxPool
        signatures: ["(any) -> int64"]
        template: arg_max_pool.c.tmpl
      - name: sample
        kind: Sample
        summary: a point's neighbours are found once for all channels
        signatures: ["(T: any float, float32|float64) -> T"]
        template: sample.c.tmpl
      - name: roi_align
        kind: RoiAlign
        signatures: ["(T: any float, float32|float64, int64) -> T"]
        template: roi_align.c.tmpl
      - name: roi_max_pool
        kind: RoiMaxPool
        signatures: ["(T: any float, float32|float64, int64) -> T"]
        template: roi_max_pool.c.tmpl
      - &fft
        name: fft
        kind: Fourier
        summary: in place, for lengths with factors 2, 3 and 5; of half the length for real signals
        signatures: ["(float32, float32) -> float32"]
        parser: fft
        template: fft.c.tmpl
      - {<<: *fft, name: power_spectrum, kind: PowerSpectrum}
      - name: fourier
        kind: Fourier
        summary: a mixed-radix FFT, of half the length for real signals
        signatures: ["(T: float32|float64, T) -> T"]
        parser: fourier
        template: fourier.c.tmpl
      - name: expert_matmul
        kind: ExpertMatMul
        summary: reads only the chosen experts' weights, as they are stored
        signatures: ["(T: any float, int64, T) -> T", "(T: any float, int64, any integer, T, any integer) -> T"]
        parser: experts
        template: expert_matmul.c.tmpl
      - name: attention
        kind: Attention
        summary: one row of scores at a time
        signatures: ["(T: any float, T, T) -> T", "(T: any float, T, T, bool|any float) -> T"]
        parser: attention
        template: attention.c.tmpl

      # Random numbers and classical machine learning
      - name: random
        kind: Random
        summary: SplitMix64, and Box-Muller for normal draws
        signatures: ["() -> float32|float64"]
        layout: row-major
        layout_need: dense
        template: random.c.tmpl
      - name: forest
        kind: Forest
        summary: trees in preorder without links, in tables of the narrowest types
        signatures: ["(T: float32|float64) -> T"]
        parser: forest
        template: forest.c.tmpl
      - name: squared_distance
        kind: SquaredDistance
        signatures: ["(T: float32|float64, T) -> T"]
        template: squared_distance.c.tmpl

      # Deeploy's dialect
      - name: shift_softmax
        kind: ShiftSoftmax
        signatures: ["(any integer) -> uint8"]
        template: shift_softmax.c.tmpl
      - name: debug_print
        kind: DebugPrint
        summary: calls the firmware's NAME_print
        signatures: ["(T) -> T"]
        layout: row-major
        layout_need: dense
        in_place: true
        template: debug_print.c.tmpl
      - name: collective
        kind: Collective
        summary: calls NAME_all_reduce or the like, which MPI serves where there is an operating system
        signatures: ["(T, bool) -> (T, bool)"]
        layout: row-major
        layout_need: dense
        template: collective.c.tmpl

      # Integer layers
      - name: qconv
        kind: QConv
        summary: constant weights, eight channels at a time
        signatures: ["(int8|uint8|int16, int8|uint8, int32) -> any integer"]
        layout: channels-last
        layout_need: preferred
        offsets: true
        parser: conv
        template: conv.c.tmpl
      - name: qconv_direct
        kind: QConv
        summary: weights that are known only at run time
        signatures: ["(int8|uint8, int8|uint8, int32) -> int32"]
        constraints: [{require: not .Op.Requant, otherwise: it requantises}]
        parser: zeros
        template: conv_direct.c.tmpl
      - name: qmatmul
        kind: QMatMul
        summary: eight columns at a time
        signatures: ["(A: int8|uint8, B: int8|uint8, A, B) -> any integer"]
        parser: matmul
        template: qmatmul.c.tmpl
      - name: packed_matmul
        kind: PackedMatMul
        summary: constant weights of 2 to 8 bits, unpacked eight columns at a time
        signatures: ["(T: any float, int2|uint2|int4|uint4|int8|uint8, T, any, T) -> any"]
        parser: packed
        template: packed_matmul.c.tmpl
      - name: packed_conv
        kind: PackedConv
        summary: constant weights of 2 to 8 bits, unpacked eight channels at a time
        signatures: ["(T: any float, int2|uint2|int4|uint4|int8|uint8, T, any, T) -> any"]
        layout: channels-last
        layout_need: preferred
        parser: packed
        template: packed_conv.c.tmpl
      - name: packed_conv_transpose
        kind: PackedConvTranspose
        summary: constant weights of 2 to 8 bits, unpacked eight channels at a time
        signatures: ["(T: any float, int2|uint2|int4|uint4|int8|uint8, T, any, T) -> any"]
        layout: channels-last
        layout_need: preferred
        parser: packed
        template: packed_conv.c.tmpl
      - name: qinterpolate
        kind: QInterpolate
        signatures: ["(int8|uint8) -> any integer"]
        parser: interpolate
        template: interpolate.c.tmpl
      - name: qmul
        kind: QMul
        signatures: ["(int8|uint8|int16, int8|uint8|int16) -> any integer"]
        in_place: true
        template: qmul.c.tmpl
      - name: qadd
        kind: QAdd
        signatures: ["(int8|uint8|int16, int8|uint8|int16) -> any integer"]
        in_place: true
        template: qadd.c.tmpl
      - name: qaverage_pool
        kind: QAveragePool
        signatures: ["(int8|uint8|int16) -> any integer"]
        parser: divisors
        template: qaverage_pool.c.tmpl
      - name: qsoftmax
        kind: QSoftmax
        signatures: ["(int8|uint8|int16) -> any integer"]
        in_place: true
        parser: powers
        template: qsoftmax.c.tmpl
      - name: qnorm
        kind: QNorm
        signatures: ["(int8, int32, int32) -> int8"]
        in_place: true
        parser: qnorm
        template: qnorm.c.tmpl
      - name: qattention
        kind: QAttention
        summary: one row of scores at a time
        signatures: ["(int8, int8, int8) -> int8", "(int8, int8, int8, bool) -> int8"]
        parser: attention
        template: qattention.c.tmpl
      - name: qgates
        kind: QGates
        summary: a step of a recurrent cell, from an interpolated table
        signatures: ["(int16, int16) -> int16", "(int16, int16, int16|int32) -> int16|int32"]
        parser: gates
        template: qgates.c.tmpl
      - name: curve
        kind: Curve
        signatures: ["(int16, int32) -> int8|int16"]
        in_place: true
        template: curve.c.tmpl
      - name: lookup
        kind: Lookup
        signatures: ["(int8|uint8, T) -> T"]
        in_place: true
        template: lookup.c.tmpl
