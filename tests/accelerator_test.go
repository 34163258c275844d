package tests

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/runner/probe"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

var (
	npuFolder   = filepath.Join(testenv.Root(), "examples", "npu")
	threeLevels = filepath.Join(testenv.Root(), "examples", "three-level")
)

func folderWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func chipOf(t *testing.T, manifest string) *targets.Platform {
	return installed(t, folderWith(t, map[string]string{"target.yaml": "version: 1\nname: chip\n" + manifest}))
}

func compileFor(t *testing.T, m *onnx.Model, o deployer.Options) (*deployer.Deployment, error) {
	model, err := deployer.Decode(onnxtest.Encode(t, m), "")
	if err != nil {
		t.Fatal(err)
	}
	return model.Compile(o)
}

// findingsOf verifies a deployment on random inputs.
func findingsOf(t *testing.T, d *deployer.Deployment, err error) *probe.Findings {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	s := probe.Subject{Deployment: d, Inputs: tensorfile.RandomInputs(d.Inputs), Build: runner.BuildOptions{Flags: []string{"-O0"}}}
	findings, err := s.Trace(t.Context(), probe.Goals{Verify: true})
	if err != nil {
		t.Fatal(err)
	}
	return findings
}

func caseAt(t *testing.T, elems ...string) cases.Case {
	found, _, err := cases.Find(testenv.Corpus(t, elems...))
	if err != nil || len(found) != 1 {
		t.Fatalf("found %d cases: %v", len(found), err)
	}
	return found[0]
}

// The expected outputs are those of TFLite Micro's reference kernels, which round twice. Other targets miss them by many
// steps on the autoencoder, which has no softmax to hide behind.
func TestTheNPUGivesTFLitesBits(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mlperf_ad", "sine_int8"} {
		files := map[string]string{"data.json": `{"rtol": 0, "atol": 0}`}
		for _, file := range []string{"model.tflite", "runs.npz"} {
			data, err := os.ReadFile(testenv.Corpus(t, "tflite", name, file))
			if files[file] = string(data); err != nil {
				t.Fatal(err)
			}
		}
		found, _, err := cases.Find(folderWith(t, files))
		if err != nil {
			t.Fatal(err)
		}
		o := cases.Options{Compile: deployer.Options{Target: installed(t, npuFolder)}, Build: runner.BuildOptions{Strict: true}}
		if outcome := found[0].Run(t.Context(), o); outcome.Status != cases.Passed {
			t.Errorf("%s: %v", name, outcome.Err)
		}
	}
}

func TestModelsVerifyOnTheNPU(t *testing.T) {
	t.Parallel()
	// Each model has so many regions, or at least so many if that is negative.
	models := map[string]int{"tflite/mlperf_kws/model.tflite": 1, "tflite/wake_v2_alexa/model.tflite": -3}
	if testenv.Full() {
		maps.Copy(models, map[string]int{
			"mlperf-tiny/vww_int8/model.onnx": 1, "mlperf-tiny/ic_int8/model.onnx": 1, "mlperf-tiny/ad_int8/model.onnx": 2,
			"exported/mobilenet_v3_qdq_int8/model.onnx": -5, "exported/vit_qdq_int8/model.onnx": -5,
			"tflite/person_detect/model.tflite": 1,
		})
	}
	for name, want := range models {
		t.Run(name, func(t *testing.T) {
			model, err := deployer.Load(testenv.Corpus(t, name))
			if err != nil {
				t.Fatal(err)
			}
			d, err := model.Compile(deployer.Options{Target: installed(t, npuFolder)})
			f := findingsOf(t, d, err)
			regions := len(slices.DeleteFunc(slices.Clone(d.Steps), func(s deployer.Step) bool { return s.Inner == nil }))
			if f.Difference != nil || f.Unsplit != nil || f.Verified != len(d.Leaves()) || want > 0 && regions != want || regions < -want {
				t.Errorf("%d regions, with %d of %d layers verified: %+v", regions, f.Verified, len(d.Leaves()), f)
			}
		})
	}
}

