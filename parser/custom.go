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
	return n.Layer(op, in...)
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
	}
	n.Failf("its attribute %q is of kind %v; a target's operator takes numbers, lists of them and words", a.Name, a.Kind)
	return nil
}
