package parser

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() { register(onnxDomain, map[string]operator{"If": parseIf}) }

// arm adds the layers of one branch to a scope. Values of the enclosing scope enter through capture.
type arm func(s *scope, capture func(*layers.Value) *layers.Value) []*value

func parseIf(n *node) []*value {
	subgraph := func(name string) arm {
		return func(s *scope, _ func(*layers.Value) *layers.Value) []*value { return s.inline(n.subgraph(name)) }
	}
	return n.branch(n.scalarOf(n.in(0), tensor.Bool, "condition"), subgraph("then_branch"), subgraph("else_branch"))
}

// scalarOf returns a tensor of one element, of the given type, with no axes.
func (s *scope) scalarOf(v *layers.Value, t tensor.Type, what string) *layers.Value {
	if v.Type != t || v.Shape.Size() != 1 {
		s.Failf("its %s must be one %v, but is %s", what, t, v.Describe())
	}
	return s.ReshapeTo(v)
}

// branch gives the values of one arm or the other. If the condition is constant, only that arm is parsed.
func (n *node) branch(condition *layers.Value, then, other arm) []*value {
	if condition.IsConstant() {
		if n.Data(condition).Int(0) == 0 {
			then = other
		}
		return then(n.scope, func(v *layers.Value) *layers.Value { return v })
	}
	var a, b []*value
	thenBody, otherBody := n.Body(), n.Body()
	n.within(thenBody, func(s *scope) { a = then(s, thenBody.Capture) })
	n.within(otherBody, func(s *scope) { b = other(s, otherBody.Capture) })
	if len(a) != len(b) {
		n.Failf("one of its branches has %d outputs, and the other %d", len(a), len(b))
	}
	for i := 0; i < len(a) && !n.isSwitch(condition); i++ {
		n.reconcile(condition, [2]*layers.Body{thenBody, otherBody}, [2]**value{&a[i], &b[i]})
	}
	// Shapes that differ become run-time lengths, unless a switch of the model can be fixed instead.
	alike := sameRank
	if n.isSwitch(condition) && !slices.ContainsFunc(slices.Concat(flatten(a), flatten(b)), (*layers.Value).IsDynamic) {
		alike = sameShape
	}
	if !sameForms(a, b, alike) {
		n.decides(condition, n.mismatch())
	}
	return unflatten(a, n.If(condition, thenBody, flatten(a), otherBody, flatten(b)))
}

func (n *node) mismatch() string {
	if n.proto.OpType == "Loop" {
		return "the data decides when it ends, and a carried value changes its type, rank or number of tensors"
	}
	return "its branches give values of different types, shapes or lengths"
}

// reconcile gives a result of two branches one form, where it is a sequence of differing lengths, or a tensor of
// differing ranks.
func (n *node) reconcile(condition *layers.Value, bodies [2]*layers.Body, results [2]**value) {
	a, b := *results[0], *results[1]
	var convert func(s *scope, v *value) *value
	if row, ok := sharedRow(a, b); ok {
		convert = func(s *scope, v *value) *value { return s.stacked(v, row) }
	} else if isTensor(a) && isTensor(b) && a.tensors[0].Rank() != b.tensors[0].Rank() {
		err := fmt.Errorf("the branches of node %q give tensors of different ranks, which only a Reshape can take: %w",
			nodeName(n.proto), n.valuesNeeded(condition))
		convert = func(s *scope, v *value) *value {
			flat := tensorValue(s.ReshapeTo(v.tensors[0], s.Product(v.tensors[0].Extents()...)))
			flat.isFlat, flat.err = true, err
			return flat
		}
	}
	for i := 0; i < len(results) && convert != nil; i++ {
		n.within(bodies[i], func(s *scope) { *results[i] = convert(s, *results[i]) })
	}
}

func isTensor(v *value) bool {
	return v.Container == (ports.Container{}) && len(v.tensors) == 1 && v.names == nil
}

// isSwitch reports whether a condition follows from single bools and integers among the model's inputs, not from data.
func (n *node) isSwitch(condition *layers.Value) bool {
	inputs, fixable := n.sources(condition)
	isData := func(v *layers.Value) bool { return v.Type.IsFloat() || v.Shape.Size() > 1 }
	return fixable && !slices.ContainsFunc(inputs, isData)
}

// decides is constant, with the reason why the value must be.
func (n *node) decides(v *layers.Value, why string) (data *tensor.Tensor) {
	if err := layers.Try(func() { data = n.constant(v) }); err != nil {
		n.Check(fmt.Errorf("%s: %w", why, err))
	}
	return data
}
