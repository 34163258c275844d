package opset

import (
	"math"
	"strings"
	"testing"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

func ints(name string, values ...int64) *onnx.Attribute {
	return &onnx.Attribute{Name: name, Kind: onnx.AttrInts, Ints: values}
}

func float(name string, value float32) *onnx.Attribute {
	return &onnx.Attribute{Name: name, Kind: onnx.AttrFloat, Float: value}
}

func scales(values ...float32) *onnx.Attribute {
	return &onnx.Attribute{Name: "scales", Kind: onnx.AttrFloats, Floats: values}
}

var shape = tensor.Shape{1, 4, 3, 2}

func modelOf(opset int, operator string, outputs int, attributes ...*onnx.Attribute) *onnx.Model {
	declared := &onnx.ValueType{Element: tensor.Float32, HasShape: true}
	for _, extent := range shape {
		declared.Dims = append(declared.Dims, onnx.Dim{Value: extent})
	}
	n := &onnx.Node{OpType: operator, Inputs: []string{"x"}, Outputs: []string{"y", "z"}[:outputs], Attributes: attributes}
	return &onnx.Model{IRVersion: 3, Opsets: map[string]int{"": opset}, Graph: &onnx.Graph{
		Nodes: []*onnx.Node{n}, Inputs: []onnx.ValueInfo{{Name: "x", Type: declared}}, Outputs: []onnx.ValueInfo{{Name: "y"}},
	}}
}

func evaluate(t *testing.T, m *onnx.Model) *tensor.Tensor {
	t.Helper()
	parsed, err := parser.Parse(m, parser.Options{})
	if err != nil {
		t.Fatal(err)
	}
	x := tensor.New(tensor.Float32, shape)
	for i := range x.Size() {
		x.SetFloat(i, math.Sin(float64(i*i)))
	}
	outputs, err := parsed.Graph.Evaluate(x)
	if err != nil {
		t.Fatal(err)
	}
	return outputs[0]
}

func TestRaisingKeepsTheMeaning(t *testing.T) {
	for _, m := range []*onnx.Model{
		modelOf(7, "Upsample", 1, scales(1, 1, 1.5, 2)),
		modelOf(7, "Upsample", 1, scales(1, 1, 2, 2), &onnx.Attribute{Name: "mode", Kind: onnx.AttrString, String: "linear"}),
		modelOf(8, "MeanVarianceNormalization", 1, onnx.IntAttribute("across_channels", 1)),
		modelOf(9, "Slice", 1, ints("starts", 1), ints("ends", 3), ints("axes", 1)),
		modelOf(9, "TopK", 2, onnx.IntAttribute("k", 2), onnx.IntAttribute("axis", 1)),
		modelOf(10, "Clip", 1, float("max", 0.5)),
		modelOf(10, "Pad", 1, ints("pads", 0, 0, 1, 0, 0, 0, 0, 2), float("value", 3)),
		modelOf(11, "Dropout", 1, float("ratio", 0.5)),
		modelOf(11, "Softmax", 1),
		modelOf(11, "LogSoftmax", 1, onnx.IntAttribute("axis", 2)),
		modelOf(11, "Hardmax", 1, onnx.IntAttribute("axis", -1)),
		modelOf(11, "Unsqueeze", 1, ints("axes", 2)),
		modelOf(11, "Split", 2, onnx.IntAttribute("axis", 1), ints("split", 1, 3)),
		modelOf(11, "Split", 2, onnx.IntAttribute("axis", 1)),
		modelOf(11, "ReduceSum", 1, ints("axes", 1)),
		modelOf(13, "ReduceMean", 1, ints("axes", 2, 3)),
		modelOf(17, "DFT", 1),
	} {
		operator, want := m.Graph.Nodes[0].OpType, evaluate(t, m)
		for _, to := range []int{13, 21} {
			if err := Raise(m, to); err != nil || m.Opsets[""] < to {
				t.Fatalf("%s: opset %d, error %v", operator, m.Opsets[""], err)
			}
			if got := evaluate(t, m); !got.Equal(want) {
				t.Errorf("%s at opset %d gives %v, want %v", operator, to, got.Floats(), want.Floats())
			}
		}
		if m.IRVersion != 10 {
			t.Errorf("%s: IR version %d", operator, m.IRVersion)
		}
	}
}

func TestWhatCannotBeRaisedIsRefused(t *testing.T) {
	halves := modelOf(10, "Clip", 1, float("max", 6))
	halves.Graph.Inputs[0].Type.Element = tensor.Float16
	for mention, m := range map[string]*onnx.Model{
		"opset 6":        modelOf(6, "Relu", 1),
		"several widths": halves,
		"rounds up":      modelOf(7, "Upsample", 1, scales(1, 1, 0.5, 2)),
		"caller":         modelOf(11, "Softmax", 1, &onnx.Attribute{Name: "axis", Ref: "axis"}),
		"always divide":  modelOf(8, "MeanVarianceNormalization", 1, onnx.IntAttribute("normalize_variance", 0)),
		"each group":     modelOf(18, "GroupNormalization", 1),
	} {
		if err := Raise(m, 21); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a mention of %q", err, mention)
		}
	}
}
