package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// rare has the operators and attributes that few models use, and tensors with no elements.
var rare = []recipe{
	oddResize, oddResize, sizedTransposition, unpooling, columnsToImage, deformation, fourier, shortTimeFourier,
	determinant, loss, statistics, oddRecurrence, fusedProduct, emptiness, emptiness,
}

func oddResize(g *generator) *value {
	g.since(19)
	x := g.take([]tensor.Type{tensor.Float32, tensor.Uint8, tensor.Int8}, ranks{4, 4})
	mode, axes := pick(g, "nearest", "linear", "cubic"), pick(g, []int{2, 3}, []int{3, 2}, []int{3})
	require(mode == "nearest" || x.Type.IsFloat())
	var sizes []int
	var starts, ends []float64
	for _, axis := range axes {
		sizes = append(sizes, g.between(2, 2*x.Shape[axis]+1))
		starts, ends = append(starts, 0.6*g.Float64()-0.1), append(ends, 0.6+0.6*g.Float64())
	}
	transform := pick(g, "half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric", "tf_crop_and_resize")
	crops := transform == "tf_crop_and_resize"
	region := g.given(tensor.FromFloats(tensor.Float32, tensor.Shape{2 * len(axes)}, slices.Concat(starts, ends)...))
	y := g.op("Resize", x, when(crops, region), nil, g.ints(sizes...), attr("axes", axes), attr("mode", mode),
		attr("coordinate_transformation_mode", transform), g.maybe("extrapolation_value", 3.0),
		when(mode != "nearest" && !crops, g.maybe("antialias", 1)),
		when(g.oneIn(4), attr("keep_aspect_ratio_policy", pick(g, "not_larger", "not_smaller"))))
	keepsExtent := slices.ContainsFunc(axes, func(axis int) bool { return y.Shape[axis] == x.Shape[axis] })
	return disputed(y, crops && keepsExtent, "does not crop an axis whose extent a Resize keeps")
}

// sizedTransposition is a ConvTranspose whose padding follows from the shape that it is to give.
func sizedTransposition(g *generator) *value {
	g.since(11)
	x := g.image(singles)
	w, channels := g.window(x, true), g.between(1, 4)
	var sizes []int
	for axis, extent := range x.Shape[2:] {
		sizes = append(sizes, max((extent-1)*w.strides[axis]+w.span(axis)-g.IntN(w.span(axis)), extent))
	}
	return g.op("ConvTranspose", x, g.weights(x.Type, 0.25, slices.Concat([]int{x.Shape[1], channels}, w.kernel)...),
		attr("strides", w.strides), attr("dilations", w.dilations), attr("output_shape", sizes),
		g.maybe("auto_pad", pick(g, "SAME_UPPER", "SAME_LOWER")))
}

func unpooling(g *generator) *value {
	g.since(11)
	x, size := g.image(singles), g.between(1, 3)
	require(!slices.ContainsFunc(x.Shape[2:], func(extent int) bool { return extent%size != 0 }))
	kernel := slices.Repeat([]int{size}, x.rank()-2)
	how := []any{attr("kernel_shape", kernel), attr("strides", kernel)}
	pooled := g.ops("MaxPool", 2, x, how)
	return g.op("MaxUnpool", pooled, how)
}

func columnsToImage(g *generator) *value {
	g.since(18)
	x := g.image(singles)
	w, blocks := g.window(x, true), 1
	for axis, extent := range x.Shape[2:] {
		blocks *= (extent+w.pads[axis]+w.pads[len(w.kernel)+axis]-w.span(axis))/w.strides[axis] + 1
	}
	columns := g.operand(x.Type, tensor.Shape{x.Shape[0], x.Shape[1] * tensor.Shape(w.kernel).Size(), blocks})
	y := g.op("Col2Im", columns, g.ints(x.Shape[2:]...), g.ints(w.kernel...), attr("pads", w.pads),
		attr("strides", w.strides), attr("dilations", w.dilations))
	return g.op("Add", x, disputed(y, x.rank() != 4 && w.isDilated(), "misplaces a dilated Col2Im that is not 2-D"))
}

func deformation(g *generator) *value {
	g.since(19)
	x := g.take(singles, ranks{4, 4})
	channels, groups := g.grouping(x)
	w, shifts := g.window(x, true), g.factors(x.Shape[1], 2)[0]
	w.automatic = ""
	filter := g.filter(x, channels, groups, w)
	places := g.op("Conv", x, filter).Shape.With(1, shifts*tensor.Shape(w.kernel).Size())
	return g.op("DeformConv", x, filter[0], g.input(filled(x.Type, places.With(1, 2*places[1]), g.NormFloat64)),
		filter[1:], when(g.oneIn(2), g.operand(x.Type, places)), attr("offset_group", shifts))
}

