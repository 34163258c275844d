package command

import (
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func TestQuantizeKeepsOnlyVariablesThatStartAtZero(t *testing.T) {
	for initial, want := range map[float64]string{0: "--state 'total$=y'", 2: "does not start at zero"} {
		model := onnxtest.Model(onnxtest.Graph("x -> z",
			onnxtest.Node("first = Constant", "value", tensor.FromFloats(tensor.Float32, tensor.Shape{1}, initial)),
			onnxtest.Node("y = Add x total$"), onnxtest.Node("z = Neg y")), 1)
		model.Variables = []onnx.Variable{
			{ValueInfo: onnx.ValueInfo{Name: "total$", Type: model.Graph.Inputs[0].Type}, Initial: "first", Next: "y"},
		}
		var c calibration
		text, err := exposeVariables(model, &c)
		if err != nil {
			text = err.Error()
		} else if c.States["total$"] != "y" || len(model.Graph.Inputs) != 2 {
			t.Errorf("the states are %v, and the inputs %v", c.States, model.Graph.Inputs)
		}
		if !strings.Contains(text, want) {
			t.Errorf("got %q, want %q", text, want)
		}
	}
}
