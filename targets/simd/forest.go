package simd

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

const (
	// walks is how many rows or trees go down together: enough to hide the loads' latency, and few enough for registers.
	walks = 8
	// keyBytes is what the keys of a block of rows may take of the first-level cache.
	keyBytes  = 16 << 10
	mostBlock = 256
)

// forestPlan is what forest_walks.c.tmpl sees.
type forestPlan struct {
	forestLeaves
	// Link is the type of a node's fields but for its threshold.
	Link tensor.Type
	// Keys counts those of a row, and Block is how many rows have theirs at once.
	Keys, Block int
	// Walks numbers the walks that are made together.
	Walks []int
	// Together says that some rows may walk side by side, and Alone that some may be left over.
	Together, Alone bool
}

// forestLeaves is what the template "forest leaf" needs.
type forestLeaves struct {
	// Word is the unsigned type as wide as a feature.
	Word tensor.Type
	// Direct says that a leaf holds its one weight, rather than the number of its row of weights. Targets says that some
	// tree's weights begin past the first target.
	Direct, Targets bool
}

func leavesOf(op layers.Forest) forestLeaves {
	f := forestLeaves{Word: tensor.Uint32, Direct: op.Leaves.Shape[1] == 1}
	if op.Leaves.Type == tensor.Float64 {
		f.Word = tensor.Uint64
	}
	f.Targets = slices.ContainsFunc(op.Trees, func(tree layers.Tree) bool { return tree.Target != 0 })
	return f
}

func (f forestLeaves) leafWord(op layers.Forest, row int) uint64 {
	if f.Direct {
		return op.Leaves.At(row).Bits
	}
	return uint64(row)
}

func leafWeights(op layers.Forest) targets.Packed {
	return targets.Packed{Name: "leaves", Data: op.Leaves.Reshaped(tensor.Shape{op.Leaves.Size()})}
}

func firstTargets(op layers.Forest) targets.Packed {
	firsts := make([]int, len(op.Trees))
	for i, tree := range op.Trees {
		firsts[i] = tree.Target
	}
	return integers("targets", firsts)
}

func integers(name string, values []int) targets.Packed {
	return targets.Packed{Name: name, Data: tensor.FromInts(tensor.Int32, tensor.Shape{len(values)}, values...)}
}

// forestKey is a feature as decisions compare it: as an unsigned integer of the same order, in which a NaN is the least
// or the greatest.
type forestKey struct {
	feature    int
	missingLow bool
}

func keyOf(d layers.Decision) forestKey { return forestKey{d.Feature, d.MissingLow} }

// forestKeys numbers the keys that decisions read, from 1. Key 0 is always 0, and is that of the leaves.
func forestKeys(op layers.Forest) map[forestKey]int {
	keys := map[forestKey]int{}
	for _, d := range op.Decisions {
		if key := keyOf(d); keys[key] == 0 {
			keys[key] = len(keys) + 1
		}
	}
	return keys
}

// keySources has twice the feature of each key, plus 1 if a NaN goes low.
func keySources(keys map[forestKey]int) []int {
	sources := make([]int, len(keys))
	for key, number := range keys {
		if sources[number-1] = 2 * key.feature; key.missingLow {
			sources[number-1]++
		}
	}
	return sources
}

func (machine) parseForest(l *layers.Layer, plan *targets.Plan) error {
	op := l.Op.(layers.Forest)
	if len(op.Trees) < 2 || len(op.Decisions) == 0 || op.Leaves.Shape[1] == 0 {
		return errors.New("it has too few trees or decisions to walk several at once")
	}
	keys := forestKeys(op)
	p := forestPlan{forestLeaves: leavesOf(op), Keys: len(keys) + 1, Walks: tensor.RowMajor(walks)}
	block := func(rows int) int {
		return max(min(keyBytes/p.Word.Bytes(p.Keys), mostBlock, rows)/walks*walks, min(rows, walks), 1)
	}
	if l.Outputs[0].Length(0) == nil {
		plan.Splits[0].Granule = walks
	}
	plan.Scratch = func(tile tensor.Shape) int { return p.Word.Bytes(block(tile[0]) * p.Keys) }
	plan.Pack = func() ([]targets.Packed, error) { return p.pack(op, keys), nil }
	plan.Params = func(c *targets.Call) any {
		p, rows := p, c.Y().Extent(0)
		p.Link, p.Block = c.Packed["nodes"].Format.(tensor.Type), block(rows.High())
		p.Together, p.Alone = rows.High() >= walks, !rows.Mod(walks).Is(0)
		return p
	}
	return nil
}

