package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/onnx"
)

// Shrink returns a part of a failing graph that still fails, and from which no output or node can be taken.
// Every value keeps its data and its bounds, so the part is as well defined as the whole.
func Shrink(g *Graph, fails func(*Graph) bool) *Graph {
	for {
		smaller := g.firstSmaller(fails)
		if smaller == nil {
			return g
		}
		g = smaller
	}
}

func (g *Graph) firstSmaller(fails func(*Graph) bool) *Graph {
	try := func(nodes []*onnx.Node, outputs []string) *Graph {
		part := *g
		part.nodes, part.outputs = needed(nodes, outputs), outputs
		if len(part.nodes) > 0 && part.keepsItsCaches() && fails(&part) {
			return &part
		}
		return nil
	}
	for count := len(g.outputs) / 2; count > 0; count /= 2 {
		for first := 0; first < len(g.outputs); first += count {
			rest := slices.Delete(slices.Clone(g.outputs), first, min(first+count, len(g.outputs)))
			if part := try(g.nodes, rest); part != nil {
				return part
			}
		}
	}
	// The graph may end at an earlier node.
	for _, n := range g.nodes[:len(g.nodes)-1] {
		if g.canBePorts(n.Outputs) {
			if part := try(g.nodes, n.Outputs); part != nil {
				return part
			}
		}
	}
	// The results of a node may be inputs instead.
	for i, n := range slices.Backward(g.nodes) {
		isOutput := slices.ContainsFunc(n.Outputs, func(name string) bool { return slices.Contains(g.outputs, name) })
		if !isOutput && g.canBePorts(n.Outputs) {
			if part := try(slices.Delete(slices.Clone(g.nodes), i, i+1), g.outputs); part != nil {
				return part
			}
		}
	}
	return nil
}

func (g *Graph) canBePorts(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		first := g.values[name]
		return !isPlain(first.Type) ||
			slices.ContainsFunc(g.later, func(run map[string]*value) bool { return !run[name].Shape.Equal(first.Shape) })
	})
}
