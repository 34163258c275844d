package probe

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/internal/tolerance"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// roundedOperands is how many of an op's inputs --math bfloat16 may round.
func roundedOperands(op layers.Op) int {
	switch op.(type) {
	case layers.Conv, layers.ConvTranspose, layers.MatMul:
		return 2
	case layers.Attention:
		return 3
	}
	return 0
}

// compareInBfloat16 is compareLayer against the evaluation of operands that were rounded to bfloat16.
func compareInBfloat16(l *layers.Layer, in, got []*tensor.Tensor) (*Difference, error) {
	attention, attends := l.Op.(layers.Attention)
	in = slices.Clone(in)
	for k, t := range in[:roundedOperands(l.Op)] {
		scale := 1.0
		if attends && k == 0 && attention.Scale != 0 { // Queries are scaled first.
			scale = attention.Scale
		}
		in[k] = tensor.New(t.Type, t.Shape)
		for i := range t.Size() {
			scaled := tensor.FloatScalar(tensor.Float32, t.Float(i)*float64(float32(scale)))
			in[k].SetFloat(i, scaled.Cast(tensor.BFloat16).Float()/scale)
		}
	}
	want, err := evaluate(l.Op, in, got)
	if err != nil {
		return nil, err
	}
	room := 0.0
	if attends { // The weights of the values are rounded too, and they add up to 1.
		room = 0x1p-7 * tolerance.Largest(in[2])
	}
	return compareLayer(l, targets.Accuracy{}, in, got, want, room), nil
}
