package parser

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// node is what an operator's parser works with: the node's inputs and attributes, and the graph's builder.
// Like the builder's, its methods unwind when they fail.
type node struct {
	*scope
	proto *onnx.Node
	// opset is the version of the node's domain.
	opset int
	// inputs has nil for an optional input that is left out.
	inputs []*value
	// used is shared by the copies of a node.
	used *usage
	// defaults are the attributes that a function gives to a call which omits them.
	defaults []*onnx.Attribute
}

// has reports whether an optional input is given.
func (n *node) has(i int) bool {
	n.used.inputs = append(n.used.inputs, i)
	return i < len(n.inputs) && n.inputs[i] != nil
}

// wants reports whether an optional output is asked for.
func (n *node) wants(i int) bool { return i < len(n.proto.Outputs) && n.proto.Outputs[i] != "" }

// value returns an input of any container.
func (n *node) value(i int) *value {
	if !n.has(i) {
		n.Failf("its input %d is missing", i)
	}
	n.Check(n.inputs[i].err)
	return n.inputs[i]
}

// in returns an input that is a tensor.
func (n *node) in(i int) *layers.Value {
	v := n.value(i)
	if v.Sequence || len(v.tensors) != 1 {
		n.Failf("its input %q must be a tensor, not a sequence or an empty optional", n.proto.Inputs[i])
	}
	if v.names != nil {
		n.Failf("its input %q is a tensor of strings, which are supported only as class labels on their way to an "+
			"output; fit the model on integer labels, or cut it before this node", n.proto.Inputs[i])
	}
	return v.tensors[0]
}

// inOr returns an optional input, or else the fallback, which may be nil.
func (n *node) inOr(i int, fallback *layers.Value) *layers.Value {
	if !n.has(i) {
		return fallback
	}
	return n.in(i)
}

// all returns the inputs of a variadic operator, of which there is at least one.
func (n *node) all() []*layers.Value {
	values := make([]*layers.Value, max(len(n.inputs), 1))
	for i := range values {
		values[i] = n.in(i)
	}
	return values
}

// valuesNeeded is the error for a value that decides a shape but is known only at run time.
type valuesNeeded struct {
	tensor string
	// inputs names the model's inputs on which it depends. It is empty where fixing them would not help.
	inputs []string
	// boundable tells that a bound would do.
	boundable bool
	// isCondition tells that it chooses a branch or ends a loop.
	isCondition bool
}

func (e *valuesNeeded) Error() string {
	var ways []string
	if e.boundable {
		ways = append(ways, fmt.Sprintf("give the most that it can be with --dim %s=N", e.tensor))
	}
	if len(e.inputs) == 0 {
		ways = append(ways, "export the model with a constant there")
	} else {
		ways = append(ways, fmt.Sprintf("fix what it depends on with --const %s=FILE",
			strings.Join(e.inputs, "=FILE --const ")))
	}
	subject := "a value"
	if e.tensor != "" {
		subject = fmt.Sprintf("%q", e.tensor)
	}
	return fmt.Sprintf("%s decides a shape, but is known only at run time; %s", subject, strings.Join(ways, ", or "))
}

// constant evaluates a value that must be known at compile time because it decides a shape.
func (n *node) constant(v *layers.Value) *tensor.Tensor {
	if v.IsConstant() {
		return n.Data(v)
	}
	n.Check(n.valuesNeeded(v))
	return nil
}

func (n *node) valuesNeeded(v *layers.Value) *valuesNeeded {
	needed := &valuesNeeded{tensor: v.Name, isCondition: v.Type == tensor.Bool}
	if inputs, fixable := n.sources(v); fixable {
		for _, input := range inputs {
			if name := n.inputNames[input]; !slices.Contains(needed.inputs, name) {
				needed.inputs = append(needed.inputs, name)
			}
		}
	}
	return needed
}

// sources returns the model's inputs on which a value depends, and whether to fix them is a way to make it constant.
func (n *node) sources(v *layers.Value) (inputs []*layers.Value, fixable bool) {
	seen := map[*layers.Value]bool{}
	for pending := []*layers.Value{v}; len(pending) > 0; pending = pending[1:] {
		v := pending[0]
		if seen[v] || v.IsConstant() {
			continue
		}
		seen[v] = true
		_, isLength := n.lengths[v]
		switch _, isInput := n.inputNames[v]; {
		case isLength || v.IsDynamic() || n.bounded[v]:
			// Freezing the data behind a run-time length would compile a model for that data alone.
			return nil, false
		case isInput:
			inputs = append(inputs, v)
		case v.Producer != nil && !layers.IsRandom(v.Producer.Op):
			pending = append(pending, v.Producer.Inputs...)
		case n.captured(v) != nil:
			pending = append(pending, n.captured(v))
		default:
			return nil, false
		}
	}
	return inputs, true
}

// constInts returns the elements of an input that must be constant.
func (n *node) constInts(i int) []int { return n.constant(n.in(i)).Ints() }

// constScalar returns an input of one element that must be constant.
func (n *node) constScalar(i int) tensor.Scalar {
	data := n.constant(n.in(i))
	if data.Size() != 1 {
		n.Failf("its input %q must have one element, but is %v", n.proto.Inputs[i], data)
	}
	return data.At(0)
}

// axis turns an axis that may count from the end into one that counts from the start.
func (n *node) axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		n.Failf("axis %d is out of range for a tensor of %d axes", axis, rank)
	}
	return (axis + rank) % rank
}

// axes is axis for a list, in which none may repeat.
func (n *node) axes(axes []int, rank int) []int {
	normal := make([]int, len(axes))
	for i, axis := range axes {
		if normal[i] = n.axis(axis, rank); slices.Contains(normal[:i], normal[i]) {
			n.Failf("axis %d is given twice", axis)
		}
	}
	return normal
}

// needRank refuses a value with fewer or more axes than the operator takes.
func (n *node) needRank(v *layers.Value, least, most int) {
	if v.Rank() < least || v.Rank() > most {
		n.Failf("%q is %s, which has the wrong number of axes for this operator", v.Name, v.Describe())
	}
}
