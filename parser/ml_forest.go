package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// The modes of a tree's node, numbered as TreeEnsemble does.
const (
	atMost = iota
	below
	atLeast
	over
	equalTo
	otherThan
	memberOf
	leaf
)

// treeNode is a node as the model gives it.
type treeNode struct {
	mode, feature int
	// values has the threshold, or the members.
	values     []float64
	yes, no    int
	missingYes bool
	weights    []leafWeight
}

type leafWeight struct {
	target int
	weight float64
}

// grower turns such nodes into a layers.Forest, which has just one comparison, and no two leaves alike.
type grower struct {
	*node
	layers.Forest
	element tensor.Type
	source  []treeNode
	// width is how many adjacent targets a leaf has, and rows numbers the leaves by their bytes.
	width int
	rows  map[string]int
}

// forest combines the trees that begin at some nodes. A target that no leaf reaches gets 0.
func (n *node) forest(x *layers.Value, nodes []treeNode, roots []int, targets int, aggregate string) *layers.Value {
	op := map[string]layers.ScalarOp{"SUM": layers.Add, "AVERAGE": layers.Add, "MIN": layers.Min,
		"MAX": layers.Max}[aggregate]
	if targets < 1 || targets > mostElements {
		n.Failf("it cannot have %d targets", targets)
	}
	g := &grower{node: n, Forest: layers.Forest{Targets: targets, Op: op}, element: x.Type, source: nodes,
		rows: map[string]int{}}
	orders, firsts := make([][]int, len(roots)), make([]int, len(roots))
	for i, root := range roots {
		orders[i], firsts[i] = g.childrenFirst(root), targets
		end := 0
		for _, at := range orders[i] {
			for _, w := range nodes[at].weights {
				if w.target < 0 || w.target >= targets {
					n.Failf("a leaf has a weight for target %d, but there are %d", w.target, targets)
				}
				firsts[i], end = min(firsts[i], w.target), max(end, w.target+1)
			}
		}
		g.width = max(g.width, end-firsts[i])
	}
	g.Leaves = tensor.New(x.Type, tensor.Shape{0, g.width})
	for i, order := range orders {
		g.grow(order, min(firsts[i], targets-g.width))
	}

	y := n.One(g.Forest, x)
	if aggregate == "AVERAGE" {
		return n.Div(y, layers.Like(y, float64(len(roots))))
	} else if op != layers.Add {
		return n.Apply(layers.Select, n.Apply(layers.Equal, y, layers.Like(y, g.Identity().Float())), layers.Like(y, 0), y)
	}
	return y
}

// childrenFirst lists the nodes of a tree, each after its children.
func (g *grower) childrenFirst(root int) (order []int) {
	finished := map[int]bool{}
	var visit func(at int)
	visit = func(at int) {
		switch done, seen := finished[at]; {
		case done:
			return
		case seen || at < 0 || at >= len(g.source):
			g.Failf("a tree has a cycle, or leads to a node that does not exist")
		}
		if finished[at] = false; g.source[at].mode != leaf {
			visit(g.source[at].yes)
			visit(g.source[at].no)
		}
		finished[at], order = true, append(order, at)
	}
	visit(root)
	return order
}

func (g *grower) grow(order []int, firstTarget int) {
	numbers := make(map[int]int, len(order))
	for _, at := range order {
		if t := g.source[at]; t.mode == leaf {
			numbers[at] = g.leaf(t.weights, firstTarget)
		} else {
			numbers[at] = g.test(t, numbers[t.yes], numbers[t.no])
		}
	}
	g.Trees = append(g.Trees, layers.Tree{Root: numbers[order[len(order)-1]], Target: firstTarget})
}

func (g *grower) leaf(weights []leafWeight, firstTarget int) int {
	values := slices.Repeat([]float64{g.Identity().Float()}, g.width)
	for _, w := range weights {
		switch v := &values[w.target-firstTarget]; g.Op {
		case layers.Min:
			*v = min(*v, w.weight)
		case layers.Max:
			*v = max(*v, w.weight)
		default:
			*v += w.weight
		}
	}
	data := tensor.FromFloats(g.element, tensor.Shape{g.width}, values...).Data
	row, known := g.rows[string(data)]
	if !known {
		row, g.rows[string(data)] = len(g.rows), len(g.rows)
		g.Leaves.Shape[0], g.Leaves.Data = row+1, append(g.Leaves.Data, data...)
	}
	return ^row
}

// test adds the decisions that make a node's comparison, and returns the first.
func (g *grower) test(t treeNode, yes, no int) int {
	missing := no
	if t.missingYes || t.mode == otherThan {
		missing = yes
	}
	decide := func(bound float64, inclusive bool, low, high int) int {
		if low == high {
			return low
		}
		g.Decisions = append(g.Decisions, layers.Decision{
			Feature: t.feature, Threshold: greatestUpTo(g.element, bound, inclusive), Low: low, High: high,
			MissingLow: missing == low,
		})
		return len(g.Decisions) - 1
	}
	switch {
	case t.mode <= over && math.IsNaN(t.values[0]):
		return decide(math.Inf(1), true, no, missing)
	case t.mode == atMost || t.mode == below:
		return decide(t.values[0], t.mode == atMost, yes, no)
	case t.mode == atLeast || t.mode == over:
		return decide(t.values[0], t.mode == over, no, yes)
	case t.mode == otherThan:
		yes, no = no, yes
	}
	members := slices.DeleteFunc(slices.Sorted(slices.Values(t.values)), math.IsNaN)
	if len(members) == 0 {
		return decide(math.Inf(1), true, no, missing)
	}
	rest := no
	for _, member := range slices.Backward(members) {
		rest = decide(member, false, no, decide(member, true, yes, rest))
	}
	return rest
}

// greatestUpTo returns the greatest value of a type that is below a bound, or equal if that is allowed. If there is
// none it returns NaN, which nothing is at most.
func greatestUpTo(t tensor.Type, bound float64, inclusive bool) float64 {
	switch nearest := tensor.FloatScalar(t, bound).Float(); {
	case nearest < bound || inclusive && nearest == bound:
		return nearest
	case math.IsInf(nearest, -1):
		return math.NaN()
	}
	return previous(tensor.FloatScalar(t, bound))
}

// previous returns the float of the same type just below v.
func previous(v tensor.Scalar) float64 {
	switch {
	case v.Float() > 0:
		v.Bits--
	case v.Float() == 0:
		v.Bits = 1<<(v.Type.Bits()-1) + 1
	default:
		v.Bits++
	}
	return v.Float()
}
