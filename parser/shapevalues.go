package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// This file follows the elements of small tensors one by one. A shape is then known as far as it can be: its fixed
// extents as constants, and the others as the very scalars that are the lengths.

// mostFollowed is the size of the largest tensor whose elements are followed.
const mostFollowed = 2 * tensor.MaxRank

// knowledge is what a parser has found out about values that are not constant.
type knowledge struct {
	// lengths has the bound of each run-time length that the model has asked for.
	lengths map[*layers.Value]int
	// measured marks the small values that are computed from those.
	measured map[*layers.Value]bool
	// bounded marks the checks of the bounds that the user has given.
	bounded map[*layers.Value]bool
	// cropped marks the lengths of the parts of unbounded tensors.
	cropped  map[*layers.Value]bool
	ranges   map[*layers.Value]interval
	elements map[elementOf]*layers.Value
	// found has the rows that NonZero gave for a value.
	found map[*layers.Value]*layers.Value
}

type elementOf struct {
	value    *layers.Value
	position int
}

func newKnowledge() knowledge {
	return knowledge{
		map[*layers.Value]int{}, map[*layers.Value]bool{}, map[*layers.Value]bool{}, map[*layers.Value]bool{},
		map[*layers.Value]interval{}, map[elementOf]*layers.Value{}, map[*layers.Value]*layers.Value{},
	}
}

// integer returns an int64 literal with no axes.
func integer(v int) *layers.Value {
	return layers.NewLiteral(tensor.FromInts(tensor.Int64, tensor.Shape{}, v))
}

// settle replaces the result of a node that read a shape with run-time lengths by a literal, if it needs none of them.
func (n *node) settle(result *value) *value {
	measured := func(v *value) bool { return v != nil && len(v.tensors) == 1 && n.measured[v.tensors[0]] }
	if !slices.ContainsFunc(n.inputs, measured) || result.Sequence || result.Optional || len(result.tensors) != 1 {
		return result
	}
	v := result.tensors[0]
	if v.IsConstant() || v.IsDynamic() || v.Shape.Size() > mostFollowed {
		return result
	}
	data := tensor.New(v.Type, v.Shape)
	for i := range data.Size() {
		element := n.element(v, i)
		if !element.IsConstant() {
			n.measured[v] = true
			return result
		}
		data.Set(i, n.Data(element).At(0))
	}
	return tensorValue(layers.NewLiteral(data))
}

// element returns one element of a value with no run-time lengths, as a scalar that is as simple as it can be.
func (n *node) element(v *layers.Value, position int) *layers.Value {
	if v.IsConstant() {
		return layers.NewLiteral(tensor.FromScalar(n.Data(v).At(position)))
	}
	if _, isLength := n.lengths[v]; isLength {
		return v
	}
	key := elementOf{v, position}
	if n.elements[key] == nil {
		element := n.follow(v, position)
		if element == nil {
			element = n.Reshape(n.Slice(n.Reshape(v, v.Shape.Size()), 0, position, 1, 1))
		}
		n.elements[key] = element
	}
	return n.elements[key]
}

// follow computes an element from those of its producer's inputs, or returns nil.
func (n *node) follow(v *layers.Value, position int) *layers.Value {
	opaque := func(x *layers.Value) bool { return x.IsDynamic() || x.Shape.Size() > mostFollowed }
	if v.Producer == nil || opaque(v) || slices.ContainsFunc(v.Producer.Inputs, opaque) {
		return nil
	}
	in, index := v.Producer.Inputs, make([]int, v.Rank())
	for axis, stride := range tensor.Contiguous(v.Shape).Strides {
		index[axis] = position / stride % v.Shape[axis]
	}
	switch op := v.Producer.Op.(type) {
	case layers.View:
		view, _ := op.View(tensor.Contiguous(in[0].Shape), v.Shape)
		return n.element(in[0], view.At(index))
	case layers.Concat:
		for ; index[op.Axis] >= in[0].Shape[op.Axis]; in = in[1:] {
			index[op.Axis] -= in[0].Shape[op.Axis]
		}
		return n.element(in[0], in[0].Shape.Position(index))
	case layers.Gather:
		if in[0].Rank() == 1 && in[1].IsConstant() {
			return n.element(in[0], n.axis(int(n.Data(in[1]).Int(position)), in[0].Shape[0]))
		}
	case layers.Reduce:
		if v.Shape.Size() == 1 && in[0].Shape.Size() > 0 && v.Type.IsInteger() {
			total := n.element(in[0], 0)
			for i := 1; i < in[0].Shape.Size(); i++ {
				total = n.compute(op.Op, total, n.element(in[0], i))
			}
			return total
		}
	case layers.Elementwise:
		return n.followProgram(op.Program, in, v.Shape, index)
	}
	return nil
}

