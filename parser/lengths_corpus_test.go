package parser

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// TestEveryOperatorHonoursOrRefusesLengths gives run-time lengths to the axes of each conformance case's inputs: to
// each alone, and to all that are equally long. An operator that took the bound for the length would answer wrongly.
func TestEveryOperatorHonoursOrRefusesLengths(t *testing.T) {
	folders := []string{testenv.Corpus(t, "onnx-backend", "node"), testenv.Corpus(t, "edge", "accept")}
	honoured := 0
	for _, folder := range folders {
		paths, err := filepath.Glob(filepath.Join(folder, "*", "model.onnx"))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			name := filepath.Base(filepath.Dir(path))
			// Dropout draws a number for each position of the bound, so its mask differs.
			if strings.Contains(name, "training_dropout") || strings.Contains(name, "expanded") && !testenv.Full() {
				continue
			}
			file, inputs := readCase(path)
			if file != nil && !slices.ContainsFunc(inputs, func(x *tensor.Tensor) bool { return x.Size() > 2000 }) {
				honoured += checkLengths(t, name, file, inputs)
			}
		}
	}
	if t.Logf("%d choices of axes were honoured", honoured); honoured < 2000 {
		t.Errorf("only %d choices of axes were honoured", honoured)
	}
}

// inputAxis is an axis of one of a model's inputs.
type inputAxis struct{ input, axis int }

// choicesOfAxes lists each axis alone, and with the others of its extent: all, and those in the same place.
func choicesOfAxes(inputs []*tensor.Tensor) (choices [][]inputAxis) {
	var all []inputAxis
	for i, x := range inputs {
		for axis := range x.Shape {
			all = append(all, inputAxis{i, axis})
		}
	}
	for _, at := range all {
		equal := slices.DeleteFunc(slices.Clone(all), func(other inputAxis) bool {
			return inputs[other.input].Shape[other.axis] != inputs[at.input].Shape[at.axis]
		})
		aligned := slices.DeleteFunc(slices.Clone(equal), func(other inputAxis) bool { return other.axis != at.axis })
		for _, choice := range [][]inputAxis{{at}, equal, aligned} {
			if !slices.ContainsFunc(choices, func(c []inputAxis) bool { return slices.Equal(c, choice) }) {
				choices = append(choices, choice)
			}
		}
	}
	return choices
}

var quantizes = regexp.MustCompile("qlinear|quantizelinear|matmulinteger|convinteger")

// checkLengths compares a model's results under run-time lengths with those under fixed ones. It counts the choices of
// axes that are not refused.
func checkLengths(t *testing.T, name string, file *onnx.Model, inputs []*tensor.Tensor) (honoured int) {
	t.Helper()
	want, _, err := evaluateModel(file, inputs)
	if err != nil {
		return 0
	}
	for _, axes := range choicesOfAxes(inputs) {
		switch got, parsed, err := evaluateModel(withLengths(file, inputs, axes)); {
		case !parsed:
		case err != nil && inputs[axes[0].input].Shape[axes[0].axis] == 1 && quantizes.MatchString(name):
			// Scales or zero points of a run-time length are taken to be per-axis.
		case err != nil:
			t.Errorf("%s, axes %v: %v", name, axes, err)
		case !slices.EqualFunc(got, want, nearlyEqual):
			t.Errorf("%s, axes %v: the results %v differ from %v", name, axes, got, want)
		default:
			honoured++
		}
	}
	return honoured
}

// readCase returns nil for a case that has no inputs, or others than numeric tensors.
func readCase(path string) (*onnx.Model, []*tensor.Tensor) {
	file, err := onnx.ReadModel(path)
	if err != nil || len(suppliedInputs(file.Graph)) == 0 {
		return nil, nil
	}
	var inputs []*tensor.Tensor
	for i, input := range suppliedInputs(file.Graph) {
		raw, err := os.ReadFile(filepath.Join(filepath.Dir(path), "test_data_set_0", fmt.Sprintf("input_%d.pb", i)))
		if err != nil || input.Type.Sequence || input.Type.Optional {
			return nil, nil
		}
		data, err := onnx.DecodeData(raw, ports.Container{})
		if err != nil {
			return nil, nil
		}
		inputs = append(inputs, data.Tensors...)
	}
	return file, inputs
}

// withLengths makes a model choose some axes of its inputs, which are equally long, from ones twice as long.
func withLengths(file *onnx.Model, inputs []*tensor.Tensor, axes []inputAxis) (*onnx.Model, []*tensor.Tensor) {
	var b layers.Builder
	model, graph, supplied := *file, *file.Graph, suppliedInputs(file.Graph)
	model.Graph, graph.Nodes, inputs = &graph, slices.Clone(graph.Nodes), slices.Clone(inputs)
	extent := inputs[axes[0].input].Shape[axes[0].axis]
	mask := tensor.New(tensor.Bool, tensor.Shape{2 * extent})
	for i := range extent {
		mask.SetInt(extent+i, 1)
	}
	for _, at := range axes {
		x, name := layers.NewLiteral(inputs[at.input]), supplied[at.input].Name
		inputs[at.input] = b.Data(b.Concat(at.axis, x, x))
		supplied[at.input] = onnx.ValueInfo{Name: "longer " + name, Type: &onnx.ValueType{Element: x.Type}}
		graph.Nodes = append(graph.Nodes, &onnx.Node{
			OpType: "Compress", Inputs: []string{"longer " + name, "its mask"}, Outputs: []string{name},
			Attributes: []*onnx.Attribute{{Name: "axis", Kind: onnx.AttrInt, Int: int64(at.axis)}},
		})
	}
	graph.Inputs = append(supplied, onnx.ValueInfo{Name: "its mask", Type: &onnx.ValueType{Element: tensor.Bool}})
	if model.Opsets = maps.Clone(file.Opsets); model.Opsets[onnxDomain] == 0 {
		model.Opsets[onnxDomain] = 21
	}
	return &model, append(inputs, mask)
}

func evaluateModel(file *onnx.Model, inputs []*tensor.Tensor) (outputs []*tensor.Tensor, parsed bool, err error) {
	sample := make([]ports.Data, len(inputs))
	for i, data := range inputs {
		sample[i].Tensors = []*tensor.Tensor{data}
	}
	model, err := Parse(file, Options{Sample: sample})
	if err != nil {
		return nil, false, err
	}
	if slices.Contains(model.Frozen, "its mask") {
		return nil, true, fmt.Errorf("it froze %q", model.Frozen)
	}
	outputs, err = model.Graph.Evaluate(inputs...)
	return outputs, true, err
}

func nearlyEqual(got, want *tensor.Tensor) bool {
	return got.Type == want.Type && got.Shape.Equal(want.Shape) &&
		slices.EqualFunc(got.Floats(), want.Floats(), func(a, b float64) bool {
			return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= 1e-5*max(math.Abs(b), 1)
		})
}
