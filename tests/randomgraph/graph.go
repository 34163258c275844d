// Package randomgraph generates valid ONNX graphs from a seed, with inputs on which their results are well defined,
// and shrinks those on which something fails.
//
// Each node is evaluated as it is added, and again with its operands moved by as much as rounding may have moved them.
// That gives each float element a bound of its own. A node whose result would jump, as at a tie, is drawn anew, so
// integers can be held to every bit.
package randomgraph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

const (
	microsoft = "com.microsoft"
	// local is the domain of a model's own functions.
	local = "local"
	// classical is the domain of forests and SVMs.
	classical = "ai.onnx.ml"
)

// Graph is a model with data for its inputs.
type Graph struct {
	Opset int

	nodes     []*onnx.Node
	functions []*onnx.Function
	outputs   []string
	// values has every tensor by its name. Those that no node gives are constants or inputs.
	values map[string]*value
	// rules take the place of apply for some nodes, by the name of their first output.
	rules map[string]rule
	most  limits

	// states are the inputs that outputs replace from run to run, and later has the values of each run after the first.
	states []state
	later  []map[string]*value
}

// rule evaluates a node, and bounds the errors of its results.
type rule func(n *onnx.Node, in []*value) ([]*value, error)

// limits keep the evaluation short.
type limits struct {
	// fresh bounds the elements of a graph's first input, elements those of each tensor, and macs one product.
	fresh, elements, macs int
}

// value is a tensor with the data that it has in the run.
type value struct {
	name string
	*tensor.Tensor
	// bounds says how far rounding may move each element. It is nil if the value is exact.
	bounds   []float64
	constant bool
	// pinned keeps the node that reads the value from counting it as rounded.
	pinned bool
	history
	// real is set if the value was made by DequantizeLinear with one scale.
	real *quantized
}

// history is what a value inherits from those that it is computed from.
type history struct {
	// halved says that it has been a float of 16 bits or fewer.
	halved bool
	// coarse says that it has been through an integer recurrent layer, whose error is far beyond a float's.
	coarse bool
	// dequantized says that it has been a quantised tensor.
	dequantized bool
	// dynamic says that its shape depends on the data.
	dynamic bool
	// dispute names a fault of ONNX Runtime that spoils it.
	dispute string
}

func (v *value) rank() int { return len(v.Shape) }

// Join makes one graph of several with the same options and different seeds, which spares starting a compiler for each.
func Join(graphs ...*Graph) *Graph {
	joined := &Graph{Opset: graphs[0].Opset, values: map[string]*value{}}
	for range graphs[0].later {
		joined.later = append(joined.later, map[string]*value{})
	}
	for _, g := range graphs {
		for run, values := range g.later {
			maps.Copy(joined.later[run], values)
		}
		joined.states = append(joined.states, g.states...)
		joined.nodes = append(joined.nodes, g.nodes...)
		joined.functions = append(joined.functions, g.functions...)
		joined.outputs = append(joined.outputs, g.outputs...)
		maps.Copy(joined.values, g.values)
	}
	return joined
}

