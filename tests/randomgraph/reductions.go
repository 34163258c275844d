package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

var reductions = []recipe{reduction, reduction, extremePosition, topK, cumulation, softmax, normalization, batchNorm}

func reduction(g *generator) *value {
	name := pick(g, "Sum", "Sum", "Mean", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
	types := floats
	if name == "Sum" || name == "Max" || name == "Min" {
		types = g.from(12, signed, floats)
	}
	x := g.take(types, atLeastOne)
	if name == "LogSum" {
		x = g.op("Add", g.op("Abs", x), g.scalar(x.Type, 0.5))
	}
	_, axes := g.axes(x.rank())
	if g.oneIn(8) {
		axes = nil
	}
	require(name != "Prod" || x.Type == tensor.Float32 && x.Size() < 100)
	return g.reduce(name, x, axes, !g.oneIn(3))
}

// reduce takes all axes if it is given none.
func (g *generator) reduce(name string, x *value, axes []int, keep bool) *value {
	opset := 18
	if name == "Sum" {
		opset = 13
	}
	if axes == nil {
		return g.op("Reduce"+name, x, attr("keepdims", keep))
	}
	return g.op("Reduce"+name, x, g.list("axes", opset, axes), attr("keepdims", keep))
}

func extremePosition(g *generator) *value {
	x := g.take([]tensor.Type{tensor.Float32, tensor.Int32}, atLeastOne)
	_, axis := g.axis(x)
	return g.op(pick(g, "ArgMax", "ArgMin"), x, attr("axis", axis), g.maybe("keepdims", 0),
		when(g.Opset >= 12, g.maybe("select_last_index", 1)))
}

func topK(g *generator) *value {
	g.since(11)
	x := g.take([]tensor.Type{tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64}, atLeastOne)
	axis, spelled := g.axis(x)
	out := g.ops("TopK", 2, x, g.ints(g.between(1, x.Shape[axis])), attr("axis", spelled), g.maybe("largest", 0))
	if g.oneIn(2) {
		return g.op("GatherElements", g.operand(x.Type, x.Shape), out[1], attr("axis", axis))
	}
	g.offer(out[1])
	return out[0]
}

func cumulation(g *generator) *value {
	g.since(11)
	x := g.take([]tensor.Type{tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64}, atLeastOne)
	_, axis := g.axis(x)
	return g.op("CumSum", x, g.scalar(tensor.Int32, float64(axis)), g.maybe("exclusive", 1), g.maybe("reverse", 1))
}

func softmax(g *generator) *value {
	x := g.take(floats, atLeastTwo)
	_, axis := g.axis(x)
	return g.op(pick(g, "Softmax", "Softmax", "LogSoftmax", "Hardmax"), x, g.maybe("axis", axis))
}

func normalization(g *generator) *value {
	x := g.take(singles, atLeastTwo)
	axis, spelled := g.axis(x)
	epsilon := g.maybe("epsilon", pick(g, 1e-3, 0.1))
	parameter := func(shape ...int) *value { return g.weights(x.Type, 1, shape...) }
	switch channels, rest := x.Shape[1], x.Shape[axis:]; g.IntN(8) {
	case 0, 1:
		g.since(17)
		return g.op("LayerNormalization", x, parameter(rest...), when(g.oneIn(2), parameter(rest...)),
			attr("axis", spelled), epsilon)
	case 2:
		g.since(23)
		return g.op("RMSNormalization", x, parameter(rest...), attr("axis", spelled), epsilon)
	case 3:
		require(x.rank() > 2)
		return disputed(g.op("InstanceNormalization", x, parameter(channels), parameter(channels), epsilon),
			x.Shape[2:].Size() == 1, "loses digits of the bias in an InstanceNormalization of one element")
	case 4:
		require(g.Opset >= 21 && x.rank() > 2)
		return g.op("GroupNormalization", x, parameter(channels), parameter(channels), epsilon,
			attr("num_groups", g.factors(channels, 2)[0]))
	case 5:
		return g.op("LpNormalization", x, attr("axis", spelled), g.maybe("p", 1))
	case 6:
		require(x.rank() == 3)
		last := x.Shape[2]
		return g.op(microsoft+":SkipLayerNormalization", x, g.operand(x.Type, x.Shape), parameter(last),
			parameter(last), when(g.oneIn(2), parameter(last)), attr("epsilon", 1e-3))
	}
	require(x.rank() == 4)
	return g.op("LRN", x, attr("size", pick(g, 1, 3, 5)), g.maybe("alpha", 0.5), g.maybe("beta", 0.5),
		g.maybe("bias", 2.0))
}

func batchNorm(g *generator) *value { return g.batchNorm(g.take(floats, atLeastTwo)) }

func (g *generator) batchNorm(x *value) *value {
	shape := slices.Clone(x.Shape[1:2])
	variance := g.constant(filled(x.Type, shape, func() float64 { return 0.25 + g.Float64() }))
	parameter := func() *value { return g.constant(g.data(x.Type, shape, 1)) }
	return g.op("BatchNormalization", x, parameter(), parameter(), parameter(), variance, g.maybe("epsilon", 0.01))
}
