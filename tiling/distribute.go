package tiling

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tiling/schedule"
)

// distribute replaces each call of a program by steps that take its box through the scratchpad and over the cores.
func (s *scheduler) distribute(p *schedule.Program) error {
	if s.Scratchpad.Size > 0 {
		if err := s.joinChains(p); err != nil {
			return err
		}
	}
	if err := s.placeWeights(p); err != nil {
		return err
	}
	if s.Cores <= 1 && s.Scratchpad.Size == 0 && !s.target.HasStagedMemory() {
		if s.target.Vector.Lanes == 0 || s.target.BareMetal() || s.Cut != nil {
			return nil
		}
		return s.alternate(p.Body)
	}
	p.Tilings = map[*layers.Layer]*schedule.Tiling{}
	if s.Scratchpad.Size > 0 {
		s.keepResident(p)
	}
	if s.target.HasStagedMemory() {
		if err := s.shareRAM(p); err != nil {
			return err
		}
	}
	return s.eachWork(p.Body, 1, func(step *schedule.Step, w *work, trips int) error {
		if p.Tilings[w.layer] == nil {
			p.Tilings[w.layer] = &schedule.Tiling{}
		}
		steps, err := w.distribute(trips, p.Tilings[w.layer])
		if err != nil {
			return fmt.Errorf("%s: %w", w.layer.Label(), err)
		}
		*step = &schedule.Define{Body: steps}
		return nil
	})
}

// eachWork visits the calls in their order, with the most times that the loops around them run, where that is known.
func (s *scheduler) eachWork(steps []schedule.Step, trips int, visit func(*schedule.Step, *work, int) error) error {
	for i, step := range steps {
		inner := trips
		switch step := step.(type) {
		case *schedule.Call:
			if err := visit(&steps[i], s.works[step], trips); err != nil {
				return err
			}
		case *schedule.For:
			inner *= step.Count.High()
		}
		_, bodies := schedule.Parts(step)
		for _, body := range bodies {
			if err := s.eachWork(body, inner, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// distribute computes the box with the part of the scratchpad that lies above the floor.
func (w *work) distribute(trips int, tiling *schedule.Tiling) ([]schedule.Step, error) {
	if outer := w.outerWork(); outer != nil {
		return outer.throughRAM(trips, tiling)
	}
	pad := w.Scratchpad
	note := func(g grid) {
		if tiling.Tiles += trips * g.size(); tiling.Tile == nil || g.cell.Size() > tiling.Tile.Size() {
			tiling.Tile = g.cell
		}
	}
	if pad.Size > 0 && w.match.Plan.InRAM {
		tiling.Outside = "its engine reads ram"
	} else if pad.Size > 0 {
		need := w.need(w.leastTile())
		if capacity := int(pad.Size) - w.floor; need <= capacity {
			p := w.newPipeline(w.stage(capacity), w.floor, tiling)
			note(p.grid)
			in, out := p.traffic()
			tiling.BytesIn, tiling.BytesOut = tiling.BytesIn+trips*in, tiling.BytesOut+trips*out
			tiling.Overlapped = tiling.Overlapped || p.double
			tiling.ConstantBytes = p.constantBytes()
			return p.steps()
		}
		if mustBeStaged(w.layer) {
			return nil, fmt.Errorf("its least tile needs %d bytes, but %s has %d; "+
				"give --memory %[2]s=SIZE if the chip has more", need, pad.Name, pad.Size)
		}
		if tiling.Outside = fmt.Sprintf("its least tile needs %d bytes", need); need >= never {
			tiling.Outside = "its results share bytes with others"
		}
	}
	note(grid{cell: w.out.bounds()})
	return w.compute(w.operands, w.out, team{w.Cores, w.scratchBuffer(0)}, tiling)
}

// checkMentions refuses a kernel that uses, for a part of the box, an operand that it does not use for all of it.
func (w *work) checkMentions(call *schedule.Call) error {
	for _, p := range call.Pointers {
		if (w.Scratchpad.Size > 0 || w.target.HasStagedMemory() || w.target.WeightMemory(w.match.Engine).Size > 0) &&
			slices.ContainsFunc(w.operands, func(o operand) bool { return o.name == p.Name && !o.mentioned }) {
			return fmt.Errorf("kernel %s uses %s for a tile, but not for the whole output",
				w.match.Binding.Name, p.Name)
		}
	}
	return nil
}
