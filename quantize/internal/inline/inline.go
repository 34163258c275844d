// Package inline writes calls and branches out in place, and gives each tensor of a model a name of its own.
package inline

import (
	"cmp"
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
)

// Functions expands the calls of a model that the parser has accepted, but for those to keep, and those of functions
// with another opset. Afterwards no two graphs define the same name.
func Functions(m *onnx.Model, keep func(*onnx.Node) bool) {
	e := &expander{model: m, keep: keep, names: onnx.NamesOf(m), defined: map[string]bool{}}
	m.Graph = e.graph(m.Graph, scope{renamed: map[string]string{}})
	if !e.hasCalls {
		m.Functions = nil
	}
}

type expander struct {
	model    *onnx.Model
	keep     func(*onnx.Node) bool
	names    onnx.Names
	defined  map[string]bool
	hasCalls bool
}

// scope says what the names of a graph or a function's body become.
type scope struct {
	renamed map[string]string
	// Inside a function, prefix starts the names, and arguments are what its attributes refer to.
	prefix    string
	arguments []*onnx.Attribute
}

func (s scope) lookUp(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if changed, ok := s.renamed[name]; ok {
			names[i] = changed
		}
	}
	return names
}

func (e *expander) define(s scope, name string) {
	if name == "" {
		return
	}
	if s.renamed[name] = name; e.defined[name] || s.prefix != "" {
		s.renamed[name] = e.names.Fresh(s.prefix + name)
	}
	e.defined[s.renamed[name]] = true
}

func (e *expander) graph(original *onnx.Graph, s scope) *onnx.Graph {
	g, own := *original, map[string]bool{}
	s.renamed = maps.Clone(s.renamed)
	define := func(name string) string {
		if !own[name] {
			own[name] = true
			e.define(s, name)
		}
		return s.renamed[name]
	}
	g.Initializers = slices.Clone(g.Initializers)
	for i, initializer := range g.Initializers {
		g.Initializers[i].Name = define(initializer.Name)
	}
	for _, v := range g.Inputs {
		define(v.Name)
	}
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			define(name)
		}
	}
	for _, list := range []*[]onnx.ValueInfo{&g.Inputs, &g.Outputs, &g.ValueInfo} {
		*list = slices.Clone(*list)
		for i, v := range *list {
			(*list)[i].Name = cmp.Or(s.renamed[v.Name], v.Name)
		}
	}
	g.Nodes = e.nodes(g.Nodes, s)
	return &g
}

func (e *expander) nodes(originals []*onnx.Node, s scope) (nodes []*onnx.Node) {
	for _, original := range originals {
		n := *original
		n.Inputs, n.Outputs, n.Attributes = s.lookUp(n.Inputs), s.lookUp(n.Outputs), nil
		if s.prefix != "" {
			n.Name = e.names.Fresh(s.prefix + cmp.Or(n.Name, n.OpType))
		}
		for _, a := range original.Attributes {
			if a = e.attribute(a, s); a != nil {
				n.Attributes = append(n.Attributes, a)
			}
		}
		i := slices.IndexFunc(e.model.Functions, func(f *onnx.Function) bool {
			return f.Domain == n.Domain && f.Name == n.OpType && f.Overload == n.Overload
		})
		if i >= 0 && !e.keep(&n) && e.sharesOpsets(e.model.Functions[i]) {
			nodes = append(nodes, e.call(&n, e.model.Functions[i])...)
		} else {
			nodes, e.hasCalls = append(nodes, &n), e.hasCalls || i >= 0
		}
	}
	return nodes
}

// attribute returns nil for a reference to what the caller leaves out.
func (e *expander) attribute(original *onnx.Attribute, s scope) *onnx.Attribute {
	a := *original
	if a.Ref != "" {
		given := (&onnx.Node{Attributes: s.arguments}).Attribute(a.Ref)
		if given == nil {
			return nil
		}
		a, s = *given, scope{renamed: map[string]string{}}
		a.Name = original.Name
	}
	if a.Graph != nil {
		a.Graph = e.graph(a.Graph, s)
	}
	return &a
}

func (e *expander) sharesOpsets(f *onnx.Function) bool {
	for domain, version := range f.Opsets {
		if cmp.Or(e.model.Opsets[domain], version) != version {
			return false
		}
	}
	return true
}

func (e *expander) call(n *onnx.Node, f *onnx.Function) []*onnx.Node {
	maps.Copy(e.model.Opsets, f.Opsets)
	s := scope{map[string]string{}, n.Label() + "/", slices.Concat(n.Attributes, f.Defaults)}
	for i, name := range f.Inputs {
		if s.renamed[name] = ""; i < len(n.Inputs) {
			s.renamed[name] = n.Inputs[i]
		}
	}
	copies := s.bind(f.Outputs, n.Outputs, f.Nodes)
	for _, inner := range f.Nodes {
		for _, name := range inner.Outputs {
			if _, isBound := s.renamed[name]; !isBound {
				e.define(s, name)
			}
		}
	}
	return append(e.nodes(f.Nodes, s), copies...)
}

// bind gives the results of a body the names of its caller's outputs. It returns a copy for each that cannot be
// renamed, since it is no node's own or is given twice.
func (s scope) bind(results, outputs []string, body []*onnx.Node) (copies []*onnx.Node) {
	for i, output := range outputs[:min(len(outputs), len(results))] {
		_, isBound := s.renamed[results[i]]
		isComputed := slices.ContainsFunc(body, func(n *onnx.Node) bool { return slices.Contains(n.Outputs, results[i]) })
		if output != "" && isComputed && !isBound {
			s.renamed[results[i]] = output
		} else if output != "" {
			copies = append(copies, &onnx.Node{OpType: "Identity", Inputs: s.lookUp(results[i : i+1]), Outputs: []string{output}})
		}
	}
	return copies
}

// Branch puts one branch of an If in its place. No two graphs of the model may define the same name.
func Branch(g *onnx.Graph, n *onnx.Node, taken *onnx.Graph) {
	s, results := scope{renamed: map[string]string{}}, []string{}
	for _, v := range taken.Outputs {
		results = append(results, v.Name)
	}
	copies := s.bind(results, n.Outputs, taken.Nodes)
	taken.WalkNodes(func(node *onnx.Node) { node.Inputs, node.Outputs = s.lookUp(node.Inputs), s.lookUp(node.Outputs) })
	at := slices.Index(g.Nodes, n)
	g.Nodes = slices.Concat(g.Nodes[:at], taken.Nodes, copies, g.Nodes[at+1:])
	g.Initializers = append(g.Initializers, taken.Initializers...)
}
