package targets_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

const fullManifest = `version: 1
name: chip
cores: 4
least_work: 8
memories:
  - &flash {name: flash, origin: 0x1000, size: 1M}
  - {<<: *flash, name: ram, size: 64 KiB}
  - {name: L1, role: scratchpad, size: 4K, double_buffer: true, section: .l1}
  - {name: L3, role: external, size: 8M, origin: 0x80000000}
toolchain: {compiler: cc, flags: [-O2, "-I{target}"], libraries: [-lm]}
board: {omit: [hosted.c], defines: [A=1], stack: 2K}
run: {command: [emulator, "{image}"]}
operators:
  - {name: com.example.Repeat, attributes: {times: 2}, outputs: [{type: float32, shape: "prepend .X.Shape 2"}]}
engines:
  - name: unit
    bindings:
      - name: product
        kind: MatMul
        signatures: ["(T: any float, T, float32|int8) -> T", "(any...) -> any"]
        constraints: [{require: not .Op.Epilogue, otherwise: it has an activation}]
        layout: row-major
        layout_need: dense
        scratch: mul 4 (last .Tile)
        splits: [{axis: 0, granule: 2}, {axis: 1, static: true}]
        pack: [{name: w, with: panels, input: 1, axes: [1, 0], lanes: 4}]
        code: "{{.Y.Name}} = {{.X.Load 0 0}} + {{.Packed.w.Name}} + scratch;"
`

// boardManifest has the keys of a physical board. Any file whose name ends in .ld makes it bare metal.
const boardManifest = `version: 1
name: board
memories: [{name: flash, size: 1M}, {name: ram, origin: 0x20000000, size: 8K}]
toolchain: {paths: {SDK_DIR: ../sdk}, includes: [., "{SDK_DIR}/include"], libraries: ["-L{SDK_DIR}", -lnpu]}
board: {files: [link.ld], omit: [hosted.c], counter: cycles, loop_cycles: 3.5, noise: 2}
run:
  flash: [./flash, "{port}", "{image}"]
  serial: {port: /dev/ttyACM0, baud: 921600}
  exclusive: bench
`

// hardwareManifest has the keys of accelerators and of outer memories that npuManifest lacks.
const hardwareManifest = `version: 1
name: chip
memories:
  - {name: ram, size: 400}
  - {name: L1, role: scratchpad, size: 256}
  - {name: W, role: weights, engine: unit, size: 512, origin: 0x1000}
  - {name: L3, role: external, staged: true, double_buffer: true}
  - {name: rom, role: constants, staged: true}
operators: [{name: com.example.Run, blobs: [code]}]
engines:
  - name: npu
    regions: {max_inputs: 1, max_outputs: 1, max_scratch: 1K, max_weights: 1K, max_stream: 64, stream: {tool: [npuc]}, code: ";"}
    bindings:
      - name: conv
        kind: QConv
        signatures: ["(any...) -> int8"]
        rounding: tflite
        pack: [{name: m, with: tflite_multipliers}, {name: s, with: tflite_shifts}]
  - name: unit
    bindings: [{name: product, kind: MatMul, signatures: ["(any...) -> any"], one_core: true, code: "x; x1; y;"}]
`

// runsTool reports whether compiling would start a program, which a fuzzer must not choose.
func runsTool(p *targets.Platform) bool {
	return slices.ContainsFunc(p.Engines, func(e *targets.Engine) bool { return e.Regions != nil && e.Regions.Stream.Tool != nil })
}

// FuzzManifest loads a target.yaml and, if that is accepted, compiles a small model for it.
func FuzzManifest(f *testing.F) {
	withoutTool := strings.NewReplacer("{tool: [npuc]}", "{template: stream.tmpl}", "name: npu", "name: npu\n    templates: [stream.tmpl]")
	for _, seed := range []string{
		manifest, fullManifest, boardManifest, npuManifest, hardwareManifest, withoutTool.Replace(hardwareManifest),
	} {
		if _, err := load(seed); err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Add(strings.NewReplacer("flash: [", "command: [", "/dev/ttyACM0", "pty").Replace(boardManifest))
	f.Fuzz(func(t *testing.T, text string) {
		platform, err := load(text)
		var deployment *deployer.Deployment
		if err == nil && runsTool(platform) {
			return
		} else if err == nil {
			deployment, err = deployer.Deploy(denseAndSoftmax(), deployer.Options{Target: platform})
		}
		if err == nil {
			_, err = deployer.NewProject(deployment)
		}
		if err != nil && strings.Contains(err.Error(), "internal error") && !strings.Contains(text, "internal error") {
			t.Error(err)
		}
	})
}

func denseAndSoftmax() *parser.Model {
	var b layers.Builder
	x, w := b.Input("x", tensor.Float32, tensor.Shape{4, 8}), tensor.New(tensor.Float32, tensor.Shape{8, 8})
	port := func(name string) []ports.Port {
		return []ports.Port{{Name: name, Slots: []ports.Slot{{Type: x.Type, Shape: x.Shape}}}}
	}
	y := b.One(layers.Softmax{Axis: 1}, b.MatMul(x, layers.NewLiteral(w)))
	return &parser.Model{Graph: b.Finish(y), Inputs: port("x"), Outputs: port("y")}
}
