package tiling

import (
	"maps"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tiling/schedule"
)

// pipeline takes the tiles of one box through the scratchpad.
type pipeline struct {
	*work
	staging
	slots []slot
	// each returns the steps that compute a tile, whose operands lie in their slots.
	each func(operands []operand, cell box) ([]schedule.Step, error)
}

// newPipeline gives the staged operands and the scratch their bytes of the scratchpad, from an offset on. The slots
// of an outer work are buffers in ram, for the planner to place.
func (w *work) newPipeline(s staging, offset int, tiling *schedule.Tiling) *pipeline {
	p := &pipeline{work: w, staging: s}
	take := func(name string, bytes int) *schedule.Buffer {
		b := &schedule.Buffer{Name: name, Memory: w.Scratchpad.Name, Bytes: bytes, Align: scratchAlign, Offset: offset}
		if offset += bytes; w.outer {
			b.Memory, b.Align = schedule.RAM, max(scratchAlign, w.leastAlign())
		}
		return b
	}
	for i := range w.operands {
		o := &w.operands[i]
		if !w.isStaged(o) {
			continue
		}
		sl := slot{operand: o, index: i, shape: w.room(o, s.cell, nil), period: s.period(o), copies: 1}
		if s.double && sl.period < s.size() {
			sl.copies = 2
		}
		sl.bytes, _ = o.slotBytes(sl.shape)
		if sl.buffer = take(o.name, sl.bytes*sl.copies); o.role == input {
			sl.buffer.Overread = w.match.Plan.Overread
		}
		p.slots = append(p.slots, sl)
	}
	cores := team{s.cores, take("scratch", 0)}
	p.each = func(operands []operand, cell box) ([]schedule.Step, error) {
		return w.compute(operands, cell, cores, tiling)
	}
	return p
}

// phase returns the steps that do one thing to the tile with a number.
type phase func(tile symbolic.Int) ([]schedule.Step, error)

// steps returns the loop over the tiles. With double buffers, a turn stores one tile, computes the next and loads the
// one after that.
func (p *pipeline) steps() ([]schedule.Step, error) {
	wait := func(symbolic.Int) ([]schedule.Step, error) {
		if len(p.slots) == 0 {
			return nil, nil
		}
		return []schedule.Step{&schedule.Wait{Overlapped: p.double, Outer: p.outer}}, nil
	}
	type stage struct {
		do phase
		// lag is how many turns after its load a tile gets here, and extra how many more turns the stage runs for.
		lag, extra int
	}
	tiles, drain := p.size(), 0
	stages := []stage{{do: p.load}, {do: wait}, {do: p.calculate}, {do: p.store}}
	if p.double {
		stages, drain = []stage{{wait, 0, 2}, {p.store, 2, 0}, {p.load, 0, 0}, {p.calculate, 1, 0}}, 2
	}
	loop := &schedule.For{Var: p.variable("tile"), Count: symbolic.Const(tiles + drain)}
	for _, s := range p.slots {
		loop.Carried = append(loop.Carried, schedule.Ref{Buffer: s.buffer})
	}
	turn := counter(loop.Var, tiles+drain)
	for _, s := range stages {
		last := s.lag + s.extra + tiles - 1
		steps, err := s.do(symbolic.Var(loop.Var, s.lag, last).Plus(-s.lag))
		if err != nil {
			return nil, err
		}
		loop.Body = append(loop.Body, guard(turn.Plus(-s.lag), guard(symbolic.Const(last).Sub(turn), steps...)...)...)
	}
	steps := []schedule.Step{loop}
	if tiles == 1 {
		steps = loop.Body
	}
	if len(p.slots) > 0 && (tiles > 1 || p.slots[len(p.slots)-1].isWritten()) {
		steps = append(steps, &schedule.Wait{Overlapped: p.double, Outer: p.outer})
	}
	return steps, nil
}

func (p *pipeline) load(tile symbolic.Int) ([]schedule.Step, error) {
	return p.visit(p.grid, tile, nil, func(cell box) (steps []schedule.Step, _ error) {
		due := map[int][]schedule.Step{}
		for _, s := range p.slots {
			if s.role != output {
				due[s.period] = append(due[s.period], p.transfer(s, cell, tile, true)...)
			}
		}
		for _, period := range slices.Sorted(maps.Keys(due)) {
			steps = append(steps, guard(tile.Mod(period).Times(-1), due[period]...)...)
		}
		return steps, nil
	})
}

func (p *pipeline) store(tile symbolic.Int) ([]schedule.Step, error) {
	return p.visit(p.grid, tile, nil, func(cell box) (steps []schedule.Step, _ error) {
		for _, s := range p.slots {
			if s.isWritten() {
				steps = append(steps, p.transfer(s, cell, tile, false)...)
			}
		}
		return steps, nil
	})
}

func (p *pipeline) calculate(tile symbolic.Int) ([]schedule.Step, error) {
	return p.visit(p.grid, tile, p.splits, func(cell box) ([]schedule.Step, error) {
		operands := slices.Clone(p.operands)
		for _, s := range p.slots {
			part, _ := s.part(cell)
			operands[s.index].site = s.local(part, tile)
		}
		return p.each(operands, cell)
	})
}

// constantBytes is the size of the constants that are copied in.
func (p *pipeline) constantBytes() (bytes int) {
	for _, s := range p.slots {
		if s.first.Buffer.Data != nil {
			bytes += s.first.Buffer.Bytes
		}
	}
	return bytes
}

// traffic is the bytes that all tiles copy in and out.
func (p *pipeline) traffic() (in, out int) {
	for _, s := range p.slots {
		elements, parts := 1, 1
		for axis, room := range s.shape {
			if axis >= len(s.reaches) || s.reaches[axis].IsWhole() || s.strides[axis] == 0 {
				elements *= room
				continue
			}
			reach, sum := s.reaches[axis], 0
			origin, extent, step := p.origin[reach.Axis].Low(), p.shape[reach.Axis].High(), p.cell[reach.Axis]
			for done := 0; done < extent; done += step {
				start, end := reach.Span(symbolic.Const(origin+done), symbolic.Const(min(step, extent-done)))
				sum += max(0, min(end.High(), s.full[axis])-max(start.High(), 0))
			}
			elements, parts = elements*sum, parts*symbolic.CeilDiv(extent, max(step, 1))
		}
		bytes := s.first.Type.Bytes(elements) * (p.size() / s.period) / max(parts, 1)
		if s.role != output {
			in += bytes
		}
		if s.isWritten() {
			out += bytes
		}
	}
	return in, out
}
