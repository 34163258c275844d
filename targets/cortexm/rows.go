package cortexm

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// rows is how an element-wise kernel walks its box: in rows along one axis of the flattened call. That need not be the
// innermost, which may be as short as an image's three channels.
type rows struct {
	Flat *targets.Call
	axis int
}

// cheapestRows takes the axis with the least cost for each element, given its extent and the strides of the operands.
func cheapestRows(flat *targets.Call, cost func(extent int, strides []int) float64) rows {
	costs := make([]float64, flat.Y().Rank())
	for axis := range costs {
		costs[axis] = cost(max(flat.Y().Extent(axis).High(), 1), rows{flat, axis}.strides())
	}
	return rows{flat, slices.Index(costs, slices.Min(costs))}
}

// scalarRows favours long rows, along which inputs stay the same.
func scalarRows(flat *targets.Call) rows {
	return cheapestRows(flat, func(extent int, strides []int) float64 {
		const perRow, perLoad = 12, 3
		loads := len(slices.DeleteFunc(strides, func(stride int) bool { return stride == 0 }))
		return perRow/float64(extent) + perLoad*float64(loads)
	})
}

// strides has that of each input along a row, and then the output's.
func (r rows) strides() []int {
	var strides []int
	for _, o := range slices.Concat(r.Flat.Inputs, r.Flat.Outputs) {
		strides = append(strides, o.Stride(r.axis))
	}
	return strides
}

// Contiguous says that the rows of all operands are.
func (r rows) Contiguous() bool { return slices.Min(r.strides()) == 1 && slices.Max(r.strides()) == 1 }

// Loops take each row, and Start points to an operand's.
func (r rows) Loops() targets.Loops           { return r.Flat.Y().Loops("i").Except(r.axis) }
func (r rows) Start(o targets.Operand) string { return pointer(o, r.Loops().Index) }
func (r rows) Length() symbolic.Int           { return r.Flat.Y().Extent(r.axis) }

// Along takes each element of a row. In and Out spell that of an input and of the output.
func (r rows) Along() loop {
	k := loopOver("k", r.Length())
	k.pragma = `_Pragma("GCC unroll 8") `
	return k
}

func (r rows) In(i int) string { return fmt.Sprintf("in%d[%s]", i, scaled(r.Along(), r.strides()[i])) }
func (r rows) Out() string {
	return fmt.Sprintf("out[%s]", scaled(r.Along(), r.Flat.Y().Stride(r.axis)))
}

// program is what the generic template "program" sees.
type program struct {
	Program layers.Program
	Args    []string
}

// Apply runs steps on an element of each input.
func (r rows) Apply(steps layers.Program) program {
	p := program{Program: steps}
	for i := range r.Flat.Inputs {
		p.Args = append(p.Args, r.In(i))
	}
	return p
}

// parseScalarRows serves a layer whose inputs, but for a table, broadcast to its output.
func parseScalarRows(_ *layers.Layer, plan *targets.Plan) error {
	plan.Params = func(call *targets.Call) any { return scalarRows(withoutTable(call)) }
	return nil
}

func withoutTable(call *targets.Call) *targets.Call {
	if _, isLookup := call.Op.(layers.Lookup); isLookup {
		return call.Flat(0)
	}
	return call.Flat()
}
