package memory

import "math/rand/v2"

const (
	// blameUnit is the blame for one overflow, large enough to fade smoothly in integers.
	blameUnit = 16
	// window is the number of sections, from the first unfinished one, that compete to be the most urgent. It keeps
	// the cost of a decision from growing with the problem.
	window = 2048
	// Only one scan in widePeriod covers the window; the others stay within nearby sections of the last result.
	widePeriod = 16
	nearby     = 32
)

// choose picks the block to decide next: the best at the floor of the most urgent section or, if something could
// still go under that block, the best at the floor of the lowest section in its life, and so on down.
func (s *search) choose() int {
	for t := s.urgentSection(); ; {
		i, floor := s.bestBlock(t), s.floor[t]
		b := s.blocks[i]
		s.work += int64(b.End - b.Start)
		for u := b.Start; u < b.End; u++ {
			if s.floor[u] < s.floor[t] {
				t = u
			}
		}
		if s.floor[t] == floor {
			return i
		}
	}
}

// urgentSection finds the section with the most bytes still to place, weighted by its blame. It looks no further than
// the next finished section, since what lies beyond is a problem apart.
func (s *search) urgentSection() int {
	from, to := s.first, s.first+window
	if s.scans%widePeriod != 0 && s.floor[s.focus] != done {
		from, to = s.focus, s.focus+nearby
		for from > max(s.first, s.focus-nearby) && s.floor[from-1] != done {
			from--
		}
	}
	s.scans++
	margin := 1 + s.capacity/50 // lets blame tell full sections apart
	bestRoom, bestBlame := int64(1), int64(0)
	for t := from; t < min(to, s.sections) && s.floor[t] != done; t++ {
		s.work++
		room, blame := int64(s.capacity-s.load[t]+margin), blameUnit+s.blame[t]
		if room*bestBlame < bestRoom*blame {
			s.focus, bestRoom, bestBlame = t, room, blame
		}
	}
	return s.focus
}

// bestBlock picks among the blocks at the floor of section t. One that must be postponed leaves no choice, so it
// comes first.
func (s *search) bestBlock(t int) (best int) {
	bestRank := uint64(0)
	s.work += int64(len(s.members[t]))
	for _, j := range s.members[t] {
		if s.low[j] != s.floor[t] {
			continue
		}
		if s.support[j] != s.low[j] {
			return int(j)
		}
		if rank := s.rank(int(j)); rank >= bestRank {
			best, bestRank = int(j), rank
		}
	}
	return best
}

// rank favours long, bulky or large blocks, by turns and with noise that changes at each restart, and blocks that end
// flush with a wall of their valley.
func (s *search) rank(i int) uint64 {
	b := s.blocks[i]
	length, size := uint64(b.End-b.Start), 1+uint64(b.Size)<<16/uint64(s.capacity)
	noise := rand.NewPCG(s.restarts, uint64(i)).Uint64() % 64
	rank := [...]uint64{length, length * size, size}[s.restarts%3] * (200 + noise)
	for _, wall := range [...]int{b.Start - 1, b.End} {
		if wall < 0 || wall == s.sections || s.floor[wall] > s.low[i] {
			rank *= 3
		}
	}
	return rank
}
