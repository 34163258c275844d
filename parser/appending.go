package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
)

// appending parses a loop that carries a tensor which begins empty, and which the body only makes longer, as
// torch.cat in a loop does. What is appended becomes a scan output, so that nothing is copied twice.
func (l *loop) appending() []*value {
	k := slices.IndexFunc(l.body.Nodes, func(n *onnx.Node) bool { return l.carriedBy(n) >= 0 })
	if k < 0 {
		return nil
	}
	carried, body, inner := l.carriedBy(l.body.Nodes[k]), *l.body, *l
	body.Nodes = slices.Delete(slices.Clone(body.Nodes), k, k+1)
	body.Inputs = slices.Delete(slices.Clone(body.Inputs), 2+carried, 3+carried)
	body.Outputs = slices.Delete(slices.Clone(body.Outputs), 1+carried, 2+carried)
	body.Outputs = append(body.Outputs, onnx.ValueInfo{Name: l.body.Nodes[k].Inputs[1]})
	inner.body, inner.stacks = &body, l.stacks+1
	inner.initial = slices.Delete(slices.Clone(l.initial), carried, carried+1)

	outputs := inner.appending()
	if outputs == nil {
		outputs = inner.rolled()
	}
	rows := outputs[len(outputs)-1].tensors[0]
	return slices.Insert(outputs[:len(outputs)-1], carried, tensorValue(l.concatRows(rows, 0, false)))
}

// carriedBy returns the number of the carried value to which a node appends, or -1. If anything else reads that
// value, the body no longer parses without the node.
func (l *loop) carriedBy(n *onnx.Node) int {
	if n.OpType != "Concat" || n.Domain != onnxDomain || len(n.Inputs) != 2 || len(n.Outputs) != 1 ||
		!slices.ContainsFunc(n.Attributes, func(a *onnx.Attribute) bool { return a.Name == "axis" && a.Int == 0 && a.Ref == "" }) {
		return -1
	}
	for i, v := range l.initial {
		isEmpty := !v.Sequence && len(v.tensors) == 1 && slices.Index(v.tensors[0].Extents(), layers.Extent{}) == 0
		if isEmpty && 2+i < len(l.body.Inputs) && l.body.Inputs[2+i].Name == n.Inputs[0] &&
			l.body.Outputs[1+i].Name == n.Outputs[0] && l.lookUp(n.Inputs[0]) == nil && l.lookUp(n.Outputs[0]) == nil {
			return i
		}
	}
	return -1
}
