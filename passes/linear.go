package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// linear is a sum of terms and an offset. Scales and the offset are float64 constants, which broadcast.
type linear struct {
	terms  []term
	offset *layers.Value
}

type term struct {
	x, scale *layers.Value
	// For integers: most bounds the magnitude of x, and stray its error if it was rounded.
	most, stray float64
}

// linearTracer follows sums, and products with constants, back to the floats that they combine.
type linearTracer struct {
	*layers.Builder
	// passes says whether to look behind a value.
	passes func(*layers.Value) bool
	// leaf, if set, may explain a value that is no such step.
	leaf   func(*layers.Value) (linear, bool)
	budget int
	// layers are those that the trace has passed.
	layers []*layers.Layer
}

func just(x *layers.Value) linear {
	return linear{[]term{{x: x, scale: layers.Scalar(tensor.Float64, 1)}}, layers.Scalar(tensor.Float64, 0)}
}

func (t *linearTracer) trace(v *layers.Value) linear {
	if v.IsConstant() {
		return linear{offset: t.Cast(v, tensor.Float64)}
	}
	if t.budget--; t.budget < 0 || !t.passes(v) {
		return just(v)
	}
	f, ok := t.step(v)
	if !ok && t.leaf != nil {
		f, ok = t.leaf(v)
	}
	if !ok {
		return just(v)
	}
	t.layers = append(t.layers, v.Producer)
	return f
}

func (t *linearTracer) step(v *layers.Value) (linear, bool) {
	op, in := stepOf(v)
	minusOne := layers.Scalar(tensor.Float64, -1)
	switch {
	case op == layers.Add:
		return t.sum(t.trace(in[0]), t.trace(in[1])), true
	case op == layers.Sub:
		return t.sum(t.trace(in[0]), t.scaled(t.trace(in[1]), layers.Mul, minusOne)), true
	case op == layers.Cast && keepsValue(in[0].Type, v.Type):
		return t.trace(in[0]), true
	case op == layers.Neg:
		return t.scaled(t.trace(in[0]), layers.Mul, minusOne), true
	case op == layers.Mul && in[0].IsConstant():
		return t.scaled(t.trace(in[1]), op, in[0]), true
	case (op == layers.Mul || op == layers.Div) && in[1].IsConstant():
		return t.scaled(t.trace(in[0]), op, in[1]), true
	}
	return linear{}, false
}

// keepsValue reports whether a cast is one of those around a formula that is computed in a wider float.
func keepsValue(from, to tensor.Type) bool {
	return from.IsFloat() && to.IsFloat() && min(from.Bits(), to.Bits()) >= 16
}

func (t *linearTracer) sum(f, g linear) linear {
	return linear{slices.Concat(f.terms, g.terms), t.Add(f.offset, g.offset)}
}

// scaled multiplies or divides by a constant.
func (t *linearTracer) scaled(f linear, op layers.ScalarOp, c *layers.Value) linear {
	c = t.Cast(c, tensor.Float64)
	scaled := linear{offset: t.Apply(op, f.offset, c)}
	for _, part := range f.terms {
		part.scale = t.Apply(op, part.scale, c)
		scaled.terms = append(scaled.terms, part)
	}
	return scaled
}
