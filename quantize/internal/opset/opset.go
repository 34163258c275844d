// Package opset raises a model's version of ONNX's default domain, and rewrites the nodes whose form or meaning has
// changed since. Quantisation needs it: scales for each channel came with opset 13, 4 and 16 bits with 21, and
// 2 bits with 25.
package opset

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// The opsets from and to which the changes are known.
const (
	oldest = 7
	newest = 25
)

// firstIRWithConstants is the version of the file format from which an initializer need not be an input too.
const firstIRWithConstants = 4

// Raise brings a model to at least the given opset. If it fails, the model is of no further use.
func Raise(m *onnx.Model, to int) error {
	from := m.Opsets[""]
	switch {
	case from >= to:
		return nil
	case from != 0 && from < oldest || to > newest:
		return fmt.Errorf("opset %d cannot be converted to %d; export the model with opset %d or later", from, to, to)
	}
	r := &raiser{from: from, to: to, names: onnx.NamesOf(m), otherFloats: hasOtherFloats(m.Graph)}
	if err := r.convert(m.Graph); err != nil {
		return err
	}
	for _, f := range m.Functions {
		body := &onnx.Graph{Nodes: f.Nodes}
		if r.from = f.Opsets[""]; r.from == 0 || r.from >= to {
			continue
		}
		if err := r.convert(body); err != nil {
			return fmt.Errorf("function %q: %w", f.Name, err)
		}
		f.Nodes, f.Opsets[""] = body.Nodes, to
	}
	if m.IRVersion < firstIRWithConstants {
		m.Graph.Walk(unlistInitializers)
	}
	m.Opsets[""], m.IRVersion = to, max(m.IRVersion, irVersion(to))
	return nil
}

// irVersion is the version of the file format that came with an opset.
func irVersion(opset int) int {
	version := 7
	for _, first := range []int{15, 19, 21, 23, 24, 25} {
		if opset >= first {
			version++
		}
	}
	return version
}

// unlistInitializers keeps weights constant: in a newer format, those that are inputs too would be mere defaults.
func unlistInitializers(g *onnx.Graph) {
	constant := map[string]bool{}
	for _, initializer := range g.Initializers {
		constant[initializer.Name] = true
	}
	g.Inputs = slices.DeleteFunc(g.Inputs, func(v onnx.ValueInfo) bool { return constant[v.Name] })
}

// hasOtherFloats reports whether any tensor could be a float of another type than float32.
func hasOtherFloats(main *onnx.Graph) (found bool) {
	note := func(t tensor.Type) { found = found || t.IsFloat() && t != tensor.Float32 }
	main.Walk(func(g *onnx.Graph) {
		for _, v := range g.Inputs {
			if v.Type != nil {
				note(v.Type.Element)
			}
		}
		for _, initializer := range g.Initializers {
			if initializer.Tensor != nil {
				note(initializer.Tensor.Type)
			}
		}
		for _, n := range g.Nodes {
			note(tensor.Type(n.Int("to", n.Int("dtype", 0))))
			if value := n.Attribute("value"); value != nil && value.Tensor != nil {
				note(value.Tensor.Type)
			}
		}
	})
	return found
}

type raiser struct {
	from, to    int
	names       onnx.Names
	otherFloats bool
}

func (r *raiser) convert(g *onnx.Graph) error {
	var nodes []*onnx.Node
	for _, original := range g.Nodes {
		for _, body := range original.Subgraphs() {
			if err := r.convert(body); err != nil {
				return err
			}
		}
		n, label := &node{Node: original, raiser: r, graph: g}, original.Label()
		for _, c := range changes {
			if n.Domain == "" && r.from < c.opset && c.opset <= r.to && slices.Contains(c.operators, n.OpType) {
				c.apply(n)
			}
			if n.refusal != "" {
				return fmt.Errorf("node %q (%s) cannot be converted from opset %d to %d: %s; export the model with "+
					"opset %d or later", label, n.OpType, r.from, r.to, n.refusal, r.to)
			}
		}
		nodes = append(append(append(nodes, n.before...), original), n.after...)
	}
	g.Nodes = nodes
	return nil
}

// node is a node that is being converted, with those that it needs before and after it.
type node struct {
	*onnx.Node
	*raiser
	graph         *onnx.Graph
	before, after []*onnx.Node
	refusal       string
}

// attribute returns an attribute whose value is known, or nil.
func (n *node) attribute(name string) *onnx.Attribute {
	a := n.Attribute(name)
	if a != nil && a.Ref != "" {
		n.refusal = fmt.Sprintf("its attribute %q comes from the function's caller", name)
		return nil
	}
	return a
}

func (n *node) text(name string) string {
	if a := n.attribute(name); a != nil {
		return a.String
	}
	return ""
}

func (n *node) setText(name, value string) {
	n.Set(&onnx.Attribute{Name: name, Kind: onnx.AttrString, String: value})
}

// precede adds a node before this one, and returns its output.
func (n *node) precede(operator, role string, inputs []string, attributes ...*onnx.Attribute) string {
	output := n.names.Fresh(n.Label() + "_" + role)
	n.before = append(n.before,
		&onnx.Node{OpType: operator, Inputs: inputs, Outputs: []string{output}, Attributes: attributes})
	return output
}

// setInput makes an input a constant.
func (n *node) setInput(i int, role string, value *tensor.Tensor) {
	for len(n.Inputs) <= i {
		n.Inputs = append(n.Inputs, "")
	}
	n.Inputs[i] = n.precede("Constant", role, nil, &onnx.Attribute{Name: "value", Kind: onnx.AttrTensor, Tensor: value})
}

// constant returns the value of an input that the node's own graph defines as a constant, or nil.
func (n *node) constant(i int) *tensor.Tensor {
	if i >= len(n.Inputs) {
		return nil
	}
	for _, initializer := range n.graph.Initializers {
		if initializer.Name == n.Inputs[i] {
			return initializer.Tensor
		}
	}
	for _, other := range slices.Concat(n.before, n.graph.Nodes) {
		if value := other.Attribute("value"); other.OpType == "Constant" && value != nil &&
			slices.Contains(other.Outputs, n.Inputs[i]) {
			return value.Tensor
		}
	}
	return nil
}