func TestARegionInALoopIsVerified(t *testing.T) {
	t.Parallel()
	batch := trials.NewBatch()
	batch.Add(func(g *trials.Gen) []*layers.Value {
		var b layers.Builder
		sum, err := layers.NewQAdd([2]float64{0.7, -0.4}, [2]int{3, -9}, layers.FullRange(tensor.Int8, 0))
		g.Check(err)
		carried, row := b.Input("", tensor.Int8, tensor.Shape{3, 5}), b.Input("", tensor.Int8, tensor.Shape{3, 5})
		stacked := b.One(sum, carried, row)
		loop := layers.Loop{Body: b.Finish(b.One(sum, b.One(sum, stacked, carried), row), stacked), Carried: 1, Scanned: 1, Count: 4}
		return g.Layer(loop, g.Operand(tensor.Int8, 3, 5), g.Operand(tensor.Int8, 4, 3, 5))
	}, rand.New(rand.NewPCG(1, 1)))
	d, err := deployer.Deploy(batch.Model(), deployer.Options{Target: installed(t, npuFolder)})
	if f := findingsOf(t, d, err); f.Difference != nil || f.Declared != 3 || len(d.Leaves()) != len(d.Steps)+2 {
		t.Errorf("%+v, with %+v, for\n%v", f, f.Difference, d.Graph)
	}
}

// Each layer computes what it is asked to, and the wide tolerance of one must not hide that a pass asks for the wrong thing.
func TestWhatABindingDeclaresHidesNoWrongPass(t *testing.T) {
	t.Parallel()
	target := chipOf(t, fmt.Sprintf(doubler, "2", "tolerance: {absolute: 1000}"))
	target.Passes = []layers.Rule{func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		if old.Op.Kind() != "Elementwise" {
			return nil
		}
		return []*layers.Value{b.Mul(b.One(old.Op, in...), layers.Like(in[0], 1.01))}
	}}
	m := withTwice(onnxtest.Graph("x -> y", onnxtest.Node("t = Twice x"), onnxtest.Node("y = Exp t")), "Add")
	d, err := compileFor(t, m, deployer.Options{Target: target})
	if f := findingsOf(t, d, err); f.Verified != 2 || f.Difference == nil || len(f.Comparisons) != 1 {
		t.Errorf("%+v, with %+v", f, f.Difference)
	}
}

