package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"MaxPool": several(parseMaxPool),
		"GlobalMaxPool": single(func(n *node) *layers.Value {
			x := n.in(0)
			if hasRaggedSpace(x) {
				return n.Reduce(layers.Max, x, axesFrom(x, 2)...)
			}
			return n.One(layers.MaxPool{Pooling: n.globalPooling(x)}, x)
		}),
		"LpPool": formula(func(n *node, x *layers.Value) *layers.Value { return n.lpPool(x, n.pooling(x)) }),
		"GlobalLpPool": formula(func(n *node, x *layers.Value) *layers.Value {
			return n.lpPool(x, n.globalPooling(x))
		}),
		"MaxUnpool":         single(parseMaxUnpool),
		"Col2Im":            single(parseCol2Im),
		"AveragePool":       single(func(n *node) *layers.Value { return n.averagePool(n.in(0)) }),
		"GlobalAveragePool": single(func(n *node) *layers.Value { return n.globalAveragePool(n.in(0)) }),
	})
}

func (n *node) pooling(x *layers.Value) layers.Pooling {
	w := n.window(x, n.ints("kernel_shape", nil))
	w.Ceil = n.flag("ceil_mode", false)
	return layers.Pooling{Window: w}
}

func (n *node) globalPooling(x *layers.Value) layers.Pooling {
	n.needRank(x, 3, tensor.MaxRank)
	return layers.Pooling{Window: layers.NewWindow(x.Shape[2:]...)}
}

func (n *node) averagePool(x *layers.Value) *layers.Value {
	averaging := layers.Averaging{Pooling: n.pooling(x), CountPads: n.flag("count_include_pad", false)}
	if averaging.CountPads && averaging.Ceil && n.proto.Domain == microsoftDomain {
		// QLinearAveragePool also counts what a window overhangs.
		n.needFixed(x, axesFrom(x, 2)...)
		averaging.Pooling = n.withOverhangAsPads(x, averaging.Pooling)
	}
	for axis, before := range averaging.Before {
		if !averaging.CountPads && before+averaging.After[axis] > 0 {
			n.needFixed(x, axis+2)
		}
	}
	return n.slide(x, averaging.Window, layers.Like(x, 0), func(x *layers.Value) *layers.Value {
		return n.One(layers.AveragePool{Averaging: averaging}, x)
	})
}

func (n *node) globalAveragePool(x *layers.Value) *layers.Value {
	if hasRaggedSpace(x) {
		return n.Cast(n.Mean(n.wideFloats(x), axesFrom(x, 2)...), x.Type)
	}
	return n.One(layers.AveragePool{Averaging: layers.Averaging{Pooling: n.globalPooling(x)}}, x)
}

func parseMaxPool(n *node) []*layers.Value {
	x, pooling := n.in(0), n.pooling(n.in(0))
	least := layers.NewLiteral(tensor.FromScalar(layers.Reduce{Op: layers.Max}.Identity(x.Type)))
	y := n.slide(x, pooling.Window, least, func(x *layers.Value) *layers.Value {
		return n.One(layers.MaxPool{Pooling: pooling}, x)
	})
	if !n.wants(1) {
		return []*layers.Value{y}
	}
	n.needFixed(x, axesFrom(x, 2)...)
	space, order := x.Shape[2:], tensor.RowMajor(x.Rank()-2)
	if n.flag("storage_order", false) {
		slices.Reverse(order)
	}
	within := n.One(layers.ArgMaxPool{Pooling: pooling, Steps: tensor.Dense(space, order).Strides}, x)
	batch, channels := x.Extents()[0], x.Extents()[1]
	planes := n.Add(n.Mul(n.Positions(batch, 0, x.Rank()), channels.Value()), n.Positions(channels, 1, x.Rank()))
	return []*layers.Value{y, n.Add(within, n.scaled(planes, float64(space.Size())))}
}

