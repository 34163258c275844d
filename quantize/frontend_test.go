package quantize

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func TestOnlyABankAfterATransformStaysInFloat(t *testing.T) {
	const bank = "m = MatMul power w:33,8; r = Relu m; y = MatMul r w:8,4"
	for _, c := range []struct {
		shape, before     string
		isBanded, inFloat bool
	}{
		{"3,64,1", "z = DFT x onesided=1; s = Mul z z; power = ReduceSum s i:2 keepdims=0; ", true, true},
		{"3,64,1", "z = DFT x onesided=1; s = Mul z z; power = ReduceSum s i:2 keepdims=0; ", false, false},
		{"3,33", "power = Mul x x; ", true, false},
	} {
		m := modelOf(17, c.shape, c.before+bank)
		w := m.Graph.Initializers[slices.IndexFunc(m.Graph.Initializers, func(i onnx.Initializer) bool {
			return i.Tensor.Shape.Equal(tensor.Shape{33, 8})
		})].Tensor
		for at := range w.Size() {
			if c.isBanded && at/8/4 != at%8 {
				w.SetFloat(at, 0)
			}
		}
		g := compiled(t, quantized(t, m, defaults(tensor.Int8)).Model, samplesOf(m, 1, 1)[0])
		if got := strings.Contains(g.String(), "FilterBank"); got != c.inFloat {
			t.Errorf("%+v gives\n%v", c, g)
		}
	}
}

func TestALinearResizeKeepsItsGrid(t *testing.T) {
	m := modelOf(13, "1,3,4,4", "a = Conv x w:4,3,1,1; b = Resize a mode=linear; y = Conv b w:2,4,1,1")
	m.Graph.Nodes[1].Inputs = []string{"a", "", "", "sizes"}
	m.Graph.Initializers = append(m.Graph.Initializers, onnx.Initializer{Name: "sizes", Tensor: constantOf(nil, "i", "1,4,8,8")})
	g := compiled(t, quantized(t, m, defaults(tensor.Int8)).Model, samplesOf(m, 1, 1)[0])
	if !slices.ContainsFunc(g.Layers, func(l *layers.Layer) bool {
		op, ok := l.Op.(layers.QInterpolate)
		return ok && op.Requant.TiesToEven && op.Requant.Zero == op.InputZero
	}) {
		t.Errorf("got\n%v", g)
	}
}
