package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

var windows = []recipe{convolution, pooling, convolution, upsampling, resizing, globalPooling, channelsLast, sampling}

// window is how a kernel slides over the spatial axes.
type window struct {
	kernel, strides, dilations, pads []int
	// automatic is the attribute auto_pad, if that replaces the pads.
	automatic string
}

func (w window) span(axis int) int { return (w.kernel[axis]-1)*w.dilations[axis] + 1 }

func (w window) isDilated() bool { return slices.Max(w.dilations) > 1 }

func (w window) attributes() []any {
	padding := attr("pads", w.pads)
	if w.automatic != "" {
		padding = attr("auto_pad", w.automatic)
	}
	return []any{
		attr("kernel_shape", w.kernel), attr("strides", w.strides), padding,
		when(w.isDilated(), attr("dilations", w.dilations)),
	}
}

// window returns one that fits x, and whose padding is narrower than its kernel.
func (g *generator) window(x *value, dilates bool) window {
	if g.oneIn(3) {
		return g.sameWindow(x)
	}
	count := x.rank() - 2
	w := window{pads: make([]int, 2*count)}
	for axis, extent := range x.Shape[2:] {
		w.kernel, w.strides = append(w.kernel, pick(g, 1, 2, 3, 3, 3, 4, 5)), append(w.strides, pick(g, 1, 1, 2, 2, 3))
		if w.dilations = append(w.dilations, 1); dilates && g.oneIn(5) {
			w.dilations[axis] = g.between(2, 3)
		}
		if w.span(axis) > extent {
			w.kernel[axis], w.dilations[axis] = min(w.kernel[axis], extent), 1
		}
		w.pads[axis], w.pads[count+axis] = g.IntN(w.kernel[axis]), g.IntN(w.kernel[axis])
	}
	if g.oneIn(4) {
		clear(w.pads)
	}
	covers := true
	for axis, stride := range w.strides {
		covers = covers && stride <= w.kernel[axis]
	}
	if !w.isDilated() && covers && g.oneIn(3) {
		w.automatic = pick(g, "SAME_UPPER", "SAME_LOWER", "VALID")
	}
	return w
}

// sameWindow is a square one that keeps the shape.
func (g *generator) sameWindow(x *value) window {
	count, size := x.rank()-2, pick(g, 1, 3, 3)
	ones := slices.Repeat([]int{1}, count)
	return window{
		kernel: slices.Repeat([]int{size}, count), strides: ones, dilations: ones,
		pads: slices.Repeat([]int{size / 2}, 2*count),
	}
}

// grouping returns a number of output channels and of groups: dense, depthwise or between.
func (g *generator) grouping(x *value) (channels, groups int) {
	switch g.IntN(5) {
	case 0, 1:
		return x.Shape[1] * pick(g, 1, 1, 1, 2), x.Shape[1]
	case 2:
		groups = g.factors(x.Shape[1], 2)[0]
		return groups * g.between(1, 5), groups
	}
	return g.extent(), 1
}

// filterShape is that of a convolution's weights.
func (g *generator) filterShape(x *value, channels, groups int, w window) tensor.Shape {
	shape := slices.Concat(tensor.Shape{channels, x.Shape[1] / groups}, w.kernel)
	require(shape.Size()*x.Size()/x.Shape[1]/tensor.Shape(w.strides).Size() <= g.most.macs)
	return shape
}

// filter is the weights, bias and attributes of a convolution.
func (g *generator) filter(x *value, channels, groups int, w window) []any {
	shape := g.filterShape(x, channels, groups, w)
	return []any{
		g.weights(x.Type, 1/math.Sqrt(float64(shape[1:].Size())), shape...),
		when(!g.oneIn(3), g.weights(x.Type, 0.5, channels)), attr("group", groups), w.attributes(),
	}
}

// padded may put a Pad before a window, which can absorb some of them.
func (g *generator) padded(x *value) *value {
	if g.Opset < 11 || !g.oneIn(5) {
		return x
	}
	pads := make([]int, 2*x.rank())
	for axis := pick(g, 2, 2, 2, 2, 1); axis < x.rank(); axis++ {
		pads[axis], pads[x.rank()+axis] = g.IntN(3), g.IntN(3)
	}
	return g.op("Pad", x, g.ints(pads...), when(g.oneIn(3), g.scalar(x.Type, pick(g, 0, 0.5, -2))))
}

