package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
)

// recognize replaces what a model spells out in several nodes by the one layer that computes it.
func recognize(_ *context, g *layers.Graph) (*layers.Graph, error) {
	return rewrite(g, absorbPad, recognizeNorm, keepChannelsApart, recognizeAttention, shareGroups)
}

// keepChannelsApart gives a GroupNorm that was exported as [batch, groups, everything else] an axis for the channels of
// a group. It then needs no copy of an input whose channels are innermost.
func keepChannelsApart(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, ok := old.Op.(layers.LayerNorm)
	if !ok || !slices.Equal(op.Axes, []int{2}) || in[0].Rank() != 3 || in[0].Shape.Size() == 0 {
		return nil
	} else if _, isReshaped := layers.ProducedBy[layers.Reshape](in[0]); !isReshaped {
		return nil
	}
	x, shape := in[0].Producer.Inputs[0], in[0].Shape
	variesWithin := func(v *layers.Value) bool { return v.Rank() > 0 && v.Shape[v.Rank()-1] > 1 }
	if x.IsDynamic() || x.Rank() < 3 || x.Shape[0] != shape[0] || x.Shape[1]%shape[1] != 0 || x.Shape[1] == shape[1] ||
		slices.ContainsFunc(in[1:], variesWithin) {
		return nil
	}
	parameter := func(v *layers.Value) *layers.Value { return b.Reshape(v, append(slices.Clone(v.Shape), 1)...) }
	grouped := b.Reshape(x, shape[0], shape[1], x.Shape[1]/shape[1], x.Shape[2:].Size())
	return one(b.Reshape(b.LayerNorm(grouped, parameter(in[1]), parameter(in[2]), op.Epsilon, 2, 3), shape...))
}

// recognizeNorm finds a normalisation at its division, and then takes in the scale and the bias that follow.
func recognizeNorm(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, operands := singleStep(old.Op, in)
	if op != layers.Div && op != layers.Mul && op != layers.Add || !old.Outputs[0].Type.IsFloat() {
		return nil
	}
	return attempt(old.Outputs[0], func() *layers.Value {
		if op == layers.Div {
			return normalized(b, operands[0], radicand(b, operands[1], 0.5))
		}
		for x, other := range eitherOrder(operands) {
			var y *layers.Value
			if y = withParameter(b, op, x, other); y == nil && op == layers.Mul {
				y = normalized(b, x, radicand(b, other, -0.5))
			} else if y == nil {
				y = distributedLayerNorm(b, x, other)
			}
			if y != nil {
				return y
			}
		}
		return nil
	})
}

// radicand returns the value of which v is the given power, 0.5 or -0.5, or nil.
func radicand(b *layers.Builder, v *layers.Value, power float64) *layers.Value {
	switch op, in := stepOf(v); {
	case op == layers.Sqrt && power > 0, op == layers.Pow && isNumber(b, in[1], power):
		return in[0]
	case op == layers.Div && isNumber(b, in[0], 1):
		return radicand(b, in[1], -power)
	}
	return nil
}

// meanOf returns the value and the axes of which v is the mean, or nil.
func meanOf(b *layers.Builder, v *layers.Value) (*layers.Value, []int) {
	sum, factor := unscaled(b, v)
	op, ok := layers.ProducedBy[layers.Reduce](sum)
	if !ok || op.Op != layers.Add || len(op.Axes) == 0 {
		return nil, nil
	}
	x := sum.Producer.Inputs[0]
	if x.IsDynamic() || !(math.Abs(factor*float64(x.Shape.Size())/float64(sum.Shape.Size())-1) < 1e-7) {
		return nil, nil
	}
	return x, op.Axes
}

// meanSquareOf matches mean(x * x) + epsilon. It returns x, or nil.
func meanSquareOf(b *layers.Builder, v *layers.Value) (*layers.Value, layers.Normalization) {
	for mean, other := range eitherOrder(operandsOf(v, layers.Add)) {
		square, axes := meanOf(b, mean)
		factors := operandsOf(square, layers.Mul)
		if epsilon, ok := number(b, other); ok && factors != nil && factors[0] == factors[1] {
			return factors[0], layers.Normalization{Axes: axes, Epsilon: epsilon}
		}
	}
	return nil, layers.Normalization{}
}

// uncentered matches x - mean(x) over the given axes. It returns x and the mean, or nil.
func uncentered(b *layers.Builder, v *layers.Value, axes []int) []*layers.Value {
	if in := operandsOf(v, layers.Sub); in != nil {
		if x, over := meanOf(b, in[1]); x == in[0] && slices.Equal(over, axes) {
			return in
		}
	}
	return nil
}

// normalized returns x over the root of meanSquare as one layer, or nil.
func normalized(b *layers.Builder, x, meanSquare *layers.Value) *layers.Value {
	squared, norm := meanSquareOf(b, meanSquare)
	if squared != x {
		return nil
	}
	if in := uncentered(b, x, norm.Axes); in != nil {
		return b.LayerNorm(in[0], nil, nil, norm.Epsilon, norm.Axes...)
	}
	return b.RMSNorm(x, nil, norm.Epsilon, norm.Axes...)
}

// withParameter gives a normalisation the scale or the bias that it does not have yet, or returns nil.
func withParameter(b *layers.Builder, op layers.ScalarOp, y, parameter *layers.Value) *layers.Value {
	_, isLayerNorm := layers.ProducedBy[layers.LayerNorm](y)
	_, isRMSNorm := layers.ProducedBy[layers.RMSNorm](y)
	if !isLayerNorm && !isRMSNorm || y.Uses > 1 || !parameter.IsConstant() {
		return nil
	}
	in := y.Producer.Inputs
	switch {
	case isLayerNorm && !isNumber(b, in[2], 0):
		return nil
	case op == layers.Mul && isNumber(b, in[1], 1):
		in = with(in, 1, parameter)
	case op == layers.Add && isLayerNorm:
		in = with(in, 2, parameter)
	default:
		return nil
	}
	b.Absorb(y.Producer)
	return b.One(y.Producer.Op, in...)
}

// distributedLayerNorm matches the two terms of x * gain + (bias - mean * gain), where gain = scale / deviation,
// which is how Keras writes a LayerNorm. It returns nil for anything else.
func distributedLayerNorm(b *layers.Builder, scaled, shift *layers.Value) *layers.Value {
	terms := operandsOf(shift, layers.Sub)
	if terms == nil {
		return nil
	}
	for x, gain := range eitherOrder(operandsOf(scaled, layers.Mul)) {
		for reciprocal, scale := range eitherOrder(operandsOf(gain, layers.Mul)) {
			centered, norm := meanSquareOf(b, radicand(b, reciprocal, -0.5))
			in, factors := uncentered(b, centered, norm.Axes), operandsOf(terms[1], layers.Mul)
			if in != nil && in[0] == x && slices.Contains(factors, gain) && slices.Contains(factors, in[1]) {
				return b.LayerNorm(x, scale, terms[0], norm.Epsilon, norm.Axes...)
			}
		}
	}
	return nil
}
