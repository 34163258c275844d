package tflite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/runner/probe"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tflite"
)

func built(f form, build func(g *graph)) *model {
	g := newModel(f)
	build(g)
	return g.model
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestEveryLoweringIsSampledAndListed(t *testing.T) {
	manual := string(must(os.ReadFile("../docs/tflite.md")))
	var sampled []string
	for _, m := range models() {
		sampled = append(sampled, m.operators...)
	}
	for _, name := range tflite.Lowered() {
		if !slices.Contains(sampled, name) {
			t.Errorf("no sample has %s", name)
		}
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual does not list %s", name)
		}
	}
}

func TestPortsAreAsTheFileHasThem(t *testing.T) {
	d := must(compile(built(i8, func(g *graph) {
		initialise(g, "total")
		x := g.feed(g.scaled(tensor.Uint8, 0.5, 7, 1, 2, 3, 4), 0, 1)
		g.give(accumulate(g, "total", g.input(3)))
		g.last("TRANSPOSE", nil, g.declare(x, 1, 4, 2, 3), x, g.list(0, 3, 1, 2))
	})))
	got := fmt.Sprint(ports.Slots(d.Inputs), ports.Slots(d.Outputs))
	want := "[{uint8 [1,2,3,4] false 0.5 7} {int8 [3] false 0.02745098 -19}] " +
		"[{int8 [3] false 0.11372549 -49} {uint8 [1,4,2,3] false 0.5 7}]"
	if got != want || d.StateBytes < 3 || !strings.Contains(string(d.Files["net.h"]), "NET_INPUT_COUNT 2") {
		t.Errorf("got %s and %d bytes of state, want %s", got, d.StateBytes, want)
	}
}

func TestDimSetsAnOpenExtent(t *testing.T) {
	m := built(f32, func(g *graph) {
		x, y := g.input(1, 1, 4), g.ranged(0, 1, 1, 1, 2)
		x.table[7], y.table[7] = []int{-1, -1, 4}, []int{-1, -1, 2}
		g.last("FULLY_CONNECTED", fields{2: true}, y, x, g.filter(0, 2, 4), absent)
	})
	_, err := compile(m)
	wantError(t, err, "--dim t0_0:1=N")
	options := deployer.Options{Target: platform("generic"), Dims: map[string]int{"t0_0:1": 5}}
	if got := must(must(deployer.Decode(m.bytes(), "")).Compile(options)).Outputs[0].Slots[0].Shape; !got.Equal([]int{1, 5, 2}) {
		t.Errorf("the output is %v", got)
	}
}

func TestAVariableThatNoRunChangesIsNoState(t *testing.T) {
	d := must(compile(models()["variables_int8"]))
	if v := d.Parsed.Variables; len(v) != 1 || v[0].Name != "total" {
		t.Errorf("the variables are %v", v)
	}
}

// TestStateInC covers what the Go evaluation does not: the reset, and the state's place in the arena.
func TestStateInC(t *testing.T) {
	want, all := arraysOf(recorded), models()
	for _, name := range []string{"WHILE_float32", "IF_int8", "SVDF_narrow_int8"} {
		t.Run(name, func(t *testing.T) {
			dir, m := t.TempDir(), all[name]
			var outputs []*tensor.Tensor
			for i := range m.graphs[0].outputs {
				outputs = append(outputs, want[fmt.Sprint(name, "/output_", i)])
			}
			writeCase(t, dir, m, outputs...)
			writeTolerance(t, dir, name, m)
			options := deployer.Options{Target: platform("generic")}
			if err := runCase(t, dir, options); err != nil {
				t.Fatal(err)
			}
			outputs[0].SetFloat(outputs[0].Size()-1, 100)
			writeCase(t, dir, m, outputs...)
			wantError(t, runCase(t, dir, options), "run 4 of 4", "1 of ")
		})
	}
}

func TestVerifyStartsFromTheInitialValues(t *testing.T) {
	m := models()["variables_float32"]
	subject := probe.Subject{Deployment: must(compile(m)), Inputs: []*tensor.Tensor{row(m.data[0], 0)}}
	findings := must(subject.Trace(t.Context(), probe.Goals{Verify: true}))
	if findings.Difference != nil || findings.Verified == 0 || findings.Comparisons[0].Skipped != nil {
		t.Errorf("got %+v", findings)
	}
}

