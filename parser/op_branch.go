package parser

import (
	"fmt"
	"slices"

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
	return s.Reshape(v)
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
	// Shapes that differ become run-time lengths, unless a switch of the model can be fixed instead.
	alike := sameRank
	if n.isSwitch(condition) && !slices.ContainsFunc(slices.Concat(flatten(a), flatten(b)), (*layers.Value).IsDynamic) {
		alike = sameShape
	}
	if !sameForms(a, b, alike) {
		n.decides(condition, "its branches give values of different types, shapes or lengths")
	}
	return unflatten(a, n.If(condition, thenBody, flatten(a), otherBody, flatten(b)))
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
