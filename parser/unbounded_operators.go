package parser

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// pointwise lists the operators that an unbounded tensor passes, if their other inputs are scalars.
var pointwise = strings.Fields(`Add Cast Clip Div Greater GreaterOrEqual Identity Less LessOrEqual Mul Relu Sigmoid Sub`)

// onUnbounded parses a node of which an input is unbounded. It gives nil if the node cannot take that.
func (n *node) onUnbounded(input int, parse operator) *unbounded {
	u := n.inputs[input].unbounded
	switch name := n.proto.OpType; {
	case slices.Contains(pointwise, name):
		return n.mapUnbounded(input, parse)
	case name == "Concat":
		return n.concatUnbounded(u)
	case input > 0:
	case name == "Slice":
		for _, cut := range n.axisCuts(len(u.sizes)) {
			u = n.sliceUnbounded(u, cut)
		}
		return u
	case name == "Gather" && n.in(1).Rank() == 0:
		axis, index := n.axis(n.int("axis", 0), len(u.sizes)), n.Cast(n.onlyScalar(1), tensor.Int64)
		index = n.fromEnd(index, u.sizes[axis])
		inside := n.Apply(layers.And, n.Apply(layers.LessEqual, integer(0), index), n.Apply(layers.Less, index, u.sizes[axis]))
		return n.pick(u, axis, n.Require(inside, index))
	case name == "Squeeze":
		axes, given := n.listFrom(1, "axes")
		for _, axis := range slices.Backward(slices.Sorted(slices.Values(n.axes(axes, len(u.sizes))))) {
			u = n.pick(u, axis, n.Require(n.Apply(layers.Equal, u.sizes[axis], integer(1)), integer(0)))
		}
		if given && len(axes) > 0 {
			return u
		}
	case name == "Unsqueeze":
		axes, _ := n.listFrom(1, "axes")
		for _, axis := range slices.Sorted(slices.Values(n.axes(axes, len(u.sizes)+len(axes)))) {
			u = n.insertAxis(u, axis)
		}
		return u
	}
	return nil
}

func (n *node) mapUnbounded(input int, parse operator) *unbounded {
	u := n.inputs[input].unbounded
	for i := range n.inputs {
		if i != input && n.has(i) && (n.in(i).Shape.Size() != 1 || n.in(i).IsDynamic() || n.in(i).Rank() > len(u.sizes)) {
			return nil
		}
	}
	return &unbounded{u.sizes, func(positions []*layers.Value) *layers.Value {
		part := *n
		part.inputs = slices.Clone(n.inputs)
		part.inputs[input] = tensorValue(u.at(positions))
		return parse(&part)[0].tensors[0]
	}}
}

func replaced(list []*layers.Value, axis int, v *layers.Value) []*layers.Value {
	return slices.Replace(slices.Clone(list), axis, axis+1, v)
}

func (n *node) sliceUnbounded(u *unbounded, cut axisCut) *unbounded {
	start, end, length := n.Cast(cut.start, tensor.Int64), n.Cast(cut.end, tensor.Int64), u.sizes[cut.axis]
	first := n.sliceLimit(start, length, cut.step, 0)
	count := n.stepsIn(n.compute(layers.Sub, n.sliceLimit(end, length, cut.step, -1), first), cut.step)
	return &unbounded{replaced(u.sizes, cut.axis, count), func(positions []*layers.Value) *layers.Value {
		return u.at(replaced(positions, cut.axis, n.Add(n.Mul(positions[cut.axis], integer(cut.step)), first)))
	}}
}

// pick takes one position of an axis, and drops the axis.
func (n *node) pick(u *unbounded, axis int, position *layers.Value) *unbounded {
	return &unbounded{slices.Delete(slices.Clone(u.sizes), axis, axis+1), func(positions []*layers.Value) *layers.Value {
		return n.withoutAxes(u.at(slices.Insert(slices.Clone(positions), axis, n.Reshape(position, 1))), axis)
	}}
}

func (n *node) insertAxis(u *unbounded, axis int) *unbounded {
	return &unbounded{slices.Insert(slices.Clone(u.sizes), axis, integer(1)), func(positions []*layers.Value) *layers.Value {
		y := u.at(slices.Delete(slices.Clone(positions), axis, axis+1))
		return n.Broadcast(n.unsqueeze(y, axis), countsOf(positions)...)
	}}
}

func (n *node) concatUnbounded(model *unbounded) *unbounded {
	axis := n.axis(n.requiredInt("axis"), len(model.sizes))
	parts, starts := make([]*unbounded, len(n.inputs)), []*layers.Value{integer(0)}
	agree := layers.Scalar(tensor.Bool, 1)
	for i, input := range n.inputs {
		if n.has(i) && isUnbounded(input) {
			parts[i] = input.unbounded
		} else if parts[i] = n.asUnbounded(n.in(i)); n.in(i).Rank() != len(model.sizes) {
			return nil
		}
		if len(parts[i].sizes) != len(model.sizes) {
			return nil
		}
		for other, size := range parts[i].sizes {
			if other != axis {
				agree = n.Apply(layers.And, agree, n.compute(layers.Equal, size, model.sizes[other]))
			}
		}
		starts = append(starts, n.compute(layers.Add, starts[i], parts[i].sizes[axis]))
	}
	sizes := replaced(model.sizes, axis, n.Require(agree, starts[len(parts)]))
	return &unbounded{sizes, func(positions []*layers.Value) (y *layers.Value) {
		for i, part := range parts {
			own := n.Sub(positions[axis], starts[i])
			elements := part.at(replaced(positions, axis, own))
			if i > 0 {
				elements = n.Apply(layers.Select, n.alignedAt(n.isNegative(own), axis, len(sizes)), y, elements)
			}
			y = elements
		}
		return y
	}}
}
