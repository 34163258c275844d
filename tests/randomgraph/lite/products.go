package lite

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

var (
	products = []recipe{convolution, depthwise, convolution, dense, transposedConvolution, batchMatMul}
	pools    = []recipe{pooling, mean, resizing}
)

// The values of some options.
const (
	same, valid                        = byte(0), byte(1)
	none, relu, reluN1To1, relu6, tanh = byte(0), byte(1), byte(2), byte(3), byte(4)
)

func (g *generator) activation() byte { return pick(g, none, none, relu, relu6, relu6, reluN1To1) }

// window slides over the rows and the columns of an image.
type window struct {
	padding                    byte
	kernel, strides, dilations [2]int
}

func (g *generator) window(x *Value, dilates bool) window {
	w := window{padding: pick(g, same, same, valid)}
	for axis := range 2 {
		w.kernel[axis], w.strides[axis], w.dilations[axis] = pick(g, 1, 2, 3, 3, 3, 4, 5), pick(g, 1, 1, 1, 2, 2, 3), 1
		if dilates && g.oneIn(6) {
			w.dilations[axis] = g.between(2, 3)
		}
	}
	if size := pick(g, 1, 3); g.oneIn(3) {
		w.kernel, w.strides[1], w.dilations = [2]int{size, size}, w.strides[0], [2]int{1, 1}
	}
	require(w.padding == same || w.span(0) <= x.Shape[1] && w.span(1) <= x.Shape[2])
	return w
}

func (w window) span(axis int) int { return (w.kernel[axis]-1)*w.dilations[axis] + 1 }

func (w window) taps() int { return w.kernel[0] * w.kernel[1] }

func (w window) over(x *Value, channels int) tensor.Shape {
	shape := x.Shape.With(3, channels)
	for axis, stride := range w.strides {
		if w.padding == valid {
			shape[1+axis] -= w.span(axis) - 1
		}
		shape[1+axis] = (shape[1+axis] + stride - 1) / stride
	}
	return shape
}

const perTensor = -1

// filter returns weights for sums of so many products with x, whose results then have a spread of about 1.
// Those of integers have their scales on an axis, and sometimes channels that are all zero.
func (g *generator) filter(x *Value, depth, axis int, shape ...int) *Value {
	reach, w := 3/x.reach/math.Sqrt(float64(depth)), g.plain(x.Type, shape)
	switch x.Type {
	case tensor.Uint8:
		w.scales, w.zero = []float32{float32(reach / 127)}, g.between(110, 145)
	case tensor.Int8, tensor.Int16:
		w.Type, w.axis, w.scales = tensor.Int8, axis, []float32{float32(reach / 127)}
		for axis != perTensor && len(w.scales) < shape[axis] {
			w.scales = append(w.scales, w.scales[0]*(0.3+g.Float32()))
		}
	}
	if g.constant(w, reach); axis != perTensor && g.oneIn(4) {
		dead := g.Perm(shape[axis])[:g.IntN(shape[axis])]
		for i, index := range w.Shape.Indices() {
			if slices.Contains(dead, index[axis]) {
				w.data.SetInt(i, int64(w.zero))
			}
		}
	}
	return w
}

func (g *generator) bias(x, w *Value, count int) *Value {
	bias := g.plain(tensor.Float32, tensor.Shape{count})
	for _, scale := range w.scales {
		bias.Type, bias.scales = tensor.Int32, append(bias.scales, x.scales[0]*scale)
	}
	if g.constant(bias, 1); x.Type == tensor.Int16 {
		bias.Type, bias.data = tensor.Int64, tensor.FromInts(tensor.Int64, bias.Shape, bias.data.Ints()...)
	}
	return bias
}

func (g *generator) product(x *Value, shape tensor.Shape, depth int) *Value {
	y := g.ranged(x.Type, shape, 3)
	require(shape.Size()*depth <= mostMACs)
	return y
}

func convolution(g *generator, x *Value) *Value {
	x = g.shaped(x, 4)
	s, channels := g.window(x, true), g.channels()
	depth := s.taps() * x.Shape[3]
	w := g.filter(x, depth, 0, channels, s.kernel[0], s.kernel[1], x.Shape[3])
	options := fields{0: s.padding, 1: s.strides[1], 2: s.strides[0], 3: g.activation(), 4: s.dilations[1], 5: s.dilations[0]}
	return g.rounded("CONV_2D", options, g.product(x, s.over(x, channels), depth), x, w, g.bias(x, w, channels))
}

