package cortexm

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
)

// softmax is the plan of a QSoftmax on both instruction sets.
type softmax struct {
	scaling
	// Rows take each row, whose Element takes each of Length. Input and Output point to it.
	Rows          targets.Loops
	Element       loop
	Length        symbolic.Int
	Input, Output string
	// Result is the offset of the output's Element.
	Result string
	// Last is the last index of the table of powers. If it is under 255, greater distances use it too.
	Last int
}

// parseSoftmax asks for whole, contiguous rows, and packs the table of powers.
func parseSoftmax(l *layers.Layer, plan *targets.Plan) error {
	op, x := l.Op.(layers.QSoftmax), l.Inputs[0]
	plan.In[0] = targets.ContiguousAlong(x.Rank(), op.Axis)
	plan.Out[0] = plan.In[0]
	plan.Splits[op.Axis].Granule = x.Shape[op.Axis]
	plan.Params = func(call *targets.Call) any {
		rows, length := call.Y().Loops("i").Except(op.Axis), call.X().Extent(op.Axis)
		k := loopOver("k", length)
		row, _ := call.Y().At(rows.Index)
		return softmax{
			scaling{Rounding: op.Rounding, After: op.Shift - 32}, rows, k, length,
			pointer(call.X(), rows.Index), sum("y", row), sum(row, k), call.Packed["powers"].Full[0] - 1,
		}
	}
	return scalar.ParsePowers(l, plan)
}

// heliumSoftmax is the plan of helium_softmax.S.tmpl, for the pass that Sums the powers or the one that scales them.
type heliumSoftmax struct {
	heliumScaling
	Last int
	Sums bool
}

func (s softmax) OnHelium(sums bool) heliumSoftmax {
	return heliumSoftmax{heliumScaling{s.scaling}, s.Last, sums}
}
