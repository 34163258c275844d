package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
)

// copyParams is a copy over as few axes as may be, of which the output's innermost is the last. Each round of the Loops
// copies all by Vectors, a Row of bytes, a transposed Block or, if those are nil, one element.
type copyParams struct {
	Loops    vec.Nest
	From, To vec.Pointer
	Vectors  *vectorRows
	Row      *symbolic.Int
	Block    *copyBlock
}

// copyBlock has so many elements Along the output's innermost axis, and Across it along the input's.
type copyBlock struct {
	Along, Across      symbolic.Int
	FromPitch, ToPitch int
}

// planCopy refuses a layer that computes. Otherwise arrange adds the loops, and returns the index of each round.
func planCopy(l *layers.Layer, plan *targets.Plan, arrange func(p *copyParams, flat *targets.Call) vec.Index) error {
	program := l.Op.(layers.Elementwise).Program
	if len(program) != 1 || program[0].Op != layers.Arg {
		return errors.New("it computes")
	}
	plan.Params = func(c *targets.Call) any {
		var p copyParams
		flat := c.Flat(program[0].Input)
		index := arrange(&p, flat)
		p.From, p.To = vec.At(flat.X(), index), vec.At(flat.Y(), index)
		return p
	}
	return nil
}

// crossing returns the input's innermost axis if it is not the output's, and otherwise -1.
func crossing(x, y targets.Operand) int {
	if x.Stride(-1) == 1 || y.Stride(-1) != 1 {
		return -1
	}
	return slices.Index(x.Strides, 1)
}

func (m machine) parseCopy(l *layers.Layer, plan *targets.Plan) error {
	const least = 4
	return planCopy(l, plan, func(p *copyParams, flat *targets.Call) vec.Index {
		x, y := flat.X(), flat.Y()
		switch axis, length := crossing(x, y), y.Extent(-1); {
		case x.Stride(-1) == 1 && y.Stride(-1) == 1 && length.High() >= least:
			p.Vectors = m.vectorRows(flat, layers.ArgProgram(0, x.Type))
			return make(vec.Index, y.Rank())
		case axis >= 0 && length.High() >= m.Lanes/2 && x.Shape[axis].High() >= max(m.Lanes/2, least):
			index := p.Loops.Over(y, "i", -1, axis)
			row := p.Loops.Span("row", vec.Zero, y.Shape[axis], m.Lanes)
			column := p.Loops.Span("column", vec.Zero, length, m.Lanes)
			p.Block = &copyBlock{length.Sub(column), y.Shape[axis].Sub(row), x.Stride(-1), y.Strides[axis]}
			return index.With(axis, row).With(-1, column)
		}
		return p.Loops.Over(y, "i")
	})
}

func (machine) parseByteCopy(l *layers.Layer, plan *targets.Plan) error {
	const side, leastBlock = 16, 48
	return planCopy(l, plan, func(p *copyParams, flat *targets.Call) vec.Index {
		x, y := flat.X(), flat.Y()
		if x.Stride(-1) == 1 && y.Stride(-1) == 1 {
			p.Row = new(y.Extent(-1))
			return p.Loops.Over(y, "i", -1)
		}
		axis := crossing(x, y)
		along, across := min(side, y.Extent(-1).Low()), min(side, y.Extent(axis).Low())
		if axis < 0 || along*across < leastBlock {
			return p.Loops.Over(y, "i")
		}
		p.Block = &copyBlock{symbolic.Const(along), symbolic.Const(across), x.Stride(-1), y.Strides[axis]}
		index := p.Loops.Over(y, "i", -1, axis)
		index[axis] = p.Loops.Clamped("column", vec.Zero, y.Shape[axis], across, y.Shape[axis].Plus(-across))
		return index.With(-1, p.Loops.Clamped("row", vec.Zero, y.Extent(-1), along, y.Extent(-1).Plus(-along)))
	})
}