// A region keeps its input while it runs, where its first layer alone would not.
func TestShorterRegionsFitLessRAM(t *testing.T) {
	t.Parallel()
	model, err := deployer.Load(testenv.Corpus(t, "mlperf-tiny", "vww_int8", "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	o := deployer.Options{Target: installed(t, npuFolder)}
	whole, err := model.Compile(o)
	if err != nil {
		t.Fatal(err)
	}
	o.Memory = map[string]int{"ram": whole.ArenaBytes * 3 / 4}
	if d, err := model.Compile(o); err != nil || len(d.Steps) <= len(whole.Steps) || len(d.Leaves()) != len(whole.Leaves()) {
		t.Errorf("with %v: %v", o.Memory, err)
	}
}

// The memories are so small that tensors leave ram, and both levels are tiled.
func TestMLPerfTinyOnThreeLevels(t *testing.T) {
	t.Parallel()
	kilobytes := map[string]int{"ic_int8": 16, "kws_int8": 8}
	if testenv.Full() {
		maps.Copy(kilobytes, map[string]int{
			"ad_int8": 8, "sww_int8": 6, "vww_int8": 40, "ad_f32": 16, "ic_f32": 32, "vww_f32": 128,
		})
	}
	for name, size := range kilobytes {
		o := deployer.Options{Target: installed(t, threeLevels), Memory: map[string]int{"ram": size << 10, "L1": 4096}}
		checkTiled(t, caseAt(t, "mlperf-tiny", name), map[string]deployer.Options{name: o}, func(d *deployer.Deployment) error {
			if !strings.HasPrefix(name, "ad") && !strings.Contains(string(d.Files["net.c"]), "net_l3_memory") {
				return errors.New("no tensor lies in L3")
			}
			return onScratchpad(d)
		})
	}
}

// The same chip, with its outer memories no longer called staged, gets code that reads them directly.
func TestThreeLevelsAreEnforced(t *testing.T) {
	t.Parallel()
	target := chipOf(t, fmt.Sprintf("extends: %q\nmemories: [{name: ram}, {name: L1, role: scratchpad, size: 4K}]", threeLevels))
	weights := onnxtest.Node("w = Constant", "value", tensor.FromInts(tensor.Float32, tensor.Shape{3}, 1, 2, 3))
	d, err := compileFor(t, onnxtest.Model(onnxtest.Graph("x -> y", weights, onnxtest.Node("y = Add x w")), 3), deployer.Options{Target: target})
	if err != nil {
		t.Fatal(err)
	}
	_, err = probe.Subject{Deployment: d, Inputs: tensorfile.RandomInputs(d.Inputs)}.Trace(t.Context(), probe.Goals{})
	if err == nil || !strings.Contains(err.Error(), "a copy must be between neighbouring levels") {
		t.Errorf("a copy from flash to the scratchpad gives %v", err)
	}
}

func TestCopyKnowsBothMemories(t *testing.T) {
	t.Parallel()
	target := installed(t, folderWith(t, map[string]string{
		"target.yaml": fmt.Sprintf("{version: 1, name: chip, extends: %q, engines: [{name: dma, templates: [dma.tmpl]}]}", threeLevels),
		"dma.tmpl":    `{{define "copy"}}dma({{.FromMemory}}, {{.ToMemory}}, {{.Outer}});{{end}}`,
	}))
	model, err := deployer.Load(filepath.Join(testenv.Root(), "examples", "digits", "int8", "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	d, err := model.Compile(deployer.Options{Target: target, Memory: map[string]int{"ram": 1500, "L1": 1024}})
	if err != nil {
		t.Fatal(err)
	}
	copies := map[string]bool{}
	for line := range strings.Lines(string(d.Files["net.c"])) {
		if route, found := strings.CutPrefix(strings.TrimSpace(line), "dma("); found {
			copies[strings.TrimSuffix(route, ");")] = true
		}
	}
	want := []string{"L1, ram, false", "L3, ram, true", "L3_flash, ram, true", "ram, L1, false", "ram, L3, true"}
	if got := slices.Sorted(maps.Keys(copies)); !slices.Equal(got, want) {
		t.Errorf("the copies are %q", got)
	}
}

const doubler = `
operators: [{name: Twice}]
engines:
  - name: own
    bindings:
      - {name: twice, kind: Twice, signatures: ["(float32) -> float32"], code: "for (int i = 0; i < 3; i++) y[i] = %s * x[i];", %s}
`

// withTwice makes a model that defines Twice as an operator on two copies of its input.
func withTwice(g *onnx.Graph, operator string) *onnx.Model {
	m, body := onnxtest.Model(g, 3), onnxtest.Node("b = "+operator+" a a")
	m.Functions = []*onnx.Function{{Name: "Twice", Inputs: []string{"a"}, Outputs: []string{"b"}, Nodes: []*onnx.Node{body}}}
	return m
}

func TestAClaimedFunctionIsVerifiedAgainstItsBody(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		body, factor, keys string
		verified, wrong    int
	}{
		{"Add", "2", "", 1, 0}, {"Add", "2.01f", "", 0, 3}, {"Add", "2.01f", "tolerance: {relative: 0.01}", 1, 0},
		{"Unheard", "2", "", 0, 0},
	} {
		m := withTwice(onnxtest.Graph("x -> y", onnxtest.Node("y = Twice x")), c.body)
		d, err := compileFor(t, m, deployer.Options{Target: chipOf(t, fmt.Sprintf(doubler, c.factor, c.keys))})
		f, wrong := findingsOf(t, d, err), 0
		if f.Difference != nil {
			wrong = f.Difference.Wrong
		}
		if d.Steps[0].Kernel != "twice" || f.Verified != c.verified || wrong != c.wrong {
			t.Errorf("%+v: %+v, with %+v", c, f, f.Difference)
		}
	}
}

func TestBlobsReachTheKernelAsData(t *testing.T) {
	t.Parallel()
	target := chipOf(t, `
operators: [{name: Run, blobs: [code, table]}]
engines:
  - name: own
    bindings:
      - name: run
        kind: Run
        signatures: ["(float32) -> float32"]
        code: for (int i = 0; i < {{.Packed.code.Extent 0}}; i++) y[i] = (float)(code[i] + table[1]);
`)
	table := tensor.FromInts(tensor.Int16, tensor.Shape{2}, 5, 1000)
	compile := func(attributes ...any) (*deployer.Deployment, error) {
		return compileFor(t, onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Node("y = Run x", attributes...)), 5), deployer.Options{Target: target})
	}
	d, err := compile("code", "*/\x00\xff\"", "table", table)
	if err != nil {
		t.Fatal(err)
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true})
	if err != nil {
		t.Fatal(err)
	}
	result, err := image.Run(t.Context(), tensorfile.RandomInputs(d.Inputs), runner.RunOptions{})
	if err = errors.Join(err, image.Close()); err != nil || !slices.Equal(result.Outputs[0].Floats(), []float64{1042, 1047, 1000, 1255, 1034}) {
		t.Errorf("the result is %+v: %v", result, err)
	}
	for want, attributes := range map[string][]any{
		`"code" must be a string or a tensor`:               {"code", 1, "table", table},
		`"more" is a tensor; declare it under the operator`: {"code", "a", "table", table, "more", table},
	} {
		if _, err := compile(attributes...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, without %s", err, want)
		}
	}
}

