# An int8 NPU that runs whole subgraphs from a command stream, in YAML and C alone. docs/tutorial.md walks through it.
version: 1
name: npu
description: An int8 NPU with a command stream, 256 KiB for its weights and TFLite's rounding, modelled in C

memories:
  - {name: flash}
  - {name: ram}
  - {name: WMEM, role: weights, engine: npu, size: 256K}

engines:
  - name: npu
    templates: [commands.tmpl]
    runtime: [driver.h, model.h]
    start: if (smelt_npu_open() != 0) {{.Fail "device"}}
    stop: smelt_npu_close();

    regions:
      # The NPU has eight base registers: for the weights, the scratch, and these.
      max_inputs: 3
      max_outputs: 3
      stream: {template: commands.tmpl}
      code: |
        const void *const bases[SMELT_NPU_BASES] = { {{- join ", " .Op.Bases -}} };
        if (smelt_npu_run(stream, {{len .Op.Stream}}, bases) != 0) {{.Fail "device"}}

    # These only say what the NPU accepts. commands.tmpl has a template of the same name for each.
    bindings:
      - name: conv
        kind: QConv
        signatures: ["(int8, int8, int32) -> int8"]
        constraints:
          - {require: eq .Op.Groups 1, otherwise: it has groups}
          - &symmetric {require: not (compact .Op.WeightZeros), otherwise: the weights are not symmetric}
          - &image {require: le .Y.Rank 4, otherwise: the NPU's tensors have at most four axes}
        layout: channels-last
        layout_need: preferred
        rounding: tflite
        pack: &filters
          - {name: filters, with: reorder}
          - &bias {name: bias, with: reorder, input: 2}
          - &multipliers {name: multipliers, with: tflite_multipliers}
          - &shifts {name: shifts, with: tflite_shifts}
      - name: depthwise
        kind: QConv
        signatures: ["(int8, int8, int32) -> int8"]
        constraints:
          - {require: eq .Op.Groups (index .X.Shape 1), otherwise: it is not depthwise}
          - *symmetric
          - *image
        layout: channels-last
        layout_need: preferred
        rounding: tflite
        pack: *filters
      - name: dense
        kind: QDense
        signatures: ["(int8, int8, int32) -> int8"]
        constraints: [*symmetric]
        rounding: tflite
        pack: [{name: filters, with: reorder, axes: [1, 0]}, *bias, *multipliers, *shifts]
      - name: add
        kind: QAdd
        signatures: ["(int8, int8) -> int8"]
        constraints:
          - {require: eq .X.Rank (.In 1).Rank, otherwise: its operands differ in rank}
          - *image
        rounding: tflite
      - name: max_pool
        kind: MaxPool
        signatures: ["(int8) -> int8"]
        constraints: [*image]
        layout: channels-last
        layout_need: preferred
      - name: average_pool
        kind: QAveragePool
        signatures: ["(int8) -> int8"]
        constraints:
          - require: not (and .Op.CountPads (or (compact .Op.Before) (compact .Op.After)))
            otherwise: the NPU never counts padding
          - require: or (.Op.KeepsScale .X.Shape .Y.Shape) (eq (len .Op.Requant.Multipliers) 1)
            otherwise: it changes the scale, and its windows differ in size
          - *image
        layout: channels-last
        layout_need: preferred
        rounding: tflite
