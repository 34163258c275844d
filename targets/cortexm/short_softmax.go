package cortexm

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/tensor"
)

// shortSoftmax is the plan of short_softmax.c.tmpl. A division of 64 bits would cost a short row more than all else, so
// its results are found in floats. They have 16 bits after their point, and lie a margin of 32 too high, which is more
// than their error. Only a row with a fraction below twice that is computed again, by the definition.
type shortSoftmax struct {
	rows
	thumb
	scheduler
	Op layers.QSoftmax
	// A row has Count elements, which lie a Step apart. The rows of a run lie a Pitch apart.
	Count, InStep, OutStep, InPitch, OutPitch int
	// Last is the last index of the table of powers.
	Last int
	// Total is the sum of a row's results, in steps, and Offset is added to each.
	Total, Offset float64
	// Run names the template that does the rows from k on, until one is in doubt.
	Run string
}

func (shortSoftmax) Bits(v float64) int { return floatBits(tensor.Float32, v) }

// OnHelium is the plan of helium_short_softmax.S.tmpl.
func (p shortSoftmax) OnHelium() shortSoftmax {
	p.scheduler = schedulerFrom(3)
	return p
}

func shortSoftmaxBy(run string) targets.Parser {
	const longest, leastRows = 24, 16
	return func(l *layers.Layer, plan *targets.Plan) error {
		op, x := l.Op.(layers.QSoftmax), l.Inputs[0]
		count := x.Shape[op.Axis]
		if count < 1 || count > longest || x.Shape.Size() < leastRows*count || x.Length(op.Axis) != nil {
			return errors.New("its rows are long, or few")
		}
		plan.Splits[op.Axis].Granule = count
		plan.Params = func(call *targets.Call) any {
			firsts := *call
			firsts.Inputs, firsts.Outputs = firstOf(call.X(), op.Axis), firstOf(call.Y(), op.Axis)
			p := shortSoftmax{
				rows: scalarRows(firsts.Flat()), Op: op, Count: count, Run: run,
				InStep: call.X().Stride(op.Axis), OutStep: call.Y().Stride(op.Axis), Last: call.Packed["powers"].Full[0] - 1,
				Total: math.Ldexp(float64(op.Multiplier), 31-op.Shift), Offset: float64(op.Zero) + 0.5 + 32.0/65536,
			}
			p.InPitch, p.OutPitch = p.strides()[0], p.strides()[1]
			return p
		}
		return scalar.ParsePowers(l, plan)
	}
}

// firstOf lists an operand with only the first position of an axis.
func firstOf(o targets.Operand, axis int) []targets.Operand {
	o.Shape = slices.Clone(o.Shape)
	o.Shape[axis] = symbolic.Const(1)
	return []targets.Operand{o}
}
