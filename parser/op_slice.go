package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Slice":  single(parseSlice),
		"Split":  several(parseSplit),
		"Concat": single(parseConcat),
	})
}

// sliceRange returns the first position and the count that a slice takes of an axis.
func sliceRange(extent, start, end, step int) (first, count int) {
	clamp := func(position, low, high int) int {
		if position < 0 {
			position += extent
		}
		return min(max(position, low), high)
	}
	if step > 0 {
		first = clamp(start, 0, extent)
		return first, stepCount(clamp(end, 0, extent)-first, step)
	}
	first = clamp(start, 0, extent-1)
	return first, stepCount(clamp(end, -1, extent-1)-first, step)
}

func parseSlice(n *node) *layers.Value {
	x := n.in(0)
	for _, cut := range n.axisCuts(x.Rank()) {
		x = n.sliceAxis(x, cut.axis, cut.start, cut.end, cut.step)
	}
	return x
}

// axisCut is what a Slice does to one axis.
type axisCut struct {
	axis, step int
	start, end *layers.Value
}

func (n *node) axisCuts(rank int) (cuts []axisCut) {
	starts, ends := n.sliceLimits(1, "starts"), n.sliceLimits(2, "ends")
	axes, hasAxes := n.listFrom(3, "axes")
	steps, hasSteps := n.listFrom(4, "steps")
	if !hasAxes {
		axes = tensor.RowMajor(len(starts))
	}
	if !hasSteps {
		steps = slices.Repeat([]int{1}, len(starts))
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		n.Failf("it needs as many starts as ends, axes and steps")
	}
	if slices.Contains(steps, 0) {
		n.Failf("a step must not be 0")
	}
	for i, axis := range n.axes(axes, rank) {
		cuts = append(cuts, axisCut{axis, withinReach(steps[i]), starts[i], ends[i]})
	}
	return cuts
}

// sliceLimits returns the starts or the ends of a Slice, as scalars.
func (n *node) sliceLimits(input int, attribute string) []*layers.Value {
	if n.has(input) || !n.hasAttribute(attribute) && n.opset >= 10 {
		return n.scalars(input)
	}
	var limits []*layers.Value
	for _, v := range n.required(attribute, onnx.AttrInts).Ints {
		limits = append(limits, integer(int(v)))
	}
	return limits
}

// withinReach limits a position or a step to what makes a difference on any axis, so that sums cannot overflow.
func withinReach(v int) int { return min(max(v, -tensor.MaxElements-1), tensor.MaxElements) }

// sliceAxis slices one axis as ONNX does, where the limits or the axis's length may be known only at run time.
func (n *node) sliceAxis(x *layers.Value, axis int, start, end *layers.Value, step int) *layers.Value {
	span, hasSpan := n.difference(end, start)
	hasSpan = hasSpan && !start.IsConstant()
	limits := []*layers.Value{start, end}
	for i, v := range limits {
		if v.IsConstant() || !hasSpan && n.isSetting(v) {
			limits[i] = integer(withinReach(int(n.constant(v).Int(0))))
		}
	}
	start, end = n.Cast(limits[0], tensor.Int64), n.Cast(limits[1], tensor.Int64)
	if start.IsConstant() && end.IsConstant() && x.Length(axis) == nil {
		first, count := sliceRange(x.Shape[axis], int(n.Data(start).Int(0)), int(n.Data(end).Int(0)), step)
		return n.Slice(x, axis, first, count, step)
	}

	length, room := n.lengthOf(x, axis), x.Shape[axis]
	first := n.sliceLimit(start, length, step, 0)
	if start.IsConstant() && step > 0 && n.Data(start).Int(0) >= 0 {
		// Past the length this start gives no element, just as the clamped one does, and the slice stays a view.
		first, room = start, max(room-int(n.Data(start).Int(0)), 0)
	}
	count, bound := n.stepsIn(n.compute(layers.Sub, n.sliceLimit(end, length, step, -1), first), step),
		stepCount(room, max(step, -step))
	if size := stepCount(span, step); hasSpan && x.Length(axis) == nil && size <= bound {
		// A window that moves. Where it would be cut short, the run fails.
		return n.SliceFrom(x, axis, n.Require(n.Apply(layers.Equal, count, integer(size)), first), fixed(size), step)
	}
	if start.IsConstant() && step > 0 && n.Data(start).Int(0) < 0 {
		bound = min(bound, stepCount(-int(n.Data(start).Int(0)), step))
	}
	if first.IsConstant() && step < 0 {
		bound = min(bound, stepCount(int(n.Data(first).Int(0))+1, -step))
	}
	return n.SliceFrom(x, axis, first, n.extent(count, float64(bound)), step)
}

