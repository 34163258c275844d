package parser

import (
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
)

// Custom gives the op of a node whose operator the target defines.
type Custom func(attributes map[string]any, in []*layers.Value) (layers.Op, error)

// qualifiedName is an operator's type, after its domain unless that is the default one.
func qualifiedName(proto *onnx.Node) string {
	return strings.TrimPrefix(proto.Domain+"."+proto.OpType, ".")
}

func (custom Custom) parse(n *node) []*layers.Value {
	attributes := map[string]any{}
	for _, given := range n.proto.Attributes {
		if a := n.findAttribute(given.Name); a != nil {
			attributes[given.Name] = n.plainValue(a)
		}
	}
	in := n.all()
	op, err := custom(attributes, in)
	n.Check(err)
	own, isOpaque := op.(layers.Custom)
	if f := n.functions.calledBy(n.proto); f != nil && isOpaque {
		if body := n.bodyOf(f, in); body != nil {
			return n.Layer(layers.Function{Custom: own, Body: body}, in...)
		}
	}
	return n.Layer(op, in...)
}

// bodyOf parses a function apart from the model. It gives nil for one that Smelt cannot evaluate, which may well be why
// the target claims it.
func (n *node) bodyOf(f *onnx.Function, in []*layers.Value) (body *layers.Graph) {
	if checkOperators(&onnx.Model{Graph: &onnx.Graph{Nodes: f.Nodes}}, n.functions, n.Custom) != nil {
		return nil
	}
	apart, s, call := *n.parser, *n.scope, *n
	apart.nodes, apart.bodies = n.claimedNodes, nil
	s.parser, s.Builder = &apart, &layers.Builder{}
	call.scope, call.inputs = &s, nil
	_ = layers.Try(func() {
		for _, v := range in {
			if v.IsDynamic() {
				return
			}
			input := s.Input(v.Name, v.Type, v.Shape)
			if v.IsConstant() { // it may decide a shape
				input = layers.NewLiteral(s.Data(v))
			}
			call.inputs = append(call.inputs, tensorValue(input))
		}
		var results []*layers.Value
		for _, result := range call.call(f) {
			if result == nil || result.err != nil || len(result.tensors) != 1 {
				return
			}
			results = append(results, result.tensors[0])
		}
		if g := s.Finish(results...); g.IsEvaluable() {
			body = g
		}
	})
	n.claimedNodes = apart.nodes
	return body
}

func (n *node) plainValue(a *onnx.Attribute) any {
	switch a.Kind {
	case onnx.AttrInt:
		return int(a.Int)
	case onnx.AttrFloat:
		return float64(a.Float)
	case onnx.AttrString:
		return a.String
	case onnx.AttrInts:
		return a.Ints
	case onnx.AttrFloats:
		return a.Floats
	case onnx.AttrTensor:
		if a.Tensor != nil {
			return a.Tensor
		}
	}
	n.Failf("its attribute %q is of kind %v; a target's operator takes numbers, lists of them, words and tensors of numbers",
		a.Name, a.Kind)
	return nil
}
