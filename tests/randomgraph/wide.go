package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// wideThemes have the layers for which targets bring kernels of their own.
var wideThemes = [][]recipe{
	slices.Concat(windows[:4], windows[:3], windows[5:7], joints, arithmetic[:2]),
	{plainFilter, plainFilter, packedFilter, packedFilter, upsampling, residual},
	slices.Concat(products[:3], products, patterns, attentions, reductions, views[:3], arithmetic[:4], tokenLayers),
	slices.Concat(quantizedLayers, quantizedWindows),
	slices.Concat(quantizedLayers[:4], quantizedWindows),
	slices.Concat(conversions, conversions[1:4], attentions, arithmetic[:2], tokenLayers),
	slices.Concat(tokenLayers, tokenLayers, attentions, lengths, indexing, reductions, arithmetic[:4]),
	{manyHeads, manyHeads, manyHeads, rowNorm, fewOfMany},
	{plainQuantizedFilter, plainQuantizedFilter, largeDepthwise, narrowProduct, narrowProduct, tiedTable},
	slices.Concat(quantizedTokens, quantizedTokens, specialists, specialists),
	{quantizedPool, quantizedPool, smallPool, quantizedBinary, quantizedActivation, quantizedSoftmax, quantizedUpsampling},
	{upsampling, packedFilter, resizing, matMul, plainFilter},
}

var tokenLayers = []recipe{rowNorm, fewTokens, manyHeads}

// plainFilter is a dense 3x3 convolution with enough channels for Winograd's method.
func plainFilter(g *generator) *value {
	x := g.takeOr(floats, ranks{4, 4}, func(int) tensor.Shape {
		return tensor.Shape{pick(g, 1, 1, 2), g.between(16, 48), g.between(3, 15), g.between(3, 15)}
	})
	w := window{kernel: []int{3, 3}, strides: []int{1, 1}, dilations: []int{1, 1}}
	w.pads = pick(g, []int{1, 1, 1, 1}, []int{g.IntN(3), g.IntN(3), g.IntN(3), g.IntN(3)})
	require(min(x.Shape[2], x.Shape[3]) >= 3)
	return g.epilogue(g.op("Conv", x, g.filter(x, g.between(8, 72), 1, w)), 1)
}

// plainQuantizedFilter is the same on bytes, with the windows that Winograd's method takes in integers.
func plainQuantizedFilter(g *generator) *value {
	x := g.takeBytes(ranks{4, 4}, func(int) tensor.Shape {
		return tensor.Shape{1, g.manyChannels(), g.between(4, 16), g.between(4, 16)}
	})
	w := window{kernel: []int{usually(g, 3, 2, 4, 5), usually(g, 3, 1, 5)}, strides: []int{1, 1}, dilations: []int{1, 1}}
	w.pads = pick(g, []int{1, 1, 1, 1}, []int{g.IntN(2), g.IntN(2), g.IntN(2), g.IntN(2)})
	require(x.Shape[2] >= w.kernel[0] && x.Shape[3] >= w.kernel[1])
	return g.convolveBytes(x, g.manyChannels(), 1, w)
}

// manyChannels mostly fill whole vectors.
func (g *generator) manyChannels() int {
	return pick(g, g.between(8, 40), 8*g.between(1, 5), 16*g.between(1, 3))
}

// largeDepthwise has a window that covers much of its image.
func largeDepthwise(g *generator) *value {
	x := g.takeBytes(ranks{4, 4}, func(int) tensor.Shape {
		return tensor.Shape{1, g.between(2, 24), g.between(5, 24), g.between(5, 24)}
	})
	w := window{strides: []int{1, g.between(1, 2)}, dilations: []int{1, 1}, pads: []int{g.IntN(2), 0, 0, g.IntN(2)}}
	w.kernel = []int{g.between(1, x.Shape[2]), g.between(1, x.Shape[3])}
	return g.convolveBytes(x, x.Shape[1], x.Shape[1], w)
}

// smallPool has few taps and no padding.
func smallPool(g *generator) *value {
	side := g.between(2, 3)
	x := g.takeBytes(ranks{4, 4}, func(int) tensor.Shape {
		return tensor.Shape{1, g.manyChannels(), g.between(2, 12), g.between(2, 12)}
	})
	require(min(x.Shape[2], x.Shape[3]) >= side)
	return g.requantizeAs(g.op("MaxPool", x, attr("kernel_shape", []int{side, side}),
		attr("strides", []int{g.between(1, side), g.between(1, side)})), x)
}

// narrowProduct multiplies float32 by weights of 16 bits.
func narrowProduct(g *generator) *value {
	if g.oneIn(2) {
		x := g.take(singles, ranks{2, 3})
		depth := x.Shape[x.rank()-1]
		return g.epilogue(g.op("MatMul", x, g.narrowWeights(spreadFor(depth), tensor.Shape{depth, g.columns(x)})), x.rank()-1)
	}
	x := g.image(singles)
	channels, groups := g.grouping(x)
	w := g.window(x, true)
	shape := g.filterShape(x, channels, groups, w)
	require(shape.Size() <= g.most.elements)
	return g.epilogue(g.op("Conv", x, g.narrowWeights(spreadFor(shape[1:].Size()), shape), w.attributes(),
		attr("group", groups)), 1)
}

func rowNorm(g *generator) *value {
	g.since(17)
	x := g.take(floats, ranks{2, 3})
	parameter := func() *value { return g.weights(x.Type, 1, x.Shape[x.rank()-1]) }
	if g.Opset >= 23 && g.oneIn(2) {
		return g.op("RMSNormalization", x, parameter())
	}
	return g.op("LayerNormalization", x, parameter(), when(!g.oneIn(4), parameter()))
}

// fewTokens is a product with long rows and few of them, as a decoder has.
func fewTokens(g *generator) *value {
	g.takeOr(floats, ranks{3, 3}, func(int) tensor.Shape {
		return tensor.Shape{1, pick(g, 1, 1, 2, 3, 5), pick(g, 32*g.between(1, 20), g.between(100, 700))}
	})
	return pick(g, matMul, packedWeights, blockMatMul, dynamicQuantization)(g)
}

// manyHeads is attention with the usual sizes of a head.
func manyHeads(g *generator) *value {
	heads, rows, size := pick(g, 1, 2, 3, 4, 6), pick(g, 1, g.between(2, 70)), pick(g, 8, 16, 32, 40, 64, 80, 128)
	if g.oneIn(2) { // enough of them to fill a GPU
		heads, rows, size = pick(g, 34, 36, 40), g.between(16, 40), pick(g, 8, 16, 16, 24)
	}
	if !g.oneIn(3) {
		g.element = pick(g, floats...)
		g.takeOr(floats, ranks{4, 4}, func(int) tensor.Shape { return tensor.Shape{1, heads, rows, size} })
		return pick(g, fusedAttention, spelledAttention)(g)
	}
	g.takeOr(singles, ranks{3, 3}, func(int) tensor.Shape { return tensor.Shape{1, rows, heads * size} })
	return pick(g, cachedAttention, multiHeadAttention, groupQueryAttention)(g)
}

// fewOfMany takes the best few of long lists.
func fewOfMany(g *generator) *value {
	g.since(11)
	x := g.takeOr(singles, ranks{2, 2}, func(int) tensor.Shape {
		return tensor.Shape{g.between(1, 4), g.between(256, 2000)}
	})
	return g.offerAll(g.ops("TopK", 2, x, g.ints(g.between(1, min(x.Shape[1], 16))), g.maybe("largest", 0)))
}
