package simd

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// A sweep takes many rows through all decisions of a tree, a byte for each row. A feature first becomes its rank among
// the thresholds that it meets, which decides exactly as the feature does. Each plane of bytes has 256 of those ranks.
//
// The leaves are numbered from the lowest path on, and a row's byte is the first leaf that it may still reach. In
// preorder, a row is at a decision if that byte is the decision's first leaf.
const (
	sweptVectors    = 4
	sweptTrees      = 4
	planeThresholds = 255
	mostLeaves      = 256
)

// sweepPlan is what forest_sweeps.c.tmpl sees.
type sweepPlan struct {
	forestLeaves
	// Keys counts the features that are ranked, and Block the rows that are swept at once.
	Keys, Block int
	// Trees is how many are swept before their leaves are combined.
	Trees int
}

// ranking has the thresholds of each key in rising order, with its first plane.
type ranking struct {
	keys       map[forestKey]int
	thresholds [][]uint64
	planes     []int
}

func rankThresholds(op layers.Forest) ranking {
	r := ranking{keys: forestKeys(op), planes: []int{0}}
	r.thresholds = make([][]uint64, len(r.keys))
	for _, d := range op.Decisions {
		key := r.keys[keyOf(d)] - 1
		r.thresholds[key] = append(r.thresholds[key], orderedBits(op.Leaves.Type, d.Threshold))
	}
	for key, all := range r.thresholds {
		slices.Sort(all)
		r.thresholds[key] = slices.Compact(all)
		r.planes = append(r.planes, r.planes[key]+symbolic.CeilDiv(len(r.thresholds[key]), planeThresholds))
	}
	return r
}

// leafCounts has the leaves below each decision, or mostLeaves+1 if there are more.
type leafCounts []int

func countLeaves(op layers.Forest) leafCounts {
	counts := make(leafCounts, len(op.Decisions))
	for i, d := range op.Decisions {
		counts[i] = min(counts.below(d.Low)+counts.below(d.High), mostLeaves+1)
	}
	return counts
}

func (counts leafCounts) below(child int) int {
	if child < 0 {
		return 1
	}
	return counts[child]
}

func (m machine) parseForestSweeps(l *layers.Layer, plan *targets.Plan) error {
	op, rows := l.Op.(layers.Forest), l.Outputs[0].Shape[0]
	p := sweepPlan{forestLeaves: leavesOf(op), Block: sweptVectors * 4 * m.Lanes, Trees: sweptTrees}
	counts := countLeaves(op)
	switch {
	case rows < p.Block/2 || l.Outputs[0].IsDynamic() || len(op.Decisions) == 0 || op.Leaves.Shape[1] == 0:
		return errors.New("it may have too few rows, or has no decisions")
	case slices.Max(counts) > mostLeaves:
		return errors.New("a tree has more than 256 leaves")
	}
	r := rankThresholds(op)
	if !m.sweepsPay(op, r, counts, float64(symbolic.RoundUp(rows, p.Block))/float64(rows)) {
		return errors.New("walking down the trees seems faster")
	}
	p.Keys, plan.Splits[0].Granule = len(r.keys), p.Block
	plan.Scratch = func(tensor.Shape) int { return (r.planes[p.Keys]+p.Trees)*p.Block + 4*m.Lanes }
	plan.Pack = func() ([]targets.Packed, error) { return p.pack(op, r, counts), nil }
	plan.Params = func(*targets.Call) any { return p }
	return nil
}

// sweepsPay compares estimates of the cycles for one row. waste is the rows of whole blocks over those that there are.
func (m machine) sweepsPay(op layers.Forest, r ranking, counts leafCounts, waste float64) bool {
	const perWalkStep, perVector, perSearchStep, perPlane = 2.3, 1.5, 1.2, 1.0
	walking, sweeping := 0.0, perPlane*float64(r.planes[len(r.keys)])
	for _, depth := range usualDepths(op) {
		walking += perWalkStep * float64(depth)
	}
	for _, tree := range op.Trees {
		sweeping += perVector * float64(counts.below(tree.Root)) / float64(4*m.Lanes)
	}
	for _, thresholds := range r.thresholds {
		sweeping += perSearchStep * float64(bits.Len(uint(len(thresholds))))
	}
	return sweeping*waste < walking
}

func (p sweepPlan) pack(op layers.Forest, r ranking, counts leafCounts) []targets.Packed {
	var decisions, firstLeaves []int
	var leaves []uint64
	// Each byte is repeated, so that it is loaded into all lanes as a word.
	repeated := func(a int) int { return int(int32(uint32(uint8(a)) * 0x01010101)) }
	var visit func(child, first int)
	visit = func(child, first int) {
		if child < 0 {
			leaves = append(leaves, p.leafWord(op, ^child))
			return
		}
		d := op.Decisions[child]
		key := r.keys[keyOf(d)] - 1
		rank, _ := slices.BinarySearch(r.thresholds[key], orderedBits(op.Leaves.Type, d.Threshold))
		decisions = append(decisions, (r.planes[key]+rank/planeThresholds)*p.Block, repeated(rank%planeThresholds-128),
			repeated(first), repeated(counts.below(d.Low)))
		visit(d.Low, first)
		visit(d.High, first+counts.below(d.Low))
	}
	for _, tree := range op.Trees {
		firstLeaves = append(firstLeaves, len(leaves))
		visit(tree.Root, 0)
	}

	// A search halves a table whose length is a power of two, and never reads its last entry.
	var sorted []uint64
	searches := []int{0}
	for _, thresholds := range r.thresholds {
		fill := slices.Repeat([]uint64{1<<p.Word.Bits() - 1}, 1<<bits.Len(uint(len(thresholds)))-len(thresholds))
		sorted = append(append(sorted, thresholds...), fill...)
		searches = append(searches, len(sorted))
	}
	return []targets.Packed{
		integers("decisions", decisions), integers("first_leaves", append(firstLeaves, len(leaves))),
		firstTargets(op), integers("sources", keySources(r.keys)), integers("searches", searches),
		integers("first_planes", r.planes), p.words("thresholds", sorted), p.words("ends", leaves), leafWeights(op),
	}
}

func (p sweepPlan) words(name string, values []uint64) targets.Packed {
	data := tensor.New(p.Word, tensor.Shape{len(values)})
	for i, word := range values {
		data.Set(i, tensor.Scalar{Type: p.Word, Bits: word})
	}
	return targets.Packed{Name: name, Data: data}
}
