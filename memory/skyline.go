package memory

import "math"

// done is the low of a placed block, and the floor of a section that has no block left to place.
const done = math.MaxInt / 2

// skyline is a layout that is being built from the bottom up: a block goes above all its placed neighbours. Every
// layout can be lowered to one that is built so.
type skyline struct {
	problem
	capacity int
	work     int64

	neighbours [][]int32 // by block: the blocks that are live with it
	offset     []int     // by block, once placed
	support    []int     // by block: the top of its highest placed neighbour
	low        []int     // by block: the least offset still open to it; above support if it must wait for a neighbour

	members [][]int32 // by section: its blocks
	floor   []int     // by section: the least low of its blocks
	load    []int     // by section: the bytes still to place

	trail []change
}

// change records an overwritten value, for undo.
type change struct {
	at  *int
	old int
}

// interval is the sections [from, to).
type interval struct{ from, to int }

func (b Block) life() interval              { return interval{b.Start, b.End} }
func (a interval) meets(b interval) bool    { return a.from < b.to && b.from < a.to }
func (a interval) join(b interval) interval { return interval{min(a.from, b.from), max(a.to, b.to)} }

func newSkyline(p problem) skyline {
	n := len(p.blocks)
	s := skyline{
		problem:    p,
		neighbours: make([][]int32, n), offset: make([]int, n), support: make([]int, n), low: make([]int, n),
		members: make([][]int32, p.sections), floor: make([]int, p.sections), load: make([]int, p.sections),
	}
	for i, b := range p.blocks {
		for _, j := range s.members[b.Start] {
			s.neighbours[i], s.neighbours[j] = append(s.neighbours[i], j), append(s.neighbours[j], int32(i))
		}
		for t := b.Start; t < b.End; t++ {
			s.members[t] = append(s.members[t], int32(i))
			s.load[t] += b.Size
		}
	}
	return s
}

func (s *skyline) set(at *int, value int) {
	s.trail = append(s.trail, change{at, *at})
	*at = value
}

// undo goes back to when the trail had the given length.
func (s *skyline) undo(length int) {
	s.work += int64(len(s.trail) - length)
	for i := len(s.trail) - 1; i >= length; i-- {
		*s.trail[i].at = s.trail[i].old
	}
	s.trail = s.trail[:length]
}

// placeable reports whether block i may go on its support, and fits there.
func (s *skyline) placeable(i int) bool {
	return s.low[i] == s.support[i] && alignUp(s.low[i], s.blocks[i].Align)+s.blocks[i].Size <= s.capacity
}

// place puts block i on its support. It returns the lifetimes of the blocks whose low has changed.
func (s *skyline) place(i int) (changed interval) {
	b := s.blocks[i]
	s.offset[i] = alignUp(s.support[i], b.Align)
	top := s.offset[i] + b.Size
	s.set(&s.low[i], done)
	for t := b.Start; t < b.End; t++ {
		s.set(&s.load[t], s.load[t]-b.Size)
	}
	changed = b.life()
	s.work += int64(len(s.neighbours[i]))
	for _, j := range s.neighbours[i] {
		if s.low[j] != done && s.support[j] < top {
			s.set(&s.support[j], top)
		}
		if s.low[j] < top {
			s.set(&s.low[j], top)
			changed = changed.join(s.blocks[j].life())
		}
	}
	return changed
}

// postpone makes block i wait for some unplaced neighbour to go under it, and reports whether there is room for that.
func (s *skyline) postpone(i int) bool {
	low := done
	s.work += int64(len(s.neighbours[i]))
	for _, j := range s.neighbours[i] {
		low = min(low, s.low[j]+s.blocks[j].Size)
	}
	s.set(&s.low[i], low)
	return low+s.blocks[i].Size <= s.capacity
}

// settle brings the floors of the changed sections up to date. It returns one whose load no longer fits, or -1.
func (s *skyline) settle(changed interval) (overfull int) {
	s.work += int64(changed.to - changed.from)
	for t := changed.from; t < changed.to; t++ {
		old, floor := s.floor[t], done
		for _, j := range s.members[t] {
			s.work++
			if floor = min(floor, s.low[j]); floor == old {
				break
			}
		}
		if floor != old {
			s.set(&s.floor[t], floor)
			if floor != done && floor+s.load[t] > s.capacity {
				return t
			}
		}
	}
	return -1
}
