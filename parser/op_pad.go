package parser

import (
	"cmp"
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Pad":           single(parsePad),
		"CenterCropPad": single(parseCenterCropPad),
	})
}

func parsePad(n *node) *layers.Value {
	x, mode := n.in(0), n.choice("mode", "constant", "reflect", "edge", "wrap")
	axes := []int(tensor.RowMajor(x.Rank()))
	if n.has(3) {
		axes = n.axes(n.constInts(3), x.Rank())
	}
	if mode == "constant" && n.has(1) && !n.in(1).IsConstant() && !n.isSetting(n.in(1)) {
		return n.padByData(x, axes)
	}
	pads, given := n.listFrom(1, "pads")
	if n.opset == 1 && !given {
		n.required("paddings", onnx.AttrInts)
		pads, given = n.ints("paddings", nil), true
	}
	if !given || len(pads) != 2*len(axes) {
		n.Failf("it has %d pads for %d axes; give two for each", len(pads), len(axes))
	}
	before, after := make([]int, x.Rank()), make([]int, x.Rank())
	for i, axis := range axes {
		before[axis], after[axis] = pads[i], pads[len(axes)+i]
	}
	if mode == "constant" {
		return n.Pad(x, before, after, n.inOr(2, layers.Like(x, n.float("value", 0))))
	}
	for _, axis := range axes {
		x = n.padWithOwn(x, axis, before[axis], after[axis], mode)
	}
	return x
}

// padByData pads with a constant, by amounts that are known only at run time.
func (n *node) padByData(x *layers.Value, axes []int) *layers.Value {
	pads, fill := n.scalars(1), n.Reshape(n.inOr(2, layers.Like(x, 0)))
	if len(pads) != 2*len(axes) {
		n.Failf("it has %d pads for %d axes; give two for each", len(pads), len(axes))
	}
	for i, axis := range axes {
		before, after, length := n.Cast(pads[i], tensor.Int64), n.Cast(pads[len(axes)+i], tensor.Int64), n.lengthOf(x, axis)
		if n.rangeOf(before) == point(0) && n.rangeOf(after) == point(0) {
			continue
		}
		total := n.sumOf(before, length, after)
		total.Name = cmp.Or(total.Name, n.in(1).Name)
		padded := n.extent(total, math.Inf(1))
		if x = n.Unlimit(x, axis); x.Shape[axis] == 0 {
			x = n.Pad(x, make([]int, x.Rank()), make(tensor.Shape, x.Rank()).With(axis, 1), fill)
		}
		n.Check(tensor.Shape{padded.Bound}.Check())
		at := n.Sub(n.Iota(fixed(padded.Bound)), before)
		inside := n.Apply(layers.And, n.Apply(layers.LessEqual, integer(0), at), n.Apply(layers.Less, at, length))
		moved := n.Gather(x, n.Apply(layers.Select, inside, at, integer(0)), axis)
		x = n.Limit(n.Apply(layers.Select, n.alignedAt(inside, axis, x.Rank()), moved, fill), axis, padded.Value())
	}
	return x
}

// padWithOwn pads one axis with positions of what the negative pads leave of it.
func (n *node) padWithOwn(x *layers.Value, axis, before, after int, mode string) *layers.Value {
	front, back := make([]int, x.Rank()), make([]int, x.Rank())
	front[axis], back[axis] = min(before, 0), min(after, 0)
	x, before, after = n.Pad(x, front, back, nil), max(before, 0), max(after, 0)
	if before == 0 && after == 0 {
		return x
	}
	const mostPads = 1 << 24
	if max(before, after) > mostPads {
		n.Failf("axis %d has too many pads for mode %s: the limit is %d on a side", axis, mode, mostPads)
	} else if x.Shape[axis] == 0 {
		n.Failf("axis %d of %s cannot be padded by %d and %d in mode %s", axis, x.Describe(), before, after, mode)
	}
	length := x.Extents()[axis].Value()
	length = n.Require(n.Apply(layers.Less, integer(0), length), length)
	at, last := n.Sub(n.Iota(fixed(before+x.Shape[axis]+after)), integer(before)), n.Sub(length, integer(1))
	switch mode {
	case "edge":
		at = n.Apply(layers.Min, n.Apply(layers.Max, at, integer(0)), last)
	case "wrap":
		at = n.Apply(layers.Rem, n.Add(n.Apply(layers.Rem, at, length), length), length)
	default:
		period := n.Apply(layers.Max, n.Add(last, last), integer(1))
		at = n.Apply(layers.Rem, n.Apply(layers.Abs, at), period)
		at = n.Apply(layers.Min, at, n.Sub(period, at))
	}
	return n.Limit(n.Gather(n.Unlimit(x, axis), at, axis), axis, n.Add(length, integer(before+after)))
}

func parseCenterCropPad(n *node) *layers.Value {
	x, shape := n.in(0), n.constInts(1)
	axes := n.axes(n.ints("axes", tensor.RowMajor(x.Rank())), x.Rank())
	if n.Check(tensor.Shape(shape).Check()); len(shape) != len(axes) {
		n.Failf("it has %d extents for %d axes", len(shape), len(axes))
	}
	before, after := make([]int, x.Rank()), make([]int, x.Rank())
	for i, axis := range axes {
		n.needFixed(x, axis)
		growth := shape[i] - x.Shape[axis]
		before[axis], after[axis] = growth/2, growth-growth/2
	}
	return n.Pad(x, before, after, layers.Like(x, 0))
}
