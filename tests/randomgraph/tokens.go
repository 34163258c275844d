package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// quantizedTokens are the integer layers of transformers and of recurrent models.
var quantizedTokens = []recipe{quantizedAttention, quantizedNorm, quantizedRecurrence}

func quantizedAttention(g *generator) *value {
	g.since(13)
	g.stepTypes = byteTypes
	q := g.takeBytes(ranks{4, 4}, func(int) tensor.Shape {
		return tensor.Shape{pick(g, 1, 1, 2), g.between(1, 3), min(g.extent(), 24), pick(g, 8, 16, 32, min(g.extent(), 40))}
	})
	rows, shape := q.Shape[2], q.Shape.With(2, min(g.columns(q), 100))
	k, v := g.otherBytes(q, shape), g.otherBytes(q, shape.With(3, pick(g, shape[3], g.between(1, 20))))
	mask := g.keyMask(tensor.Bool, rows, shape[2])
	if g.Opset >= 23 && g.oneIn(2) {
		return g.roughly(g.op("Attention", q, k, v, mask, g.maybe("is_causal", 1), g.maybe("scale", 0.25)))
	}
	scores := g.op("Mul", g.op("MatMul", q, g.transpose(k, 0, 1, 3, 2)), g.scalar(q.Type, spreadFor(shape[3])))
	if mask != nil {
		scores = g.masked(scores)
	}
	return g.roughly(g.op("MatMul", g.op("Softmax", scores, attr("axis", -1)), v))
}

func quantizedNorm(g *generator) *value {
	g.since(17)
	x := g.takeBytes(ranks{2, 4}, g.shape)
	axis, epsilon := usually(g, x.rank()-1, 1), g.maybe("epsilon", 0.01)
	parameter := func(shape ...int) *value { return g.constant(g.data(x.Type, shape, 1)) }
	switch rest, channels := x.Shape[axis:], x.Shape[1]; g.IntN(4) {
	case 0:
		g.since(23)
		return g.roughly(g.op("RMSNormalization", x, parameter(rest...), attr("axis", axis), epsilon))
	case 1:
		require(g.Opset >= 21 && x.rank() > 2)
		return g.roughly(g.op("GroupNormalization", x, parameter(channels), parameter(channels), epsilon,
			attr("num_groups", g.factors(channels, 2)[0])))
	}
	rest := slices.Clone(x.Shape[axis:])
	return g.roughly(g.op("LayerNormalization", x, parameter(rest...), when(g.oneIn(2), parameter(rest...)),
		attr("axis", axis), epsilon))
}
