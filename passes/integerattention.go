package passes

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// IntegerAttentionRefusal returns why an Attention layer stays in float however it is quantised, or nil.
func IntegerAttentionRefusal(l *layers.Layer) error {
	_, err := integerMask(&layers.Builder{}, l)
	return err
}

// integerMask returns the mask of an attention as bools, if it has one.
func integerMask(b *layers.Builder, l *layers.Layer) ([]*layers.Value, error) {
	op := l.Op.(layers.Attention)
	switch keys := l.Inputs[1].Shape; {
	case op.Softcap != 0 || op.Scale <= 0:
		return nil, errors.New("it has a softcap, or a scale that is not positive")
	case keys[2] > layers.MostIntegerKeys || keys.Size() == 0:
		return nil, errors.New("it has too many keys for sums of 32 bits")
	case len(l.Inputs) == 3:
		return nil, nil
	}
	if seen := seenKeys(b, l.Inputs[3]); seen != nil {
		return one(seen), nil
	}
	return nil, errors.New("its mask may add more than 0 and minus infinity")
}

// seenKeys returns a mask as bools, or nil unless all its elements are sure to be 0 or minus infinity.
func seenKeys(b *layers.Builder, mask *layers.Value) *layers.Value {
	_, isView := layers.ProducedBy[layers.View](mask)
	switch choice := operandsOf(mask, layers.Select); {
	case mask.Type == tensor.Bool:
		return mask
	case mask.IsConstant():
		if !slices.ContainsFunc(b.Data(mask).Floats(), func(v float64) bool { return v != 0 && !math.IsInf(v, -1) }) {
			return b.Apply(layers.Equal, mask, layers.Like(mask, 0))
		}
	case isView:
		if seen := seenKeys(b, mask.Producer.Inputs[0]); seen != nil {
			return b.One(mask.Producer.Op, with(mask.Producer.Inputs, 0, seen)...)
		}
	case choice != nil && choice[1].IsConstant() && choice[2].IsConstant():
		if first, second := seenKeys(b, choice[1]), seenKeys(b, choice[2]); first != nil && second != nil {
			return b.Apply(layers.Select, choice[0], first, second)
		}
	}
	return nil
}

// recognizeQuantizedAttention finds an attention in several nodes that reads bytes, and rounds none of its scores.
func recognizeQuantizedAttention(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	isFloat := func(v *layers.Value) bool {
		x, ok := dequantized(b, v.Root())
		return !ok || !x.isByte()
	}
	if _, ok := old.Op.(layers.MatMul); !ok || isFloat(in[1]) {
		return nil
	}
	out := recognizeAttention(b, old, in)
	if out == nil {
		return nil
	}
	l := out[0].Root().Producer
	if slices.ContainsFunc(l.Inputs[:3], isFloat) || IntegerAttentionRefusal(l) != nil {
		return nil
	}
	return out
}

// weightRoundingSteps bounds the error of an integer attention. Where one key dominates, each other's weight may be off
// by 2^-15, which moves the result by that share of its distance from the key's value.
func weightRoundingSteps(keys int, values, to affine) float64 {
	ends := func(a affine) (low, high float64) {
		return float64(a.Min-a.Zero) * a.scale / to.scale, float64(a.Max-a.Zero) * a.scale / to.scale
	}
	least, greatest := ends(values)
	low, high := ends(to)
	return math.Ldexp(float64(keys)*max(greatest-max(low, least), min(high, greatest)-least), -15)
}

func (f *former) attention(l *layers.Layer, to affine) (*layers.Value, error) {
	q, k, ok := bothDequantized(f.Builder, l.Inputs)
	v, hasValues := dequantized(f.Builder, l.Inputs[2])
	if !ok || !hasValues || !q.isByte() || !k.isByte() || !v.isByte() || !to.isByte() {
		return nil, errNoPattern
	}
	mask, err := integerMask(f.Builder, l)
	if err != nil {
		return nil, err
	}
	if weightRoundingSteps(k.Shape[2], v.affine, to) > 1 {
		return nil, errors.New("the rounding of so many keys' weights could add up to more than a step")
	}
	op, err := layers.NewQAttention(l.Op.(layers.Attention), q.Shape[3], q.scale*k.scale, v.scale/to.scale, q.Zero,
		v.Zero, to.Range)
	if err != nil {
		return nil, err
	}
	return f.One(op, append([]*layers.Value{q.Value, k.Value, v.Value}, mask...)...), nil
}

// normalize is the integer form of a LayerNorm, which has a bias, or of an RMSNorm.
func (f *former) normalize(norm layers.Normalization, in []*layers.Value, to affine) (*layers.Value, error) {
	x, ok := dequantized(f.Builder, in[0])
	if !ok || !x.isByte() || !to.isByte() {
		return nil, errNoPattern
	}
	op := layers.QNorm{Axes: norm.Axes, Centered: len(in) == 3, InputZero: x.Zero, Range: to.Range}
	parameters := []*layers.Value{nil, layers.Scalar(tensor.Float64, 0)}
	for i, v := range in[1:] {
		if !v.IsConstant() {
			return nil, errors.New("its scale or its bias is not constant")
		}
		parameters[i] = f.Div(f.Cast(v, tensor.Float64), layers.Scalar(tensor.Float64, to.scale))
	}
	return f.QNorm(op, x.Value, x.scale, norm.Epsilon, parameters[0], parameters[1]), nil
}