func TestOneCoreKeepsAKernelFromBeingShared(t *testing.T) {
	t.Parallel()
	for oneCore, want := range map[bool]bool{false: true, true: false} {
		target := chipOf(t, fmt.Sprintf(`cores: 4
engines: [{name: own, bindings: [{name: map, kind: Elementwise, signatures: ["(any) -> any"], one_core: %v, code: "x; y;"}]}]`, oneCore))
		d, err := compileFor(t, onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Node("y = Relu x")), 64, 64), deployer.Options{Target: target})
		if err != nil {
			t.Fatal(err)
		}
		forks := false
		schedule.Walk(d.Program().Body, func(step schedule.Step) {
			_, is := step.(*schedule.Parallel)
			forks = forks || is
		})
		if forks != want {
			t.Errorf("with one_core: %v, forking is %v", oneCore, forks)
		}
	}
}

// Two models share two drivers, and a weight memory at a fixed address.
func TestDriversStartAndStop(t *testing.T) {
	t.Parallel()
	target := installed(t, filepath.Join("testdata", "drivers"))
	files := map[string]string{}
	for name, addend := range map[string]int{"one": 1, "ten": 10} {
		weights := onnxtest.Node("w = Constant", "value", tensor.FromInts(tensor.Float32, tensor.Shape{2}, addend, 0))
		m := onnxtest.Model(onnxtest.Graph("x -> y", weights, onnxtest.Node("y = Add x w")), 2)
		d, err := compileFor(t, m, deployer.Options{Target: target, Name: name})
		if err != nil {
			t.Fatal(err)
		}
		for file, text := range d.Files {
			files[file] = string(text)
		}
	}
	dir, source := folderWith(t, files), filepath.Join(testenv.Root(), "tests", "testdata", "drivers")
	program := filepath.Join(dir, "firmware")
	arguments := []string{"-Wall", "-Wextra", "-Werror", "-I", dir, "-o", program, filepath.Join(source, "firmware.c")}
	for file := range files {
		if filepath.Ext(file) == ".c" {
			arguments = append(arguments, filepath.Join(dir, file))
		}
	}
	if output, err := exec.CommandContext(t.Context(), "cc", arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	const want = `no power: +bus -bus status 6
run: +bus +npu load 1
again: 1
other: +bus +npu load 10
back: load 1
fault: status 6
stop: -npu -bus done
restart: +bus +npu load 1
`
	if got, err := exec.CommandContext(t.Context(), program).CombinedOutput(); err != nil || string(got) != want {
		t.Errorf("the firmware printed\n%s%v", got, err)
	}
}
