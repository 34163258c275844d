version: 1
name: cuda
description: CUDA C++ for NVIDIA GPUs of compute capability 7.5 and later
extends: generic

device:
  name: an NVIDIA GPU
  files: [/dev/nvidiactl, /dev/dxg]
  simulator: cuda-sim
  suffix: .cu
  qualifier: __attribute__((unused)) __host__ __device__
  block: 128
  threads: 1048576
  multiprocessors: 108 # as on an A100
  align: 128
  native_flags: [-arch=native]

toolchain:
  compiler: nvcc
  compiler_package: ""
  cpu_flags: [-arch=sm_80]
  flags: [-O2]
  libraries: []
  strict_flags: [-Werror, all-warnings, -Xcompiler, "-Wall,-Wextra,-Werror"]
  probe: [--dryrun, -x, cu, -c, /dev/null]

run:
  identify: [nvidia-smi, --query-gpu=name, "--format=csv,noheader"]

board:
  files: [../board/CMakeLists.txt.tmpl]
  stack: 1M

engines:
  # The parsers are in tilings.go. Each takes a layer if it expects to be faster than those after it.
  - name: products
    templates: [../products/*.tmpl]
    bindings:
      - &depthwise
        name: depthwise
        kind: Conv
        summary: a thread for each few channels of a position; also for causal convolutions
        signatures: &floats
          - "(T: float32|float16|bfloat16, T, T, any...) -> any"
          - "(float32, float16|bfloat16, float32, any...) -> any"
        layout: channels-last
        layout_need: preferred
        parser: depthwise
        template: depthwise.cu.tmpl
      - <<: *depthwise
        name: qdepthwise
        kind: QConv
        signatures: &bytes ["(int8|uint8, int8|uint8, int32) -> any integer"]
        offsets: true

      - &matmul
        name: matmul_vector
        kind: MatMul
        signatures: *floats
        parser: vector
        template: product.cu.tmpl
        tune: product
      - {<<: *matmul, name: matmul_tensor_128, parser: tensor_128}
      - {<<: *matmul, name: matmul_tensor_64, parser: tensor_64}
      - {<<: *matmul, name: matmul_tensor_32, parser: tensor_32}
      - {<<: *matmul, name: matmul_tensor_16, parser: tensor_16}
      - &narrow_matmul
        <<: *matmul
        name: narrow_matmul_tensor_128
        signatures: &narrow ["(float32, float16|bfloat16, float32, any...) -> any"]
        parser: packed_128
      - {<<: *narrow_matmul, name: narrow_matmul_tensor_64, parser: packed_64}
      - {<<: *narrow_matmul, name: narrow_matmul_tensor_32, parser: packed_32}
      - {<<: *matmul, name: matmul_tiles_128, parser: tiles_128}
      - {<<: *matmul, name: matmul_tiles_64, parser: tiles_64}
      - {<<: *matmul, name: matmul_tiles_32, parser: tiles_32}
      - {<<: *matmul, name: matmul_tiles_16, parser: tiles_16}
      - {<<: *matmul, name: matmul_naive, parser: naive}

      - &conv
        name: conv_vector
        kind: Conv
        signatures: *floats
        layout: channels-last
        layout_need: preferred
        parser: vector
        template: product.cu.tmpl
        tune: product
      - {<<: *conv, name: conv_tensor_128, parser: tensor_128}
      - {<<: *conv, name: conv_tensor_64, parser: tensor_64}
      - {<<: *conv, name: conv_tensor_32, parser: tensor_32}
      - {<<: *conv, name: conv_tensor_16, parser: tensor_16}
      - {<<: *conv, name: narrow_conv_tensor_64, signatures: *narrow, parser: packed_64}
      - {<<: *conv, name: narrow_conv_tensor_32, signatures: *narrow, parser: packed_32}
      - {<<: *conv, name: conv_tiles_128, parser: tiles_128}
      - {<<: *conv, name: conv_tiles_64, parser: tiles_64}
      - {<<: *conv, name: conv_tiles_32, parser: tiles_32}
      - {<<: *conv, name: conv_tiles_16, parser: tiles_16}
      - {<<: *conv, name: conv_naive, parser: naive}

      - &conv_transpose
        name: conv_transpose_tensor_64
        kind: ConvTranspose
        signatures: *floats
        layout: channels-last
        layout_need: preferred
        parser: tensor_64
        template: product.cu.tmpl
        tune: product
      - {<<: *conv_transpose, name: conv_transpose_tensor_32, parser: tensor_32}
      - {<<: *conv_transpose, name: conv_transpose_tensor_16, parser: tensor_16}
      - {<<: *conv_transpose, name: conv_transpose_tiles_64, parser: tiles_64}
      - {<<: *conv_transpose, name: conv_transpose_tiles_32, parser: tiles_32}
      - {<<: *conv_transpose, name: conv_transpose_tiles_16, parser: tiles_16}
      - {<<: *conv_transpose, name: conv_transpose_naive, parser: naive}

      - &qconv
        name: qconv_tensor_128
        kind: QConv
        signatures: *bytes
        layout: channels-last
        layout_need: preferred
        offsets: true
        pack: [{name: bias, with: folded_bias}]
        parser: tensor_128
        template: product.cu.tmpl
        tune: product
      - {<<: *qconv, name: qconv_tensor_64, parser: tensor_64}
      - {<<: *qconv, name: qconv_tensor_32, parser: tensor_32}
      - {<<: *qconv, name: qconv_tensor_16, parser: tensor_16}

      - name: qconv_int16_vector
        kind: QConv
        summary: int16 inputs, as in a recurrent cell
        signatures: ["(int16, int8|uint8, int32) -> any integer"]
        layout: channels-last
        layout_need: preferred
        offsets: true
        parser: halfwords
        template: product.cu.tmpl

      - &qmatmul
        name: qmatmul_tensor_128
        kind: QMatMul
        signatures: ["(A: int8|uint8, B: int8|uint8, A, B) -> any integer"]
        parser: tensor_128
        template: product.cu.tmpl
        tune: product
      - {<<: *qmatmul, name: qmatmul_tensor_64, parser: tensor_64}
      - {<<: *qmatmul, name: qmatmul_tensor_32, parser: tensor_32}
      - {<<: *qmatmul, name: qmatmul_tensor_16, parser: tensor_16}

      - &packed_matmul
        name: packed_matmul_vector
        kind: PackedMatMul
        signatures: &packed ["(T: float32|float16|bfloat16, int2|uint2|int4|uint4|int8|uint8, T, any, T) -> any"]
        parser: vector
        template: product.cu.tmpl
        tune: product
      - {<<: *packed_matmul, name: packed_matmul_tensor_128, parser: packed_128}
      - {<<: *packed_matmul, name: packed_matmul_tensor_64, parser: packed_64}
      - {<<: *packed_matmul, name: packed_matmul_tensor_32, parser: packed_32}
      - {<<: *packed_matmul, name: packed_matmul_tiles_128, parser: tiles_128}
      - {<<: *packed_matmul, name: packed_matmul_tiles_64, parser: tiles_64}
      - {<<: *packed_matmul, name: packed_matmul_tiles_32, parser: tiles_32}
      - {<<: *packed_matmul, name: packed_matmul_tiles_16, parser: tiles_16}

      - &packed_conv
        name: packed_conv_vector
        kind: PackedConv
        signatures: *packed
        layout: channels-last
        layout_need: preferred
        parser: vector
        template: product.cu.tmpl
        tune: product
      - {<<: *packed_conv, name: packed_conv_tensor_64, parser: packed_64}
      - {<<: *packed_conv, name: packed_conv_tensor_32, parser: packed_32}
      - {<<: *packed_conv, name: packed_conv_tiles_64, parser: tiles_64}
      - {<<: *packed_conv, name: packed_conv_tiles_32, parser: tiles_32}
      - {<<: *packed_conv, name: packed_conv_tiles_16, parser: tiles_16}

      - &packed_conv_transpose
        name: packed_conv_transpose_tiles_64
        kind: PackedConvTranspose
        signatures: *packed
        layout: channels-last
        layout_need: preferred
        parser: tiles_64
        template: product.cu.tmpl
        tune: product
      - {<<: *packed_conv_transpose, name: packed_conv_transpose_tiles_32, parser: tiles_32}
      - {<<: *packed_conv_transpose, name: packed_conv_transpose_tiles_16, parser: tiles_16}

  - name: cuda
    templates: [../host/*.tmpl, ../kernels/*.tmpl]
    runtime: [../runtime/*.h]
    bindings:

      # Element-wise layers
      - name: elementwise_tiles
        kind: Elementwise
        summary: transposes inputs in tiles of shared memory
        signatures: ["(any...) -> any"]
        in_place: true
        parser: transposition
        template: tiles.cu.tmpl
      - name: elementwise_runs
        kind: Elementwise
        summary: a whole chain on up to 16 bytes for each thread
        signatures: ["(any...) -> any"]
        in_place: true
        parser: runs
        template: runs.cu.tmpl
      - name: qadd_runs
        kind: QAdd
        signatures: ["(int8|uint8, int8|uint8) -> any integer"]
        in_place: true
        parser: runs
        template: runs.cu.tmpl
      - name: qmul_runs
        kind: QMul
        signatures: ["(int8|uint8, int8|uint8) -> any integer"]
        in_place: true
        parser: runs
        template: runs.cu.tmpl
      - name: lookup_runs
        kind: Lookup
        signatures: ["(int8|uint8, T) -> T"]
        in_place: true
        parser: runs
        template: runs.cu.tmpl
      - name: qgates_units
        kind: QGates
        summary: a thread for each unit of a recurrent cell
        signatures: ["(int16, int16) -> int16", "(int16, int16, int16|int32) -> int16|int32"]
        parser: qgates
        template: qgates_units.cu.tmpl
      - name: rotary_runs
        kind: RotaryEmbedding
        summary: a thread turns a run of pairs
        signatures: ["(T: float32|float16|bfloat16, T, T) -> T"]
        in_place: true
        parser: rotary
        template: rotary_runs.cu.tmpl
      - name: gather_runs
        kind: Gather
        summary: rows in runs of up to 16 bytes, also of packed tables
        signatures: ["(T, int32|int64) -> T"]
        parser: gather
        template: gather_runs.cu.tmpl

      # A team of threads for each row or window
      - name: softmax_teams
        kind: Softmax
        summary: one pass over memory, if the row fits the team's registers
        signatures: ["(T: float32|float16|bfloat16) -> T"]
        in_place: true
        parser: rows
        template: softmax_teams.cu.tmpl
      - name: qsoftmax_teams
        kind: QSoftmax
        signatures: ["(int8|uint8) -> any integer"]
        in_place: true
        parser: qsoftmax
        template: qsoftmax_teams.cu.tmpl
      - name: layer_norm_teams
        kind: LayerNorm
        signatures: ["(T: float32|float16|bfloat16, T, T) -> T"]
        in_place: true
        parser: rows
        template: normalize_teams.cu.tmpl
      - name: rms_norm_teams
        kind: RMSNorm
        signatures: ["(T: float32|float16|bfloat16, T) -> T"]
        in_place: true
        parser: rows
        template: normalize_teams.cu.tmpl
      - name: qnorm_teams
        kind: QNorm
        signatures: ["(int8, int32, int32) -> int8"]
        in_place: true
        parser: rows
        template: qnorm_teams.cu.tmpl
      - name: reduce_teams
        kind: Reduce
        summary: shuffles within warps, and shared memory between them
        signatures: ["(T) -> T"]
        parser: rows
        template: reduce_teams.cu.tmpl
      - name: arg_reduce_teams
        kind: ArgReduce
        signatures: ["(any) -> int64"]
        parser: rows
        template: arg_reduce_teams.cu.tmpl
      - name: max_pool_teams
        kind: MaxPool
        summary: runs of channels; several threads share a large window
        signatures: ["(T) -> T"]
        parser: pool
        template: pool_teams.cu.tmpl
      - name: average_pool_teams
        kind: AveragePool
        signatures: ["(T: any float) -> T"]
        parser: pool
        template: pool_teams.cu.tmpl
      - name: qaverage_pool_teams
        kind: QAveragePool
        signatures: ["(int8|uint8) -> any integer"]
        parser: pool
        template: pool_teams.cu.tmpl

      # Attention, with an online softmax
      - name: attention_tensor
        kind: Attention
        summary: 64 queries by 64 keys on tensor cores
        signatures: ["(T: float16|bfloat16, T, T) -> T", "(T: float16|bfloat16, T, T, bool|any float) -> T"]
        parser: attention_tensor
        template: attention_tensor.cu.tmpl
      - name: attention_tiles
        kind: Attention
        summary: 32 queries by 64 keys in shared memory
        signatures: &attention
          - "(T: float32|float16|bfloat16, T, T) -> T"
          - "(T: float32|float16|bfloat16, T, T, bool|any float) -> T"
        parser: attention_tiles
        template: attention_tiles.cu.tmpl
      - name: attention_rows
        kind: Attention
        summary: a block for each query, whose teams share the keys
        signatures: *attention
        parser: attention_rows
        template: attention_rows.cu.tmpl
      - name: qattention_rows
        kind: QAttention
        summary: a block for each query, with its scores in shared memory
        signatures: ["(int8, int8, int8) -> int8", "(int8, int8, int8, bool) -> int8"]
        parser: qattention_rows
        template: qattention_rows.cu.tmpl

      # Layers that have no footprint
      - name: scatter_chunks
        kind: ScatterElements
        summary: a thread for each chunk of a row, in place where the data is not read again
        signatures: ["(T, int32|int64, T) -> T"]
        parser: scatter
        template: scatter_chunks.cu.tmpl
      - name: top_rows
        kind: Sort
        summary: a block for each list, which elects its first few rows
        signatures: ["(any) -> int32"]
        parser: top_rows
        template: top_rows.cu.tmpl
      - name: sort_ranks
        kind: Sort
        summary: a thread for each row, which counts those before it
        signatures: ["(any) -> int32"]
        parser: ranks
        template: sort_ranks.cu.tmpl
      - name: non_zero_together
        kind: NonZero
        signatures: ["(bool) -> (int64, int64)"]
        parser: team
        template: non_zero_together.cu.tmpl
      - name: suppress_together
        kind: NonMaxSuppression
        signatures: ["(float32, float32, int64, float32, float32) -> (int64, int64)"]
        scratch: max 1 (index .X.Shape 1)
        parser: suppression
        template: suppress_together.cu.tmpl
      - name: compact_apart
        kind: Compact
        signatures: ["(T) -> T"]
        parser: compact
        template: compact_apart.cu.tmpl
      - name: random_together
        kind: Random
        signatures: ["() -> float32|float64"]
        layout: row-major
        layout_need: dense
        parser: team
        template: random_together.cu.tmpl
