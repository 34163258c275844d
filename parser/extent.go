package parser

import (
	"cmp"
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func fixed(extent int) layers.Extent { return layers.Extent{Bound: extent} }

func fixedAll(shape []int) []layers.Extent { return layers.Info{Shape: shape}.Extents() }

// mayAgree reports whether two extents are equal, or only a run can tell.
func mayAgree(a, b layers.Extent) bool { return a == b || a.Length != nil || b.Length != nil }

// measure returns an extent as an int64 scalar, whose bound is remembered.
func (n *node) measure(e layers.Extent) *layers.Value {
	if e.Length != nil {
		if known, ok := n.lengths[e.Length]; ok {
			e.Bound = min(e.Bound, known)
		}
		n.lengths[e.Length], n.measured[e.Length] = e.Bound, true
	}
	return e.Value()
}

func (n *node) lengthOf(x *layers.Value, axis int) *layers.Value { return n.measure(x.Extents()[axis]) }

// cutTo returns the first positions of one axis of x, which has at least as many.
func (n *node) cutTo(x *layers.Value, axis int, e layers.Extent) *layers.Value {
	return n.SliceFrom(x, axis, integer(0), e, 1)
}

// longer returns the greater of two extents.
func (n *node) longer(a, b layers.Extent) layers.Extent {
	if a.Bound < b.Bound {
		a, b = b, a
	}
	if a.Length == nil || a == b {
		return a
	}
	return layers.Extent{Bound: a.Bound, Length: n.Apply(layers.Max, a.Length, b.Value())}
}

// scalars returns the elements of an input that is a short list.
func (n *node) scalars(i int) []*layers.Value {
	v := n.in(i)
	if v.Shape.Size() > len(n.proto.Outputs)+mostFollowed {
		n.Failf("its input %q is %s, which is too long a list", n.proto.Inputs[i], v.Describe())
	}
	if v.IsDynamic() || v.Shape.Size() > mostFollowed {
		v = layers.NewLiteral(n.constant(v))
	}
	elements := make([]*layers.Value, v.Shape.Size())
	for position := range elements {
		elements[position] = n.element(v, position)
		elements[position].Name = cmp.Or(elements[position].Name, v.Name)
	}
	return elements
}

// onlyScalar returns the element of an input that must have just one.
func (n *node) onlyScalar(i int) *layers.Value {
	if n.in(i).Shape.Size() != 1 {
		n.Failf("its input %q must have one element, but is %s", n.proto.Inputs[i], n.in(i).Describe())
	}
	return n.scalars(i)[0]
}

// isSetting reports whether a value follows from nothing but flags and short lists of integers among the model's
// inputs. Those are shapes in disguise, which are fixed. All else is data, which never is if a bound can be found.
func (n *node) isSetting(v *layers.Value) bool {
	inputs, fixable := n.sources(v)
	for _, input := range inputs {
		isList := input.Type.IsInteger() && input.Rank() <= 1 && input.Shape.Size() <= mostFollowed
		fixable = fixable && (isList || input.Type == tensor.Bool && input.Shape.Size() == 1)
	}
	return fixable
}

// extent turns a scalar into the extent of an axis. A constant may be negative; the caller knows what that means.
// One that is known only at run time must be at most the limit, which may be infinite.
func (n *node) extent(v *layers.Value, limit float64) layers.Extent {
	if bound, isLength := n.lengths[v]; isLength && float64(bound) <= limit {
		return layers.Extent{Bound: bound, Length: v}
	}
	if e, ok := n.cacheExtent(v); ok && float64(e.Bound) <= limit {
		return e
	}
	known := n.rangeOf(v)
	bound := max(min(known.high, limit), 0)
	if v.IsConstant() || n.isSetting(v) {
		return fixed(int(n.constant(v).Int(0)))
	}
	if !(bound <= tensor.MaxElements) {
		needed := n.valuesNeeded(v)
		needed.boundable = n.isComputed(v.Name)
		n.Check(needed)
	}
	// A length keeps kernels inside their buffers, so it is checked even where its interval says that it must fit.
	length := n.Cast(v, tensor.Int64)
	fits := n.Apply(layers.And,
		n.Apply(layers.LessEqual, integer(0), length), n.Apply(layers.LessEqual, length, integer(int(bound))))
	e := layers.Extent{Bound: int(bound), Length: n.Require(fits, length)}
	n.measure(e)
	return e
}

// extents returns an input that is a shape.
func (n *node) extents(i int) []layers.Extent {
	var extents []layers.Extent
	for _, v := range n.scalars(i) {
		extents = append(extents, n.extent(v, math.Inf(1)))
	}
	return extents
}

// extentOf returns an input that is one extent.
func (n *node) extentOf(i int) layers.Extent { return n.extent(n.onlyScalar(i), math.Inf(1)) }

// extentWithin is extentOf for an extent that is an error past a limit.
func (n *node) extentWithin(i, limit int) layers.Extent {
	return n.extent(n.onlyScalar(i), float64(limit))
}
