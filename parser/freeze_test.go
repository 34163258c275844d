package parser

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func TestOnlySettingsAreFrozen(t *testing.T) {
	node, graph, list := onnxtest.Node, onnxtest.Graph, onnxtest.Ints
	ones := func(element tensor.Type, shape ...int) *tensor.Tensor {
		return tensor.FromInts(element, shape, slices.Repeat([]int{1}, tensor.Shape(shape).Size())...)
	}
	// The greatest element of s chooses the axis that is added to a tensor.
	chooseAxis := func(signature, of string) *onnx.Graph {
		return graph(signature, node("most = ReduceMax s"), node("whole = Cast most", "to", 7), list("one", 1),
			node("axis = Reshape whole one"), node("y = Unsqueeze "+of+" axis"))
	}
	branch := graph("s -> y", node("whole = Cast s", "to", 9), node("y = If whole",
		"then_branch", graph("-> a", list("a", 1)), "else_branch", graph("-> b", list("c", 1), node("b = Squeeze c"))))
	x := ones(tensor.Float32, 4)
	for name, c := range map[string]struct {
		graph     *onnx.Graph
		sample    []*tensor.Tensor
		isSetting bool
	}{
		"a shape":                    {graph("s -> y", node("y = ConstantOfShape s")), []*tensor.Tensor{ones(tensor.Int64, 2)}, true},
		"a float that sets an axis":  {chooseAxis("s x -> y", "x"), []*tensor.Tensor{ones(tensor.Float32, 2), x}, true},
		"a flag":                     {branch, []*tensor.Tensor{ones(tensor.Bool)}, true},
		"the only input":             {chooseAxis("s -> y", "s"), []*tensor.Tensor{ones(tensor.Int64, 4)}, false},
		"a large input":              {chooseAxis("s x -> y", "x"), []*tensor.Tensor{ones(tensor.Int64, 100), x}, false},
		"a matrix of floats":         {chooseAxis("s x -> y", "x"), []*tensor.Tensor{ones(tensor.Float32, 2, 2), x}, false},
		"floats that are also data":  {chooseAxis("s x -> y x", "s"), []*tensor.Tensor{ones(tensor.Float32, 2), x}, false},
		"tokens that are also data":  {chooseAxis("s x -> y x", "s"), []*tensor.Tensor{ones(tensor.Int64, 4), x}, false},
		"a mask that is also data":   {chooseAxis("s x -> y x", "s"), []*tensor.Tensor{ones(tensor.Int64, 1, 3), x}, false},
		"a number that picks a path": {branch, []*tensor.Tensor{ones(tensor.Float32)}, false},
	} {
		model := onnxtest.Model(c.graph)
		var sample []ports.Data
		for i, data := range c.sample {
			model.Graph.Inputs[i].Type = &onnx.ValueType{Element: data.Type}
			sample = append(sample, ports.Data{Tensors: []*tensor.Tensor{data}})
		}
		m, err := Parse(model, Options{Sample: sample})
		if c.isSetting && (err != nil || len(m.Frozen) != 1 || !strings.Contains(strings.Join(m.Notices, ""), "frozen")) {
			t.Errorf("%s: the error is %v, the frozen inputs %q and the notices %q", name, err, m.Frozen, m.Notices)
		} else if !c.isSetting && (err == nil || !strings.Contains(err.Error(), `input "s" is data`)) {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}
