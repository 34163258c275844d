package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// pruning has chains of products with channels that are dead or constant, between layers that pass those on.
var pruning = []recipe{prunedFloats, prunedBytes}

func (g *generator) smallImage(int) tensor.Shape {
	return tensor.Shape{usually(g, 1, 2), g.between(1, 8), g.between(1, 5), g.between(2, 5)}
}

// someOf marks about half of some channels, or nearly all.
func (g *generator) someOf(count int) []bool {
	marked, share := make([]bool, count), pick(g, 0.4, 0.6, 0.95)
	for i := range marked {
		marked[i] = g.Float64() < share
	}
	return marked
}

// prune sets the weights of some output channels to zero, and perhaps those of some input channels.
func (g *generator) prune(w *tensor.Tensor, zero float64) (dead []bool) {
	dead, unread := g.someOf(w.Shape[0]), make([]bool, w.Shape[1])
	if w.Shape[1] > 1 && g.oneIn(2) {
		unread = g.someOf(w.Shape[1])
	}
	for i, index := range w.Shape.Indices() {
		if dead[index[0]] || unread[index[1]] {
			w.SetFloat(i, zero)
		}
	}
	return dead
}

// prunedFloats may meet NaN and infinities, which zero weights must pass on.
func prunedFloats(g *generator) *value {
	x, spoiled := g.takeOr(singles, ranks{4, 4}, g.smallImage), 0.0
	if g.oneIn(3) {
		spoiled = pick(g, math.NaN(), math.Inf(1), math.Inf(-1))
		spots := tensor.New(x.Type, x.Shape)
		spots.SetFloat(g.IntN(x.Size()), spoiled)
		x = g.op("Add", x, g.input(spots))
	}
	convolve := func(x *value, channels, groups int) *value {
		w := g.sameWindow(x)
		require(!math.IsInf(spoiled, 0) || w.kernel[0] == 1 || groups > 1) // Winograd's method may make NaN of an infinity.
		shape := g.filterShape(x, channels, groups, w)
		weights, bias := g.data(x.Type, shape, spreadFor(shape[1:].Size())), g.data(x.Type, shape[:1], 0.5)
		for channel, isDead := range g.prune(weights, 0) {
			if isDead {
				bias.SetFloat(channel, pick(g, 0, 0, 0, -1, 0.5))
			}
		}
		return g.op("Conv", x, g.constant(weights), when(!g.oneIn(4), g.constant(bias)), w.attributes(), attr("group", groups))
	}
	for range g.between(1, 2) {
		channels := g.between(5, 24)
		y := convolve(x, channels, 1)
		if g.oneIn(4) {
			y = g.op(pick(g, "Add", "Mul"), y, convolve(x, channels, 1))
		}
		for range g.between(0, 2) {
			switch g.IntN(6) {
			case 0:
				y = convolve(y, channels, channels)
			case 1:
				require(spoiled == 0) // Runtimes differ on the greatest of NaN and a number.
				y = g.slide(y, "MaxPool")
			case 2:
				y = g.slide(y, "AveragePool")
			case 3:
				y = g.op(pick(g, "Mul", "Add"), y, g.constant(g.data(y.Type, tensor.Shape{channels, 1, 1}, 1)))
			default:
				y = g.op(pick(g, "Relu", "Relu", "Tanh", "LeakyRelu", "Sigmoid"), y)
			}
		}
		x = g.leak(y)
	}
	if g.oneIn(3) {
		x = g.op("Flatten", x)
		return g.op("MatMul", x, g.constant(g.data(x.Type, tensor.Shape{x.Shape[1], g.between(1, 9)}, spreadFor(x.Shape[1]))))
	}
	return convolve(x, g.between(1, 9), 1)
}

func prunedBytes(g *generator) *value {
	g.stepTypes = byteTypes
	x := g.takeBytes(ranks{4, 4}, g.smallImage)
	require(x.real.steps.Type != tensor.Int16)
	for range g.between(1, 2) {
		channels := g.between(5, 20)
		y := g.saturatingConv(x, channels, 1)
		if g.oneIn(4) {
			y = g.requantize(g.op(pick(g, "Add", "Mul"), y, g.saturatingConv(x, channels, 1)), x)
		}
		for range g.between(0, 2) {
			switch g.IntN(4) {
			case 0:
				y = g.saturatingConv(y, channels, channels)
			case 1:
				y = g.requantizeAs(g.slide(y, "MaxPool"), y)
			case 2:
				y = g.requantize(g.slide(y, "AveragePool"), x)
			default:
				y = g.requantize(g.op(pick(g, "Tanh", "LeakyRelu", "Sigmoid"), y), x)
			}
		}
		x = g.leak(y)
	}
	if g.pool = append(g.pool, x); g.oneIn(3) {
		g.pool = append(g.pool, g.requantizeAs(g.op("Flatten", x), x))
		return quantizedDense(g)
	}
	return g.convolveBytes(x, g.between(1, 9), 1, g.sameWindow(x))
}

// requantize gives y a scale of its own, and the type of x.
func (g *generator) requantize(y, x *value) *value {
	return g.dequantize(g.quantize(y, x.real.steps.Type))
}

// saturatingConv has channels with no weights, and others whose bias holds them at one end of a Clip, or nearly so.
func (g *generator) saturatingConv(x *value, channels, groups int) *value {
	slide := g.sameWindow(x)
	shape := g.filterShape(x, channels, groups, slide)
	w, _ := g.quantizedWeights(x, shape, 0)
	g.prune(w.steps.Tensor, w.zero.Float(0))
	steps, bias := g.quantizedBias(x, w, channels)
	require(bias != nil)
	const reach, high = 255, 2
	for channel, row := range slices.Collect(slices.Chunk(w.steps.Floats(), shape[1:].Size())) {
		most := high / (x.real.scale.Float(0) * w.scale.Float(channel%w.scale.Size()))
		for _, weight := range row {
			most += reach * math.Abs(weight-w.zero.Float(0))
		}
		if g.oneIn(3) {
			steps.SetFloat(channel, math.Round(pick(g, -1, -1, 1, -0.1, 0.1)*most))
		}
	}
	// The dequantised operands were evaluated before their steps were changed.
	again := g.nodes[len(g.nodes)-2:]
	var operands []*value
	for _, n := range again {
		out, err := g.run(n, g.values)
		check(err)
		operands = append(operands, out...)
	}
	y := g.op("Conv", x, operands, slide.attributes(), attr("group", groups))
	g.since(11)
	return g.requantize(g.op("Clip", y, g.scalar(y.Type, pick(g, 0, 0, -1.0)), g.scalar(y.Type, high)), x)
}
