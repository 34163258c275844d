package tiling

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tiling/schedule"
)

// keepResident moves into the scratchpad those tensors that leave room for the tiles of every layer that runs while
// they live, the short-lived first. They lie at its start, so each work gets a floor above which its tiles lie.
func (s *scheduler) keepResident(p *schedule.Program) {
	if s.Cut != nil {
		return // What lies outside a box must keep the arena's bytes, by which stray writes are seen.
	}
	// Each call is given a pointer to an empty buffer, whose lifetime tells when it runs.
	markers, barred := map[*schedule.Buffer]*work{}, portBuffers(slices.Concat(p.Inputs, p.Outputs))
	schedule.Walk(p.Body, func(step schedule.Step) {
		if call, ok := step.(*schedule.Call); ok {
			marker := schedule.Ref{Buffer: &schedule.Buffer{}}
			call.Pointers = slices.DeleteFunc(call.Pointers, func(p schedule.Pointer) bool { return p.Scratch })
			call.Pointers, markers[marker.Buffer] = append(call.Pointers, schedule.Pointer{Ref: marker}), s.works[call]
			if !s.works[call].match.Plan.InRAM {
				return
			}
		}
		refs, _ := schedule.Parts(step)
		for _, ref := range refs {
			barred[ref.Buffer] = true
		}
	})
	var moments, candidates, residents []schedule.Lifetime
	for _, l := range p.Lifetimes() {
		switch b := l.Buffer; {
		case markers[b] != nil:
			moments = append(moments, l)
		case b.Memory == schedule.RAM && !b.State && !barred[b] && b.Bytes > 0 && b.Bytes <= int(s.Scratchpad.Size):
			candidates = append(candidates, l)
		}
	}
	slices.SortStableFunc(
		candidates,
		func(a, b schedule.Lifetime) int { return cmp.Compare(a.End-a.Start, b.End-b.Start) },
	)
	byStart := func(l schedule.Lifetime, start int) int { return cmp.Compare(l.Start, start) }
	for _, c := range candidates {
		first, _ := slices.BinarySearchFunc(moments, c.Start, byStart)
		end, _ := slices.BinarySearchFunc(moments, c.End, byStart)
		offset := lowestGap(c, residents)
		top := offset + symbolic.RoundUp(c.Buffer.Bytes, scratchAlign)
		c.Buffer.Memory = s.Scratchpad.Name
		if slices.ContainsFunc(moments[first:end], func(m schedule.Lifetime) bool {
			w := markers[m.Buffer]
			return max(w.floor, top)+w.comfort() > int(s.Scratchpad.Size)
		}) {
			c.Buffer.Memory = schedule.RAM
			continue
		}
		c.Buffer.Offset = offset
		at, _ := slices.BinarySearchFunc(
			residents,
			offset,
			func(l schedule.Lifetime, offset int) int { return l.Buffer.Offset - offset },
		)
		residents = slices.Insert(residents, at, c)
		for _, m := range moments[first:end] {
			markers[m.Buffer].floor = max(markers[m.Buffer].floor, top)
		}
	}
}

func portBuffers(ports []schedule.Port) map[*schedule.Buffer]bool {
	buffers := map[*schedule.Buffer]bool{}
	for _, port := range ports {
		buffers[port.Buffer] = true
		for _, length := range port.Lengths {
			if length != nil {
				buffers[length.Buffer] = true
			}
		}
	}
	return buffers
}

// lowestGap is the first offset at which a buffer meets none of the others, which are sorted by offset.
func lowestGap(l schedule.Lifetime, others []schedule.Lifetime) int {
	offset := 0
	for _, other := range others {
		if other.Start < l.End && l.Start < other.End && other.Buffer.Offset < offset+l.Buffer.Bytes {
			offset = max(offset, other.Buffer.Offset+symbolic.RoundUp(other.Buffer.Bytes, scratchAlign))
		}
	}
	return offset
}

// comfort is the bytes of scratchpad that the work should be left, so that its tiles do not become tiny.
func (w *work) comfort() int {
	least, whole, size := w.leastTile(), w.out.bounds(), int(w.Scratchpad.Size)
	need := w.need(least)
	if need > size || w.match.Plan.InRAM {
		return w.match.Plan.Overread // it runs outside
	}
	others := (w.worthwhileCores(whole) - 1) * symbolic.RoundUp(w.scratch(least), scratchAlign)
	return min(w.need(whole), max(2*need, size/3)) + others
}