func TestExposedVariablesSurviveAnONNXFile(t *testing.T) {
	file := must(tflite.Decode(models()["LSTM_float32"].bytes()))
	_, err := onnx.EncodeModel(file)
	wantError(t, err, "variables")
	states := map[string]string{}
	for _, v := range file.ExposeVariables() {
		states[v.Name] = v.Next
	}
	dir, m := t.TempDir(), models()["LSTM_float32"]
	writeFile(t, filepath.Join(dir, "model.onnx"), must(onnx.EncodeModel(file)))
	writeArrays(t, filepath.Join(dir, "runs.npz"),
		map[string]*tensor.Tensor{
			file.Graph.Inputs[0].Name: m.data[0], file.Graph.Outputs[0].Name: arraysOf(recorded)["LSTM_float32/output_0"],
		})
	writeTolerance(t, dir, "LSTM_float32", m)
	if err := runCase(t, dir, deployer.Options{Target: platform("generic"), States: states}); err != nil {
		t.Error(err)
	}
	wantError(t, runCase(t, dir, deployer.Options{Target: platform("generic")}), "no input_1", "--state")
}

func TestATargetDefinesACustomOperator(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "board", "target.yaml"), []byte(`
version: 1
name: board
extends: generic
operators:
  - {name: tflite.Sin, attributes: {shift: null}, outputs: [{}]}
engines:
  - name: mine
    bindings:
      - name: shifted
        kind: tflite.Sin
        signatures: ["(int8) -> int8"]
        code: |
          {{$loops := .Y.Loops "i"}}{{$loops.Open}}
          {{.Y.Store (print (.X.Load $loops.Index) " + " .Op.Attributes.shift) $loops.Index}}
          {{$loops.Close}}
`))
	m := built(i8, func(g *graph) {
		x := g.feed(g.ranged(-3, 4, 5), 0, 1)
		y := g.declare(x, 5)
		g.node("Sin", nil, []ref{y}, x)[5] = flexMap(map[string]any{"shift": -7})
		g.give(y)
	})
	want := tensor.New(tensor.Int8, m.data[0].Shape)
	for i := range want.Size() {
		want.SetInt(i, m.data[0].Int(i)-7)
	}
	writeCase(t, filepath.Join(dir, "case"), m, want)
	if err := runCase(t, filepath.Join(dir, "case"), deployer.Options{Target: platform(filepath.Join(dir, "board"))}); err != nil {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	negate := func(g *graph, x ref) { g.last("NEG", nil, g.declare(x, x.shape...), x) }
	for name, c := range map[string]struct {
		build func(g *graph)
		want  []string
	}{
		"missing operators": {func(g *graph) {
			x := g.op("SignalWindow", nil, g.ranged(0, 1, 3), g.input(3))
			g.last("MATRIX_DIAG", nil, g.ranged(0, 1, 3, 3), g.op("FlexErf", nil, g.ranged(0, 1, 3), x))
		}, []string{`"tflite.FlexErf"`, `"tflite.MATRIX_DIAG"`, `"tflite.SignalWindow"`, "target.yaml"}},
		"strings": {func(g *graph) {
			text := g.plain(tensor.Float32, 1)
			text.table[1] = byte(5)
			g.last("FlexAsString", nil, text, g.input(1))
		}, []string{`"t0_0" holds strings`, `"tflite.FlexAsString"`}},
		"Vela": {func(g *graph) { g.last("ethos-u", nil, g.ranged(0, 1, 3), g.input(3)) }, []string{"Vela", "before"}},
		"short buffer": {func(g *graph) {
			negate(g, g.fill(g.ranged(0, 1, 3), tensor.New(tensor.Float32, tensor.Shape{2})))
		}, []string{`"t0_1" (NEG)`, "corrupt", "has 8 bytes"}},
		"undefined tensor": {func(g *graph) { negate(g, g.ranged(0, 1, 3)) }, []string{"no data"}},
		"index":            {func(g *graph) { negate(g, ref{index: 9, element: tensor.Float32}) }, []string{"tensor 9"}},
		"huge tensor":      {func(g *graph) { negate(g, g.ranged(0, 1, 1<<20, 1<<20)) }, []string{`"t0_0"`}},
		"scales": {func(g *graph) {
			negate(g, g.feed(g.declare(ref{element: tensor.Int8, scales: []float32{1, 2}}, 3), 0, 1))
		}, []string{"2 scales"}},
		"accumulators": {func(g *graph) {
			g.form = i8
			g.last("FULLY_CONNECTED", fields{}, g.scaled(tensor.Int32, 1, 0, 1, 2), g.input(1, 3), g.filter(0, 2, 3), absent)
		}, []string{"gives int32"}},
		"wrong shape": {func(g *graph) { g.last("NEG", nil, g.ranged(0, 1, 4), g.input(3)) }, []string{"t0_0", "[3]", "[4]"}},
		"wrong size": {func(g *graph) {
			g.last("RESIZE_BILINEAR", fields{}, g.ranged(0, 1, 1, 7, 4, 2), g.input(1, 4, 6, 2), g.list(1<<23, 4))
		}, []string{"resizes to [8388608 4]"}},
		"recursion": {func(g *graph) {
			g.last("IF", fields{}, g.ranged(0, 1, 3), g.truths(1), g.list(0))
			g.nodes[0][1] = []int{g.inputs[0], g.inputs[0]}
		}, []string{"call themselves"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := compile(built(f32, c.build))
			wantError(t, err, c.want...)
		})
	}
}

