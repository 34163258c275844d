package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// conversions are the sorts of quantisation other than static bytes with one scale.
var conversions = []recipe{
	roundTrip, packedWeights, packedFilter, blockMatMul, packedTable, dynamicQuantization, integerProduct, tiedTable,
}

// storageType is one that QuantizeLinear gives in the graph's opset.
func (g *generator) storageType() tensor.Type {
	if g.since(13); g.Opset >= 25 && g.oneIn(3) {
		return pick(g, tensor.Int2, tensor.Uint2)
	} else if g.Opset >= 21 {
		return pick(g, tensor.Int8, tensor.Uint8, tensor.Int4, tensor.Uint4, tensor.Int16, tensor.Uint16)
	}
	return pick(g, byteTypes...)
}

// granular returns the scales, zero points and attributes of a tensor: for all of it, for an axis, or for blocks.
func (g *generator) granular(t tensor.Type, shape tensor.Shape, spread float64) []any {
	axis := g.IntN(len(shape))
	if len(shape) > 2 && g.oneIn(2) { // a filter's output channels
		axis = usually(g, 0, 1)
	}
	scales, attributes := shape[axis:axis+1], []any{attr("axis", g.spell(axis, len(shape)))}
	if block := pick(g, 2, 4, 16, 32); g.Opset >= 21 && g.oneIn(2) {
		scales, attributes = shape.With(axis, (shape[axis]+block-1)/block), append(attributes, attr("block_size", block))
	}
	if scales.Size() == 1 || g.oneIn(4) {
		scales, attributes = nil, nil
	}
	middle, unit := int(t.Min()+int64(t.Max())+1)/2, 4*spread/float64(min(int64(t.Max())-t.Min(), 1000))
	return []any{
		g.constant(filled(tensor.Float32, scales, func() float64 { return g.scaleNear(unit * pick(g, 1.0, 2)) })),
		g.constant(g.uniform(t, scales, middle-pick(g, 0, 2), middle)), attributes,
	}
}

func roundTrip(g *generator) *value {
	x := g.take(singles, atLeastOne)
	require(!x.dequantized)
	parameters := g.granular(g.storageType(), x.Shape, 1)
	return g.op("DequantizeLinear", g.op("QuantizeLinear", x, parameters), parameters)
}

func (g *generator) stored(shape tensor.Shape, spread float64) *value {
	t := g.storageType()
	require(t.Bits() <= 8)
	steps, parameters := g.data(t, shape, 1), g.granular(t, shape, spread)
	if zeros := parameters[1].(*value); g.oneIn(5) { // ternary weights, in whatever type
		middle := int(t.Min()+int64(t.Max())+1) / 2
		steps, zeros.Tensor = g.uniform(t, shape, middle-1, middle+1), g.uniform(t, zeros.Shape, middle, middle)
	}
	return g.op("DequantizeLinear", g.constant(steps), parameters)
}

// packedWeights multiplies floats by quantised weights.
func packedWeights(g *generator) *value {
	x := g.take(singles, atLeastOne)
	depth, columns := x.Shape[x.rank()-1], g.columns(x)
	w := g.stored(tensor.Shape{depth, columns}, spreadFor(depth))
	if g.oneIn(3) {
		w = g.transpose(g.stored(tensor.Shape{columns, depth}, spreadFor(depth)), 1, 0)
	}
	return g.epilogue(g.op("MatMul", x, w), x.rank()-1)
}

// packedFilter convolves floats with quantised weights.
func packedFilter(g *generator) *value {
	x := g.padded(g.image(singles))
	if g.oneIn(3) {
		shape, _, attributes := g.transposedFilter(x)
		return g.epilogue(g.op("ConvTranspose", x, g.stored(shape, 0.25), attributes), 1)
	}
	channels, groups := g.grouping(x)
	slide := g.window(x, true)
	shape := g.filterShape(x, channels, groups, slide)
	return g.epilogue(g.op("Conv", x, g.stored(shape, spreadFor(shape[1:].Size())),
		when(!g.oneIn(3), g.weights(x.Type, 0.5, channels)), slide.attributes(), attr("group", groups)), 1)
}

func packedTable(g *generator) *value {
	table := g.stored(g.shape(g.between(2, 3)), 1)
	axis, spelled := g.axis(table)
	positions := g.uniform(tensor.Int64, pick(g, nil, []int{3}, []int{2, 2}), -table.Shape[axis], table.Shape[axis]-1)
	return g.op("Gather", table, g.input(positions), attr("axis", spelled))
}

// tiedTable looks tokens up in the weights of a product.
func tiedTable(g *generator) *value {
	words, width := g.extent(), pick(g, 32, 64, g.extent())
	require(words*width <= g.most.elements)
	table := g.stored(tensor.Shape{words, width}, spreadFor(width))
	rows := g.op("Gather", table, g.input(g.uniform(tensor.Int64, tensor.Shape{1, g.between(1, 3)}, -words, words-1)))
	return g.op("MatMul", g.activate(g.leak(rows)), g.transpose(table, 1, 0))
}

func dynamicQuantization(g *generator) *value {
	g.since(11)
	x := g.take(singles, atLeastTwo)
	require(!x.dequantized && largest(x.Tensor) > 0)
	q := g.ops("DynamicQuantizeLinear", 3, x)
	depth := x.Shape[x.rank()-1]
	w := g.constant(g.data(pick(g, byteTypes...), tensor.Shape{depth, g.columns(x)}, 1))
	sums := g.op("MatMulInteger", q[0], w, q[2], when(g.oneIn(2), g.constant(g.data(w.Type, nil, 1))))
	return g.op("Mul", g.cast(sums, x.Type), g.op("Mul", q[1], g.scalar(x.Type, spreadFor(depth)/64)))
}

func integerProduct(g *generator) *value {
	g.since(10)
	x := g.image([]tensor.Type{tensor.Uint8})
	zero := func(t tensor.Type) *value { return when(!g.oneIn(3), g.given(g.data(t, nil, 1))) }
	if g.oneIn(2) {
		last := x.rank() - 1
		shape := slices.Concat(g.narrowed(x.Shape[:last-1]), []int{x.Shape[last], g.columns(x)})
		w := g.operand(pick(g, byteTypes...), shape)
		return g.op("MatMulInteger", x, w, zero(x.Type), zero(w.Type))
	}
	channels, groups := g.grouping(x)
	slide := g.window(x, true)
	return g.op("ConvInteger", x, g.weights(x.Type, 1, g.filterShape(x, channels, groups, slide)...), zero(x.Type),
		zero(x.Type), slide.attributes(), attr("group", groups))
}

func blockMatMul(g *generator) *value {
	x := g.take(singles, atLeastTwo)
	depth, columns, block, bits := x.Shape[x.rank()-1], g.columns(x), pick(g, 16, 32, 32, 64, 128), pick(g, 4, 4, 8)
	count, unit := (depth+block-1)/block, spreadFor(depth)/float64(int(1)<<(bits-2))
	bytes := func(shape ...int) *value { return g.constant(g.data(tensor.Uint8, shape, 1)) }
	scales := filled(x.Type, tensor.Shape{columns * count}, func() float64 { return g.scaleNear(unit) })
	y := g.op(microsoft+":MatMulNBits", x, bytes(columns, count, block*bits/8), g.constant(scales),
		when(g.oneIn(2), bytes(columns*((count*bits+7)/8))), nil, when(g.oneIn(4), g.weights(x.Type, 0.5, columns)),
		attr("K", depth), attr("N", columns), attr("bits", bits), attr("block_size", block))
	return g.epilogue(y, y.rank()-1)
}