func convolution(g *generator) *value { return g.convolve(g.padded(g.image(floats))) }

func (g *generator) convolve(x *value) *value {
	channels, groups := g.grouping(x)
	return g.epilogue(g.op("Conv", x, g.filter(x, channels, groups, g.window(x, true))), 1)
}

// epilogue follows a product with what may be folded into it, or nearly so.
func (g *generator) epilogue(y *value, channelAxis int) *value {
	for range pick(g, 0, 0, 1, 1, 2, 3) {
		if g.oneIn(8) {
			g.offer(y)
		}
		if y.rank() > 1 && g.oneIn(3) {
			y = g.batchNorm(y)
			continue
		}
		shape := g.narrowed(y.Shape)
		if y.rank() > 0 && !g.oneIn(3) {
			shape = slices.Repeat(tensor.Shape{1}, y.rank()-channelAxis).With(0, y.Shape[channelAxis])
		}
		y = g.op(pick(g, "Add", "Sub", "Mul"), g.eitherOrder(y, g.weights(y.Type, 1, shape...)))
	}
	if g.oneIn(2) {
		return g.activate(y)
	}
	return y
}

func pooling(g *generator) *value {
	x := g.image(floats)
	if g.oneIn(4) {
		x = g.op("Relu", x)
	}
	x = g.padded(x)
	if g.Opset >= 8 && g.oneIn(8) {
		out := g.ops("MaxPool", 2, x, g.window(x, g.Opset >= 10).attributes(), g.maybe("storage_order", 1))
		g.offer(out[1])
		return out[0]
	} else if g.oneIn(8) {
		return g.op("LpPool", x, g.window(x, g.Opset >= 18).attributes(), g.maybe("p", g.between(1, 3)))
	}
	return g.slide(x, pick(g, "MaxPool", "AveragePool"))
}

// slide adds a MaxPool or an AveragePool.
func (g *generator) slide(x *value, name string) *value {
	w := g.window(x, g.Opset >= 19 || g.Opset >= 10 && name == "MaxPool")
	ceil := g.Opset >= 10 && w.automatic == "" && g.oneIn(3)
	y := g.op(name, x, w.attributes(), when(ceil, attr("ceil_mode", 1)),
		when(name == "AveragePool", g.maybe("count_include_pad", 1)))
	// Before opset 22, ONNX's shape inference counts a last window that starts in the padding, and runtimes do not.
	for axis, stride := range w.strides {
		room := x.Shape[2+axis] + w.pads[axis] + w.pads[len(w.kernel)+axis] - w.span(axis)
		require(!ceil || g.Opset >= 22 || (room+stride-1)/stride+1 == y.Shape[2+axis])
	}
	return y
}

