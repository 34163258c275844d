package sensor

import (
	"testing"

	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

func TestAnIntegerInputThatNoNodeOfTheMainGraphDequantizes(t *testing.T) {
	branch := func(y string) *onnx.Graph {
		g := onnxtest.Graph("-> "+y, onnxtest.Node(y+" = DequantizeLinear x "+y+".scale "+y+".zero"))
		g.Initializers = []onnx.Initializer{
			{Name: y + ".scale", Tensor: tensor.FromFloats(tensor.Float32, tensor.Shape{}, 0.01)},
			{Name: y + ".zero", Tensor: tensor.FromInts(tensor.Int8, tensor.Shape{}, 0)},
		}
		return g
	}
	for _, last := range []*onnx.Node{
		onnxtest.Node("y = If c", "then_branch", branch("a"), "else_branch", branch("b")),
		onnxtest.Node("y = Relu z"),
	} {
		m := onnxtest.Model(onnxtest.Graph("x z -> y", onnxtest.Node("c = Greater z z"), last), 1)
		in, err := Plan(m, "x", Audio, dataset.Scaling{Scale: 1.0 / 32768})
		if err != nil {
			t.Fatal(err)
		}
		m.Graph.Inputs[0].Type = &onnx.ValueType{Element: tensor.Int8, HasShape: true, Dims: m.Graph.Inputs[0].Type.Dims}
		in.Apply(m)
		if _, err := parser.Parse(m, parser.Options{}); err != nil {
			t.Errorf("with %s: %v", last.OpType, err)
		}
	}
}
