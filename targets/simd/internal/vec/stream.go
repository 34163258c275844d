package vec

import "github.com/smelt/smelt/symbolic"

// LineBytes is the size of a cache line.
const LineBytes = 64

// Stream prefetches weights a little on each round of a loop; see the template "stream".
type Stream struct {
	// Prefetches are offsets from the variable `ahead`, which then moves by Advance bytes.
	Prefetches []int
	Advance    int
}

// NewStream spreads some bytes evenly over some rounds.
func NewStream(bytes, rounds int) Stream {
	s := Stream{Advance: symbolic.CeilDiv(bytes, rounds)}
	for offset := 0; offset < s.Advance; offset += LineBytes {
		s.Prefetches = append(s.Prefetches, offset)
	}
	return s
}

// Rounds is the most times that the body of loops from 0 runs.
func (n Nest) Rounds() int {
	rounds := 1
	for _, l := range n {
		if l.Counter != "" {
			rounds *= symbolic.CeilDiv(l.To.High(), l.Step)
		}
	}
	return rounds
}
