version: 1
name: drivers
memories: [{name: flash}, {name: ram}, {name: W, role: weights, engine: npu, size: 4K, origin: 0x30000000}]
engines:
  - name: npu
    templates: [load.tmpl]
    runtime: [driver.h]
    start: |
      if (smelt_broken()) {{.Fail "device"}}
      smelt_say("+npu");
    stop: smelt_say("-npu");
    bindings:
      - name: add
        kind: Elementwise
        signatures: ["(float32, float32) -> float32"]
        code: |
          if (smelt_broken()) {{.Fail "device"}}
          y[0] = x[0] + x1[0];
  - name: bus
    start: smelt_say("+bus");
    stop: smelt_say("-bus");
