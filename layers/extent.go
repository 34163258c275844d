package layers

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Extent is one axis of an Info.
type Extent struct {
	Bound int
	// Length is nil for an axis that always has its bound.
	Length *Value
}

// Extents lists the axes, in a slice that the caller may change.
func (i Info) Extents() []Extent {
	extents := make([]Extent, i.Rank())
	for axis, bound := range i.Shape {
		extents[axis] = Extent{bound, i.Length(axis)}
	}
	return extents
}

func infoOf(t tensor.Type, extents []Extent) Info {
	info := Info{t, make(tensor.Shape, len(extents)), make([]*Value, len(extents))}
	for axis, e := range extents {
		info.Shape[axis], info.Lengths[axis] = e.Bound, e.Length
	}
	if !info.IsDynamic() {
		info.Lengths = nil
	}
	return info
}

// Value is the extent at run time, as an int64 scalar.
func (e Extent) Value() *Value {
	if e.Length != nil {
		return e.Length
	}
	return index(e.Bound)
}

func index(v int) *Value { return Scalar(tensor.Int64, float64(v)) }

// Product returns the number of elements that some axes span.
func (b *Builder) Product(extents ...Extent) Extent {
	bounds := infoOf(0, extents).Shape
	b.Check(bounds.Check())
	product, fixed := Extent{Bound: bounds.Size()}, 1
	for _, e := range extents {
		switch {
		case e.Length == nil || product.Bound == 0:
			fixed *= e.Bound
		case product.Length == nil:
			product.Length = e.Length
		default:
			product.Length = b.Mul(product.Length, e.Length)
		}
	}
	if product.Length != nil && fixed != 1 {
		product.Length = b.Mul(product.Length, index(fixed))
	}
	return product
}

// axisOf is one axis of one of a list of values.
type axisOf struct{ value, axis int }

// agree gives axes that must be equally long one extent, checking at run time that they are. Fixed extents that differ
// are left for Infer to refuse.
func (b *Builder) agree(values []*Value, axes ...axisOf) {
	var extents []Extent
	for _, at := range axes {
		if e := values[at.value].Extents()[at.axis]; !slices.Contains(extents, e) {
			extents = append(extents, e)
		}
	}
	fixed := slices.DeleteFunc(slices.Clone(extents), func(e Extent) bool { return e.Length != nil })
	if len(extents) < 2 || len(fixed) > 1 {
		return
	}
	common := Extent{slices.Min(infoOf(0, extents).Shape), extents[0].Value()}
	if len(fixed) == 1 && fixed[0].Bound > common.Bound {
		b.Failf("an axis of %d meets one whose length depends on the data, and is at most %d", fixed[0].Bound,
			common.Bound)
	}
	for _, e := range extents[1:] {
		if e.Length != extents[0].Length {
			common.Length = b.Require(b.Apply(Equal, common.Length, e.Value()), common.Length)
		}
	}
	for _, at := range axes {
		if values[at.value] = b.shorten(values[at.value], at.axis, common); len(fixed) == 1 {
			values[at.value] = b.Unlimit(values[at.value], at.axis)
		}
	}
}

// shorten gives one axis of x an extent whose bound is no greater than its own.
func (b *Builder) shorten(x *Value, axis int, e Extent) *Value {
	if x.Extents()[axis] == e {
		return x
	}
	x = b.Slice(b.Unlimit(x, axis), axis, 0, e.Bound, 1)
	if e.Length == nil {
		return x
	}
	return b.Limit(x, axis, e.Length)
}

// aligned returns values that broadcast together, with run-time lengths that agree. The last `except` axes are left
// alone.
func (b *Builder) aligned(values []*Value, except int) []*Value {
	if !slices.ContainsFunc(values, (*Value).IsDynamic) {
		return values
	}
	values = slices.Clone(values)
	for fromEnd := except + 1; fromEnd <= tensor.MaxRank; fromEnd++ {
		var axes []axisOf
		for i, v := range values {
			if axis := v.Rank() - fromEnd; axis >= 0 && (v.Shape[axis] != 1 || v.Length(axis) != nil) {
				axes = append(axes, axisOf{i, axis})
			}
		}
		b.broadcastLengths(values, axes)
	}
	return values
}

// passLengths serves an op that knows nothing of run-time lengths, by its footprint: an axis that the output simply
// follows may have any length, and so may those that it says it sums over.
// It returns the inputs, made to agree, and the lengths of the outputs.
func (b *Builder) passLengths(op Op, in []*Value, out []Info) ([]*Value, []*Value) {
	l := &Layer{Op: op, Inputs: in}
	for _, info := range out {
		l.Outputs = append(l.Outputs, &Value{Info: info})
	}
	local, isLocal := op.(Local)
	followers, blocked := make([][]axisOf, out[0].Rank()), map[int]bool{}
	if isLocal {
		for i, reaches := range local.Footprint(l) {
			for axis, reach := range reaches {
				if reach == Follow(reach.Axis) && in[i].Shape[axis] == out[0].Shape[reach.Axis] {
					followers[reach.Axis] = append(followers[reach.Axis], axisOf{i, axis})
				} else if !reach.IsWhole() {
					blocked[reach.Axis] = true
				}
			}
		}
	}
	var summed []axisOf
	if op, ok := op.(interface{ summedAxes(in []*Value) []axisOf }); ok {
		summed = op.summedAxes(in)
	}
	for i, v := range in {
		for axis, length := range v.Lengths {
			to := slices.IndexFunc(followers, func(axes []axisOf) bool {
				return slices.Contains(axes, axisOf{i, axis})
			})
			if length != nil && (to < 0 || blocked[to]) && !slices.Contains(summed, axisOf{i, axis}) {
				b.refuseLength(op, v)
			}
		}
	}
	in, lengths := slices.Clone(in), make([]*Value, len(followers))
	b.agree(in, summed...)
	for to, axes := range followers {
		// An axis of 1 beside a length of at most 1 is stretched.
		axes = slices.DeleteFunc(axes, func(at axisOf) bool {
			return in[at.value].Extents()[at.axis] == Extent{Bound: 1}
		})
		if b.agree(in, axes...); len(axes) > 0 {
			lengths[to] = in[axes[0].value].Length(axes[0].axis)
		}
	}
	return in, lengths
}

func (b *Builder) refuseLength(op Op, v *Value) {
	b.Failf("%s cannot take %s, whose length depends on the data; pad that tensor to a fixed size, "+
		"or end the model before it", op.Kind(), v.Describe())
}
