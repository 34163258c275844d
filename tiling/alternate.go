package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tiling/schedule"
)

// A recurrent layer reads all its weights at each step. If they exceed a cache, they have always just left it. So odd
// steps take the parts of the weights backwards, and begin with those that the step before has ended with.
const (
	leastAlternatedBytes, mostAlternatedBytes = 448 << 10, 8 << 20
	alternatedParts                           = 8
	// With more multiplications for each byte, a kernel does not wait for its weights.
	mostMACsPerByte = 1
)

// alternate makes the products that lie directly in a loop change their direction from round to round.
func (s *scheduler) alternate(steps []schedule.Step) error {
	for _, step := range steps {
		_, bodies := schedule.Parts(step)
		for _, body := range bodies {
			if err := s.alternate(body); err != nil {
				return err
			}
		}
		loop, ok := step.(*schedule.For)
		if !ok || loop.Count.High() < 2 {
			continue
		}
		for i, inner := range loop.Body {
			call, ok := inner.(*schedule.Call)
			if !ok || !s.works[call].waitsForWeights() {
				continue
			}
			both, err := s.works[call].inBothDirections(counter(loop.Var, loop.Count.High()).Mod(2))
			if err != nil {
				return err
			}
			loop.Body[i] = &schedule.Define{Body: both}
		}
	}
	return nil
}

func (w *work) waitsForWeights() bool {
	bytes := 0
	for _, p := range w.packed {
		bytes += len(p.Data.Data)
	}
	_, isProduct := layers.ProductOf(w.layer)
	return isProduct && bytes >= leastAlternatedBytes && bytes <= mostAlternatedBytes && w.layer.MACs() <= mostMACsPerByte*bytes
}

func (w *work) inBothDirections(isOdd symbolic.Int) ([]schedule.Step, error) {
	product, _ := layers.ProductOf(w.layer)
	axis, cell := product.ChannelAxis, w.out.bounds()
	cell[axis] = slices.Min(cellSizes(cell[axis], w.splits[axis].Granule, alternatedParts))
	g, scratch := newGrid(w.out, cell, w.order), w.scratchBuffer(w.scratch(cell))
	var steps []schedule.Step
	for _, test := range []symbolic.Int{isOdd.Times(-1), isOdd.Plus(-1)} {
		parts := &schedule.For{Var: w.variable("part"), Count: symbolic.Const(g.size())}
		part := counter(parts.Var, g.size())
		if steps != nil {
			part = symbolic.Const(g.size() - 1).Sub(part)
		}
		var err error
		parts.Body, err = w.visit(g, part, w.splits, func(b box) ([]schedule.Step, error) {
			call, err := w.render(w.operands, b, schedule.Ref{Buffer: scratch})
			return []schedule.Step{call}, err
		})
		if err != nil {
			return nil, err
		}
		steps = append(steps, guard(test, parts)...)
	}
	return steps, nil
}
