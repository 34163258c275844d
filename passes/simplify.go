package passes

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// simplify applies the rewrites that change no bit of any result.
func simplify(_ *context, g *layers.Graph) (*layers.Graph, error) {
	return rewrite(g, mergeViews, applyIdentity, dropBroadcasts)
}

// mergeViews joins adjacent reshapes and transposes, and drops those that do nothing.
func mergeViews(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	switch op := old.Op.(type) {
	case layers.Reshape:
		return one(b.Reshape(in[0], op.Shape...))
	case layers.Transpose:
		if w := transposeWeights(b, in[0], op.Perm); w != nil {
			return one(w)
		}
		return one(b.Transpose(in[0], op.Perm...))
	}
	return nil
}

// dropBroadcasts lets an element-wise layer stretch its operands itself, so that a splat becomes a number in its loop.
func dropBroadcasts(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, ok := old.Op.(layers.Elementwise)
	if !ok {
		return nil
	}
	var y []*layers.Value
	for i, v := range in {
		if _, ok := layers.ProducedBy[layers.Broadcast](v); !ok {
			continue
		}
		small := with(in, i, v.Producer.Inputs[0])
		if same := attempt(old.Outputs[0], func() *layers.Value { return b.Map(op.Program, small...) }); same != nil {
			y, in = same, small
		}
	}
	if y == nil {
		return nil
	}
	if simpler := applyIdentity(b, y[0].Producer, y[0].Producer.Inputs); simpler != nil {
		return simpler
	}
	return y
}

// applyIdentity replaces a step by a cheaper one with the same result for all operands, NaN and -0 among them.
func applyIdentity(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, operands := singleStep(old.Op, in)
	y := old.Outputs[0]
	if len(operands) == 0 || y.IsConstant() {
		return nil
	}
	return attempt(y, func() *layers.Value {
		switch op {
		case layers.Neg, layers.Not:
			if inner := operandsOf(operands[0], op); inner != nil {
				return inner[0]
			}
		case layers.Cast:
			if inner := operandsOf(operands[0], op); inner != nil && holdsAll(operands[0].Type, inner[0].Type) {
				return b.Cast(inner[0], y.Type)
			}
		case layers.Select:
			if condition, ok := number(b, operands[0]); ok {
				return operands[2-int(condition)]
			}
		case layers.Add, layers.Mul, layers.Min, layers.Max:
			for x, other := range eitherOrder(operands) {
				if isNeutral(b, op, other) {
					return x
				}
			}
		case layers.Sub, layers.Div, layers.Pow:
			return withConstantSecond(b, op, operands[0], operands[1])
		}
		return nil
	})
}

// isNeutral reports whether a step with v as its second operand returns its first.
func isNeutral(b *layers.Builder, op layers.ScalarOp, v *layers.Value) bool {
	c, ok := number(b, v)
	switch {
	case !ok:
		return false
	case op == layers.Add || op == layers.Sub: // -0 + 0 is 0
		return c == 0 && (!v.Type.IsFloat() || math.Signbit(c) == (op == layers.Add))
	case op == layers.Min:
		return math.IsInf(c, 1)
	case op == layers.Max:
		return math.IsInf(c, -1)
	}
	return c == 1
}

func withConstantSecond(b *layers.Builder, op layers.ScalarOp, x, second *layers.Value) *layers.Value {
	c, _ := number(b, second)
	fraction, _ := math.Frexp(c)
	switch {
	case isNeutral(b, op, second):
		return x
	case op == layers.Pow && c == 2:
		return b.Mul(x, x)
	case op == layers.Div && x.Type.IsFloat() && math.Abs(fraction) == 0.5:
		if reciprocal := layers.Like(x, 1/c); isNumber(b, reciprocal, 1/c) && !math.IsInf(1/c, 0) {
			return b.Mul(x, reciprocal)
		}
	}
	return nil
}

// holdsAll reports whether casting to the first type changes no value of the second, nor what a further cast makes
// of it. Integers do not pass through floats, since a cast from floats saturates where one from integers wraps.
func holdsAll(wide, narrow tensor.Type) bool {
	switch {
	case narrow == tensor.Bool:
		return wide.IsInteger() || wide == tensor.Float32 || wide == tensor.Float64
	case narrow.IsFloat():
		return wide == tensor.Float64 || wide == tensor.Float32 && narrow.Bits() < 32
	}
	return wide.IsInteger() && wide.Min() <= narrow.Min() && wide.Max() >= narrow.Max()
}
