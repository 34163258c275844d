package memory

import "math/bits"

// patience is the number of dead ends after which the search restarts, unless it has gone deeper than before since.
const patience = 50

// search fills a skyline depth first. Each decision takes a block at the bottom of a valley and places it or, failing
// that, postpones it. A dead end jumps back to the last decision that touched its sections. An early mistake can
// still hide under a huge subtree, so the search restarts often, favouring the sections that overflowed before.
type search struct {
	skyline
	decisions []decision
	first     int // all sections before it are finished
	focus     int // the last urgent section
	scans     int // for an urgent section, since the last restart
	restarts  uint64
	blame     []int64 // by section: grows when it overflows, and fades with each restart
}

// decision is a choice that can be taken back.
type decision struct {
	block       int
	placed      bool     // or else postponed
	first, mark int      // search.first and the length of the trail, before it
	changed     interval // the sections that it affects
	reason      interval // the sections that rule out the other choice, and the block's own
}

func newSearch(p problem) *search {
	return &search{skyline: newSkyline(p), blame: make([]int64, p.sections)}
}

// fit looks for offsets within capacity until s.work reaches limit.
func (s *search) fit(capacity int, limit int64) bool {
	s.capacity = capacity
	s.retreat(0)
	s.scans = 0
	for s.work < limit {
		if s.dive(limit) {
			return true
		}
		s.restart()
	}
	return false
}

// restart takes back the last window of sections, and twice as many half as often, so that one hard spot in a
// long problem does not cost all that came before it. A short problem always starts afresh.
func (s *search) restart() {
	s.restarts++
	s.scans = 0
	end := min(s.first+window, s.sections)
	s.retreat(s.first - window<<min(bits.TrailingZeros64(s.restarts), 16))
	for t := s.first; t < end; t++ {
		s.blame[t] = s.blame[t] * 9 / 10
	}
	s.work += int64(end - s.first)
}

// retreat takes back every decision made since the sections before the given one were finished.
func (s *search) retreat(section int) {
	for len(s.decisions) > 0 && s.decisions[len(s.decisions)-1].first >= section {
		s.pop()
	}
}

func (s *search) pop() decision {
	d := s.decisions[len(s.decisions)-1]
	s.decisions, s.first = s.decisions[:len(s.decisions)-1], d.first
	s.undo(d.mark)
	return d
}

// dive decides until all is placed or until patience or work runs out.
func (s *search) dive(limit int64) bool {
	for deepest, deadEnds := 0, 0; ; {
		for s.first < s.sections && s.floor[s.first] == done {
			s.first++
		}
		if s.first == s.sections {
			return true
		}
		if len(s.decisions) > deepest {
			deepest, deadEnds = len(s.decisions), 0
		}
		if deadEnds > patience || s.work >= limit {
			return false
		}
		i := s.choose()
		conflict, ok := s.decide(i, s.placeable(i), s.blocks[i].life())
		for ; !ok; deadEnds++ {
			if conflict, ok = s.backjump(conflict); !ok && len(s.decisions) == 0 {
				return false
			}
		}
	}
}

// decide places or postpones block i. If that leads to a dead end, it returns the sections that show it.
func (s *search) decide(i int, place bool, reason interval) (conflict interval, ok bool) {
	d := decision{block: i, placed: place, first: s.first, mark: len(s.trail), reason: reason}
	if place {
		d.changed, ok = s.place(i), true
	} else {
		d.changed, ok = s.blocks[i].life(), s.postpone(i)
	}
	s.decisions = append(s.decisions, d)
	if !ok {
		return reason, false
	}
	t := s.settle(d.changed)
	if t >= 0 {
		s.blame[t] += blameUnit
	}
	return interval{t, t + 1}, t < 0
}

// backjump takes decisions back as far as the last placement that bears on the conflict, and postpones that block.
func (s *search) backjump(conflict interval) (next interval, ok bool) {
	for len(s.decisions) > 0 {
		if d := s.pop(); d.changed.meets(conflict) {
			if conflict = conflict.join(d.reason); d.placed {
				return s.decide(d.block, false, conflict)
			}
		}
	}
	return conflict, false
}
