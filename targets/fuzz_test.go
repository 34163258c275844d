package targets_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/fuzztest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/targets/simd"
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
  - {name: ram, size: 2K}
  - {name: L1, role: scratchpad, size: 256, bytes_per_cycle: 8}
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

// coreManifest has the keys of a microcontroller's core.
const coreManifest = `version: 1
name: core
extends: cortex-m4
description: A core
dual_issue: true
alignment: 8
memories: [{name: flash, size: 64K}, {name: ram, origin: 0x20000000, size: 8K}]
timing:
  core: cortex-m4
  clock_mhz: 120
  flash: {wait_states: 3, line: 8, cache_line: 32, instruction_cache: 1K, data_cache: 256, prefetch: true}
toolchain: {cpu_flags: [-mcpu=cortex-m4], link_flags: [-s], compiler_package: a, library_package: b, library_compiler: [gcc]}
run: {command: [emulator, "{image}"], package: c, identify: [uname]}
passes: []
engines:
  - name: unit
    needs: [fpu, unaligned]
    bindings:
      - {name: a, summary: b, kind: QConv, signatures: ["(any...) -> int8"], lavish: true, tune: c, offsets: true, code: "x; y;"}
      - {name: d, kind: Softmax, signatures: ["(T: any) -> T"], in_place: true, splits: [{axis: -1, whole: true}], code: "y;"}
`

const vectorManifest = `version: 1
name: vectors
extends: vector-c
cores: 4
default_cores: 2
vector:
  {lanes: 8, registers: 16, dot_product: int8, input_flip: 128, small_quads: false, multiplies_by_lane: true,
   matrix_product: false, own_products: false, register_bits: 128, own_registers: true}
bfloat16: {cpu_flags: [-mbf16], command: [emulator, "{image}"]}
engines: [{name: unit, needs: [vector]}]
`

const deviceManifest = `version: 1
name: gpu
extends: cuda
device:
  {block: 64, threads: 4096, multiprocessors: 8, native_flags: [-arch=native], align: 128, suffix: .cu, qualifier: q,
   name: GPU, files: [/dev/gpu], simulator: cuda-sim}
toolchain: {source_flags: [-x, cu], strict_flags: [-Werror], probe: [--version]}
`

// seedManifests also returns the files that they name.
func seedManifests(t testing.TB) (seeds []string, files fstest.MapFS) {
	withoutTool := strings.NewReplacer("{tool: [npuc]}", "{template: stream.tmpl}", "name: npu", "name: npu\n    templates: [stream.tmpl]")
	seeds = []string{
		manifest, fullManifest, boardManifest, npuManifest, hardwareManifest, withoutTool.Replace(hardwareManifest),
		strings.NewReplacer("flash: [", "command: [", "/dev/ttyACM0", "pty").Replace(boardManifest),
		coreManifest, vectorManifest, deviceManifest,
	}
	files = fstest.MapFS{
		"rows.tmpl": {Data: []byte("{{.X.Name}};")}, "link.ld": {},
		"stream.tmpl": {Data: []byte("{{range .Layers}}uint8 {{.X.Base}} {{.Y.Offset}}\n{{end}}")},
	}
	for _, example := range []string{"npu", "three-level", "serial"} {
		paths, _ := filepath.Glob(filepath.Join(testenv.Root(), "examples", example, "*"))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if files[filepath.Base(path)] = (&fstest.MapFile{Data: text}); filepath.Base(path) == targets.ManifestName {
				seeds = append(seeds, string(text))
			}
		}
	}
	return seeds, files
}

func TestSeedsHaveEveryKey(t *testing.T) {
	seeds, _ := seedManifests(t)
	listed, err := os.ReadFile("../tests/promises/manifest.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range regexp.MustCompile(`\.(\w+)`).FindAllSubmatch(listed, -1) {
		isForGo := slices.Contains([]string{"yaml", "parser", "packer"}, string(key[1]))
		if !isForGo && !strings.Contains(strings.Join(seeds, ""), string(key[1])+":") {
			t.Errorf("no seed of FuzzManifest has the key %s", key[1])
		}
	}
}

// FuzzManifest edits the tree of a target.yaml and loads it. If that is accepted, it compiles a small model for it.
func FuzzManifest(f *testing.F) {
	seeds, files := seedManifests(f)
	var donors []*yaml.Node
	for i, seed := range seeds {
		if _, err := loadAmong(files, seed); err != nil {
			f.Fatal(err)
		}
		donors = append(donors, mappingsOf(parsed(seed))...)
		f.Add(seed, []byte{}, uint8(0))
		f.Add(seed, []byte{byte(i), 0, 1, 2}, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, edits []byte, options uint8) {
		err := compileFor(files, edited(text, edits, donors), options)
		// The manifest's own templates may fail in any way.
		if err != nil && !mistake.In(err) && fuzztest.Fault.MatchString(err.Error()) && !fuzztest.Fault.MatchString(text) {
			t.Error(err)
		}
	})
}

