package trials

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

var numberTypes = slices.Concat(floatTypes, []tensor.Type{tensor.Int8, tensor.Int32, tensor.Uint64})

// foldable returns an operand with one axis that is often long enough for lanes, and sometimes has a run-time length.
func foldable(g *Gen, element tensor.Type) *layers.Value {
	shape := g.Shape(g.Between(1, 4), 4)
	shape[g.IntN(len(shape))] = g.Between(1, 40)
	x := g.Operand(element, shape...)
	if g.OneIn(5) {
		length := tensor.FromScalar(tensor.IntScalar(tensor.Int64, int64(g.Between(1, shape[0]))))
		return g.Limit(x, 0, g.Feed(length))
	}
	return x
}

func someAxes(g *Gen, x *layers.Value) []int {
	return g.Perm(x.Rank())[:g.Between(0, x.Rank())]
}

func Reductions(g *Gen) []*layers.Value {
	x := foldable(g, Pick(g, numberTypes...))
	op := Pick(g, layers.Add, layers.Add, layers.Mul, layers.Min, layers.Max)
	return []*layers.Value{g.Reduce(op, x, someAxes(g, x)...)}
}

func Softmaxes(g *Gen) []*layers.Value {
	x := foldable(g, Pick(g, floatTypes...))
	return g.Layer(layers.Softmax{Axis: g.IntN(x.Rank())}, x)
}

func Normalizations(g *Gen) []*layers.Value {
	x := foldable(g, Pick(g, floatTypes...))
	parameter := func() *layers.Value {
		return Pick(g, g.Constant, g.Operand)(x.Type, g.Stretchable(x.Shape.With(0, 1))...)
	}
	if g.OneIn(2) {
		return []*layers.Value{g.RMSNorm(x, parameter(), 0.01, someAxes(g, x)...)}
	}
	return []*layers.Value{g.LayerNorm(x, parameter(), parameter(), 0.01, someAxes(g, x)...)}
}

func ArgReductions(g *Gen) []*layers.Value {
	element := Pick(g, numberTypes...)
	x := foldable(g, element)
	if g.OneIn(2) {
		ties := tensor.New(element, x.Shape)
		for i := range ties.Size() {
			ties.SetFloat(i, Pick(g, 0, 0, 0, 1, 1, 1, math.NaN()))
		}
		x = g.Feed(ties)
	}
	op := layers.ArgReduce{Op: Pick(g, layers.Min, layers.Max), Axis: g.IntN(x.Rank()), Last: g.OneIn(2)}
	return g.Layer(op, x)
}

func Cumulations(g *Gen) []*layers.Value {
	x, op := foldable(g, Pick(g, numberTypes...)), Pick(g, layers.Add, layers.Mul, layers.Max)
	return g.Layer(layers.Cumulate{Op: op, Axis: g.IntN(x.Rank()), Exclusive: g.OneIn(2), Reverse: g.OneIn(2)}, x)
}

func Determinants(g *Gen) []*layers.Value {
	size := g.Between(0, 6)
	shape := append(g.Shape(g.Between(0, 2), 3), size, size)
	return g.Layer(layers.Determinant{}, g.Operand(Pick(g, floatTypes...), shape...))
}