func TestSharedTablesAreBounded(t *testing.T) {
	// Each level calls the next twice.
	m := built(f32, func(g *graph) {
		for level := range 30 {
			g.last("IF", fields{0: level + 1, 1: level + 1}, g.plain(tensor.Bool, 1), slices.Repeat([]ref{g.truths(1)}, 2)...)
			g = g.subgraph()
		}
		g.give(g.truths(1))
	})
	_, err := tflite.Decode(m.bytes())
	wantError(t, err, "too large")
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := models()["LSTM_int8"].bytes()
	const padding = 16
	for size := 8; size < len(data)-padding; size++ {
		_, err := tflite.Decode(data[:size])
		wantError(t, err, "truncated")
	}
}

func TestCorpus(t *testing.T) {
	names := []string{"generic"}
	if testenv.Full() {
		names = append(names, "host", "cortex-m4", "cortex-m55")
	}
	found, _, err := cases.Find(testenv.Corpus(t, "tflite"))
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d cases: %v", len(found), err)
	}
	for _, name := range names {
		for _, c := range found {
			t.Run(name+"/"+filepath.Base(c.Dir), func(t *testing.T) {
				t.Parallel()
				options := cases.Options{Compile: deployer.Options{Target: platform(name)}}
				if err := runner.Check(options.Compile.Target); err != nil {
					testenv.Missing(t, err)
				}
				if err := c.Run(t.Context(), options).Err; err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// TestMLPerfModelsGetTheKernelsOfTheirONNXForms holds the two formats to the same cost.
func TestMLPerfModelsGetTheKernelsOfTheirONNXForms(t *testing.T) {
	plan := func(path ...string) string {
		d := must(must(deployer.Load(testenv.Corpus(t, path...))).Compile(deployer.Options{Target: platform("cortex-m4")}))
		lines := []string{fmt.Sprintln(d.ArenaBytes, d.ConstantBytes)}
		for _, step := range d.Steps {
			lines = append(lines, fmt.Sprintln(step.Kernel, step.MACs))
		}
		return strings.Join(slices.Sorted(slices.Values(lines)), "")
	}
	for _, name := range []string{"ad", "ic", "kws", "sww", "vww"} {
		if got, want := plan("tflite", "mlperf_"+name, "model.tflite"), plan("mlperf-tiny", name+"_int8", "model.onnx"); got != want {
			t.Errorf("%s is\n%sbut as ONNX\n%s", name, got, want)
		}
	}
}
