package onnx

import (
	"fmt"
	"strings"
)

// SelectNodes returns the nodes that lists name. Each has labels, starts of labels with a *, or operators, joined by
// commas. Every item must name some node.
func SelectNodes(nodes []*Node, lists []string) (map[*Node]bool, error) {
	selected := map[*Node]bool{}
	add := func(pattern string) (found bool) {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		for _, n := range nodes {
			if n.Label() == pattern || n.OpType == pattern || isPrefix && strings.HasPrefix(n.Label(), prefix) {
				selected[n], found = true, true
			}
		}
		return found
	}
	for _, list := range lists {
		if add(list) { // A name may hold a comma.
			continue
		}
		for pattern := range strings.SplitSeq(list, ",") {
			if !add(pattern) {
				return nil, fmt.Errorf("the main graph has no node or operator %q; smelt inspect lists the nodes", pattern)
			}
		}
	}
	return selected, nil
}