func depthwise(g *generator, x *Value) *Value {
	x = g.shaped(x, 4)
	s, multiplier := g.window(x, true), pick(g, 1, 1, 1, 2, 3)
	channels := multiplier * x.Shape[3]
	w := g.filter(x, s.taps(), 3, 1, s.kernel[0], s.kernel[1], channels)
	options := fields{
		0: s.padding, 1: s.strides[1], 2: s.strides[0], 3: multiplier, 4: g.activation(), 5: s.dilations[1], 6: s.dilations[0],
	}
	return g.rounded("DEPTHWISE_CONV_2D", options, g.product(x, s.over(x, channels), s.taps()), x, w, g.bias(x, w, channels))
}

func transposedConvolution(g *generator, x *Value) *Value {
	x = g.shaped(x, 4)
	s, channels := g.window(x, false), g.channels()
	shape, depth := x.Shape.With(3, channels), s.taps()*x.Shape[3]
	for axis, stride := range s.strides {
		if shape[1+axis] = shape[1+axis]*stride - g.IntN(stride); s.padding == valid {
			shape[1+axis] += s.kernel[axis] - 1
		}
	}
	w := g.filter(x, depth, 0, channels, s.kernel[0], s.kernel[1], x.Shape[3])
	return g.rounded("TRANSPOSE_CONV", fields{0: s.padding, 1: s.strides[1], 2: s.strides[0], 3: pick(g, none, relu)},
		g.product(x, shape, depth), g.list(shape...), w, x, g.bias(x, w, channels))
}

func dense(g *generator, x *Value) *Value {
	last, units, keepsAxes := len(x.Shape)-1, g.channels(), g.oneIn(2)
	depth, shape := x.Shape[last], x.Shape.With(last, units)
	if !keepsAxes {
		depth = x.Shape[g.between(min(1, last), last):].Size()
		shape = tensor.Shape{x.Shape.Size() / depth, units}
	}
	w := g.filter(x, depth, pick(g, perTensor, perTensor, 0), units, depth)
	return g.rounded("FULLY_CONNECTED", fields{0: g.activation(), 2: keepsAxes}, g.product(x, shape, depth), x, w,
		pick(g, g.bias(x, w, units), g.bias(x, w, units), nil))
}

func batchMatMul(g *generator, x *Value) *Value {
	require(x.Type != tensor.Uint8)
	x = g.shaped(x, g.between(2, 4))
	last, turned, flipped, columns := len(x.Shape)-1, g.IntN(2), g.oneIn(2), g.channels()
	rows, depth := x.Shape[last-1+turned], x.Shape[last-turned]
	shape := x.Shape.With(last-1, depth).With(last, columns)
	if flipped {
		slices.Reverse(shape[last-1:])
	}
	y := g.other(g.ranged(x.Type, pick(g, shape, shape[last-1:]), 3/x.reach/math.Sqrt(float64(depth))), true)
	return g.rounded("BATCH_MATMUL", fields{0: turned == 1, 1: flipped},
		inFloats(g.product(x, x.Shape.With(last-1, rows).With(last, columns), depth), tensor.Int16), x, y)
}

func pooling(g *generator, x *Value) *Value {
	x = g.shaped(x, 4)
	s := g.window(x, false)
	options := fields{
		0: s.padding, 1: s.strides[1], 2: s.strides[0], 3: s.kernel[1], 4: s.kernel[0], 5: pick(g, none, g.activation()),
	}
	if g.oneIn(2) {
		return g.op("MAX_POOL_2D", options, g.like(x, s.over(x, x.Shape[3])), x)
	}
	return g.rounded("AVERAGE_POOL_2D", options, g.like(x, s.over(x, x.Shape[3])), x)
}

func resizing(g *generator, x *Value) *Value {
	x = g.shaped(x, 4)
	shape, corners := slices.Clone(x.Shape), g.IntN(3)
	for axis := 1; axis < 3; axis++ {
		shape[axis] *= pick(g, 1, 2, 2, 4)
	}
	y, sizes := g.like(x, shape), g.list(shape[1:3]...)
	if g.oneIn(2) {
		// A position must not depend on how a quotient rounds, so the corners are not aligned.
		return g.op("RESIZE_NEAREST_NEIGHBOR", fields{1: corners == 2}, y, x, sizes)
	}
	if corners == 1 && x.scales != nil { // The interpreters round the step between positions to 10 bits.
		y.Slack = math.Ceil(float64(shape[1]+shape[2]) * 0x1p-11 * (float64(x.Type.Max()) - float64(x.Type.Min())))
	}
	return g.rounded("RESIZE_BILINEAR", fields{2: corners == 1, 3: corners == 2}, inFloats(y, tensor.Int16), x, sizes)
}