func (n *node) followProgram(p layers.Program, in []*layers.Value, shape tensor.Shape, index []int) *layers.Value {
	steps := make([]*layers.Value, len(p))
	for i, step := range p {
		switch args := tensor.Permute(steps, step.Args); step.Op {
		case layers.Arg:
			x := in[step.Input]
			steps[i] = n.element(x, tensor.Contiguous(x.Shape).Broadcast(shape).At(index))
		case layers.Const:
			steps[i] = layers.NewLiteral(tensor.FromScalar(step.Value))
		case layers.Cast:
			steps[i] = n.Cast(args[0], step.Type)
		case layers.Bitcast:
			steps[i] = n.Bitcast(args[0], step.Type)
		default:
			steps[i] = n.compute(step.Op, args...)
		}
	}
	return steps[len(p)-1]
}

// compute is Apply for scalars. It adds no layer where what is known of integer operands gives the result.
func (n *node) compute(op layers.ScalarOp, args ...*layers.Value) *layers.Value {
	x, y := args[0], args[len(args)-1]
	if op == layers.Select && x.IsConstant() {
		return args[2-min(n.Data(x).Int(0), 1)]
	}
	result := n.Apply(op, args...)
	if result.IsConstant() || !x.Type.IsInteger() {
		return result
	}
	a, b, known := n.rangeOf(x), n.rangeOf(y), n.rangeOf(result)
	switch {
	case known.low == known.high && max(known.high, -known.low) <= tensor.MaxElements:
		return layers.Scalar(result.Type, known.low)
	case x == y && (op == layers.Equal || op == layers.LessEqual):
		return layers.Scalar(tensor.Bool, 1)
	case x == y && (op == layers.Sub || op == layers.Less):
		return layers.Scalar(result.Type, 0)
	case (op == layers.Add || op == layers.Sub) && b == point(0), (op == layers.Mul || op == layers.Div) &&
		b == point(1),
		op == layers.Min && (a.high <= b.low || x == y), op == layers.Max && (a.low >= b.high || x == y):
		return x
	case op == layers.Add && a == point(0), op == layers.Mul && a == point(1),
		op == layers.Min && b.high <= a.low, op == layers.Max && b.low >= a.high:
		return y
	}
	return result
}

// difference returns x - y for two integer scalars, if that is the same on every run.
func (n *node) difference(x, y *layers.Value) (int, bool) {
	a, b := n.affine(x), n.affine(y)
	return a.offset - b.offset, a.base == b.base && (a.base == nil || a.factor == b.factor)
}

// sumOf adds int64 scalars. It is constant where what varies cancels, as in length + (100 - length).
func (n *node) sumOf(terms ...*layers.Value) *layers.Value {
	sum, offset, factors := integer(0), 0, map[*layers.Value]int{}
	for _, term := range terms {
		a := n.affine(term)
		sum, offset = n.compute(layers.Add, sum, term), offset+a.offset
		if factors[a.base] += a.factor; factors[a.base] == 0 {
			delete(factors, a.base)
		}
	}
	if len(factors) == 0 {
		return integer(offset)
	}
	return sum
}

// affine is base * factor + offset. A constant has no base.
type affine struct {
	base           *layers.Value
	factor, offset int
}

func (n *node) affine(v *layers.Value) affine {
	if v.IsConstant() {
		return affine{offset: int(n.Data(v).Int(0))}
	}
	op, ok := layers.ProducedBy[layers.Elementwise](v)
	if !ok {
		return affine{v, 1, 0}
	}
	steps := make([]affine, len(op.Program))
	for i, step := range op.Program {
		switch args := tensor.Permute(steps, step.Args); {
		case !step.Type.IsInteger():
			return affine{v, 1, 0}
		case step.Op == layers.Arg:
			steps[i] = n.affine(v.Producer.Inputs[step.Input])
		case step.Op == layers.Const:
			steps[i] = affine{offset: int(step.Value.Int())}
		case step.Op == layers.Cast && (step.Type == tensor.Int64 ||
			len(op.Program) == 2 && n.rangeOf(v) != anyOf(v.Type)): // A known range means that it does not wrap.
			steps[i] = args[0]
		case step.Op == layers.Sub && args[0].base == nil:
			steps[i] = affine{args[1].base, -args[1].factor, args[0].offset - args[1].offset}
		case step.Op == layers.Sub && args[1].base == nil:
			steps[i] = affine{args[0].base, args[0].factor, args[0].offset - args[1].offset}
		case (step.Op == layers.Add || step.Op == layers.Mul) && (args[0].base == nil || args[1].base == nil):
			a, c := args[0], args[1].offset
			if a.base == nil {
				a, c = args[1], args[0].offset
			}
			if steps[i] = (affine{a.base, a.factor, a.offset + c}); step.Op == layers.Mul {
				steps[i] = affine{a.base, a.factor * c, a.offset * c}
			}
		default:
			return affine{v, 1, 0}
		}
	}
	return steps[len(steps)-1]
}
