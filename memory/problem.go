package memory

// problem holds the blocks that occupy memory, in order of birth. Their lifetimes count sections instead of steps: a
// section is a largest set of blocks that are live together, so there are no more sections than blocks.
type problem struct {
	blocks   []Block
	sections int
}

// newProblem also returns the index in blocks of each of the problem's blocks.
func newProblem(blocks []Block) (p problem, indices []int) {
	position := make([]int, len(blocks))
	growing := false
	for _, e := range timeline(blocks) {
		if e.sign > 0 {
			b := blocks[e.block]
			b.Start, position[e.block], growing = p.sections, len(p.blocks), true
			p.blocks, indices = append(p.blocks, b), append(indices, e.block)
			continue
		}
		if growing {
			p.sections, growing = p.sections+1, false
		}
		p.blocks[position[e.block]].End = p.sections
	}
	return p, indices
}

// height is the size of the arena that the offsets need.
func (p problem) height(offsets []int) (top int) {
	for i, b := range p.blocks {
		top = max(top, offsets[i]+b.Size)
	}
	return top
}

// alignment is the largest that a block asks for.
func (p problem) alignment() (align int) {
	for _, b := range p.blocks {
		align = max(align, b.Align)
	}
	return align
}

// peak is the most bytes live in one section, with each size rounded up to a multiple of unit.
func (p problem) peak(unit int) (most int) {
	for _, load := range p.sum(func(b Block) int { return alignUp(b.Size, unit) }) {
		most = max(most, load)
	}
	return most
}

// overlaps bounds the number of pairs of blocks that are live together, from above and within a factor of two.
func (p problem) overlaps() (pairs int64) {
	live := p.sum(func(Block) int { return 1 })
	for _, b := range p.blocks {
		pairs += int64(live[b.Start] - 1)
	}
	return pairs
}

// sum adds up, for each section, the weights of its blocks.
func (p problem) sum(weight func(Block) int) []int {
	sums := make([]int, p.sections+1)
	for _, b := range p.blocks {
		sums[b.Start] += weight(b)
		sums[b.End] -= weight(b)
	}
	for t := range p.sections {
		sums[t+1] += sums[t]
	}
	return sums[:p.sections]
}
