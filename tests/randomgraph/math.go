package randomgraph

import "github.com/smelt/smelt/tensor"

// mathThemes have one product, on operands that --math does not change. So the model as given can judge it.
var mathThemes = map[string][]recipe{"int8": {productOfBytes}, "bfloat16": {shortProduct}}

// productOfBytes has inputs each 32 of which are bytes times a power of two, and use all of their range.
func productOfBytes(g *generator) *value {
	const group, most = 32, 127
	x := g.uniform(tensor.Float32, tensor.Shape{pick(g, 1, 1, g.between(2, 20)), group * g.between(1, 8)}, -most, most)
	for first := 0; first < x.Size(); first += group {
		x.SetFloat(first+g.IntN(group), pick(g, -most, float64(most)))
		unit := pick(g, 0x1p-6, 0x1p-7, 0x1p-9)
		for i := first; i < first+group; i++ {
			x.SetFloat(i, unit*x.Float(i))
		}
	}
	g.pool = append(g.pool, g.input(x))
	return pick(g, packedWeights, blockMatMul)(g)
}

// shortProduct has numbers of few digits, and nothing after it that could be folded into its weights.
func shortProduct(g *generator) *value {
	g.short = true
	var y *value
	switch g.IntN(4) {
	case 0:
		x := g.take(singles, ranks{1, 3})
		depth := x.Shape[x.rank()-1]
		y = g.op("MatMul", x, g.weights(x.Type, spreadFor(depth), depth, g.columns(x)))
	case 1:
		x := g.image(singles)
		shape, _, attributes := g.transposedFilter(x)
		y = g.op("ConvTranspose", x, g.weights(x.Type, 0.25, shape...), attributes)
	default:
		x := g.image(singles)
		channels, groups := g.grouping(x)
		y = g.op("Conv", x, g.filter(x, channels, groups, g.window(x, true)))
	}
	return pick(g, y, g.activate(y))
}
