package deployer

import (
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tiling/schedule"
)

// shifter moves the buffers of a pool that has been placed, within the same bytes.
type shifter struct {
	pool
	// Buffers lie from start to end, and may be read up to reach.
	start, end, reach int
	// settled buffers stay where they are.
	settled map[*schedule.Buffer]bool
}

// spareMoves gives the two ends of a Move the same address where there is room, so that it copies nothing.
func (p pool) spareMoves(steps []schedule.Step, start, end int) {
	s := shifter{p, start, end, p.end(), map[*schedule.Buffer]bool{}}
	var moves []*schedule.Move
	for _, step := range steps {
		if move, ok := step.(*schedule.Move); ok && move.From.Offset.IsConst() && move.To.Offset.IsConst() {
			moves = append(moves, move)
		}
	}
	// Each takes a few passes over the pool, so only the longest are tried.
	const mostMoves = 64
	slices.SortStableFunc(moves, func(a, b *schedule.Move) int { return b.Bytes - a.Bytes })
	for _, move := range moves[:min(len(moves), mostMoves)] {
		from, to := move.From.Buffer, move.To.Buffer
		distance := to.Offset + move.To.Type.Bytes(move.To.Offset.High()) -
			from.Offset - move.From.Type.Bytes(move.From.Offset.High())
		if distance == 0 || s.shift(from, distance, to) || s.shift(to, -distance, from) {
			s.settled[from], s.settled[to] = true, true
		}
	}
}

// shift moves a buffer, and finds other places for those in its way, except for its partner. If it fails, nothing changes.
func (s shifter) shift(b *schedule.Buffer, distance int, partner *schedule.Buffer) bool {
	const mostEvicted = 4
	i := slices.IndexFunc(s.pool, func(l schedule.Lifetime) bool { return l.Buffer == b })
	if i < 0 || s.settled[b] || partner.Memory != schedule.RAM || !s.holds(b, b.Offset+distance) {
		return false
	}
	old := map[*schedule.Buffer]int{b: b.Offset}
	b.Offset += distance
	evicted := slices.DeleteFunc(s.contemporaries(s.pool[i]), func(l schedule.Lifetime) bool {
		return !overlaps(l.Buffer, b.Offset, b.Bytes)
	})
	if len(evicted) <= mostEvicted && !slices.ContainsFunc(evicted, func(l schedule.Lifetime) bool {
		old[l.Buffer] = l.Buffer.Offset
		return l.Buffer == partner || s.settled[l.Buffer] || !s.rehouse(l)
	}) {
		return true
	}
	for b, offset := range old {
		b.Offset = offset
	}
	return false
}

// rehouse gives a buffer the lowest place that is free.
func (s shifter) rehouse(l schedule.Lifetime) bool {
	others, b, offset := s.contemporaries(l), l.Buffer, s.start
	slices.SortFunc(others, func(x, y schedule.Lifetime) int { return x.Buffer.Offset - y.Buffer.Offset })
	for _, other := range others {
		if align := max(b.Align, 1); overlaps(other.Buffer, offset, b.Bytes) {
			offset = symbolic.RoundUp(other.Buffer.Offset+other.Buffer.Bytes, align)
		}
	}
	b.Offset = offset
	return s.holds(b, offset)
}

func (s shifter) holds(b *schedule.Buffer, offset int) bool {
	return offset >= s.start && offset%max(b.Align, 1) == 0 && offset+b.Bytes <= min(s.end, s.reach-b.Overread)
}

func (s shifter) contemporaries(l schedule.Lifetime) []schedule.Lifetime {
	return slices.DeleteFunc(slices.Clone(s.pool), func(other schedule.Lifetime) bool {
		return other.Buffer == l.Buffer || other.End <= l.Start || l.End <= other.Start
	})
}

func overlaps(b *schedule.Buffer, offset, bytes int) bool {
	return b.Offset < offset+bytes && offset < b.Offset+b.Bytes
}
