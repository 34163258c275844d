package tiling

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// mostThreadScratch bounds the scratch that the threads of a layer have together, unless one alone needs more.
const mostThreadScratch = 16 << 20

// launch says how the threads of a device compute a call: together if its kernel is cooperative, and otherwise each
// a small box of its own.
func (w *work) launch(call *schedule.Call, scratch *schedule.Buffer) error {
	if _, callsFirmware := w.layer.Op.(layers.DebugPrint); callsFirmware {
		return nil
	}
	if _, exchanges := w.layer.Op.(layers.Collective); exchanges {
		return fmt.Errorf("target %s cannot reach other ranks from its device; use a CPU target", w.target.Name)
	}
	if together := call.Kernel.Launch; together != nil {
		scratch.Bytes = max(scratch.Bytes, together.ScratchBytes)
		call.Launch = &schedule.Launch{Launch: *together, Body: w.readLengths([]schedule.Step{new(*call)})}
		return nil
	}
	g := w.threadGrid()
	count, pitch := g.size(), symbolic.RoundUp(w.scratch(g.cell), scratchAlign)
	block := min(count, w.target.Device.Block)
	launch := &schedule.Launch{
		Launch: targets.Launch{Grid: [3]int{symbolic.CeilDiv(count, block)}, Block: [3]int{block}},
		Var:    "thread", Count: count,
	}
	scratch.Bytes = pitch * count
	// Layers that are alike then name their indices alike, and share their code.
	defer func(outer int) { w.variables = outer }(w.variables)
	w.variables = 0
	thread := counter(launch.Var, count)
	body, err := w.visit(g, thread, w.splits, func(cell box) ([]schedule.Step, error) {
		share, err := w.render(w.operands, cell, schedule.Ref{Buffer: scratch, Offset: thread.Times(pitch)})
		return []schedule.Step{share}, err
	})
	launch.Body, call.Launch = w.readLengths(body), launch
	return err
}

// threadGrid cuts the box as finely as the device has threads for. Neighbouring threads get neighbouring elements.
func (w *work) threadGrid() grid {
	whole, cell := w.out.bounds(), w.leastTile()
	for axis := range cell {
		if w.repeatsWork(axis) {
			cell[axis] = whole[axis]
		}
	}
	for _, axis := range w.order {
		for cell[axis] < whole[axis] && w.isTooFine(cell) {
			cell[axis] = min(2*cell[axis], whole[axis])
		}
	}
	return newGrid(w.out, cell, w.order)
}

func (w *work) isTooFine(cell tensor.Shape) bool {
	count := newGrid(w.out, cell, w.order).size()
	return count > w.target.Device.Threads || count*w.scratch(cell) > mostThreadScratch
}

// repeatsWork reports whether each part of an axis would fill its scratch with the same numbers, as each part of a
// row of attention would with the scores.
func (w *work) repeatsWork(axis int) bool {
	return w.match.Plan.Scratch != nil && !w.operands[0].follows(axis)
}

// alignment is a power of two that divides an address for sure.
func (s *scheduler) alignment(at schedule.Ref) int {
	align := max(s.target.Device.Align, at.Buffer.Align, 1)
	if at.Buffer.Memory == s.Scratchpad.Name {
		align = 1
	}
	for align > 1 && !at.Offset.Times(at.Type.Bytes(1)).Mod(align).Is(0) {
		align /= 2
	}
	return max(align, at.Type.Bytes(1))
}