// lpPool takes the p-norm under a window, by way of a mean whose divisor is always the whole kernel.
func (n *node) lpPool(x *layers.Value, pooling layers.Pooling) *layers.Value {
	var p float64
	if n.opset < 2 {
		p = n.float("p", 2)
	} else {
		p = float64(n.int("p", 2))
	}
	if !(p > 0) {
		n.Failf("its attribute p is %g, but must be positive", p)
	}
	pooling = n.withOverhangAsPads(x, pooling)
	pool := layers.AveragePool{Averaging: layers.Averaging{Pooling: pooling, CountPads: true}}
	return n.power(n.scaled(n.One(pool, n.power(n.Apply(layers.Abs, x), p)), float64(pooling.Kernel.Size())), 1/p)
}

// withOverhangAsPads pads the end of each axis just as far as the last window reaches.
func (n *node) withOverhangAsPads(x *layers.Value, pooling layers.Pooling) layers.Pooling {
	shape := n.One(layers.MaxPool{Pooling: pooling}, x).Shape
	for axis, count := range shape[2:] {
		overhang := (count-1)*pooling.Strides[axis] + pooling.Span(axis) - pooling.Before[axis] - x.Shape[axis+2]
		pooling.After[axis], pooling.Ceil = max(overhang, 0), false
	}
	return pooling
}

// parseMaxUnpool takes its indices as MaxPool gives them: as positions in the whole output.
func parseMaxUnpool(n *node) *layers.Value {
	x := n.in(0)
	w, shape := n.window(x, n.ints("kernel_shape", nil)), slices.Clone(x.Shape)
	for axis, extent := range x.Shape[2:] {
		shape[axis+2] = (extent-1)*w.Strides[axis] + w.Kernel[axis] - w.Before[axis] - w.After[axis]
	}
	if n.has(2) {
		shape = n.constInts(2)
	}
	n.Check(shape.Check())
	zeros, count := n.Broadcast(layers.Like(x, 0), shape.Size()), x.Shape.Size()
	return n.Reshape(n.ScatterElements(zeros, n.Reshape(n.in(1), count), n.Reshape(x, count), 0, ""), shape...)
}

// parseCol2Im adds the blocks into an image that still has its padding.
func parseCol2Im(n *node) *layers.Value {
	x, space, block := n.in(0), n.constInts(1), tensor.Shape(n.constInts(2))
	n.needRank(x, 3, 3)
	n.needFixed(x, 1, 2)
	n.Check(block.Check())
	image := n.Broadcast(layers.Like(x, 0), slices.Concat([]int{1, 1}, space)...)
	w := n.window(image, block)
	blocks := n.One(layers.MaxPool{Pooling: layers.Pooling{Window: w}}, image).Shape[2:]
	if x.Shape[1]%block.Size() != 0 || x.Shape[2] != blocks.Size() {
		n.Failf("%s is not the %v blocks of shape %v that the image has", x.Describe(), blocks, block)
	}
	planes, padded := tensor.Shape{x.Shape[0], x.Shape[1] / block.Size()}, make(tensor.Shape, len(space))
	for axis, extent := range space {
		padded[axis] = w.Before[axis] + extent + w.After[axis]
	}
	n.Check(padded.Check())
	offsets := func(shape tensor.Shape, steps []int) *layers.Value {
		strides := tensor.Contiguous(padded).Strides
		terms := n.lattice(tensor.Int32, shape, func(axis, at int) float64 {
			return float64(at * steps[axis] * strides[axis])
		})
		return n.Reduce(layers.Add, terms, 1)
	}
	count := block.Size() * blocks.Size()
	targets := n.Reshape(n.Add(offsets(block, w.Dilations), n.Transpose(offsets(blocks, w.Strides), 1, 0)), count)
	y := n.ScatterElements(n.Broadcast(layers.Like(n.wide(x), 0), planes.Size(), padded.Size()),
		n.Broadcast(targets, planes.Size(), count), n.Reshape(n.wide(x), planes.Size(), count), 1, layers.Add)
	y = n.Reshape(y, slices.Concat(planes, padded)...)
	for axis, extent := range space {
		y = n.Slice(y, axis+2, w.Before[axis], extent, 1)
	}
	return n.Cast(y, x.Type)
}
