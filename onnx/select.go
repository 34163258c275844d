package onnx

import (
	"fmt"
	"strings"
)

// Matches reports whether a pattern is the node's label, the start of that with a *, or its operator.
func (n *Node) Matches(pattern string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return n.Label() == pattern || n.OpType == pattern || isPrefix && strings.HasPrefix(n.Label(), prefix)
}

// SelectNodes returns the nodes of a graph and its subgraphs that lists name, and all nodes within those. Each list has
// patterns as Matches takes them, joined by commas. Every pattern must match some node.
func SelectNodes(g *Graph, lists []string) (map[*Node]bool, error) {
	selected := map[*Node]bool{}
	add := func(pattern string) (found bool) {
		g.WalkNodes(func(n *Node) {
			if !n.Matches(pattern) {
				return
			}
			selected[n], found = true, true
			for _, body := range n.Subgraphs() {
				body.WalkNodes(func(inner *Node) { selected[inner] = true })
			}
		})
		return found
	}
	for _, list := range lists {
		if add(list) { // A name may hold a comma.
			continue
		}
		for pattern := range strings.SplitSeq(list, ",") {
			if !add(pattern) {
				return nil, fmt.Errorf("the model has no node or operator %q; smelt inspect lists the nodes", pattern)
			}
		}
	}
	return selected, nil
}
