package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// copyParams is a copy over as few axes as may be, of which the output's innermost is the last.
type copyParams struct {
	X, Y targets.Operand
	// Rows tells that the last axis is contiguous in both, and long.
	Rows bool
	// Inner is the input's innermost axis, if squares of it and the last are to be transposed; otherwise it is -1.
	Inner int
}

func (m machine) parseCopy(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	if len(program) != 1 || program[0].Op != layers.Arg {
		return errors.New("it computes")
	}
	plan.Params = func(c *targets.Call) any {
		flat := c.Flat(program[0].Input)
		p := copyParams{X: flat.X(), Y: flat.Y(), Inner: -1}
		if p.Y.Stride(-1) != 1 {
			return p
		}
		const least = 4
		inner, isWide := slices.Index(p.X.Strides, 1), p.Y.Extent(-1).High() >= m.Lanes/2
		if p.Rows = p.X.Stride(-1) == 1 && p.Y.Extent(-1).High() >= least; !p.Rows && isWide &&
			inner >= 0 && inner < p.X.Rank()-1 && p.X.Shape[inner].High() >= max(m.Lanes/2, least) {
			p.Inner = inner
		}
		return p
	}
	return nil
}
