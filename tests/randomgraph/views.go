package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

var (
	views = []recipe{
		transposition, reshaping, slicing, concatenation, splitting, squeezing, expansion, padding, blocks,
		computedShape, sequences,
	}
	// joints are what lies between the convolutions of a network.
	joints = []recipe{concatenation, slicing, padding, residual, residual}
)

func transposition(g *generator) *value {
	x := g.take(plainTypes, atLeastOne)
	return g.op("Transpose", x, when(!g.oneIn(5), attr("perm", g.Perm(x.rank()))))
}

func reshaping(g *generator) *value {
	x := g.take(plainTypes, anyRank)
	if g.Opset >= 9 && x.rank() > 0 && g.oneIn(4) {
		_, axis := g.axis(x)
		return g.op("Flatten", x, attr("axis", pick(g, axis, axis, x.rank())))
	}
	shape := g.factors(x.Size(), g.between(1, 5))
	for axis := range min(len(shape), x.rank()) {
		if shape[axis] == x.Shape[axis] && g.oneIn(2) {
			shape[axis] = 0
		}
	}
	if g.oneIn(2) {
		shape[g.IntN(len(shape))] = -1
	}
	return g.reshape(x, shape...)
}

func slicing(g *generator) *value { return g.slice(g.take(plainTypes, atLeastOne)) }

func (g *generator) slice(x *value) *value {
	axes, spelled := g.axes(x.rank())
	var starts, ends, steps []int
	for _, axis := range axes {
		extent := x.Shape[axis]
		first := g.IntN((extent + 1) / 2)
		last, step := extent-1-g.IntN((extent+1)/2), 1
		if g.Opset >= 10 {
			step = pick(g, 1, 1, 1, 2, 3, -1, -2)
		}
		start, end := first, pick(g, last+1, last+1, extent+3, math.MaxInt64)
		if step < 0 {
			start, end = last, pick(g, first-1-extent, math.MinInt64)
		}
		starts, ends, steps = append(starts, start-pick(g, 0, extent)), append(ends, end), append(steps, step)
	}
	if g.Opset < 10 {
		return g.op("Slice", x, attr("starts", starts), attr("ends", ends), attr("axes", axes))
	}
	return g.op("Slice", x, g.ints(starts...), g.ints(ends...), g.ints(spelled...), g.ints(steps...))
}

func concatenation(g *generator) *value {
	x := g.take(plainTypes, atLeastOne)
	axis, spelled := g.axis(x)
	parts := []*value{x}
	for range g.between(1, 3) {
		part := g.recent(func(v *value) bool {
			return v.Type == x.Type && v.rank() == x.rank() && v.Shape.With(axis, 0).Equal(x.Shape.With(axis, 0)) &&
				g.oneIn(2)
		})
		if part == nil {
			part = g.operand(x.Type, x.Shape.With(axis, g.between(1, 4)))
		}
		parts = slices.Insert(parts, g.IntN(len(parts)+1), part)
	}
	return g.op("Concat", parts, attr("axis", spelled))
}

func splitting(g *generator) *value {
	x := g.take(commonOrBool, atLeastOne)
	axis, spelled := g.axis(x)
	extent := x.Shape[axis]
	count := g.between(1, min(extent, 3))
	sizes := slices.Repeat([]int{1}, count)
	for range extent - count {
		sizes[g.IntN(count)]++
	}
	how := []any{g.list("split", 13, sizes)}
	if g.Opset >= 18 && (extent+count-1)/count*(count-1) < extent && g.oneIn(2) {
		how = []any{attr("num_outputs", count)}
	} else if g.Opset < 18 && extent%count == 0 && g.oneIn(2) {
		how = nil
	}
	parts := g.ops("Split", count, x, how, attr("axis", spelled))
	for _, part := range parts[1:] {
		if !g.oneIn(3) {
			g.offer(part)
		}
	}
	return parts[0]
}

func squeezing(g *generator) *value {
	x := g.take(plainTypes, ranks{0, 4})
	if axis := slices.Index(x.Shape, 1); axis >= 0 && g.oneIn(4) {
		return g.op("Squeeze", x)
	} else if axis >= 0 && g.oneIn(2) {
		return g.op("Squeeze", x, g.list("axes", 13, []int{g.spell(axis, x.rank())}))
	} else if x.Type.IsFloat() && g.oneIn(4) {
		return g.op(pick(g, "Identity", "Dropout"), x)
	}
	rank := g.between(x.rank()+1, 5)
	axes := g.Perm(rank)[x.rank():]
	for i, axis := range axes {
		axes[i] = g.spell(axis, rank)
	}
	return g.op("Unsqueeze", x, g.list("axes", 13, axes))
}