// sliceLimit puts a start or an end on an axis. Going backwards, it may be as low as least.
func (n *node) sliceLimit(v, length *layers.Value, step, least int) *layers.Value {
	greatest := length
	if step < 0 {
		greatest = n.compute(layers.Sub, length, integer(1))
	} else {
		least = 0
	}
	v = n.compute(layers.Max, n.compute(layers.Min, v, integer(tensor.MaxElements)), integer(-tensor.MaxElements-1))
	return n.compute(layers.Min, n.compute(layers.Max, n.fromEnd(v, length), integer(least)), greatest)
}

// fromEnd counts a negative position from the end of an axis.
func (n *node) fromEnd(v, length *layers.Value) *layers.Value {
	return n.compute(layers.Select, n.compute(layers.Less, v, integer(0)), n.compute(layers.Add, v, length), v)
}

// stepCount is the number of positions, a step apart, that lie less than a span from the first.
func stepCount(span, step int) int {
	if step < 0 {
		span, step = -span, -step
	}
	return max((withinReach(span)+step-1)/step, 0)
}

// stepsIn is stepCount for an int64 scalar.
func (n *node) stepsIn(span *layers.Value, step int) *layers.Value {
	if step < 0 {
		span, step = n.compute(layers.Sub, integer(0), span), -step
	}
	count := n.compute(layers.Div, n.compute(layers.Add, span, integer(step-1)), integer(step))
	return n.compute(layers.Max, count, integer(0))
}

func parseSplit(n *node) []*layers.Value {
	x, axis, parts := n.in(0), n.dataAxis(0), make([]*layers.Value, len(n.proto.Outputs))
	if n.int("num_outputs", len(parts)) != len(parts) || len(parts) == 0 {
		n.Failf("num_outputs must be the number of its outputs, which is %d", len(parts))
	}
	sizes := fixedAll(n.ints("split", nil))
	if n.has(1) {
		sizes = n.extents(1)
	}
	if len(sizes) == 0 {
		sizes = n.equalParts(x, axis, len(parts))
	}
	starts, fits := []*layers.Value{integer(0)}, len(sizes) == len(parts)
	for i, size := range sizes {
		fits = fits && size.Bound >= 0 && (size.Length != nil || size.Bound <= x.Shape[axis])
		starts = append(starts, n.compute(layers.Add, starts[i], n.measure(size)))
	}
	complete := n.compute(layers.Equal, starts[len(sizes)], n.lengthOf(x, axis))
	if !fits || complete.IsConstant() && n.Data(complete).Int(0) == 0 {
		n.Failf("the sizes of its %d parts do not add up to axis %d of %s", len(parts), axis, x.Describe())
	}
	for i, size := range sizes {
		size.Bound = min(size.Bound, x.Shape[axis])
		parts[i] = n.SliceFrom(x, axis, n.Require(complete, starts[i]), size, 1)
	}
	return parts
}

// equalParts returns the sizes of a split into parts of which only the last ones may be shorter.
func (n *node) equalParts(x *layers.Value, axis, count int) []layers.Extent {
	n.needFixed(x, axis)
	extent, sizes := x.Shape[axis], make([]layers.Extent, count)
	if n.opset < 18 && extent%count != 0 {
		n.Failf("axis %d of %s cannot be split into %d equal parts", axis, x.Describe(), count)
	}
	size := stepCount(extent, count)
	for i := range sizes {
		sizes[i] = fixed(min(size, max(extent-i*size, 0)))
	}
	return sizes
}

func parseConcat(n *node) *layers.Value {
	axis := n.int("axis", 1)
	if n.opset >= 4 {
		axis = n.requiredInt("axis")
	}
	// Exporters start a list with an empty tensor of any shape.
	parts := slices.DeleteFunc(n.all(), func(x *layers.Value) bool { return x.Shape.Equal(tensor.Shape{0}) })
	if len(parts) == 0 {
		parts = n.all()
	}
	return n.join(n.axis(axis, parts[0].Rank()), parts...)
}
