package tiling

import (
	"math"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// Costs are rough counts of instructions, of which a multiply-accumulate or an element is one. They only rank choices.
const (
	rowCost  = 8  // to start a kernel's innermost loop
	callCost = 64 // to start a kernel
)

// computeCost is the time that one core takes for a box of a shape.
func (w *work) computeCost(shape tensor.Shape) float64 {
	elements := float64(shape.Size())
	cost := callCost + elements*w.effort
	for _, axis := range slices.Backward(w.order) {
		if w.out.shape[axis].High() > 1 {
			cost += (rowCost + w.effort) * elements / float64(shape[axis])
			break
		}
	}
	for i := range w.operands {
		if o := &w.operands[i]; o.mentioned && !o.isWritten() {
			read := 1.0
			for axis := range o.full {
				read *= float64(w.span(o, axis, shape))
			}
			cost += min(read, elements*w.effort)
		}
	}
	return cost
}

// worthwhileCores is how many cores a box of a shape has work for.
func (w *work) worthwhileCores(shape tensor.Shape) int {
	if w.match.Plan.OneCore {
		return 1
	}
	total := float64(shape.Size()) * w.effort / float64(max(w.target.LeastWork, 1))
	return max(1, int(min(total, float64(w.Cores))))
}

// share returns the cell with which at most so many cores finish a box soonest.
func (w *work) share(shape tensor.Shape, cores int) tensor.Shape {
	best, least := shape, math.Inf(1)
	cell := slices.Clone(shape)
	var try func(axes []int, used int)
	try = func(axes []int, used int) {
		if len(axes) == 0 {
			if cost := w.computeCost(cell) + float64(used); cost < least {
				best, least = slices.Clone(cell), cost
			}
			return
		}
		axis := axes[len(axes)-1] // of equal costs, the first found cuts the outermost axes
		for _, cell[axis] = range cellSizes(shape[axis], w.splits[axis].Granule, cores/used) {
			try(axes[:len(axes)-1], used*symbolic.CeilDiv(shape[axis], cell[axis]))
		}
	}
	if cores > 1 && shape.Size() > 0 {
		try(w.order, 1)
	}
	return best
}

// team is the cores that may compute a tile, with the scratch of each.
type team struct {
	cores   int
	scratch *schedule.Buffer
}

// compute returns the steps in which a team computes a box.
func (w *work) compute(operands []operand, b box, t team, tiling *schedule.Tiling) ([]schedule.Step, error) {
	g := newGrid(b, w.share(b.bounds(), min(t.cores, w.worthwhileCores(b.bounds()))), w.order)
	fork := &schedule.Parallel{Var: w.variable("core"), Count: g.size()}
	core, pitch := counter(fork.Var, fork.Count), symbolic.RoundUp(w.scratch(g.cell), scratchAlign)
	if line := int(w.target.Alignment); line > scratchAlign && fork.Count > 1 && t.scratch.Memory == schedule.RAM {
		pitch = symbolic.RoundUp(pitch, line)
	}
	t.scratch.Bytes = max(t.scratch.Bytes, pitch*fork.Count)
	tiling.Cores = max(tiling.Cores, fork.Count)
	var err error
	fork.Body, err = w.visit(g, core, w.splits, func(cell box) ([]schedule.Step, error) {
		call, err := w.render(operands, cell, schedule.Ref{Buffer: t.scratch, Offset: core.Times(pitch)})
		if err != nil {
			return nil, err
		}
		call.Outside = tiling.Outside != ""
		return []schedule.Step{call}, w.checkMentions(call)
	})
	if fork.Count == 1 {
		return fork.Body, err
	}
	return []schedule.Step{fork}, err
}
