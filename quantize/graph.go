package quantize

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// graph is what is known of the main graph of the float model.
type graph struct {
	model *onnx.Model
	// nodes are in an order in which they can run.
	nodes []*onnx.Node
	// tensors have the types and shapes that the first sample gives them.
	tensors map[string]*layers.Value
	readers map[string][]*onnx.Node
	// fixed has the tensors that are the same whatever the inputs and their shapes.
	fixed             map[string]bool
	isInput, isOutput map[string]bool
	roles             map[*onnx.Node]role
}

func newGraph(r *runner, s Sample) (*graph, error) {
	parsed, err := r.parsed(s)
	if err != nil {
		return nil, err
	}
	main := r.model.Graph
	g := &graph{
		model: r.model, tensors: parsed.Tensors, readers: map[string][]*onnx.Node{},
		fixed: map[string]bool{"": true}, isInput: map[string]bool{}, isOutput: map[string]bool{},
	}
	if g.nodes, err = parser.SortNodes(main.Nodes); err != nil {
		return nil, err
	}
	for _, initializer := range main.Initializers {
		g.fixed[initializer.Name] = true
	}
	for _, v := range main.Inputs {
		g.isInput[v.Name] = !g.fixed[v.Name]
	}
	for _, v := range main.Outputs {
		g.isOutput[v.Name] = true
	}
	for _, n := range g.nodes {
		fixed := true
		for _, name := range parser.NamesRead(n) {
			if fixed = fixed && g.fixed[name]; !slices.Contains(g.readers[name], n) {
				g.readers[name] = append(g.readers[name], n)
			}
		}
		for _, name := range n.Outputs {
			g.fixed[name] = name == "" || fixed && g.tensors[name] != nil && g.tensors[name].IsConstant()
		}
	}
	g.roles = g.findRoles()
	return g, nil
}

// inputOf is the name of a node's input, which is empty if the node omits it.
func inputOf(n *onnx.Node, i int) string {
	if i < len(n.Inputs) {
		return n.Inputs[i]
	}
	return ""
}

func (g *graph) isFloat(name string) bool {
	return g.tensors[name] != nil && g.tensors[name].Type == tensor.Float32
}

// varies reports whether a tensor is floats that depend on the inputs' values.
func (g *graph) varies(name string) bool { return g.isFloat(name) && !g.tensors[name].IsConstant() }

// known returns the value of a tensor that depends on nothing but shapes, or nil.
func (g *graph) known(name string) *tensor.Tensor {
	if v := g.tensors[name]; v != nil && v.IsConstant() {
		if data, err := v.Evaluate(); err == nil {
			return data
		}
	}
	return nil
}

// constant returns the value of fixed floats, or nil.
func (g *graph) constant(name string) *tensor.Tensor {
	if g.fixed[name] && g.isFloat(name) {
		return g.known(name)
	}
	return nil
}

// onlyReader returns the node that alone needs a tensor, or nil.
func (g *graph) onlyReader(name string) *onnx.Node {
	if len(g.readers[name]) != 1 || g.isOutput[name] {
		return nil
	}
	return g.readers[name][0]
}

// operator is the type of a node of ONNX's own, and otherwise empty.
func (g *graph) operator(n *onnx.Node) string {
	if n == nil || n.Domain != "" || len(n.Outputs) == 0 ||
		slices.ContainsFunc(g.model.Functions, func(f *onnx.Function) bool { return f.Domain == "" && f.Name == n.OpType }) {
		return ""
	}
	return n.OpType
}
