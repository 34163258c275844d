package probe

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// compareInInt8 is compareLayer against the evaluation of inputs that were rounded as --math int8 does.
func compareInInt8(l *layers.Layer, in, got []*tensor.Tensor) (*Difference, error) {
	in = slices.Clone(in)
	in[0] = layers.RoundedToInt8(in[0])
	want, err := evaluate(l.Op, in, got)
	if err != nil {
		return nil, err
	}
	return compareLayer(l, targets.Accuracy{}, in, got, want, 0), nil
}

// mayRoundToInt8 reports whether a layer of the model as parsed may become one whose first input --math int8 rounds.
func mayRoundToInt8(l *layers.Layer) bool {
	if _, ok := l.Op.(layers.MatMul); !ok {
		return layers.RoundsToInt8(l)
	}
	x := l.Inputs[0]
	return x.Type == tensor.Float32 && x.Shape[x.Rank()-1]%layers.RoundedGroup == 0 && isQuantized(l.Inputs[1])
}

func isQuantized(v *layers.Value) bool {
	return v.IsConstant() && (v.Type.IsInteger() && v.Type.Bits() <= 8 ||
		v.Producer != nil && slices.ContainsFunc(v.Producer.Inputs, isQuantized))
}

// nudgeAsInt8 moves each float by up to a step of its group.
func (n *noise) nudgeAsInt8(t *tensor.Tensor) *tensor.Tensor {
	values := t.Floats()
	for group := range slices.Chunk(values, layers.RoundedGroup) {
		step := max(slices.Max(group), -slices.Min(group)) / 127
		for i := range group {
			group[i] += n.sign * step * (2*n.Float64() - 1)
		}
	}
	return tensor.FromFloats(t.Type, t.Shape, values...)
}