func fourier(g *generator) *value {
	g.since(17)
	x := g.take(singles, ranks{2, 3})
	axis, parts := g.between(1, x.rank()-1), 1
	if x.Shape[0]%2 == 0 && g.oneIn(2) {
		parts = 2
	}
	require(x.Shape[axis] <= 100)
	x = g.reshape(x, append(x.Shape.With(0, x.Shape[0]/parts), parts)...)
	length, along := when(g.oneIn(3), g.scalar(tensor.Int64, float64(g.extent()))), any(attr("axis", axis))
	if g.Opset >= 20 {
		along = g.scalar(tensor.Int64, float64(axis))
	}
	points := x.Shape[axis]
	if length != nil {
		points = int(length.Int(0))
	}
	return transformed(g.op("DFT", x, length, along, g.maybe([]string{"onesided", "inverse"}[parts-1], 1)), points)
}

func transformed(y *value, points int) *value {
	return disputed(y, points&(points-1) != 0, "loses digits in a DFT whose length is no power of two")
}

func shortTimeFourier(g *generator) *value {
	g.since(17)
	x := g.take(singles, ranks{2, 2})
	require(x.Shape[1] >= 4)
	length := g.scalar(tensor.Int64, float64(g.between(3, min(x.Shape[1], 32))))
	window := g.op(pick(g, "HannWindow", "HammingWindow", "BlackmanWindow"), length, g.maybe("periodic", 0))
	return transformed(g.op("STFT", g.reshape(x, 0, 0, 1), g.scalar(tensor.Int64, float64(g.between(1, 8))),
		when(!g.oneIn(3), window), length, g.maybe("onesided", 0)), int(length.Int(0)))
}

func determinant(g *generator) *value {
	g.since(11)
	x, size := g.take(singles, anyRank), g.between(1, 4)
	require(x.Size()%(size*size) == 0)
	return g.op("Det", g.reshape(x, -1, size, size))
}

func loss(g *generator) *value {
	g.since(13)
	x := g.take(singles, ranks{2, 4})
	classes := x.Shape[1]
	labels := g.uniform(tensor.Int64, slices.Concat(x.Shape[:1], x.Shape[2:]), 0, classes-1)
	weights := g.constant(filled(x.Type, x.Shape[1:2], func() float64 { return 0.5 + g.Float64() }))
	return g.op(pick(g, "SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"), x, g.given(labels),
		when(g.oneIn(2), weights), g.maybe("reduction", pick(g, "none", "sum")),
		when(labels.Int(0) != 0, g.maybe("ignore_index", 0)))
}

// statistics asks a normalisation for more than its result.
func statistics(g *generator) *value {
	g.since(17)
	x := g.take(singles, atLeastTwo)
	axis, spelled := g.axis(x)
	if axes, _ := g.axes(x.rank()); g.oneIn(3) {
		require(tensor.Permute(x.Shape, axes).Size() > 3)
		return g.op("MeanVarianceNormalization", x, attr("axes", axes))
	}
	return g.offerAll(g.ops("LayerNormalization", 3, x, g.weights(x.Type, 1, x.Shape[axis:]...), attr("axis", spelled),
		attr("epsilon", 0.01)))
}

func oddRecurrence(g *generator) *value {
	x := g.take(singles, ranks{3, 3})
	name, hidden := pick(g, "RNN", "GRU", "LSTM"), g.between(1, 5)
	require(x.Shape[0] <= 6)
	count := map[string]int{"RNN": 1, "GRU": 2, "LSTM": 3}[name]
	rows := hidden * (count + min(count-1, 1))
	var activations []string
	for range count {
		activations = append(activations, pick(g, "Sigmoid", "Tanh", "Relu", "Softsign"))
	}
	return g.ops(name, 2, x, g.weights(x.Type, spreadFor(x.Shape[2]), 1, rows, x.Shape[2]),
		g.weights(x.Type, spreadFor(hidden), 1, rows, hidden), attr("hidden_size", hidden),
		attr("activations", activations), when(name == "LSTM", g.maybe("input_forget", 1)))[g.IntN(2)]
}

func fusedProduct(g *generator) *value {
	x, flipped := g.take(singles, ranks{2, 4}), g.IntN(2)
	last := x.rank() - 1
	shape, turned := x.Shape.With(last-1, x.Shape[last-flipped]).With(last, g.columns(x)), g.oneIn(2)
	if turned {
		slices.Reverse(shape[last-1:])
	}
	return g.op(microsoft+":FusedMatMul", x, g.operand(x.Type, shape), attr("transA", flipped), attr("transB", turned),
		g.maybe("alpha", 0.5))
}

// emptiness computes on a slice with no elements, and may join that to one that has some.
func emptiness(g *generator) *value {
	g.since(13)
	x := g.take(singles, ranks{1, 4})
	axis, last := g.IntN(x.rank()), x.rank()-1
	y := g.op("Slice", x, g.ints(1), g.ints(1), g.ints(axis))
	switch g.IntN(5) {
	case 0:
		return g.op("Add", x, g.reduce("Sum", y, []int{axis}, true))
	case 1:
		return g.op("MatMul", y, g.operand(x.Type, tensor.Shape{y.Shape[last], g.between(1, 5)}))
	case 2:
		return g.transpose(g.activate(y), g.Perm(x.rank())...)
	case 3:
		y = g.op("Gather", x, g.input(tensor.New(tensor.Int64, tensor.Shape{0})), attr("axis", axis))
	}
	return g.op("Concat", g.eitherOrder(x, g.op("Exp", y)), attr("axis", axis))
}
