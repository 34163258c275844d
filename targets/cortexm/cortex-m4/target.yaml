version: 1
name: cortex-m4
description: Arm Cortex-M4 with DSP extension and FPU, run on QEMU's mps2-an386
extends: cortex-m0

# The flash of an STM32L4R5 at 120 MHz in single-bank mode, with its ART accelerator.
timing:
  core: cortex-m4
  flash: {wait_states: 5, line: 16, cache_line: 32, instruction_cache: 1K, data_cache: 256, prefetch: true}

toolchain:
  cpu_flags: [-mcpu=cortex-m4, -mthumb, -mfloat-abi=hard, -mfpu=fpv4-sp-d16]

run:
  command: [qemu-system-arm, -M, mps2-an386, -icount, "shift=7,sleep=off",
    -display, none, -serial, none, -monitor, none,
    -semihosting, -kernel, "{image}"]

passes: [multiply_inputs_in_chunks]

engines:
  - name: fpu
    needs: [fpu]
    templates: [../kernels/fpu/*.tmpl]
    runtime: [../runtime/fpu.h, ../runtime/fixed_chunks.h, ../runtime/float_attention.h, ../runtime/rows.h]
    bindings:
      - name: float_depthwise
        kind: Conv
        summary: up to 8 channels at a time
        signatures: ["(float32, float32|float16|bfloat16, float32) -> float32"]
        layout: channels-last
        parser: fpu_depthwise
        template: depthwise.c.tmpl
      - name: float_conv
        kind: Conv
        summary: up to 8 channels by 2 pixels, any window and groups
        signatures: ["(float32, float32, float32) -> float32"]
        layout: channels-last
        parser: fpu_conv
        template: float_conv.c.tmpl
      - name: float_matmul
        kind: MatMul
        summary: up to 8 columns by 2 rows
        signatures: ["(float32, float32, float32) -> float32"]
        parser: fpu_matmul
        template: float_matmul.c.tmpl
      - &norm
        name: layer_norm
        kind: LayerNorm
        signatures: ["(float32, float32, float32) -> float32"]
        in_place: true
        parser: fpu_normalize
        template: fpu_normalize.c.tmpl
      - {<<: *norm, name: rms_norm, kind: RMSNorm, signatures: ["(float32, float32) -> float32"]}
      - name: short_softmax
        kind: QSoftmax
        summary: many rows of up to 24, along any axis
        signatures: ["(int8) -> int8"]
        parser: fpu_short_softmax
        template: short_softmax.c.tmpl
      - name: extreme
        kind: Reduce
        summary: the least or the greatest of a whole tensor
        signatures: ["(float32) -> float32"]
        parser: fpu_extreme
        template: extreme.c.tmpl
      - name: float_attention
        kind: Attention
        summary: 4 queries at a time, of one head or of a group
        signatures: ["(T: float32, T, T) -> T", "(T: float32, T, T, bool|float32) -> T"]
        parser: fpu_attention
        template: float_attention.c.tmpl
      - name: narrow_conv
        kind: Conv
        summary: as float_conv, on weights of 16 bits
        signatures: &narrow ["(float32, float16|bfloat16, float32) -> float32"]
        layout: channels-last
        parser: fpu_packed_conv
        template: float_conv.c.tmpl
      - name: narrow_matmul
        kind: MatMul
        summary: as float_matmul, on weights of 16 bits
        signatures: *narrow
        parser: fpu_packed_matmul
        template: float_matmul.c.tmpl
      - name: packed_conv
        kind: PackedConv
        summary: as float_conv, on weights of 2 to 8 bits that are unpacked in registers
        signatures: &packed ["(float32, int2|uint2|int4|uint4|int8|uint8, float32, any, float32) -> float32"]
        layout: channels-last
        parser: fpu_packed_conv
        template: float_conv.c.tmpl
      - name: packed_depthwise
        kind: PackedConv
        summary: as float_depthwise, on weights that are first unpacked to the scratch
        signatures: *packed
        layout: channels-last
        parser: fpu_packed_depthwise
        template: depthwise.c.tmpl
      - name: fixed_matmul
        kind: PackedMatMul
        summary: integer products of 8 columns, with inputs of 28 bits
        signatures: ["(float32, int4|uint4|int8|uint8, float32, int4|uint4|int8|uint8, float32) -> float32"]
        parser: dsp_fixed_matmul
        template: fixed_matmul.c.tmpl
      - name: packed_matmul
        kind: PackedMatMul
        summary: as float_matmul, on weights of 2 to 8 bits that are unpacked in registers
        signatures: *packed
        parser: fpu_packed_matmul
        template: float_matmul.c.tmpl
      - name: quantize
        kind: Elementwise
        summary: chains that end by quantising, along the longest rows
        signatures: ["(int8|uint8|int16|int32|float32...) -> int8|uint8|int16"]
        in_place: true
        parser: fpu_quantize
        template: fpu_map.c.tmpl
      - name: dequantize
        kind: Elementwise
        summary: chains that begin by dequantising, along the longest rows
        signatures: ["(int8|uint8|int16) -> float32"]
        parser: fpu_map
        template: fpu_map.c.tmpl
      - name: float_map
        kind: Elementwise
        summary: other chains of floats, in batches of up to 8 elements
        signatures: ["(int8|uint8|int16|int32|float32...) -> float32"]
        in_place: true
        parser: fpu_map
        template: fpu_map.c.tmpl
      - name: integer_map
        kind: Elementwise
        summary: short chains of integers, in batches of up to 8 elements
        signatures: ["(int8|uint8|int16|int32...) -> int8|uint8|int16|int32"]
        in_place: true
        parser: fpu_integer_map
        template: fpu_map.c.tmpl
      - name: expert_matmul
        kind: ExpertMatMul
        summary: 4 columns at a time, on the chosen expert's weights where they lie
        signatures: ["(float32, int64, float32) -> float32"]
        parser: fpu_experts
        template: experts.c.tmpl
      - name: filter_bank
        kind: FilterBank
        summary: 4 rows at a time, over only the weights of each band
        signatures: ["(float32) -> float32"]
        parser: fpu_filter_bank
        template: filter_bank.c.tmpl
      - &fft
        name: fft
        kind: Fourier
        summary: real signals, in passes of up to 10 points; the window and the bins are part of the first and last
        signatures: ["(float32, float32) -> float32"]
        parser: fpu_fft
        template: fpu_fft.c.tmpl
      - {<<: *fft, name: power_spectrum, kind: PowerSpectrum}

  - name: dsp
    needs: [unaligned]
    templates: [../kernels/common/*.tmpl, ../kernels/dsp/*.tmpl]
    runtime: [../runtime/dsp.h, ../runtime/dsp_transformer.h]
    bindings:
      - name: depthwise
        kind: QConv
        summary: 3x3 with a channel's weights in registers, and any other window
        signatures: ["(T: int8|int16, int8, int32) -> T"]
        layout: channels-last
        offsets: true
        tune: conv
        parser: dsp_depthwise
        template: dsp_depthwise.c.tmpl
      - name: dense
        kind: QConv
        summary: up to 8 channels by 1 pixel
        signatures: ["(int8, int8, int32) -> int8", "(int8|int16, int8, int32) -> int16|int32"]
        constraints:
          - {require: "eq (slice (index .Outputs 0).Shape 2).Size 1", otherwise: it has more than one pixel}
        layout: channels-last
        offsets: true
        tune: conv
        parser: dsp_conv
        template: dsp_conv.c.tmpl
      - &winograd
        name: winograd
        kind: QConv
        summary: up to 4 rows at once with half of the multiplications, where that is worth its flash
        signatures: ["(int8, int8, int32) -> int8"]
        layout: channels-last
        offsets: true
        lavish: true
        parser: dsp_winograd
        template: dsp_winograd.c.tmpl
      - <<: *winograd
        name: lean_winograd
        summary: the same with weights that are transformed at run time, for less flash and more scratch
        parser: dsp_lean_winograd
      - name: conv
        kind: QConv
        summary: 2 channels by 3 pixels or 4 by 2, any window and groups
        signatures: ["(T: int8|int16, int8, int32) -> T", "(int8|int16, int8, int32) -> int32"]
        layout: channels-last
        offsets: true
        tune: conv
        parser: dsp_conv
        template: dsp_conv.c.tmpl
      - name: matmul
        kind: QMatMul
        summary: 2 columns by 3 rows, packed at run time
        signatures: ["(int8, int8, int8, int8) -> int8"]
        parser: dsp_matmul
        template: dsp_matmul.c.tmpl
      - name: mul
        kind: QMul
        signatures: ["(int8, int8) -> int8"]
        in_place: true
        parser: dsp_mul
        template: dsp_mul.c.tmpl
      - name: lookup
        kind: Lookup
        signatures: ["(int8|uint8, T: int8|uint8) -> T"]
        in_place: true
        parser: dsp_move
        template: dsp_move.c.tmpl
      - name: copy
        kind: Elementwise
        summary: changes of layout, along the longest rows
        signatures: ["(T: int8|uint8|int16|float16|float32) -> T"]
        constraints: [{require: 'eq (last .Op.Program).Op "arg"', otherwise: it is no copy}]
        in_place: true
        parser: dsp_move
        template: dsp_move.c.tmpl
      - name: concat
        kind: Concat
        summary: a row at a time
        signatures: ["(T: int8|uint8|int16|float16|float32...) -> T"]
        template: concat_rows.c.tmpl
      - name: add
        kind: QAdd
        signatures: ["(int8, int8) -> int8"]
        in_place: true
        template: dsp_add.c.tmpl
      - name: small_max_pool
        kind: MaxPool
        summary: up to 9 taps with no padding, a row at a time
        signatures: ["(int8) -> int8"]
        layout: channels-last
        parser: small_pool
        template: dsp_small_pool.c.tmpl
      - name: max_pool
        kind: MaxPool
        summary: 4 channels at a time
        signatures: ["(int8) -> int8"]
        layout: channels-last
        parser: pool
        template: dsp_pool.c.tmpl
      - name: average_pool
        kind: QAveragePool
        summary: 4 channels at a time
        signatures: ["(int8) -> int8"]
        layout: channels-last
        parser: pool
        template: dsp_pool.c.tmpl
      - name: add16
        kind: QAdd
        signatures: ["(int16, int16) -> int16"]
        in_place: true
        parser: dsp_add16
        template: dsp_add16.c.tmpl
      - &pool16
        name: max_pool16
        kind: MaxPool
        summary: 4 channels at a time
        signatures: ["(int16) -> int16"]
        layout: channels-last
        parser: pool
        template: dsp_pool16.c.tmpl
      - {<<: *pool16, name: average_pool16, kind: QAveragePool}
      - name: softmax
        kind: QSoftmax
        signatures: ["(int8) -> int8"]
        in_place: true
        parser: softmax
        template: dsp_softmax.c.tmpl
      - name: qattention
        kind: QAttention
        summary: 3 rows by 2 keys, staged as int16
        signatures: ["(int8, int8, int8) -> int8", "(int8, int8, int8, bool) -> int8"]
        parser: dsp_qattention
        template: qattention_tiles.c.tmpl
      - name: qnorm
        kind: QNorm
        signatures: ["(int8, int32, int32) -> int8"]
        in_place: true
        parser: dsp_qnorm
        template: qnorm_runs.c.tmpl
      - name: recenter
        kind: Recenter
        summary: where uint8 tensors enter or leave the int8 kernels
        signatures: ["(int8|uint8) -> int8|uint8"]
        in_place: true
        template: dsp_recenter.c.tmpl
