# Three kernels that are all right. Two waste a time that no noise can hide.
version: 1
name: chip

run:
  identify: [echo, a, chip]

engines:
  - name: rivals
    templates: [wasteful.tmpl]
    bindings:
      - name: slow
        kind: Softmax
        signatures: ["(float32) -> float32"]
        tune: softmax
        code: '{{template "wasteful" dict "Call" . "Turns" 1000000}}'
      - name: fast
        kind: Softmax
        signatures: ["(float32) -> float32"]
        tune: softmax
        scratch: 65536
        code: '(void)scratch; {{template "wasteful" dict "Call" . "Turns" 0}}'
      - name: slower
        kind: Softmax
        signatures: ["(float32) -> float32"]
        tune: softmax
        code: '{{template "wasteful" dict "Call" . "Turns" 2000000}}'
      - name: other_layout
        kind: Softmax
        signatures: ["(float32) -> float32"]
        layout: row-major
        layout_need: dense
        tune: softmax
        code: '{{template "wasteful" dict "Call" . "Turns" 0}}'