// reads lists the names that a node and its subgraphs take from the graph around it.
func reads(n *onnx.Node) []string {
	names := slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool { return name == "" })
	for _, a := range n.Attributes {
		if a.Graph == nil {
			continue
		}
		for _, name := range sources(a.Graph.Nodes, namesOf(a.Graph.Outputs)) {
			if !slices.Contains(namesOf(a.Graph.Inputs), name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func namesOf(infos []onnx.ValueInfo) []string {
	var names []string
	for _, info := range infos {
		names = append(names, info.Name)
	}
	return names
}

// sources lists the names that some nodes and outputs need but do not give.
func sources(nodes []*onnx.Node, outputs []string) []string {
	var names []string
	seen := map[string]bool{}
	need := func(wanted []string) {
		for _, name := range wanted {
			if !seen[name] {
				names, seen[name] = append(names, name), true
			}
		}
	}
	for _, n := range nodes {
		need(reads(n))
		for _, name := range n.Outputs {
			seen[name] = true
		}
	}
	need(outputs)
	return names
}

// needed drops the nodes that no output depends on.
func needed(nodes []*onnx.Node, outputs []string) []*onnx.Node {
	var kept []*onnx.Node
	live := slices.Clone(outputs)
	for _, n := range slices.Backward(nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return slices.Contains(live, name) }) {
			kept, live = append(kept, n), append(live, reads(n)...)
		}
	}
	slices.Reverse(kept)
	return kept
}

// Model returns the file, and the data for its inputs in the first run.
func (g *Graph) Model() (*onnx.Model, []*tensor.Tensor) {
	graph := &onnx.Graph{Name: "random", Nodes: g.nodes}
	var inputs []*tensor.Tensor
	for _, name := range sources(g.nodes, g.outputs) {
		if v := g.values[name]; v.constant {
			graph.Initializers = append(graph.Initializers, onnx.Initializer{Name: name, Tensor: v.Tensor})
		} else {
			graph.Inputs, inputs = append(graph.Inputs, g.declaredInput(v)), append(inputs, v.Tensor)
		}
	}
	for _, name := range g.outputs {
		graph.Outputs = append(graph.Outputs, g.values[name].typed())
	}
	return newModel(g.Opset, graph, g.functions), inputs
}

func newModel(opset int, graph *onnx.Graph, functions []*onnx.Function) *onnx.Model {
	opsets := map[string]int{"": opset, microsoft: 1, local: 1, classical: 3}
	return &onnx.Model{IRVersion: 10, Opsets: opsets, Graph: graph, Functions: functions}
}

// typed declares the value's type, and declared its shape too.
func (v *value) typed() onnx.ValueInfo {
	return onnx.ValueInfo{Name: v.name, Type: &onnx.ValueType{Element: v.Type}}
}

func (v *value) declared() onnx.ValueInfo {
	info := v.typed()
	info.Type.HasShape = true
	for _, extent := range v.Shape {
		info.Type.Dims = append(info.Type.Dims, onnx.Dim{Value: extent})
	}
	return info
}

// Results are each run's outputs as their nodes gave them one by one, on constants and so with no run-time length.
func (g *Graph) Results() (results [][]*tensor.Tensor) {
	for i, run := range g.Runs() {
		results = append(results, nil)
		for _, name := range g.outputs {
			results[i] = append(results[i], run.values[name].Tensor)
		}
	}
	return results
}

// Dispute names a known fault of ONNX Runtime that the graph meets, or is empty.
func (g *Graph) Dispute() string {
	for _, n := range g.nodes {
		for _, name := range n.Outputs {
			if dispute := g.values[name].dispute; dispute != "" {
				return dispute
			}
		}
	}
	return ""
}

// Operators lists the type of each node, also of those in subgraphs.
func (g *Graph) Operators() []string { return operators(g.nodes) }

func operators(nodes []*onnx.Node) []string {
	var types []string
	for _, n := range nodes {
		if n.Domain != local {
			types = append(types, n.OpType)
		}
		for _, a := range n.Attributes {
			if a.Graph != nil {
				types = append(types, operators(a.Graph.Nodes)...)
			}
		}
	}
	return types
}

// String lists the nodes, with the values of small constants.
func (g *Graph) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "opset %d\n", g.Opset)
	g.print(&text, g.nodes, g.outputs, "")
	if states := g.States(); len(states) > 0 {
		fmt.Fprintf(&text, "states %v\n", states)
	}
	return text.String()
}

func (g *Graph) print(text *strings.Builder, nodes []*onnx.Node, outputs []string, indent string) {
	for _, n := range nodes {
		fmt.Fprintf(text, "%s%s = %s(%s)", indent, g.describe(n.Outputs), n.OpType, g.describe(n.Inputs))
		for _, a := range n.Attributes {
			if a.Graph == nil {
				fmt.Fprintf(text, " %s=%v", a.Name, map[onnx.AttributeKind]any{
					onnx.AttrInt: a.Int, onnx.AttrFloat: a.Float, onnx.AttrString: a.String, onnx.AttrInts: a.Ints,
					onnx.AttrFloats: a.Floats, onnx.AttrStrings: a.Strings, onnx.AttrTensor: a.Tensor,
				}[a.Kind])
			}
		}
		text.WriteString("\n")
		for _, a := range n.Attributes {
			if a.Graph != nil {
				fmt.Fprintf(text, "%s  %s(%s):\n", indent, a.Name, g.describe(namesOf(a.Graph.Inputs)))
				g.print(text, a.Graph.Nodes, namesOf(a.Graph.Outputs), indent+"    ")
			}
		}
	}
	fmt.Fprintf(text, "%sreturn %s\n", indent, strings.Join(outputs, ", "))
}

func (g *Graph) describe(names []string) string {
	const mostShown = 8
	words := make([]string, len(names))
	for i, name := range names {
		switch v := g.values[name]; {
		case v == nil:
		case v.constant && v.Size() <= mostShown:
			words[i] = fmt.Sprintf("%v%.7g", v.Tensor, v.Floats())
		default:
			words[i] = fmt.Sprintf("%s:%v", name, v.Tensor)
		}
	}
	return strings.Join(words, ", ")
}
