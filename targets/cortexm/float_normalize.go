package cortexm

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// floatNormalize is the plan of a LayerNorm, which is Centered, or of an RMSNorm.
type floatNormalize struct {
	Centered      bool
	Rows          targets.Loops
	Input, Output string
	// Terms are the scale and any bias.
	Terms []normalizeTerm
}

// normalizeTerm is an operand of the instruction Mnemonic. Its Register gets the Pointer and, unless it Varies along
// the row, then its value.
type normalizeTerm struct {
	Mnemonic, Register, Pointer string
	Varies                      bool
}

// parseNormalization asks for whole, contiguous rows.
func parseNormalization(l *layers.Layer, plan *targets.Plan) error {
	const longest = 4096 // so that plain sums stay accurate
	x, axes, centered := l.Inputs[0], []int(nil), false
	switch op := l.Op.(type) {
	case layers.LayerNorm:
		axes, centered = op.Axes, true
	case layers.RMSNorm:
		axes = op.Axes
	}
	last := x.Rank() - 1
	if !slices.Equal(axes, []int{last}) || x.Shape[last] > longest {
		return errors.New("it does not normalise short rows")
	}
	for i, v := range l.Inputs {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(v.Rank()), Need: targets.Innermost}
	}
	plan.Out[0], plan.Splits[last].Granule = plan.In[0], x.Shape[last]
	plan.Params = func(call *targets.Call) any {
		p := floatNormalize{Centered: centered, Rows: call.Y().Loops("i").Except(-1)}
		p.Input, p.Output = pointer(call.X(), p.Rows.Index), pointer(call.Y(), p.Rows.Index)
		for i, o := range call.Inputs[1:] {
			p.Terms = append(p.Terms, normalizeTerm{
				Mnemonic: []string{"vmul", "vadd"}[i], Register: register("r", 1+i), Pointer: pointer(o, p.Rows.Index),
				Varies: o.Rank() > 0 && o.Full[o.Rank()-1] > 1,
			})
		}
		return p
	}
	return nil
}
