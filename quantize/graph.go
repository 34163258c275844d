package quantize

import (
	"cmp"
	"maps"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// graph is what is known of the float model. No two of its graphs define the same name.
type graph struct {
	model  *onnx.Model
	floats *runner
	// nodes are in an order in which they can run. Those of a subgraph come just before the node that owns it.
	nodes  []*onnx.Node
	homes  map[*onnx.Node]*onnx.Graph
	owners map[*onnx.Graph]*onnx.Node
	// tensors have the types and shapes that the first sample gives them.
	tensors map[string]*layers.Value
	readers map[string][]*onnx.Node
	writers map[string]*onnx.Node
	// fixed has the tensors that are the same whatever the inputs and their shapes, and followsData those that depend
	// on more than settings, which are single integers and bools.
	fixed, followsData map[string]bool
	// isInput and isOutput have those of any graph, and isPort those of the main one.
	isInput, isOutput, isPort map[string]bool
	roles                     map[*onnx.Node]role
	macs                      map[*onnx.Node]float64
	// work is that of evaluating one sample.
	work float64
}

func newGraph(r *runner, s Sample) (*graph, error) {
	parsed, err := r.parsed(s.Inputs)
	if err != nil {
		return nil, err
	}
	g := &graph{
		model: r.model, floats: r, tensors: maps.Clone(parsed.Inner), work: workOf(parsed.Graph),
		homes: map[*onnx.Node]*onnx.Graph{}, owners: map[*onnx.Graph]*onnx.Node{},
		readers: map[string][]*onnx.Node{}, writers: map[string]*onnx.Node{},
		fixed: map[string]bool{"": true}, followsData: map[string]bool{},
		isInput: map[string]bool{}, isOutput: map[string]bool{}, isPort: map[string]bool{},
	}
	maps.Copy(g.tensors, parsed.Tensors)
	for _, v := range slices.Concat(r.model.Graph.Inputs, r.model.Graph.Outputs) {
		g.isPort[v.Name] = true
	}
	if err := g.add(r.model.Graph); err != nil {
		return nil, err
	}
	g.findRoles()
	return g, nil
}

func (g *graph) add(home *onnx.Graph) error {
	for _, initializer := range home.Initializers {
		g.fixed[initializer.Name] = true
	}
	for _, input := range home.Inputs {
		v := g.tensors[input.Name]
		isSetting := g.isPort[input.Name] && v != nil && !v.Type.IsFloat() && v.Shape.Size() == 1
		g.isInput[input.Name], g.followsData[input.Name] = !g.fixed[input.Name], !g.fixed[input.Name] && !isSetting
	}
	for _, v := range home.Outputs {
		g.isOutput[v.Name] = true
	}
	nodes, err := parser.SortNodes(home.Nodes)
	for _, n := range nodes {
		for _, body := range n.Subgraphs() {
			g.owners[body] = n
			err = cmp.Or(err, g.add(body))
		}
		g.nodes, g.homes[n] = append(g.nodes, n), home
		for _, name := range n.Inputs {
			if !slices.Contains(g.readers[name], n) {
				g.readers[name] = append(g.readers[name], n)
			}
		}
		fixed, followsData := true, false
		for _, name := range parser.NamesRead(n) {
			fixed, followsData = fixed && g.fixed[name], followsData || g.followsData[name]
		}
		for _, name := range n.Outputs {
			if v := g.tensors[name]; name != "" {
				g.fixed[name], g.followsData[name], g.writers[name] = fixed && v != nil && v.IsConstant(), followsData, n
			}
		}
	}
	return err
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

// onlyReader returns the node that alone needs a tensor, if it is of the same graph, or nil.
func (g *graph) onlyReader(name string) *onnx.Node {
	if len(g.readers[name]) != 1 || g.isOutput[name] || g.homes[g.readers[name][0]] != g.homes[g.writers[name]] {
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