// forestNode leads to the node that lies step after it, or to the next one if its key is above the threshold.
// A leaf leads to itself, since no threshold is below key 0.
type forestNode struct {
	threshold uint64
	key, step int
}

// placeNodes lays the trees out with the two children of a decision side by side, and after their parents. It returns
// where each tree's root and each decision's children lie, and how many nodes there are.
func placeNodes(op layers.Forest) (roots, children []int, count int) {
	roots, children = make([]int, len(op.Trees)), make([]int, len(op.Decisions))
	treesFrom := map[int][]int{}
	for i, tree := range op.Trees {
		if tree.Root < 0 {
			roots[i], count = count, count+1
		} else {
			treesFrom[tree.Root] = append(treesFrom[tree.Root], i)
		}
	}
	for i := range slices.Backward(children) {
		for _, tree := range treesFrom[i] {
			roots[tree], count = count, count+1
		}
		children[i], count = count, count+2
	}
	return roots, children, count
}

// linkNodes returns the nodes of all trees, and where their roots lie.
func (p forestPlan) linkNodes(op layers.Forest, keys map[forestKey]int) (nodes []forestNode, roots []int) {
	roots, children, count := placeNodes(op)
	nodes = make([]forestNode, count)
	link := func(at, child int) {
		if child < 0 {
			nodes[at].threshold = p.leafWord(op, ^child)
			return
		}
		d := op.Decisions[child]
		nodes[at] = forestNode{orderedBits(op.Leaves.Type, d.Threshold), keys[keyOf(d)], children[child] - at}
	}
	for i, d := range op.Decisions {
		link(children[i], d.Low)
		link(children[i]+1, d.High)
	}
	for i, tree := range op.Trees {
		link(roots[i], tree.Root)
	}
	return nodes, roots
}

func (p forestPlan) pack(op layers.Forest, keys map[forestKey]int) []targets.Packed {
	nodes, roots := p.linkNodes(op, keys)
	link, isWide := tensor.Uint16, func(n forestNode) bool { return max(n.key, n.step) > math.MaxUint16 }
	if p.Word == tensor.Uint64 || slices.ContainsFunc(nodes, isWide) {
		link = tensor.Uint32
	}
	// A last group of trees is filled up with the last tree.
	for len(roots)%walks != 0 {
		roots = append(roots, roots[len(roots)-1])
	}
	return []targets.Packed{
		{Name: "nodes", Data: nodeWords(nodes, p.Word, link), Format: link},
		integers("roots", roots), integers("depths", usualDepths(op)), firstTargets(op),
		integers("sources", keySources(keys)), leafWeights(op),
	}
}

// nodeWords has each node as a threshold, and then its key and its step, in little-endian order.
func nodeWords(nodes []forestNode, word, link tensor.Type) *tensor.Tensor {
	each := 1 + 2*link.Bits()/word.Bits()
	words := tensor.New(word, tensor.Shape{len(nodes) * each})
	for i, node := range nodes {
		fields := []uint64{node.threshold, uint64(node.key), uint64(node.step)}
		if each == 2 {
			fields[1] |= fields[2] << link.Bits()
		}
		for j, bits := range fields[:each] {
			words.Set(i*each+j, tensor.Scalar{Type: word, Bits: bits})
		}
	}
	return words
}

// orderedBits is the key of a threshold. Only a NaN that goes low is at most a threshold that is NaN.
func orderedBits(t tensor.Type, threshold float64) uint64 {
	sign := uint64(1) << (t.Bits() - 1)
	switch bits := tensor.FloatScalar(t, threshold).Bits; {
	case math.IsNaN(threshold):
		return 0
	case threshold < 0:
		return ^bits & (sign - 1)
	default:
		return bits | sign
	}
}

// usualDepths has the mean depth of each tree's leaves, rounded up. Walks take that many steps before they ask
// whether all have arrived.
func usualDepths(op layers.Forest) []int {
	type subtree struct{ leaves, depth float64 }
	subtrees := make([]subtree, len(op.Decisions))
	of := func(child int) subtree {
		if child < 0 {
			return subtree{1, 0}
		}
		return subtrees[child]
	}
	for i, d := range op.Decisions {
		low, high := of(d.Low), of(d.High)
		leaves := low.leaves + high.leaves
		// Shared decisions can double the count at each level.
		subtrees[i] = subtree{min(leaves, 1e30), 1 + (low.leaves*low.depth+high.leaves*high.depth)/leaves}
	}
	const most = 16 // A long chain has a deep mean, though most rows leave it early.
	depths := make([]int, len(op.Trees))
	for i, tree := range op.Trees {
		depths[i] = min(int(math.Ceil(of(tree.Root).depth)), most)
	}
	return depths
}
