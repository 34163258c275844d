package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
)

// mapped returns v with a function applied to each of its tensors.
func (v *value) mapped(f func(*layers.Value) *layers.Value) *value {
	if v == nil || v == omitted {
		return v
	}
	result := *v
	result.tensors, result.unbounded = mapValues(v.tensors, f), nil // A formula holds only in its own graph.
	return &result
}

func mapValues(tensors []*layers.Value, f func(*layers.Value) *layers.Value) []*layers.Value {
	results := make([]*layers.Value, len(tensors))
	for i, t := range tensors {
		results[i] = f(t)
	}
	return results
}

func mapAll(values []*value, f func(*layers.Value) *layers.Value) []*value {
	results := make([]*value, len(values))
	for i, v := range values {
		results[i] = v.mapped(f)
	}
	return results
}

func tensorValues(tensors []*layers.Value) []*value {
	values := make([]*value, len(tensors))
	for i, t := range tensors {
		values[i] = tensorValue(t)
	}
	return values
}

// flatten lists the tensors of the values.
func flatten(values []*value) []*layers.Value {
	var tensors []*layers.Value
	for _, v := range values {
		tensors = append(tensors, v.tensors...)
	}
	return tensors
}

// unflatten returns values of the given forms that hold the first of the tensors.
func unflatten(forms []*value, tensors []*layers.Value) []*value {
	return mapAll(forms, func(*layers.Value) *layers.Value {
		first := tensors[0]
		tensors = tensors[1:]
		return first
	})
}

// sameForms reports whether two lists of values have the same containers, with tensors that are alike.
func sameForms(a, b []*value, alike func(x, y *layers.Value) bool) bool {
	return slices.EqualFunc(a, b, func(a, b *value) bool {
		return a.Sequence == b.Sequence && a.isStacked == b.isStacked && a.Absent == b.Absent && slices.Equal(a.names, b.names) &&
			slices.EqualFunc(a.tensors, b.tensors, alike)
	})
}

func sameRank(x, y *layers.Value) bool { return x.Type == y.Type && x.Rank() == y.Rank() }

func sameShape(x, y *layers.Value) bool { return x.Type == y.Type && x.Shape.Equal(y.Shape) }

// plain returns the tensors of values that must be nothing else.
func (s *scope) plain(values []*value, what string) []*layers.Value {
	if slices.ContainsFunc(values, func(v *value) bool { return v.Sequence || len(v.tensors) != 1 || v.names != nil }) {
		s.Failf("%s must be a tensor of numbers, not strings, a sequence or an empty optional", what)
	}
	return flatten(values)
}

// within runs parse in a scope that adds its layers to a body, and captures the names of s as they are read.
func (s *scope) within(body *layers.Body, parse func(inner *scope)) {
	s.bodies = append(s.bodies, body)
	defer func() { s.bodies = s.bodies[:len(s.bodies)-1] }()
	parse(s.nested(body.Builder, func(name string) *value { return s.lookUp(name).mapped(body.Capture) }))
}

func (s *scope) nested(b *layers.Builder, outer func(string) *value) *scope {
	return &scope{parser: s.parser, Builder: b, opsets: s.opsets, values: map[string]*value{}, outer: outer,
		caller: s.caller}
}

// captured returns the value of an enclosing graph for which an input of a subgraph stands, or nil.
func (p *parser) captured(v *layers.Value) *layers.Value {
	for _, body := range p.bodies {
		if outer := body.Captured(v); outer != nil {
			return outer
		}
	}
	return nil
}

// inline adds the layers of a subgraph, and returns its outputs.
func (s *scope) inline(g *onnx.Graph, inputs ...*value) []*value {
	inner, formal := s.nested(s.Builder, s.lookUp), suppliedInputs(g)
	if len(formal) != len(inputs) {
		s.Failf("its subgraph %q has %d inputs, but gets %d", g.Name, len(formal), len(inputs))
	}
	s.count(1 + len(g.Initializers)/16)
	inner.defineInitializers(g)
	for i, input := range formal {
		inner.define(input.Name, inputs[i])
	}
	inner.parseNodes(g.Nodes)
	if s.AllTensors && s.caller == nil {
		inner.recordTensors(g)
	}
	outputs := make([]*value, len(g.Outputs))
	for i, output := range g.Outputs {
		if outputs[i] = inner.lookUp(output.Name); outputs[i] == nil || outputs[i] == omitted {
			s.Failf("output %q of its subgraph is not defined by any node, input or initializer", output.Name)
		}
		s.Check(outputs[i].err)
	}
	return outputs
}

// recordTensors adds what a subgraph defines to Model.Inner.
func (s *scope) recordTensors(g *onnx.Graph) {
	outer := captures(g)
	for name, v := range s.values {
		if len(v.tensors) == 1 && !v.Sequence && s.Inner[name] == nil && !slices.Contains(outer, name) {
			s.Inner[name] = v.tensors[0]
		}
	}
}

func (n *node) subgraph(name string) *onnx.Graph {
	g := n.required(name, onnx.AttrGraph).Graph
	if g == nil {
		n.Failf("its attribute %q holds no graph", name)
	}
	return g
}
