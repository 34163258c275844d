package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// box is a tensor.Box that may move and shrink at run time.
type box struct{ origin, shape []symbolic.Int }

func (b box) with(axis int, origin, extent symbolic.Int) box {
	b = box{slices.Clone(b.origin), slices.Clone(b.shape)}
	b.origin[axis], b.shape[axis] = origin, extent
	return b
}

// bounds is the greatest shape that the box can have.
func (b box) bounds() tensor.Shape {
	shape := make(tensor.Shape, len(b.shape))
	for axis, extent := range b.shape {
		shape[axis] = extent.High()
	}
	return shape
}

// footprint returns the box of an operand that a box of the output reads, and how much padding comes before it.
// An operand with no reaches is read whole.
func footprint(out box, reaches []layers.Reach, extents []symbolic.Int) (in box, before []symbolic.Int) {
	in = box{make([]symbolic.Int, len(extents)), slices.Clone(extents)}
	before = make([]symbolic.Int, len(extents))
	for axis, reach := range reaches {
		if reach.IsWhole() {
			continue
		}
		start, end := reach.Span(out.origin[reach.Axis], out.shape[reach.Axis])
		clip := func(v symbolic.Int) symbolic.Int { return symbolic.Min(symbolic.Max(v, symbolic.Int{}), extents[axis]) }
		in.origin[axis] = clip(start)
		in.shape[axis] = clip(end).Sub(in.origin[axis]).Within(0, end.Sub(start).High())
		before[axis] = in.origin[axis].Sub(start)
	}
	return in, before
}
