package memory

import (
	"cmp"
	"slices"
)

// event is the birth or the death of a block.
type event struct {
	step, block int
	sign        int // +1 at birth, -1 at death
}

// timeline lists the events of the blocks that occupy memory, deaths before births at each step.
func timeline(blocks []Block) []event {
	events := make([]event, 0, 2*len(blocks))
	for i, b := range blocks {
		if b.occupies() {
			events = append(events, event{b.Start, i, +1}, event{b.End, i, -1})
		}
	}
	slices.SortFunc(events, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.step, b.step), a.sign-b.sign, a.block-b.block)
	})
	return events
}

// Peak returns the first step at which the most bytes are live, and the indices of the non-empty blocks live there.
func Peak(blocks []Block) (step int, live []int) {
	load, most := 0, 0
	for _, e := range timeline(blocks) {
		if load += e.sign * blocks[e.block].Size; load > most {
			most, step = load, e.step
		}
	}
	for i, b := range blocks {
		if b.occupies() && b.Start <= step && step < b.End {
			live = append(live, i)
		}
	}
	return step, live
}
