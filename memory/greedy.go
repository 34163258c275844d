package memory

import (
	"cmp"
	"slices"
)

// greedy returns the lowest of a few first-fit layouts, or the first of them that is within goal.
func (p problem) greedy(goal int) (best []int) {
	largest := func(i int) int { return -p.blocks[i].Size }
	longest := func(i int) int { return p.blocks[i].Start - p.blocks[i].End }
	earliest := func(i int) int { return p.blocks[i].Start }
	for _, keys := range [][2]func(int) int{{largest, earliest}, {longest, largest}, {earliest, longest}} {
		if offsets := p.firstFit(keys[0], keys[1]); best == nil || p.height(offsets) < p.height(best) {
			best = offsets
		}
		if p.height(best) <= goal {
			break
		}
	}
	return best
}

// firstFit gives each block the lowest free offset, in ascending order of key and then of tieBreak.
func (p problem) firstFit(key, tieBreak func(block int) int) []int {
	order := make([]int, len(p.blocks))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(key(a), key(b)), cmp.Compare(tieBreak(a), tieBreak(b)), a-b)
	})
	offsets, taken := make([]int, len(order)), newOccupancy(p.sections)
	for _, i := range order {
		offsets[i] = taken.place(p.blocks[i])
	}
	return offsets
}
