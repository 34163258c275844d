package memory

import (
	"cmp"
	"fmt"
	"slices"
)

// Check proves that every block is well formed, aligned and within l.Size, and that no two blocks that are live at the
// same step share a byte. It takes O(n log n) time and shares no code with the planner.
func Check(blocks []Block, l Layout) error {
	if len(l.Offsets) != len(blocks) {
		return fmt.Errorf("layout has %d offsets for %d blocks", len(l.Offsets), len(blocks))
	}
	var used []int
	for i, b := range blocks {
		switch offset := l.Offsets[i]; {
		case b.Size < 0 || b.End < b.Start || b.Align < 0 || b.Align&(b.Align-1) != 0:
			return fmt.Errorf("block %d is malformed: %+v", i, b)
		case offset < 0 || offset > l.Size || b.Size > l.Size-offset:
			return fmt.Errorf("block %d (%d bytes at %d) lies outside the arena of %d bytes", i, b.Size, offset, l.Size)
		case b.Align > 1 && offset%b.Align != 0:
			return fmt.Errorf("block %d at %d is not aligned to %d", i, offset, b.Align)
		case b.Size > 0 && b.Start < b.End:
			used = append(used, i)
		}
	}
	return checkCollisions(blocks, l.Offsets, used)
}

// checkCollisions sweeps over the steps. The live blocks that meet bytes [lo, hi) are those that begin below hi, less
// those that end at or below lo.
func checkCollisions(blocks []Block, offsets, used []int) error {
	births, deaths := slices.Clone(used), slices.Clone(used)
	slices.SortStableFunc(births, func(a, b int) int { return cmp.Compare(blocks[a].Start, blocks[b].Start) })
	slices.SortFunc(deaths, func(a, b int) int { return cmp.Compare(blocks[a].End, blocks[b].End) })
	var edges []int
	for _, i := range used {
		edges = append(edges, offsets[i], offsets[i]+blocks[i].Size)
	}
	slices.Sort(edges)
	ranks := func(i int) (lo, hi int) {
		lo, _ = slices.BinarySearch(edges, offsets[i])
		hi, _ = slices.BinarySearch(edges, offsets[i]+blocks[i].Size)
		return lo, hi
	}
	begins, ends := make(counter, len(edges)), make(counter, len(edges))
	for n, i := range births {
		for ; blocks[deaths[0]].End <= blocks[i].Start; deaths = deaths[1:] {
			lo, hi := ranks(deaths[0])
			begins.add(lo, -1)
			ends.add(hi, -1)
		}
		lo, hi := ranks(i)
		if begins.below(hi) != ends.below(lo+1) {
			j := births[slices.IndexFunc(births[:n], func(j int) bool {
				otherLo, otherHi := ranks(j)
				return blocks[j].End > blocks[i].Start && otherLo < hi && lo < otherHi
			})]
			return fmt.Errorf("blocks %d and %d collide at step %d, byte %d",
				min(i, j), max(i, j), blocks[i].Start, max(offsets[i], offsets[j]))
		}
		begins.add(lo, 1)
		ends.add(hi, 1)
	}
	return nil
}

// counter is a Fenwick tree of counts by rank.
type counter []int

func (c counter) add(rank, n int) {
	for ; rank < len(c); rank |= rank + 1 {
		c[rank] += n
	}
}

// below sums the counts of the ranks less than rank.
func (c counter) below(rank int) (n int) {
	for ; rank > 0; rank &= rank - 1 {
		n += c[rank-1]
	}
	return n
}