// loadAmong extends only built-in targets, so that a fuzzer names no folder.
func loadAmong(files fstest.MapFS, text string) (*targets.Platform, error) {
	files = maps.Clone(files)
	files[targets.ManifestName] = &fstest.MapFile{Data: []byte(text)}
	family := targets.Family{Files: files, Folder: "100% chip", VectorKernels: simd.Kernels}
	return family.Load(".", func(name string) (*targets.Platform, error) {
		if !slices.Contains(builtin.Names(), name) {
			name = "generic"
		}
		return builtin.Lookup(name)
	})
}

// runsTool reports whether compiling would start a program, which a fuzzer must not choose.
func runsTool(p *targets.Platform) bool {
	return slices.ContainsFunc(p.Engines, func(e *targets.Engine) bool { return e.Regions != nil && e.Regions.Stream.Tool != nil })
}

func compileFor(files fstest.MapFS, text string, options uint8) error {
	platform, err := loadAmong(files, text)
	if err != nil || runsTool(platform) {
		return err
	}
	o := deployer.Options{Target: platform, Optimize: fuzztest.Pick([]string{"speed", "ram", "flash"}, int(options/3))}
	var deployment *deployer.Deployment
	if form := fuzztest.Pick([]string{"", "int8", "float"}, int(options)); form == "" {
		deployment, err = deployer.Deploy(denseAndSoftmax(), o)
	} else if model, loadErr := deployer.Load(filepath.Join(testenv.Root(), "examples/digits", form, "model.onnx")); loadErr != nil {
		panic(loadErr)
	} else {
		deployment, err = model.Compile(o)
	}
	if err == nil {
		_, err = deployer.NewProject(deployment)
	}
	return err
}

func parsed(text string) *yaml.Node {
	var document yaml.Node
	_ = yaml.Unmarshal([]byte(text), &document) // Broken YAML has no mappings, and is loaded as it is.
	return &document
}

// mappingsOf lists those that have keys.
func mappingsOf(node *yaml.Node) (found []*yaml.Node) {
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 {
		found = append(found, node)
	}
	for _, child := range node.Content {
		found = append(found, mappingsOf(child)...)
	}
	return found
}

var oddValues = strings.Fields(`0 1 2 3 4 8 16 31 64 128 300 1024 5K -1 -9 0.001 1e300 .nan .inf 4G 2147483648
	9223372036854775807 true false ~ "" [] [~] [""] {} ram flash L1 npu unit scratchpad external constants weights int16
	cortex-m4 cortex-m55 rv32-vector x86-avx2 mempool cuda scratchpad-sim QConv QDense Conv MatMul Softmax`)

// edited removes keys, gives them odd values, and takes keys from other manifests.
func edited(text string, edits []byte, donors []*yaml.Node) string {
	document := parsed(text)
	if len(edits) == 0 {
		return text
	}
	for edit := range fuzztest.Edits(edits, 4) {
		all := mappingsOf(document)
		if len(all) == 0 {
			return text
		}
		m, how := fuzztest.Pick(all, int(edit[1])), int(edit[3])
		at, odd := int(edit[2])%(len(m.Content)/2)*2, parsed(fuzztest.Pick(oddValues, how)).Content[0]
		switch value := m.Content[at+1]; edit[0] % 4 {
		case 0:
			m.Content = slices.Delete(m.Content, at, at+2)
		case 1:
			graft(m, m.Content[at].Value, donors, int(edit[0]/4), how)
		default:
			if value.Kind == yaml.SequenceNode && odd.Kind == yaml.ScalarNode && edit[0]%4 == 2 {
				value.Content = append(value.Content, odd)
			} else {
				m.Content[at+1] = odd
			}
		}
	}
	return printed(document)
}

// graft sets a key of a mapping as another one has it, which shares a key with it and so is likely of its kind.
func graft(m *yaml.Node, shared string, donors []*yaml.Node, which, how int) {
	place := func(m *yaml.Node, key string) int {
		for i := 0; i < len(m.Content); i += 2 {
			if m.Content[i].Value == key {
				return i
			}
		}
		return len(m.Content)
	}
	donors = slices.DeleteFunc(slices.Clone(donors), func(d *yaml.Node) bool { return place(d, shared) == len(d.Content) })
	if len(donors) == 0 {
		return
	}
	donor := fuzztest.Pick(donors, which)
	from := how % (len(donor.Content) / 2) * 2
	pair := parsed(printed(&yaml.Node{Kind: yaml.MappingNode, Content: donor.Content[from : from+2]})) // a copy
	if to := place(m, donor.Content[from].Value); len(pair.Content) > 0 {
		m.Content = slices.Replace(m.Content, to, min(to+2, len(m.Content)), pair.Content[0].Content...)
	}
}

func printed(node *yaml.Node) string {
	text, _ := yaml.Marshal(node) // What cannot be printed becomes an empty file.
	return string(text)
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
