package passes

import (
	"iter"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// rewrite applies the first of the rules that has a replacement to each layer. The values that a rule can reach from
// its inputs carry the Uses that they had before.
func rewrite(g *layers.Graph, rules ...layers.Rule) (*layers.Graph, error) {
	return layers.Rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		for i, v := range in {
			v.Uses = max(v.Uses, old.Inputs[i].Uses)
		}
		for _, rule := range rules {
			b.Nodes = old.Nodes
			if out := rule(b, old, in); out != nil {
				return out
			}
		}
		return nil
	})
}

// tryRewrite is rewrite with one rule, and also reports whether that has replaced any layer.
func tryRewrite(g *layers.Graph, rule layers.Rule) (_ *layers.Graph, found bool, err error) {
	g, err = rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		out := rule(b, old, in)
		found = found || out != nil
		return out
	})
	return g, found, err
}

// one is a rule's result for a layer with one output. A nil value keeps the layer.
func one(v *layers.Value) []*layers.Value {
	if v == nil {
		return nil
	}
	return []*layers.Value{v}
}

// attempt builds a replacement for y. It is nil if the builder refuses it, or if it has another shape.
func attempt(y *layers.Value, build func() *layers.Value) []*layers.Value {
	var v *layers.Value
	if layers.Try(func() { v = build() }) != nil || v == nil || v.Describe() != y.Describe() {
		return nil
	}
	return one(v)
}

// singleStep returns the operation and operands of an element-wise op that has just one, and otherwise nothing.
func singleStep(op layers.Op, in []*layers.Value) (layers.ScalarOp, []*layers.Value) {
	elementwise, ok := op.(layers.Elementwise)
	if !ok {
		return "", nil
	}
	p := elementwise.Program
	var operands []*layers.Value
	for _, arg := range p[len(p)-1].Args {
		switch step := p[arg]; step.Op {
		case layers.Arg:
			operands = append(operands, in[step.Input])
		case layers.Const:
			operands = append(operands, layers.NewLiteral(tensor.FromScalar(step.Value)))
		default:
			return "", nil
		}
	}
	return p[len(p)-1].Op, operands
}

// stepOf is singleStep for the producer of a value, which may be nil.
func stepOf(v *layers.Value) (layers.ScalarOp, []*layers.Value) {
	if v == nil || v.Producer == nil {
		return "", nil
	}
	return singleStep(v.Producer.Op, v.Producer.Inputs)
}

// operandsOf returns the operands of v if it is the result of the given step.
func operandsOf(v *layers.Value, want layers.ScalarOp) []*layers.Value {
	if op, operands := stepOf(v); op == want {
		return operands
	}
	return nil
}

// eitherOrder yields the two operands of a commutative step both ways round, and nothing for no operands.
func eitherOrder(operands []*layers.Value) iter.Seq2[*layers.Value, *layers.Value] {
	return func(yield func(x, y *layers.Value) bool) {
		_ = len(operands) == 2 && yield(operands[0], operands[1]) && yield(operands[1], operands[0])
	}
}

// number returns the value of a constant of one element.
func number(b *layers.Builder, v *layers.Value) (float64, bool) {
	if !v.IsConstant() || v.Shape.Size() != 1 {
		return 0, false
	}
	return b.Data(v).Float(0), true
}

func isNumber(b *layers.Builder, v *layers.Value, want float64) bool {
	got, ok := number(b, v)
	return ok && got == want
}

func isZero(b *layers.Builder, v *layers.Value) bool {
	return v.IsConstant() && !slices.ContainsFunc(b.Data(v).Floats(), func(element float64) bool { return element != 0 })
}

// unscaled returns v as a value times a number, which is 1 unless v is the result of such a product or quotient.
func unscaled(b *layers.Builder, v *layers.Value) (*layers.Value, float64) {
	for x, y := range eitherOrder(operandsOf(v, layers.Mul)) {
		if factor, ok := number(b, y); ok && x.Shape.Equal(v.Shape) {
			return x, factor
		}
	}
	if in := operandsOf(v, layers.Div); in != nil && v.Type.IsFloat() {
		if divisor, ok := number(b, in[1]); ok && in[0].Shape.Equal(v.Shape) {
			return in[0], 1 / divisor
		}
	}
	return v, 1
}

// along shapes a vector so that it runs along one axis of a tensor of the given rank.
func along(b *layers.Builder, vector *layers.Value, axis, rank int) *layers.Value {
	if vector.Rank() == 0 {
		return vector
	}
	return b.Reshape(vector, slices.Repeat(tensor.Shape{1}, rank-axis).With(0, vector.Shape.Size())...)
}

// transposed swaps the last two axes.
func transposed(b *layers.Builder, v *layers.Value) *layers.Value {
	perm := tensor.RowMajor(v.Rank())
	slices.Reverse(perm[v.Rank()-2:])
	return b.Transpose(v, perm...)
}

func vector(t tensor.Type, elements []float64) *layers.Value {
	return layers.NewLiteral(tensor.FromFloats(t, tensor.Shape{len(elements)}, elements...))
}

// with returns a list of inputs with one replaced.
func with(in []*layers.Value, i int, v *layers.Value) []*layers.Value {
	changed := slices.Clone(in)
	changed[i] = v
	return changed
}

func isFinite(b *layers.Builder, v *layers.Value) bool { return largest(b, v) <= math.MaxFloat64 }

// largest is the greatest magnitude in a constant, or NaN if it has one.
func largest(b *layers.Builder, v *layers.Value) float64 {
	data, magnitude := b.Data(v), 0.0
	for i := range data.Size() {
		magnitude = max(magnitude, math.Abs(data.Float(i)))
	}
	return magnitude
}

func unshaped(v *layers.Value) *layers.Value {
	if _, ok := layers.ProducedBy[layers.Reshape](v); ok {
		return unshaped(v.Producer.Inputs[0])
	}
	return v
}

func isVariable(v *layers.Value) bool { return !v.IsConstant() }

// viewLike applies to x the views that lead from the root of v to v.
func viewLike(b *layers.Builder, v, x *layers.Value) *layers.Value {
	if op, ok := layers.ProducedBy[layers.View](v); ok {
		return b.One(op, with(v.Producer.Inputs, 0, viewLike(b, v.Producer.Inputs[0], x))...)
	}
	return x
}
