package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// recognizeAttention finds softmax(q * k' * scale + mask) * v, so that its scores need not be kept in memory.
func recognizeAttention(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	y := old.Outputs[0]
	if op, ok := old.Op.(layers.MatMul); !ok || len(op.Epilogue) > 0 || y.Rank() > 4 || y.IsConstant() || in[0].Uses > 1 {
		return nil
	}
	weights, values := unfilled(b, in[0]), unfilled(b, in[1])
	// length counts the keys, if they are the filled part of a cache.
	length := weights.Length(weights.Rank() - 1)
	if length != nil && (weights.Uses > 1 || values.Length(values.Rank()-2) != length || y.IsDynamic()) {
		return nil
	}
	shares, guarded := withoutNaNGuard(b, weights)
	softmax, ok := layers.ProducedBy[layers.Softmax](shares)
	if !ok || softmax.Axis != shares.Rank()-1 || shares.Shape.Size() == 0 || !isZero(b, in[2]) {
		return nil
	}
	b.Absorb(shares.Producer)
	s, ok := scoresOf(b, shares.Producer.Inputs[0])
	if !ok {
		return nil
	}
	b.Absorb(s.Layer)
	q, queryScale := unscaled(b, s.Inputs[0])
	columns, columnScale := unscaled(b, s.Inputs[1])
	if length != nil {
		columns, values = atBounds(b, columns), atBounds(b, values)
	}
	k, keyScale := keysOf(b, columns)
	op := layers.Attention{Scale: s.scale * queryScale * columnScale * keyScale, NaNIfBlind: !guarded}
	return attempt(y, func() *layers.Value {
		operands := []*layers.Value{withHeads(b, q), withHeads(b, k), withHeads(b, values)}
		if k, v := unrepeated(b, operands[1]), unrepeated(b, operands[2]); k.Shape[1] == v.Shape[1] {
			operands[1], operands[2] = k, v
		}
		if length != nil {
			operands[1], operands[2] = b.Limit(operands[1], 2, length), b.Limit(operands[2], 2, length)
		}
		if s.mask != nil {
			operands = append(operands, s.mask)
		}
		return b.Reshape(b.One(op, operands...), y.Shape...)
	})
}

// shareGroups lets an attention layer read each group's keys and values where a model repeats them for its heads.
func shareGroups(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	if _, ok := old.Op.(layers.Attention); !ok {
		return nil
	}
	return attempt(old.Outputs[0], func() *layers.Value {
		operands := slices.Clone(in)
		for i := 1; i <= 2; i++ {
			if operands[i] = unrepeated(b, atBounds(b, in[i])); operands[i].Shape.Equal(in[i].Shape) {
				return nil
			}
			for axis, length := range in[i].Lengths {
				if length != nil {
					operands[i] = b.Limit(operands[i], axis, length)
				}
			}
		}
		return b.One(old.Op, operands...)
	})
}

// withoutNaNGuard looks behind where(isnan(x), 0, x), with which exporters clear the rows that a mask hides wholly.
func withoutNaNGuard(b *layers.Builder, v *layers.Value) (*layers.Value, bool) {
	if in := operandsOf(v, layers.Select); in != nil && isNumber(b, in[1], 0) && in[2].Uses <= 3 {
		if test := operandsOf(in[0], layers.Not); test != nil {
			if slices.Equal(operandsOf(test[0], layers.Equal), []*layers.Value{in[2], in[2]}) {
				return in[2], true
			}
		}
	}
	return v, false
}

// scores is a matrix product times a scale, under a mask as Attention takes it, which may be nil.
type scores struct {
	product
	scale float64
	mask  *layers.Value
}

func scoresOf(b *layers.Builder, v *layers.Value) (scores, bool) {
	if v.Uses > 1 {
		return scores{}, false
	}
	switch op, in := stepOf(v); {
	case op == layers.Add:
		for x, mask := range eitherOrder(in) {
			if s, ok := maskedScores(b, x, mask); ok {
				return s, x.Shape.Equal(v.Shape)
			}
		}
	case op == layers.Select && isNumber(b, in[2], math.Inf(-1)):
		return maskedScores(b, in[1], in[0])
	case op == layers.Select && isNumber(b, in[1], math.Inf(-1)):
		return maskedScores(b, in[2], b.Apply(layers.Not, in[0]))
	}
	return maskedScores(b, v, nil)
}

func maskedScores(b *layers.Builder, v, mask *layers.Value) (scores, bool) {
	x, scale := unscaled(b, v)
	p, ok := productOf(x)
	if _, isMatMul := layers.ProducedBy[layers.MatMul](x); !ok || !isMatMul || max(v.Uses, x.Uses) > 1 {
		return scores{}, false
	}
	if bias := p.Inputs[p.Bias]; !isZero(b, bias) {
		return scores{p, scale, bias}, mask == nil && scale == 1
	}
	return scores{p, scale, mask}, true
}

// keysOf returns the keys, and a factor of theirs, from the second operand of the scores' product.
func keysOf(b *layers.Builder, columns *layers.Value) (*layers.Value, float64) {
	keys := transposed(b, columns)
	// A reshape of the leading axes commutes with the transposition, which then cancels.
	if _, ok := layers.ProducedBy[layers.Reshape](columns); ok {
		if x := columns.Producer.Inputs[0]; x.Rank() >= 2 && x.Shape[x.Rank()-2:].Equal(columns.Shape[columns.Rank()-2:]) {
			keys = b.Reshape(transposed(b, x), keys.Shape...)
		}
	}
	return unscaled(b, keys)
}

// withHeads gives a value the four axes of an operand of Attention.
func withHeads(b *layers.Builder, v *layers.Value) *layers.Value {
	return b.Reshape(v, slices.Concat(slices.Repeat(tensor.Shape{1}, 4-v.Rank()), v.Shape)...)
}

// unrepeated undoes the repetition of each group's keys or values for its heads.
func unrepeated(b *layers.Builder, v *layers.Value) *layers.Value {
	if _, ok := layers.ProducedBy[layers.Reshape](v); !ok {
		return v
	}
	repeated := v.Producer.Inputs[0]
	if _, ok := layers.ProducedBy[layers.Broadcast](repeated); !ok || repeated.Rank() != 5 {
		return v
	}
	groups := repeated.Producer.Inputs[0]
	if !groups.Shape.Equal(repeated.Shape.With(2, 1)) || groups.Shape[0] != v.Shape[0] ||
		!groups.Shape[3:].Equal(v.Shape[2:]) {
		return v
	}
	return b.Reshape(groups, v.Shape.With(1, groups.Shape[1])...)
}
