package parser

import (
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// findAttribute returns nil for an attribute that the node does not have.
func (n *node) findAttribute(name string) *onnx.Attribute {
	n.used.attributes = append(n.used.attributes, name)
	for _, a := range slices.Concat(n.proto.Attributes, n.defaults) {
		if a.Name != name {
			continue
		}
		if a.Ref != "" && n.caller != nil {
			a = n.caller.findAttribute(a.Ref)
		}
		if a != nil {
			return a
		}
	}
	return nil
}

func (n *node) hasAttribute(name string) bool { return n.findAttribute(name) != nil }

// attribute returns an attribute of the given kind, or nil.
func (n *node) attribute(name string, kind onnx.AttributeKind) *onnx.Attribute {
	a := n.findAttribute(name)
	if a != nil && n.lenient {
		a = converted(a, kind)
	}
	if a != nil && a.Kind != kind {
		n.Failf("its attribute %q must be of kind %v, but is %v", name, kind, a.Kind)
	}
	return a
}

// required returns an attribute that has no default.
func (n *node) required(name string, kind onnx.AttributeKind) *onnx.Attribute {
	a := n.attribute(name, kind)
	if a == nil {
		n.Failf("its attribute %q is missing", name)
	}
	n.Check(a.Err)
	return a
}

func (n *node) int(name string, fallback int) int {
	if a := n.attribute(name, onnx.AttrInt); a != nil {
		return int(a.Int)
	}
	return fallback
}

func (n *node) requiredInt(name string) int { return int(n.required(name, onnx.AttrInt).Int) }

// flag returns an integer attribute that means yes or no.
func (n *node) flag(name string, fallback bool) bool {
	if a := n.attribute(name, onnx.AttrInt); a != nil {
		return a.Int != 0
	}
	return fallback
}

func (n *node) float(name string, fallback float32) float64 {
	if a := n.attribute(name, onnx.AttrFloat); a != nil {
		return float64(a.Float)
	}
	return float64(fallback)
}

// ints returns a list that the caller may change.
func (n *node) ints(name string, fallback []int) []int {
	a := n.attribute(name, onnx.AttrInts)
	if a == nil {
		return slices.Clone(fallback)
	}
	values := make([]int, len(a.Ints))
	for i, v := range a.Ints {
		values[i] = int(v)
	}
	return values
}

// choice returns a string attribute that must be one of the given ones, of which the first is the default.
func (n *node) choice(name string, choices ...string) string {
	a := n.attribute(name, onnx.AttrString)
	if a == nil {
		return choices[0]
	}
	if !slices.Contains(choices, a.String) {
		n.Failf("its attribute %s is %q, but must be one of %q", name, a.String, choices)
	}
	return a.String
}

// elementType returns an attribute that names an element type. A value of 0 stands for the fallback.
func (n *node) elementType(name string, fallback tensor.Type) tensor.Type {
	code := n.int(name, 0)
	if code == 0 {
		code = int(fallback)
	}
	if t := tensor.Type(code); int(t) == code && t.IsValid() {
		return t
	}
	n.Failf("its attribute %s names element type %d, which is not supported; Smelt has only numeric, real types", name, code)
	return 0
}
