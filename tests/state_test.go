package tests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

const stateSteps = 24

// In these models the states are the last inputs and the last outputs, in one order.
func TestStateOfExportedModels(t *testing.T) {
	for name, count := range map[string]int{"lstm_stream_f32": 2, "llama_step_f32": 8} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model, err := deployer.Load(testenv.Corpus(t, "exported", name, "model.onnx"))
			if err != nil {
				t.Fatal(err)
			}
			states := map[string]string{}
			for i := range count {
				states[model.Inputs()[len(model.Inputs())-1-i].Name] = model.Outputs()[len(model.Outputs())-1-i].Name
			}
			d := checkState(t, states, model.Compile)
			for _, step := range d.Steps {
				if step.Kind == "Elementwise" && strings.Contains(step.Outputs[0], "64,16]") {
					t.Errorf("%s passes over a whole cache, %s", step.Function, step.Outputs[0])
				}
			}
		})
	}
}

// Each new value must come from the old ones, however the states depend on each other.
func TestStatesThatReadEachOther(t *testing.T) {
	for name, build := range map[string]func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value{
		"in place": func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value {
			return []*layers.Value{b.Add(p, x), b.Sub(q, x)}
		},
		"swapped": func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value {
			return []*layers.Value{q, b.Add(p, x)}
		},
		"crossed": func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value {
			return []*layers.Value{b.Add(q, x), b.Sub(p, x)}
		},
		"transposed": func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value {
			return []*layers.Value{b.Add(b.Transpose(p, 1, 0), x), b.Add(b.MatMul(q, x), x)}
		},
		"old value is an output": func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value {
			return []*layers.Value{b.Add(p, x), q, p}
		},
		"assigned to": func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value {
			assign := func(to, row *layers.Value, at int) *layers.Value {
				return b.One(layers.Overwrite{Place: tensor.View{Shape: row.Shape, Strides: []int{4, 1}, Offset: 4 * at}}, to, row)
			}
			next := func(v *layers.Value) *layers.Value { return b.Add(b.Slice(v, 0, 0, 1, 1), b.Slice(x, 0, 0, 1, 1)) }
			first, other := assign(p, next(p), 0), assign(q, next(q), 0)
			return []*layers.Value{assign(first, next(first), 1), assign(other, next(other), 0), other}
		},
		"shifted": func(b *layers.Builder, x, p, q *layers.Value) []*layers.Value {
			return []*layers.Value{b.Concat(0, b.Slice(x, 0, 0, 1, 1), b.Slice(p, 0, 0, 3, 1)), p}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			states := map[string]string{"input 1": "output 0", "input 2": "output 1"}
			checkState(t, states, func(o deployer.Options) (*deployer.Deployment, error) {
				var b layers.Builder
				input := func() *layers.Value { return b.Input("", tensor.Int32, tensor.Shape{4, 4}) }
				return deployer.Deploy(modelOf(b.Finish(build(&b, input(), input(), input())...)), o)
			})
		})
	}
}

// modelOf gives a graph ports named "input 0", "output 0" and so on.
func modelOf(g *layers.Graph) *parser.Model {
	describe := func(direction string, values []*layers.Value) (described []ports.Port) {
		for i, v := range values {
			slots := []ports.Slot{{Type: v.Type, Shape: v.Shape}}
			described = append(described, ports.Port{Name: fmt.Sprint(direction, " ", i), Slots: slots})
		}
		return described
	}
	return &parser.Model{Graph: g, Inputs: describe("input", g.Inputs), Outputs: describe("output", g.Outputs)}
}

// checkState compares many runs of a model that keeps its state with runs in which the caller feeds it back.
func checkState(t *testing.T, states map[string]string, compile func(deployer.Options) (*deployer.Deployment, error),
) *deployer.Deployment {
	plain, err := compile(deployer.Options{Target: installed(t, "generic")})
	if err != nil {
		t.Fatal(err)
	}
	fed, want := runFedBack(t, plain, states)
	d, err := compile(deployer.Options{Target: plain.Target, States: states})
	if err != nil {
		t.Fatal(err)
	}

	sizes := func(all []ports.Port, skipped map[string]string) string {
		var texts []string
		for _, port := range all {
			slot := port.Slots[0]
			if skipped[port.Name] != "" {
				slot.Shape = tensor.Shape{0}
			}
			texts = append(texts, fmt.Sprint(slot.Type.Bytes(slot.Shape.Size())))
		}
		return strings.Join(texts, ",")
	}
	defines := fmt.Sprintf("#define INPUT_SIZES %s\n#define OUTPUT_SIZES %s\n",
		sizes(d.Inputs, states), sizes(d.Outputs, nil))
	if !bytes.Equal(runStepper(t, d, "replay.c", stateSteps, fed, len(want), defines), want) {
		t.Error("with --state the outputs differ from those with the state fed back")
	}
	return d
}

// runStepper runs a model many times in one image, under a loop from testdata/state. It returns what that keeps.
func runStepper(t *testing.T, d *deployer.Deployment, loop string, steps int, fed []byte, kept int, defines string,
) []byte {
	stepper := &deployer.Deployment{Name: "stepper", Target: d.Target, Files: d.Files}
	for _, name := range []string{"stepper.h", "stepper.c", loop} {
		stepper.Files[name] = []byte(readSource(t, filepath.Join("tests", "testdata", "state", name)))
	}
	stepper.Files["stepper.h"] = fmt.Appendf(nil, "#define STEPS %d\n#define FED_BYTES %d\n#define KEPT_BYTES %d\n%s%s",
		steps, len(fed), kept, defines, stepper.Files["stepper.h"])
	stepper.Inputs = []ports.Port{{Slots: []ports.Slot{{Type: tensor.Uint8, Shape: tensor.Shape{len(fed)}}}}}
	stepper.Outputs = []ports.Port{{Slots: []ports.Slot{{Type: tensor.Uint8, Shape: tensor.Shape{kept}}}}}
	inputs := []*tensor.Tensor{{Type: tensor.Uint8, Shape: tensor.Shape{len(fed)}, Data: fed}}
	return buildAndRun(t, stepper, inputs)[0].Data
}

// runFedBack returns the bytes of all steps' inputs, states aside, and of their outputs.
func runFedBack(t *testing.T, d *deployer.Deployment, states map[string]string) (fed, results []byte) {
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	random := rand.New(rand.NewPCG(1, 2))
	var outputs []*tensor.Tensor
	for step := range stateSteps {
		var inputs []*tensor.Tensor
		for _, port := range d.Inputs {
			data := tensor.New(port.Slots[0].Type, port.Slots[0].Shape)
			if states[port.Name] == "" {
				for i := range data.Size() {
					data.SetFloat(i, float64(step)*random.Float64()+random.Float64())
				}
				fed = append(fed, data.Data...)
			} else if outputs != nil {
				data = outputs[slices.IndexFunc(d.Outputs, func(p ports.Port) bool { return p.Name == states[port.Name] })]
			}
			inputs = append(inputs, data)
		}
		result, err := image.Run(t.Context(), inputs, runner.RunOptions{})
		if err != nil {
			t.Fatal(err)
		}
		outputs = result.Outputs
		for _, output := range outputs {
			results = append(results, output.Data...)
		}
	}
	return fed, results
}