func expansion(g *generator) *value {
	x := g.take(commonOrBool, atLeastOne)
	counts := make([]int, x.rank())
	for axis := range counts {
		counts[axis] = pick(g, 1, 1, 2, 3)
	}
	if g.Opset < 8 || g.oneIn(3) {
		return g.op("Tile", x, g.ints(counts...))
	}
	for axis, extent := range x.Shape {
		if extent > 1 {
			counts[axis] = pick(g, 1, extent)
		}
	}
	if x.rank() < 5 && g.oneIn(2) {
		counts = slices.Insert(counts, 0, g.between(1, 3))
	}
	return g.op("Expand", x, g.ints(counts...))
}

func padding(g *generator) *value {
	x := g.take(g.from(11, common, floats), atLeastOne)
	mode := pick(g, "constant", "constant", "reflect", "edge", "wrap")
	require(mode != "wrap" || g.Opset >= 19)
	axes, spelled := g.axes(x.rank())
	named := g.Opset >= 18 && g.oneIn(2)
	if !named {
		axes = tensor.RowMajor(x.rank())
	}
	pads := make([]int, 2*len(axes))
	for i := range pads {
		extent := x.Shape[axes[i%len(axes)]]
		if pads[i] = pick(g, 0, 0, 1, 2, 3); mode == "reflect" || mode == "wrap" {
			pads[i] = min(pads[i], extent-1)
		} else if mode == "constant" && extent > 2 && g.oneIn(8) {
			pads[i] = -1
		}
	}
	if g.Opset < 11 {
		return g.op("Pad", x, attr("pads", pads), attr("mode", mode), g.maybe("value", 1.5))
	}
	filler := when(mode == "constant" && g.oneIn(2), g.given(g.data(x.Type, nil, 1)))
	return g.op("Pad", x, g.ints(pads...), filler, when(named, g.ints(spelled...)), attr("mode", mode))
}

// from is the types that an operator takes from an opset on, or else those that it took before.
func (g *generator) from(opset int, now, before []tensor.Type) []tensor.Type {
	if g.Opset < opset {
		return before
	}
	return now
}

func blocks(g *generator) *value {
	x, size := g.take(floats, ranks{4, 4}), g.between(2, 3)
	switch {
	case x.Shape[1]%(size*size) == 0:
		return g.op("DepthToSpace", x, attr("blocksize", size), when(g.Opset >= 11, g.maybe("mode", "CRD")))
	case x.Shape[2]%size == 0 && x.Shape[3]%size == 0:
		return g.op("SpaceToDepth", x, attr("blocksize", size))
	}
	g.since(18)
	axes, spelled := g.axes(x.rank())
	for i, axis := range axes {
		axes[i] = max(x.Shape[axis]+g.between(-3, 3), 1)
	}
	return g.op("CenterCropPad", x, g.ints(axes...), attr("axes", spelled))
}

// computedShape takes a shape from a tensor, as exporters do.
func computedShape(g *generator) *value {
	g.since(11)
	x := g.take(signed, atLeastTwo)
	shape := g.op("Shape", x)
	extent := g.op("Gather", shape, g.ints(g.between(-x.rank(), x.rank()-1)))
	switch g.IntN(4) {
	case 0:
		return g.op("Reshape", x, g.op("Concat", g.eitherOrder(extent, g.ints(-1)), attr("axis", 0)))
	case 1:
		last := g.op("Gather", shape, g.scalar(tensor.Int64, -1))
		return g.op("Add", x, g.cast(g.op("Range", g.scalar(last.Type, 0), last, g.scalar(last.Type, 1)), x.Type))
	case 2:
		return g.op("Div", x, g.cast(pick(g, extent, g.op("Size", x)), x.Type))
	}
	return g.op("Sub", g.op("Expand", g.operand(x.Type, g.narrowed(x.Shape)), shape), x)
}

// residual adds two values of one shape, of which one is made from the other.
func residual(g *generator) *value {
	x := g.image(floats)
	y := g.op("Conv", x, g.filter(x, x.Shape[1], pick(g, 1, x.Shape[1]), g.sameWindow(x)))
	return g.op("Add", g.eitherOrder(x, g.activate(y)))
}
