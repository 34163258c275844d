version: 1
name: cortex-m55
description: Arm Cortex-M55 with Helium, run on QEMU's mps3-an547
extends: cortex-m4

vector: {lanes: 4, registers: 8, own_products: true}

# Flash and RAM both lie in the board's DDR. The core boots from its ITCM.
memories:
  - {name: flash, origin: 0x60000000, size: 256M}
  - {name: ram, origin: 0x70000000, size: 256M}
  - {name: boot, origin: 0x00000000, size: 512K}

timing: {core: cortex-m55}

toolchain:
  cpu_flags: [-mcpu=cortex-m55, -mthumb, -mfloat-abi=hard]

board:
  defines: [FPGAIO_BASE=0x49302000, FPGAIO_TICK_NS=50]

run:
  command: [qemu-system-arm, -M, mps3-an547, -icount, "shift=7,sleep=off",
    -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]

engines:
  - name: helium
    needs: [fpu, unaligned]
    templates: [../kernels/helium/*.tmpl]
    runtime: [../runtime/helium.h, ../runtime/helium_transformer.h, ../runtime/helium_words.h, ../runtime/helium_vector.h]
    bindings:
      - name: planar
        kind: QConv
        summary: depthwise with a large window, as dot products of 4 channels at a time
        signatures: ["(int8, int8, int32) -> int8"]
        layout: channels-last
        offsets: true
        tune: conv
        parser: helium_planar
        template: helium_planar.c.tmpl
      - name: depthwise
        kind: QConv
        summary: 16 or 8 channels at a time
        signatures: ["(T: int8|int16, int8, int32) -> T"]
        layout: channels-last
        offsets: true
        tune: conv
        parser: helium_depthwise
        template: depthwise.c.tmpl
      - name: dense
        kind: QConv
        summary: 8 channels by 1 pixel
        signatures: ["(int8, int8, int32) -> int8", "(int8|int16, int8, int32) -> int16|int32"]
        constraints:
          - {require: "eq (slice (index .Outputs 0).Shape 2).Size 1", otherwise: it has more than one pixel}
        layout: channels-last
        offsets: true
        tune: conv
        parser: helium_conv
        template: helium_conv.c.tmpl
      - name: conv
        kind: QConv
        summary: 4 channels by 2 pixels, any window and groups
        signatures: &products ["(T: int8|int16, int8, int32) -> T", "(int8|int16, int8, int32) -> int32"]
        layout: channels-last
        offsets: true
        tune: conv
        parser: helium_conv
        template: helium_conv.c.tmpl
      - name: conv_long
        kind: QConv
        summary: as conv, with up to 2 KiB of patches for each call
        signatures: *products
        layout: channels-last
        offsets: true
        tune: conv
        parser: helium_long_conv
        template: helium_conv.c.tmpl
      - name: matmul
        kind: QMatMul
        summary: 4 columns by 2 rows, packed at run time
        signatures: ["(int8, int8, int8, int8) -> int8"]
        parser: helium_matmul
        template: helium_matmul.c.tmpl
      - name: mul
        kind: QMul
        signatures: ["(int8, int8) -> int8"]
        in_place: true
        parser: helium_mul
        template: helium_mul.c.tmpl
      - name: lookup
        kind: Lookup
        signatures: ["(int8|uint8, T: int8|uint8) -> T"]
        in_place: true
        parser: helium_move
        template: helium_move.c.tmpl
      - name: copy
        kind: Elementwise
        summary: changes of layout, along the longest rows
        signatures: ["(T: int8|uint8|int16|float16|float32) -> T"]
        constraints: [{require: 'eq (last .Op.Program).Op "arg"', otherwise: it is no copy}]
        in_place: true
        parser: helium_move
        template: helium_move.c.tmpl
      - name: add
        kind: QAdd
        signatures: ["(int8, int8) -> int8"]
        in_place: true
        parser: helium_add
        template: helium_add.c.tmpl
      - name: add16
        kind: QAdd
        signatures: ["(int16, int16) -> int16"]
        in_place: true
        parser: helium_add16
        template: helium_add16.c.tmpl
      - name: small_max_pool
        kind: MaxPool
        summary: up to 9 taps with no padding, a row at a time
        signatures: ["(int8) -> int8"]
        layout: channels-last
        parser: small_pool
        template: helium_small_pool.c.tmpl
      - name: max_pool
        kind: MaxPool
        summary: a vector of channels at a time
        signatures: ["(T: int8|int16) -> T"]
        layout: channels-last
        parser: pool
        template: helium_pool.c.tmpl
      - name: average_pool
        kind: QAveragePool
        summary: a vector of channels at a time
        signatures: ["(T: int8|int16) -> T"]
        layout: channels-last
        parser: pool
        template: helium_pool.c.tmpl
      - name: resize
        kind: QInterpolate
        summary: linear and bilinear, 8 or 4 channels at a time
        signatures: ["(int8) -> int8"]
        parser: helium_resize
        template: helium_resize.c.tmpl
      - name: float_resize
        kind: Interpolate
        summary: linear and bilinear, 4 channels at a time
        signatures: ["(float32) -> float32"]
        parser: helium_resize
        template: helium_resize.c.tmpl
      - name: integer_map
        kind: Elementwise
        summary: per-channel affine maps and PReLU in fixed point
        signatures: ["(int8|int32...) -> int8"]
        in_place: true
        parser: helium_integer_map
        template: helium_integer_map.c.tmpl
      - name: short_softmax
        kind: QSoftmax
        summary: many rows of up to 24, along any axis
        signatures: ["(int8) -> int8"]
        parser: helium_short_softmax
        template: short_softmax.c.tmpl
      - name: extreme
        kind: Reduce
        summary: the least or the greatest of a whole tensor
        signatures: ["(float32) -> float32"]
        parser: helium_extreme
        template: extreme.c.tmpl
      - name: softmax
        kind: QSoftmax
        signatures: ["(int8) -> int8"]
        in_place: true
        parser: softmax
        template: helium_softmax.c.tmpl
      - name: qattention
        kind: QAttention
        summary: 3 rows by 2 keys
        signatures: ["(int8, int8, int8) -> int8", "(int8, int8, int8, bool) -> int8"]
        parser: helium_qattention
        template: qattention_tiles.c.tmpl
      - name: qnorm
        kind: QNorm
        signatures: ["(int8, int32, int32) -> int8"]
        in_place: true
        parser: helium_qnorm
        template: qnorm_runs.c.tmpl

      # Floats. Those of 16 bits are summed in 32.
      - name: float_depthwise
        kind: Conv
        summary: 4 channels at a time
        signatures: ["(T: float32|float16, T, T) -> T", "(float32, float16|bfloat16, float32) -> float32"]
        layout: channels-last
        parser: helium_float_depthwise
        template: depthwise.c.tmpl
      - name: float_conv
        kind: Conv
        summary: 8 channels by 3 pixels, any window and groups
        signatures: ["(T: float32|float16, T, T) -> T"]
        layout: channels-last
        parser: helium_float_conv
        template: float_conv.c.tmpl
      - name: float_matmul
        kind: MatMul
        summary: 8 columns by 3 rows
        signatures: ["(T: float32|float16, T, T) -> T"]
        parser: helium_float_matmul
        template: float_matmul.c.tmpl
      - name: float_attention
        kind: Attention
        summary: 4 queries at a time, of one head or of a group
        signatures: ["(T: float32, T, T) -> T", "(T: float32, T, T, bool|float32) -> T"]
        parser: helium_attention
        template: float_attention.c.tmpl
      - name: narrow_conv
        kind: Conv
        summary: as float_conv, on weights of 16 bits
        signatures: &narrow ["(float32, float16|bfloat16, float32) -> float32"]
        layout: channels-last
        parser: helium_packed_conv
        template: float_conv.c.tmpl
      - name: narrow_matmul
        kind: MatMul
        summary: as float_matmul, on weights of 16 bits
        signatures: *narrow
        parser: helium_packed_matmul
        template: float_matmul.c.tmpl
      - name: packed_conv
        kind: PackedConv
        summary: as float_conv, on weights of 2 to 8 bits that are unpacked in registers
        signatures: &packed ["(T: float32|float16, int2|uint2|int4|uint4|int8|uint8, T, any, T) -> T"]
        layout: channels-last
        parser: helium_packed_conv
        template: float_conv.c.tmpl
      - name: packed_depthwise
        kind: PackedConv
        summary: as float_depthwise, on weights that are first unpacked to the scratch
        signatures: *packed
        layout: channels-last
        parser: helium_packed_depthwise
        template: depthwise.c.tmpl
      - name: fixed_matmul
        kind: PackedMatMul
        summary: dot products of bytes, with inputs of 24 bits
        signatures: ["(float32, int4|uint4, float32, int4|uint4, float32) -> float32"]
        parser: helium_fixed_matmul
        template: fixed_matmul.c.tmpl
      - name: packed_matmul
        kind: PackedMatMul
        summary: as float_matmul, on weights of 2 to 8 bits that are unpacked in registers
        signatures: *packed
        parser: helium_packed_matmul
        template: float_matmul.c.tmpl
      - name: float_max_pool
        kind: MaxPool
        summary: 4 channels at a time
        signatures: ["(T: float32|float16) -> T"]
        layout: channels-last
        parser: pool
        template: helium_float_pool.c.tmpl
      - name: float_average_pool
        kind: AveragePool
        summary: 4 channels at a time
        signatures: ["(T: float32|float16) -> T"]
        layout: channels-last
        parser: pool
        template: helium_float_pool.c.tmpl
      - name: float_map
        kind: Elementwise
        summary: chains of sums, products, limits and quantisation, a vector at a time
        signatures: ["(float16...) -> float16", "(int8|uint8|int16|float32...) -> int8|uint8|int16|float32"]
        in_place: true
        parser: helium_float_map
        template: helium_float_map.c.tmpl
      - name: layer_norm
        kind: LayerNorm
        signatures: ["(float32, float32, float32) -> float32"]
        in_place: true
        parser: helium_normalize
        template: helium_normalize.c.tmpl
      - name: rms_norm
        kind: RMSNorm
        signatures: ["(float32, float32) -> float32"]
        in_place: true
        parser: helium_normalize
        template: helium_normalize.c.tmpl
      - name: soft_argmax
        kind: SoftArgMax
        summary: sums of integers from a table of exponentials
        signatures: ["(int8) -> float32"]
        parser: helium_soft_argmax
        template: helium_soft_argmax.c.tmpl
      - name: expert_matmul
        kind: ExpertMatMul
        summary: 4 columns at a time, on the chosen expert's weights where they lie
        signatures: ["(float32, int64, float32) -> float32"]
        parser: helium_experts
        template: experts.c.tmpl
      - name: filter_bank
        kind: FilterBank
        summary: 4 rows at a time, over only the weights of each band
        signatures: ["(float32) -> float32"]
        parser: helium_filter_bank
        template: filter_bank.c.tmpl
      - &fft
        name: fft
        kind: Fourier
        summary: the vector layer's, with routines for radix 4
        signatures: ["(float32, float32) -> float32"]
        parser: helium_fft
        template: helium_fft.c.tmpl
      - {<<: *fft, name: power_spectrum, kind: PowerSpectrum}
