package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() { register(onnxDomain, map[string]operator{"Scan": several(parseScan)}) }

func parseScan(n *node) []*layers.Value {
	if n.opset >= 9 {
		return n.scan(n.all(), "scan_input_directions")
	}
	// Opset 8 has a batch axis before all others.
	if n.has(0) {
		n.Failf("its input sequence_lens is not supported; export the model with opset 9 or later")
	}
	batch, operands := n.Body(), make([]*layers.Value, max(len(n.inputs)-1, 1))
	for i := range operands {
		operands[i] = batch.Scan(n.in(i + 1))
	}
	var results []*layers.Value
	n.within(batch, func(s *scope) {
		inner := *n
		inner.scope = s
		results = inner.scan(operands, "directions")
	})
	return batch.Loop(layers.Loop{Count: n.in(1).Shape[0]}, results...)
}

// scan runs the node's body over states and scan inputs, in that order.
func (n *node) scan(operands []*layers.Value, directions string) []*layers.Value {
	g, inputs := n.subgraph("body"), n.requiredInt("num_scan_inputs")
	states := len(operands) - inputs
	if inputs < 1 || states < 0 || len(g.Outputs) < states {
		n.Failf("num_scan_inputs is %d, which does not fit its %d inputs and its body", inputs, len(operands))
	}
	inputAxes, inputBackward := n.intsFor("scan_input_axes", inputs), n.intsFor(directions, inputs)
	outputs := len(g.Outputs) - states
	outputAxes, outputBackward := n.intsFor("scan_output_axes", outputs), n.intsFor("scan_output_directions", outputs)

	// The loop goes the way of the first input. What goes the other way is turned round.
	body, op := n.Body(), layers.Loop{Reverse: inputBackward[0] != 0}
	turned := func(x *layers.Value, backward int) *layers.Value {
		if (backward != 0) == op.Reverse || op.Count == 0 {
			return x
		}
		return n.Slice(x, 0, op.Count-1, op.Count, -1)
	}
	formal := mapValues(operands[:states], body.Carry)
	for i, x := range operands[states:] {
		axis := n.axis(inputAxes[i], x.Rank())
		if i > 0 && x.Shape[axis] != op.Count {
			n.Failf("its scan inputs have %d and %d steps, but must agree", op.Count, x.Shape[axis])
		}
		op.Count = x.Shape[axis]
		x = n.Transpose(x, slices.Insert(slices.Delete(tensor.RowMajor(x.Rank()), axis, axis+1), 0, axis)...)
		formal = append(formal, body.Scan(turned(x, inputBackward[i])))
	}
	var results []*layers.Value
	n.within(body, func(s *scope) { results = s.plain(s.inline(g, tensorValues(formal)...), "an output of its body") })
	results = body.Loop(op, results...)
	for i, y := range results[states:] {
		perm := slices.Insert(tensor.RowMajor(y.Rank())[1:], n.axis(outputAxes[i], y.Rank()), 0)
		results[states+i] = n.Transpose(turned(y, outputBackward[i]), perm...)
	}
	return results
}

// intsFor returns an attribute that has one integer, 0 by default, for each of count things.
func (n *node) intsFor(name string, count int) []int {
	list := n.ints(name, make([]int, count))
	if len(list) != count {
		n.Failf("its attribute %s has %d entries, but needs %d", name, len(list), count)
	}
	return list
}
