package tflite_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

var (
	python = flag.String("python", "", "a Python with the packages tflite-micro and ai-edge-litert, for TestAgainstInterpreters")
	target = flag.String("target", "generic", "where TestAgainstInterpreters runs the models")
	update = flag.Bool("update", false, "with -python, record the interpreters' outputs")
)

// recorded has the interpreters' outputs for all samples.
const recorded = "testdata/outputs.npz"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func platform(name string) *targets.Platform { return must(builtin.Lookup(name)) }

// models builds each sample in each of its forms.
func models() map[string]*model {
	built := map[string]*model{}
	for _, s := range samples() {
		for _, f := range s.forms {
			g := newModel(f)
			s.build(g)
			built[strings.ReplaceAll(s.name+" "+f.name, " ", "_")] = g.model
		}
	}
	return built
}

// toleranceOf is one step for quantised results, and none for other integers. The exceptions are where the
// interpreters themselves are further than that from the real function.
func toleranceOf(name string, m *model, output ports.Slot) cases.Tolerance {
	relative, absolute := 0.0, 0.0
	switch {
	case m.form == hybrid && !strings.HasPrefix(name, "EMBEDDING"):
		absolute = 0.05 // They round the activations to 8 bits, and Smelt does not.
	case name == "TANH_int16":
		absolute = 2 // They interpolate in a table.
	case name == "LSTM_int16":
		absolute = 16 // They round the gates' sums and the cell state to 2^-12, which is nine steps.
	case output.Type.IsFloat():
		relative, absolute = 1e-5, 1e-5
	case output.Scale != 0:
		absolute = 1
	}
	return cases.Tolerance{Relative: &relative, Absolute: &absolute}
}

func row(all *tensor.Tensor, run int) *tensor.Tensor {
	view := tensor.Contiguous(all.Shape[1:])
	view.Offset = run * view.Shape.Size()
	return all.Select(view)
}

func arraysOf(path string) map[string]*tensor.Tensor {
	arrays := map[string]*tensor.Tensor{}
	for _, array := range must(npy.ReadArchive(path)) {
		arrays[array.Name] = array.Tensors[0]
	}
	return arrays
}

func writeArrays(t *testing.T, path string, arrays map[string]*tensor.Tensor) {
	var values []ports.Data
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		values = append(values, ports.Data{Name: name, Tensors: []*tensor.Tensor{arrays[name]}})
	}
	writeFile(t, path, must(npy.EncodeArchive(values)))
}

func writeFile(t *testing.T, path string, data []byte) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
}

// writeCase writes a model with its inputs, and any outputs.
func writeCase(t *testing.T, dir string, m *model, outputs ...*tensor.Tensor) {
	arrays := map[string]*tensor.Tensor{}
	for prefix, all := range map[string][]*tensor.Tensor{"input_": m.data, "output_": outputs} {
		for i, data := range all {
			arrays[fmt.Sprint(prefix, i)] = data
		}
	}
	writeFile(t, filepath.Join(dir, "model.tflite"), m.bytes())
	writeArrays(t, filepath.Join(dir, "runs.npz"), arrays)
}

func compile(m *model) (*deployer.Deployment, error) {
	loaded, err := deployer.Decode(m.bytes(), "")
	if err != nil {
		return nil, err
	}
	return loaded.Compile(deployer.Options{Target: platform("generic")})
}

// checkRuns evaluates a graph of the deployment in Go, carrying the variables from run to run.
func checkRuns(t *testing.T, name string, m *model, d *deployer.Deployment, g *layers.Graph, want map[string]*tensor.Tensor) {
	state := d.Parsed.AfterReset(nil)
	for run := range runs {
		var inputs []*tensor.Tensor
		for _, data := range m.data {
			inputs = append(inputs, row(data, run))
		}
		got, err := g.Evaluate(append(inputs, state...)...)
		if err != nil {
			t.Fatal(err)
		}
		for i, slot := range ports.Slots(d.Outputs) {
			expected := want[fmt.Sprint(name, "/output_", i)]
			if expected == nil {
				t.Fatalf("output %d is not recorded; run TestAgainstInterpreters with -update", i)
			}
			if err := toleranceOf(name, m, slot).Compare(got[i], row(expected, run)); err != nil {
				t.Fatalf("run %d, output %d: %v", run, i, err)
			}
		}
		state = got[len(d.Outputs):]
	}
}

// TestAgainstInterpreters builds and runs each sample, and compares it with TFLite Micro as installed.
func TestAgainstInterpreters(t *testing.T) {
	if *python == "" {
		t.Skip("it needs -python")
	}
	dir, all := t.TempDir(), models()
	for name, m := range all {
		writeCase(t, filepath.Join(dir, name), m)
	}
	text, err := exec.Command(*python, "testdata/oracle.py", dir).CombinedOutput()
	if t.Logf("%s", text); err != nil {
		t.Fatal(err)
	}
	if *update {
		outputs := map[string]*tensor.Tensor{}
		for name := range all {
			for array, data := range arraysOf(filepath.Join(dir, name, "runs.npz")) {
				if strings.HasPrefix(array, "output_") {
					outputs[name+"/"+array] = data
				}
			}
		}
		writeArrays(t, recorded, outputs)
		return
	}
	for name, m := range all {
		t.Run(name, func(t *testing.T) {
			writeTolerance(t, filepath.Join(dir, name), name, m)
			if err := runCase(t, filepath.Join(dir, name), deployer.Options{Target: platform(*target)}); err != nil {
				t.Error(err)
			}
		})
	}
}

func writeTolerance(t *testing.T, dir, name string, m *model) {
	tolerance := toleranceOf(name, m, must(compile(m)).Outputs[0].Slots[0])
	writeFile(t, filepath.Join(dir, "data.json"),
		fmt.Appendf(nil, `{"rtol": %g, "atol": %g}`, *tolerance.Relative, *tolerance.Absolute))
}

func runCase(t *testing.T, dir string, options deployer.Options) error {
	found, _, err := cases.Find(dir)
	if err != nil || len(found) != 1 {
		t.Fatalf("found %d cases: %v", len(found), err)
	}
	return found[0].Run(t.Context(), cases.Options{Compile: options}).Err
}

func TestOperatorsMatchTheRecordedInterpreters(t *testing.T) {
	want := arraysOf(recorded)
	for name, m := range models() {
		t.Run(name, func(t *testing.T) {
			d, err := compile(m)
			if err != nil {
				t.Fatal(err)
			}
			checkRuns(t, name, m, d, d.Parsed.Graph, want)
			// Scheduling has put the old values of the variables in place of the new ones.
			if len(d.Parsed.Variables) == 0 {
				checkRuns(t, name, m, d, d.Graph, want)
			}
		})
	}
}
