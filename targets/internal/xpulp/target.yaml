version: 1
name: xpulp

engines:
  - name: xpulp
    templates: [kernels/*.tmpl]
    runtime: [xpulp.h]
    bindings:
      - name: xpulp_depthwise
        kind: QConv
        summary: a channel at a time, with its weights in registers
        signatures: ["(int8, int8, int32) -> int8|int32"]
        offsets: true
        parser: depthwise
        template: xpulp_depthwise.c.tmpl
      - name: xpulp_conv
        kind: QConv
        summary: four pixels by four channels, four products an instruction
        signatures: ["(int8, int8, int32) -> int8|int32"]
        offsets: true
        parser: conv
        template: xpulp_conv.c.tmpl
      - name: xpulp_matmul
        kind: QMatMul
        summary: four rows by four columns, packed at run time
        signatures: ["(A: int8|uint8, B: int8|uint8, A, B) -> int8|uint8|int32"]
        parser: matmul
        template: xpulp_matmul.c.tmpl
