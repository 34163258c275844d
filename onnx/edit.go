package onnx

import (
	"cmp"
	"fmt"
	"slices"
)

// Label is the node's own name or, since names are optional, that of its first output.
func (n *Node) Label() string {
	return cmp.Or(slices.Concat([]string{n.Name}, n.Outputs, []string{n.OpType})...)
}

// Attribute returns the attribute of a name, or nil.
func (n *Node) Attribute(name string) *Attribute {
	if i := slices.IndexFunc(n.Attributes, func(a *Attribute) bool { return a.Name == name }); i >= 0 {
		return n.Attributes[i]
	}
	return nil
}

// Int returns an integer attribute, or else its default.
func (n *Node) Int(name string, otherwise int64) int64 {
	if a := n.Attribute(name); a != nil {
		return a.Int
	}
	return otherwise
}

// Take removes an attribute and returns it, or nil.
func (n *Node) Take(name string) *Attribute {
	a := n.Attribute(name)
	n.Attributes = slices.DeleteFunc(slices.Clone(n.Attributes), func(other *Attribute) bool { return other == a })
	return a
}

// Set adds an attribute, or replaces that of its name.
func (n *Node) Set(a *Attribute) {
	n.Take(a.Name)
	n.Attributes = append(n.Attributes, a)
}

// IntAttribute returns an attribute that holds one integer.
func IntAttribute(name string, value int64) *Attribute {
	return &Attribute{Name: name, Kind: AttrInt, Int: value}
}

// Walk calls visit for a graph and for each graph within it.
func (g *Graph) Walk(visit func(*Graph)) {
	visit(g)
	for _, n := range g.Nodes {
		for _, body := range n.Subgraphs() {
			body.Walk(visit)
		}
	}
}

// WalkNodes calls visit for each node of a graph and of the graphs within it.
func (g *Graph) WalkNodes(visit func(*Node)) {
	g.Walk(func(g *Graph) {
		for _, n := range g.Nodes {
			visit(n)
		}
	})
}

// Subgraphs lists the graphs among the node's attributes.
func (n *Node) Subgraphs() (bodies []*Graph) {
	for _, a := range n.Attributes {
		if a.Graph != nil {
			bodies = append(bodies, a.Graph)
		}
	}
	return bodies
}

// Names is the names of tensors and nodes that are taken.
type Names map[string]bool

// NamesOf collects the names in a model's graphs and functions.
func NamesOf(m *Model) Names {
	names := Names{}
	collect := func(g *Graph) {
		for _, v := range slices.Concat(g.Inputs, g.Outputs, g.ValueInfo) {
			names[v.Name] = true
		}
		for _, initializer := range g.Initializers {
			names[initializer.Name] = true
		}
		for _, n := range g.Nodes {
			for _, name := range slices.Concat([]string{n.Name}, n.Inputs, n.Outputs) {
				names[name] = true
			}
		}
	}
	m.Graph.Walk(collect)
	for _, f := range m.Functions {
		(&Graph{Nodes: append([]*Node{{Inputs: f.Inputs}}, f.Nodes...)}).Walk(collect)
	}
	return names
}

// Fresh takes a name, with a number added if it is taken already.
func (names Names) Fresh(wanted string) string {
	name := wanted
	for i := 2; names[name]; i++ {
		name = fmt.Sprint(wanted, "_", i)
	}
	names[name] = true
	return name
}
