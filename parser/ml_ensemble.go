package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// ensemble is the trees of one of the older operators, with the samples that go down them.
type ensemble struct {
	*node
	x     *layers.Value
	trees []treeNode
	roots []int
}

func (n *node) listedEnsemble(leafPrefix string, targets int) ensemble {
	e := ensemble{node: n, x: n.samples()}
	e.trees, e.roots = n.listedTrees(leafPrefix)
	for i, t := range e.trees {
		// For a single target ONNX Runtime keeps one number in each node: its first weight, or else its threshold.
		if targets == 1 && t.mode == leaf {
			e.trees[i].weights = append(t.weights, leafWeight{0, t.values[0]})[:1]
		}
	}
	return e
}

func parseTreeEnsembleRegressor(n *node) *layers.Value {
	targets := n.int("n_targets", 1)
	e := n.listedEnsemble("target", targets)
	y := n.forest(e.x, e.trees, e.roots, targets, n.choice("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX"))
	if len(n.floats("base_values")) > 0 { // which a target does not get if no leaf reaches it
		y = n.either(e.reached(0, targets), n.offsetBy("base_values", y), y)
	}
	return n.regressed(y)
}

func (e ensemble) sums(targets int) *layers.Value {
	return e.forest(e.x, e.trees, e.roots, targets, "SUM")
}

// either is Select, for a condition that is mostly one constant.
func (n *node) either(condition, yes, no *layers.Value) *layers.Value {
	switch {
	case !condition.IsConstant() || condition.Rank() > 0:
		return n.Apply(layers.Select, condition, yes, no)
	case n.isTrue(condition):
		return yes
	}
	return no
}

// reached tells for each sample, and each of some adjacent targets, whether it arrives at a leaf with a weight for that
// target. In the models of the usual converters that is one constant.
func (e ensemble) reached(first, count int) *layers.Value {
	marks, sure, some := slices.Clone(e.trees), map[int]bool{}, false
	for i, t := range e.trees {
		marks[i].weights = nil
		for _, w := range t.weights {
			mark := leafWeight{w.target - first, 1}
			if mark.target >= 0 && mark.target < count {
				marks[i].weights, some = append(marks[i].weights, mark), true
			}
		}
	}
	walker := grower{node: e.node, source: marks}
	for _, root := range e.roots {
		leaves := slices.DeleteFunc(walker.childrenFirst(root), func(at int) bool { return marks[at].mode != leaf })
		streak := map[int]int{}
		for i, at := range leaves {
			for _, w := range marks[at].weights {
				if streak[w.target] == i {
					streak[w.target]++
				}
				if streak[w.target] == len(leaves) {
					sure[w.target] = true
				}
			}
		}
	}
	if !some || len(sure) == count {
		return layers.NewLiteral(tensor.FromScalar(tensor.BoolScalar(some)))
	}
	return e.above(e.forest(e.x, marks, e.roots, count, "SUM"), 0)
}
