package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// lengths give tensors whose first extent depends on the data, and compute on those.
var lengths = []recipe{compression, nonZero, uniqueness, suppression}

func compression(g *generator) *value {
	g.since(13)
	x := g.take(singles, ranks{1, 4})
	mask := g.input(g.data(tensor.Bool, x.Shape[:1], 1))
	return g.continued(g.op("Compress", x, mask, attr("axis", 0)))
}

func nonZero(g *generator) *value {
	x := g.take(singles, ranks{1, 3})
	g.since(13)
	positions := g.transpose(g.op("NonZero", g.condition(x)), 1, 0)
	if g.oneIn(2) {
		return g.continued(g.cast(positions, x.Type))
	}
	require(positions.Size() > 0)
	return g.continued(g.op("GatherND", x, positions))
}

func uniqueness(g *generator) *value {
	g.since(13)
	x := g.take([]tensor.Type{tensor.Int64}, atLeastOne)
	out := g.ops("Unique", 4, x, g.maybe("sorted", 0))
	for _, v := range out {
		v.dynamic = true
	}
	g.offer(pick(g, out...))
	return g.continued(g.cast(out[0], tensor.Float32))
}

func suppression(g *generator) *value {
	g.since(13)
	scores := g.take(singles, ranks{3, 3})
	require(scores.Size() <= 200 && scores.bounds == nil)
	boxes := g.input(filled(scores.Type, tensor.Shape{scores.Shape[0], scores.Shape[2], 4}, g.Float64))
	chosen := g.op("NonMaxSuppression", boxes, scores, g.ints(g.between(1, 5)), g.scalar(scores.Type, 0.3),
		when(g.oneIn(2), g.scalar(scores.Type, 0.1)), g.maybe("center_point_box", 1))
	return g.continued(g.cast(chosen, scores.Type))
}

// continued applies a few operators to floats whose first axis has a run-time length, which may be 0.
func (g *generator) continued(x *value) *value {
	x.dynamic = true
	for range g.between(0, 3) {
		rest, last := x.Shape[1:], x.rank()-1
		switch choice := g.IntN(9); {
		case choice == 0:
			x = g.op("Add", x, g.operand(x.Type, g.narrowed(rest)))
		case choice == 1:
			x = g.op("Mul", x, g.op("Tanh", x))
		case choice == 2:
			x = g.op("Concat", g.eitherOrder(x, pick(g, x, g.operand(x.Type, x.Shape.With(0, 2)))), attr("axis", 0))
		case choice == 3:
			x = g.op("Slice", x, g.ints(pick(g, 0, 1, -2)), g.ints(pick(g, 3, -1, 1000)), g.ints(0), g.ints(g.between(1, 2)))
		case x.Size() == 0:
		case choice == 4:
			x = g.op("Softmax", x, attr("axis", g.IntN(x.rank())))
		case choice == 5 && last > 0:
			x = g.op("MatMul", x, g.weights(x.Type, spreadFor(x.Shape[last]), x.Shape[last], g.columns(x)))
		case choice == 6:
			x = g.reshape(x, slices.Concat([]int{-1}, g.factors(rest.Size(), 2))...)
		case choice == 7:
			return g.transpose(x, g.Perm(x.rank())...)
		case choice == 8:
			y := g.reduce(pick(g, "Sum", "Mean", "Max"), x, []int{0}, g.oneIn(2))
			y.dynamic = false
			return y
		}
	}
	return x
}
