package memory

import "slices"

const (
	// Work is counted in visits to a block or a section, of a few nanoseconds each. At an effort of 1 the search gets
	// workPerBlock for each of the first fullWorkBlocks blocks, and a tenth of that for the rest.
	workPerBlock   = 100_000
	fullWorkBlocks = 1000
	maxEffort      = 1 << 20
	// maxOverlaps bounds the search's memory, which grows with the number of pairs of blocks that are live together.
	maxOverlaps = 3_000_000
)

// Plan lays the blocks out: greedily, and then by search if that misses the lower bound by more than alignment
// explains. The same arguments give the same layout on every machine. A block with no bytes or no steps lies at 0.
func Plan(blocks []Block, o Options) Layout {
	p, indices := newProblem(blocks)
	l := Layout{Offsets: make([]int, len(blocks)), LowerBound: p.peak(1)}
	for n, offset := range p.solve(l.LowerBound, o) {
		l.Offsets[indices[n]] = offset
	}
	for i, b := range blocks {
		l.Size = max(l.Size, l.Offsets[i]+b.Size)
	}
	return l
}

func (p problem) solve(lowerBound int, o Options) (offsets []int) {
	// Padding often puts the bound out of reach, so the goal allows for it, up to 1%.
	padded := p.peak(p.alignment())
	goal := min(padded, lowerBound+lowerBound/100)
	if o.Capacity >= lowerBound {
		goal = o.Capacity
	}
	offsets = p.greedy(goal)
	height := p.height(offsets)
	if height <= goal || p.overlaps() > maxOverlaps {
		return offsets
	}
	n := min(len(p.blocks), fullWorkBlocks)
	budget := workPerBlock * int64(n+(len(p.blocks)-n)/10) * int64(min(max(o.Effort, 1), maxEffort))
	if height <= padded && goal != o.Capacity {
		budget /= 32 // only padding is left to win
	}
	return p.improve(offsets, goal, budget)
}

// improve searches for offsets lower than best. Each round tries the goal and then bisects between it and the best
// height so far, with twice the work of the round before, so that no size out of reach uses up the budget.
func (p problem) improve(best []int, goal int, budget int64) []int {
	s, height := newSearch(p), p.height(best)
	onePass := 2000*int64(len(p.blocks)) + 50*p.overlaps() // roughly; a smaller share could never succeed
	for share := max(budget/32, min(onePass, budget/2)); ; share *= 2 {
		for low, target := goal, goal; ; target = (low + height) / 2 {
			if height <= goal || s.work >= budget {
				return best
			}
			if s.fit(target, min(s.work+share, budget)) {
				best = slices.Clone(s.offset)
				height = p.height(best)
			} else {
				low = target + 1
			}
			if height-low <= goal/200 {
				break
			}
		}
	}
}
