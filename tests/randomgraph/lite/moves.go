package lite

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

var moves = []recipe{padding, concatenation, stridedSlice, transposition, reshaping, splitting, packing, gathering, blocks}

func padding(g *generator, x *Value) *Value {
	name, shape, reflects := pick(g, "PAD", "PAD", "PADV2", "MIRROR_PAD"), slices.Clone(x.Shape), g.IntN(2)
	pads, isSpatial := make([]int, 2*len(shape)), len(shape) == 4 && !g.oneIn(3)
	for i := range pads {
		if axis := i / 2; !isSpatial || axis == 1 || axis == 2 {
			if pads[i] = g.IntN(3); name == "MIRROR_PAD" {
				pads[i] = min(pads[i], x.Shape[axis]-reflects)
			}
			shape[axis] += pads[i]
		}
	}
	in := []*Value{x, g.table(tensor.Shape{len(shape), 2}, pads...)}
	if name == "PADV2" {
		in = append(in, g.constant(g.like(x, tensor.Shape{1}), x.reach))
	}
	return g.op(name, fields{0: byte(1 - reflects)}, g.like(x, shape), in...)
}

func (g *generator) concatenate(axis int, x, y *Value) *Value {
	return g.op("CONCATENATION", fields{0: pick(g, axis, axis-len(x.Shape))},
		g.like(x, x.Shape.With(axis, x.Shape[axis]+y.Shape[axis])), x, y)
}

func concatenation(g *generator, x *Value) *Value {
	axis := pick(g, len(x.Shape)-1, g.IntN(len(x.Shape)))
	y := g.other(g.like(x, pick(g, x.Shape, x.Shape.With(axis, g.between(1, 5)))), true)
	if g.oneIn(2) {
		x, y = y, x
	}
	return g.concatenate(axis, x, y)
}

func stridedSlice(g *generator, x *Value) *Value {
	var shape, starts, ends, strides []int
	var fromStart, toEnd, shrunk int
	for axis, extent := range x.Shape {
		stride := pick(g, 1, 1, 1, 2, -1, -2)
		start, end, count := g.IntN(extent), g.IntN(extent), 0
		if start > end == (stride > 0) {
			start, end = end, start
		}
		if g.oneIn(2) {
			fromStart, start = fromStart|1<<axis, map[bool]int{true: 0, false: extent - 1}[stride > 0]
		}
		if g.oneIn(2) || start == end {
			toEnd, end = toEnd|1<<axis, map[bool]int{true: extent, false: -1}[stride > 0]
		}
		for at := start; at < end == (stride > 0) && at != end; at += stride {
			count++
		}
		if stride == 1 && fromStart>>axis == 0 && len(shape) > 0 && g.oneIn(3) {
			shrunk |= 1 << axis
		} else {
			shape = append(shape, count)
		}
		starts, ends, strides = append(starts, pick(g, start, start-extent)), append(ends, end), append(strides, stride)
	}
	return g.op("STRIDED_SLICE", fields{0: fromStart, 1: toEnd, 4: shrunk}, g.like(x, shape), x,
		g.list(starts...), g.list(ends...), g.list(strides...))
}

func transposition(g *generator, x *Value) *Value {
	perm := g.Perm(len(x.Shape))
	return g.op("TRANSPOSE", nil, g.like(x, tensor.Permute(x.Shape, perm)), x, g.list(perm...))
}

func reshaping(g *generator, x *Value) *Value {
	return g.reshape(x, g.factors(x.Shape.Size(), g.between(1, 4))...)
}

func splitting(g *generator, x *Value) *Value {
	require(x.Type != tensor.Uint8)
	axis := g.IntN(len(x.Shape))
	first := g.between(0, x.Shape[axis]-1)
	parts := []*Value{g.like(x, x.Shape.With(axis, first)), g.like(x, x.Shape.With(axis, x.Shape[axis]-first))}
	g.operators = append(g.operators, &operator{
		name: "SPLIT_V", options: fields{0: len(parts)}, outputs: parts,
		inputs: []*Value{x, g.list(first, pick(g, -1, x.Shape[axis]-first)), g.list(axis)},
	})
	return pick(g, parts...)
}

func packing(g *generator, x *Value) *Value {
	axis := g.between(0, len(x.Shape))
	require(len(x.Shape) < 4)
	return g.op("PACK", fields{0: 2, 1: axis}, g.like(x, slices.Insert(slices.Clone(x.Shape), axis, 2)), x,
		g.other(g.like(x, x.Shape), true))
}

func gathering(g *generator, x *Value) *Value {
	axis, positions := g.IntN(len(x.Shape)), make([]int, g.between(1, 5))
	for i := range positions {
		positions[i] = g.IntN(x.Shape[axis])
	}
	return g.op("GATHER", fields{0: axis}, g.like(x, x.Shape.With(axis, len(positions))), x, g.list(positions...))
}

func blocks(g *generator, x *Value) *Value {
	require(x.Type != tensor.Int16)
	s := g.shaped(x, 4)
	batch, rows, columns, channels := s.Shape[0], s.Shape[1], s.Shape[2], s.Shape[3]
	if g.oneIn(2) {
		require(channels%4 == 0)
		return g.op("DEPTH_TO_SPACE", fields{0: 2}, g.like(x, tensor.Shape{batch, 2 * rows, 2 * columns, channels / 4}), s)
	}
	require(rows%2 == 0 && columns%2 == 0)
	return g.op("SPACE_TO_DEPTH", fields{0: 2}, g.like(x, tensor.Shape{batch, rows / 2, columns / 2, 4 * channels}), s)
}