func globalPooling(g *generator) *value {
	return g.op(pick(g, "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), g.image(singles))
}

// transposedFilter is the shape of a ConvTranspose's weights, and its attributes.
func (g *generator) transposedFilter(x *value) (shape tensor.Shape, groups int, attributes []any) {
	channels, groups := g.grouping(x)
	w := g.window(x, true)
	require(g.filterShape(x, channels, groups, w).Size()*x.Size()/x.Shape[1] <= g.most.macs)
	extra := make([]int, len(w.kernel))
	for axis, stride := range w.strides {
		extra[axis] = g.IntN(stride)
		require((x.Shape[2+axis]-1)*stride+w.span(axis) > w.pads[axis]+w.pads[len(extra)+axis])
	}
	return slices.Concat(tensor.Shape{x.Shape[1], channels / groups}, w.kernel), groups,
		[]any{w.attributes(), attr("group", groups), when(w.automatic == "", g.maybe("output_padding", extra))}
}

func upsampling(g *generator) *value {
	x := g.image(floats)
	if g.oneIn(2) {
		return g.resize(x, pick(g, "nearest", "linear"))
	}
	shape, groups, attributes := g.transposedFilter(x)
	return g.epilogue(g.op("ConvTranspose", x, g.weights(x.Type, 0.25, shape...),
		when(g.oneIn(2), g.weights(x.Type, 0.5, shape[1]*groups)), attributes), 1)
}

func resizing(g *generator) *value {
	return g.resize(g.image(singles), pick(g, "nearest", "linear", "cubic"))
}

func (g *generator) resize(x *value, mode string) *value {
	require(x.Type == tensor.Float32 && (mode == "nearest" || x.rank() == 4) && (mode != "cubic" || g.Opset >= 11))
	factors, sizes := slices.Repeat([]float64{1}, x.rank()), slices.Clone(x.Shape)
	for axis := 2; axis < x.rank(); axis++ {
		factors[axis] = pick(g, 1, 2, 2, 3, 1.5, 0.5, 0.75)
		if g.Opset < 11 {
			factors[axis] = math.Ceil(factors[axis])
		}
		sizes[axis] = g.between(2, 2*sizes[axis]+1)
		require(float64(x.Shape[axis])*factors[axis] >= 1)
	}
	scales := g.constant(tensor.FromFloats(tensor.Float32, tensor.Shape{x.rank()}, factors...))
	if g.since(9); g.Opset < 11 {
		return g.op(map[int]string{9: "Upsample", 10: "Resize"}[g.Opset], x, scales, attr("mode", mode))
	}
	none := when(g.Opset < 13, g.constant(tensor.New(tensor.Float32, tensor.Shape{0})))
	target := []any{none, scales}
	// A nearest position must not depend on how a quotient rounds.
	if mode != "nearest" && g.oneIn(2) {
		target = []any{none, none, g.ints(sizes...)}
	}
	transform := pick(g, "half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners")
	return g.op("Resize", x, target, attr("mode", mode), attr("coordinate_transformation_mode", transform),
		when(mode == "nearest", g.maybe("nearest_mode", pick(g, "floor", "ceil", "round_prefer_ceil"))),
		when(mode == "cubic", g.maybe("cubic_coeff_a", -0.5)), when(mode == "cubic", g.maybe("exclude_outside", 1)))
}

// channelsLast is a convolution as models from TensorFlow have it.
func channelsLast(g *generator) *value {
	x := g.take(floats, ranks{4, 4})
	if g.Opset >= 11 && g.oneIn(3) {
		x = g.op("Pad", x, g.ints(0, g.IntN(2), g.IntN(2), 0, 0, g.IntN(3), g.IntN(2), pick(g, 0, 0, 1)))
	}
	return g.transpose(g.convolve(g.transpose(x, 0, 3, 1, 2)), 0, 2, 3, 1)
}

func sampling(g *generator) *value {
	g.since(16)
	x := g.take(singles, ranks{4, 4})
	if g.oneIn(2) {
		mode := pick(g, "linear", "nearest", "cubic")
		if g.Opset < 20 && mode != "nearest" {
			mode = "bi" + mode
		}
		grid := filled(x.Type, tensor.Shape{x.Shape[0], g.between(1, 4), g.between(1, 4), 2}, g.NormFloat64)
		return g.op("GridSample", x, g.input(grid), attr("mode", mode), g.maybe("align_corners", 1),
			g.maybe("padding_mode", pick(g, "border", "reflection")))
	}
	var corners []float64
	count := g.between(1, 3)
	for range count {
		left, top := g.Float64()*float64(x.Shape[3]), g.Float64()*float64(x.Shape[2])
		corners = append(corners, left, top, left+4*g.Float64(), top+4*g.Float64())
	}
	return g.op("RoiAlign", x, g.input(tensor.FromFloats(x.Type, tensor.Shape{count, 4}, corners...)),
		g.given(g.uniform(tensor.Int64, tensor.Shape{count}, 0, x.Shape[0]-1)), g.maybe("output_height", 2),
		g.maybe("output_width", 3), g.maybe("sampling_ratio", 2), g.maybe("spatial_scale", 0.5),
		g.maybe("coordinate_transformation_mode", "output_half_pixel"))
}
