package parser

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// unbounded is a tensor whose size has no bound, such as a mask that is resized to a predicted box. No memory can be
// planned for it, so it stays a formula until a Slice takes a bounded part of it, which alone is computed.
type unbounded struct {
	// sizes has an int64 scalar for each axis.
	sizes []*layers.Value
	// at computes the elements at a list of positions on each axis. Those outside the tensor may hold anything.
	at func(positions []*layers.Value) *layers.Value
}

// noBound is a size from which a bound says no more than the limits of sizesFromData do.
const noBound = longestResize / 2

// lazily returns an operator that gives and takes unbounded tensors, if it is one of those that can.
func (n *node) lazily(parse operator) operator {
	name := n.proto.OpType
	if n.proto.Domain != onnxDomain || n.functions.calledBy(n.proto) != nil || n.Custom[qualifiedName(n.proto)] != nil {
		return parse
	}
	if i := slices.IndexFunc(n.inputs, isUnbounded); i >= 0 && n.has(i) {
		return func(n *node) []*value {
			if name == "Shape" {
				return []*value{tensorValue(n.shapeOf(n.inputs[i].unbounded.sizes))}
			}
			return []*value{n.boundedIfCan(n.onUnbounded(i, parse), n.inputs[i].err)}
		}
	}
	source := map[string]func(*node) *unbounded{"ConstantOfShape": unboundedFill, "Resize": unboundedResize}[name]
	if source == nil {
		return parse
	}
	return func(n *node) (results []*value) {
		err := layers.Try(func() { results = parse(n) })
		if _, lacksBound := errors.AsType[*valuesNeeded](err); lacksBound {
			var u *unbounded
			if layers.Try(func() { u = source(n) }) == nil && u != nil {
				return []*value{{unbounded: u, err: fmt.Errorf("%s: %w", nodeLabel(n.proto), err)}}
			}
		}
		n.Check(err)
		return results
	}
}

func isUnbounded(v *value) bool { return v != nil && v.unbounded != nil }

// boundedIfCan computes a tensor whose sizes have bounds. Otherwise, err says why most operators cannot take it.
func (n *node) boundedIfCan(u *unbounded, err error) *value {
	if u == nil {
		n.Check(err)
	}
	bounds := make(tensor.Shape, len(u.sizes))
	for axis, size := range u.sizes {
		bounds[axis] = int(min(n.rangeOf(size).high, noBound))
	}
	if slices.Contains(bounds, noBound) || bounds.Check() != nil {
		u.sample(n) // so that the node's attributes are read and checked now
		return &value{unbounded: u, err: err}
	}
	positions := make([]*layers.Value, len(bounds))
	for axis, bound := range bounds {
		positions[axis] = n.Iota(fixed(bound))
	}
	y := u.at(positions)
	for axis, size := range u.sizes {
		if !size.IsConstant() {
			y = n.Limit(y, axis, size)
			n.cropped[y.Length(axis)] = true
		}
	}
	return tensorValue(y)
}

func (u *unbounded) sample(n *node) *layers.Value {
	return u.at(slices.Repeat([]*layers.Value{intList(0)}, len(u.sizes)))
}

// sizesFromData reads an input that is a shape. It gives nil if the model's inputs set it, which are fixed instead.
func (n *node) sizesFromData(input, most int) []*layers.Value {
	sizes := n.scalars(input)
	for i, size := range sizes {
		if !size.IsConstant() && n.isSetting(size) {
			return nil
		}
		size = n.Cast(size, tensor.Int64)
		fits := n.Apply(layers.And, n.Apply(layers.LessEqual, integer(0), size), n.Apply(layers.LessEqual, size, integer(most)))
		sizes[i] = n.compute(layers.Min, n.compute(layers.Max, n.Require(fits, size), integer(0)), integer(most))
	}
	return sizes
}

func unboundedFill(n *node) *unbounded {
	sizes, fill := n.sizesFromData(0, tensor.MaxElements), n.constantFill()
	if sizes == nil {
		return nil
	}
	return &unbounded{sizes, func(positions []*layers.Value) *layers.Value {
		return n.Broadcast(fill, countsOf(positions)...)
	}}
}

func countsOf(positions []*layers.Value) []int {
	counts := make([]int, len(positions))
	for axis, list := range positions {
		counts[axis] = list.Shape[0]
	}
	return counts
}

func unboundedResize(n *node) *unbounded {
	x := n.in(0)
	if !n.hasElements(3) || x.IsDynamic() || x.Shape.Size() == 0 || n.resizePolicy() != "stretch" ||
		n.flag("antialias", false) || n.coordinateMode() == "tf_crop_and_resize" {
		return nil
	}
	axes, sizes := n.axes(n.ints("axes", tensor.RowMajor(x.Rank())), x.Rank()), n.sizesFromData(3, longestResize)
	if len(sizes) != len(axes) {
		return nil
	}
	u := &unbounded{sizes: n.asUnbounded(x).sizes}
	for i, axis := range axes {
		u.sizes[axis] = sizes[i]
	}
	u.at = func(positions []*layers.Value) *layers.Value {
		var stretches []stretch
		y := x
		for axis, size := range u.sizes {
			if from := x.Shape[axis]; size.IsConstant() && n.Data(size).Int(0) == int64(from) {
				y = n.gatherWithin(y, positions[axis], axis)
			} else {
				stretches = append(stretches, stretch{
					axis: axis, from: from, to: positions[axis].Shape[0], size: size, positions: positions[axis],
				})
			}
		}
		return n.resample(y, stretches)
	}
	u.sample(n)
	return u
}

// gatherWithin is Gather for positions that may lie outside an axis.
func (n *node) gatherWithin(x, positions *layers.Value, axis int) *layers.Value {
	return n.Gather(x, n.Clamp(positions, 0, float64(x.Shape[axis]-1)), axis)
}

// asUnbounded makes a formula of an ordinary tensor.
func (n *node) asUnbounded(x *layers.Value) *unbounded {
	u := &unbounded{at: func(positions []*layers.Value) *layers.Value {
		if x.Shape.Size() == 0 {
			return n.Broadcast(layers.Like(x, 0), countsOf(positions)...)
		}
		y := n.Unlimit(x, axesFrom(x, 0)...)
		for axis, list := range positions {
			y = n.gatherWithin(y, list, axis)
		}
		return y
	}}
	for _, e := range x.Extents() {
		u.sizes = append(u.sizes, n.measure(e))
	}
	return u
}

// fixedIfCropped takes the run-time lengths off a part of an unbounded tensor. A run in which it is cut short fails.
func (s *scope) fixedIfCropped(x *layers.Value) *layers.Value {
	for axis, e := range x.Extents() {
		if s.cropped[e.Length] {
			isWhole := s.Apply(layers.Equal, e.Length, integer(e.Bound))
			x = s.SliceFrom(s.Unlimit(x, axis), axis, s.Require(isWhole, integer(0)), fixed(e.Bound), 1)
		}
	}
	return x
}
