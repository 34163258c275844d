package tiling

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/schedule"
)

// An outer memory is one that only its own DMA reaches. A work that has operands there is tiled twice: its box goes
// through ram in large tiles, each of which is a work of its own for the scratchpad and the cores.

// homeOf returns the memory for constants or the external one, if a buffer lies there, or else the zero Memory.
func (s *scheduler) homeOf(b *schedule.Buffer) targets.Memory {
	if b.Data != nil {
		return s.target.MemoryFor(targets.ForConstants)
	} else if external := s.target.MemoryFor(targets.External); b.Memory == external.Name {
		return external
	}
	return targets.Memory{}
}

// isOuter reports whether a buffer must be copied to ram before anything else can read it.
func (s *scheduler) isOuter(b *schedule.Buffer) bool { return s.homeOf(b).Staged }

// dmaOf returns the memory whose DMA copies an operand at the work's level.
func (w *work) dmaOf(o *operand) targets.Memory {
	if w.outer {
		return w.homeOf(o.first.Buffer)
	}
	return w.Scratchpad
}

// outerWork returns the work as it goes through ram, or nil if it has nothing to take through there.
func (w *work) outerWork() *work {
	outer := *w
	outer.outer = true
	if !slices.ContainsFunc(w.operands, func(o operand) bool { return outer.isStaged(&o) }) {
		return nil
	}
	return &outer
}

// throughRAM computes the box in the largest tiles for which ram has room.
func (w *work) throughRAM(trips int, tiling *schedule.Tiling) ([]schedule.Step, error) {
	p := w.newPipeline(w.stage(max(w.spare, w.need(w.leastTile()))), 0, tiling)
	in, out := p.traffic()
	tiling.OuterTiles, tiling.OuterBytes = tiling.OuterTiles+trips*p.size(), tiling.OuterBytes+trips*(in+out)
	trips *= p.size()
	p.each = func(operands []operand, cell box) ([]schedule.Step, error) {
		inner := *w
		inner.outer, inner.operands, inner.out = false, operands, cell
		defer func() { trips = 0 }() // Shorter tiles that get steps of their own have been counted.
		return inner.distribute(trips, tiling)
	}
	steps, err := p.steps()
	tiling.ConstantBytes = p.constantBytes()
	return steps, err
}

// shareRAM moves tensors to the external memory until those that stay leave room for the tiles of every layer, and tells
// each work how much that is.
func (s *scheduler) shareRAM(p *schedule.Program) error {
	pinned, err := s.pinnedInRAM(p)
	if err != nil {
		return err
	}
	size, external := cmp.Or(s.RAM, math.MaxInt32-1), s.target.MemoryFor(targets.External).Name
	s.sweep(p, func(w *work, live []*schedule.Buffer) {
		for external != "" {
			lack := bytesInRAM(live) + w.comfortInRAM(size) - size
			movable := slices.DeleteFunc(slices.Clone(live), func(b *schedule.Buffer) bool {
				return pinned[b] || b.Memory != schedule.RAM
			})
			if lack <= 0 || len(movable) == 0 {
				return
			}
			schedule.ToSpill(movable, lack).Memory = external
		}
	})
	s.sweep(p, func(w *work, live []*schedule.Buffer) { w.spare = size - bytesInRAM(live) })
	return nil
}

// pinnedInRAM finds the buffers that a core or the caller touches directly, and those that DMA cannot cut.
func (s *scheduler) pinnedInRAM(p *schedule.Program) (pinned map[*schedule.Buffer]bool, err error) {
	pinned = portBuffers(slices.Concat(p.Inputs, p.Outputs))
	schedule.Walk(p.Body, func(step schedule.Step) {
		refs, _ := schedule.Parts(step)
		_, isCall := step.(*schedule.Call)
		move, isMove := step.(*schedule.Move)
		if isMove && move.To.Buffer.Source != nil {
			return
		} else if isMove {
			refs = append(refs, move.To)
		}
		for _, ref := range refs {
			b := ref.Buffer
			pinned[b] = pinned[b] || !isCall || b.State || ref.Type.IsValid() && ref.Type.Bits() < 8
			if !isCall && s.isOuter(b) {
				err = errors.New("a branch or a loop reads a constant, which no core reaches in a staged memory; " +
					"export the model with its constants folded")
			}
		}
	})
	return pinned, err
}

// sweep visits each work with the buffers that are live while it runs, but for its scratch.
func (s *scheduler) sweep(p *schedule.Program, visit func(w *work, live []*schedule.Buffer)) {
	pending := slices.DeleteFunc(p.Lifetimes(), func(l schedule.Lifetime) bool { return l.Buffer.Memory != schedule.RAM })
	slices.SortStableFunc(pending, func(a, b schedule.Lifetime) int { return a.Start - b.Start })
	var live []schedule.Lifetime
	for _, call := range p.Calls() {
		for ; len(pending) > 0 && pending[0].Start <= call.Moment; pending = pending[1:] {
			live = append(live, pending[0])
		}
		live = slices.DeleteFunc(live, func(l schedule.Lifetime) bool { return l.End <= call.Moment })
		var buffers []*schedule.Buffer
		for _, l := range live {
			if !slices.ContainsFunc(call.Pointers, func(p schedule.Pointer) bool { return p.Scratch && p.Buffer == l.Buffer }) {
				buffers = append(buffers, l.Buffer)
			}
		}
		visit(s.works[call.Call], buffers)
	}
}

func bytesInRAM(buffers []*schedule.Buffer) (bytes int) {
	for _, b := range buffers {
		if b.Memory == schedule.RAM {
			bytes += symbolic.RoundUp(b.Bytes, scratchAlign)
		}
	}
	return bytes
}

// comfortInRAM is the bytes, of a ram of some size, that the work should be left for its tiles and its scratch.
func (w *work) comfortInRAM(size int) int {
	if outer := w.outerWork(); outer != nil {
		return min(outer.need(w.out.bounds()), max(2*outer.need(w.leastTile()), size/3))
	} else if w.Scratchpad.Size == 0 || w.match.Plan.InRAM {
		return w.scratch(w.out.bounds())
	}
	return 0
}
