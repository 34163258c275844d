package parser

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/onnx"
)

// SortNodes puts each node after those that it reads from, and otherwise keeps their order.
// The specification demands that of a file, but graph editors break it.
func SortNodes(nodes []*onnx.Node) ([]*onnx.Node, error) {
	producers := map[string]*onnx.Node{}
	for _, n := range nodes {
		for _, name := range n.Outputs {
			producers[name] = n
		}
	}
	delete(producers, "")

	const visiting, done = 1, 2
	states := map[*onnx.Node]int{}
	sorted := make([]*onnx.Node, 0, len(nodes))
	var visit func(n *onnx.Node) error
	visit = func(n *onnx.Node) error {
		switch states[n] {
		case done:
			return nil
		case visiting:
			return fmt.Errorf("%s needs its own output: the graph has a cycle", nodeLabel(n))
		}
		states[n] = visiting
		for _, name := range NamesRead(n) {
			if producer := producers[name]; producer != nil {
				if err := visit(producer); err != nil {
					return err
				}
			}
		}
		states[n], sorted = done, append(sorted, n)
		return nil
	}
	for _, n := range nodes {
		if err := visit(n); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

// NamesRead lists a node's inputs and what its subgraphs capture.
func NamesRead(n *onnx.Node) []string {
	names := slices.Clip(n.Inputs)
	for _, body := range n.Subgraphs() {
		names = append(names, captures(body)...)
	}
	return names
}

// captures lists the names that a subgraph reads but does not define, each once.
func captures(g *onnx.Graph) []string {
	known := map[string]bool{"": true}
	for _, v := range g.Inputs {
		known[v.Name] = true
	}
	for _, initializer := range g.Initializers {
		known[initializer.Name] = true
	}
	var read, captured []string
	for _, n := range g.Nodes {
		read = append(read, NamesRead(n)...)
		for _, name := range n.Outputs {
			known[name] = true
		}
	}
	for _, v := range g.Outputs {
		read = append(read, v.Name)
	}
	for _, name := range read {
		if !known[name] {
			known[name], captured = true, append(captured, name)
		}
	}
	return captured
}
