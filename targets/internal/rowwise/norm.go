package rowwise

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// Norm is what qnorm_runs.c.tmpl sees. Each of the Rows is some Runs of Length contiguous elements.
type Norm struct {
	Set
	Rows, Runs targets.Loops
	Length     int
	// GainsVary and BiasesVary say that those are contiguous along a run too. Otherwise a run has one.
	GainsVary, BiasesVary bool
}

// ParseNorm asks for whole rows that end with a contiguous axis.
func (s Set) ParseNorm(l *layers.Layer, plan *targets.Plan) error {
	axes, y := l.Op.(layers.QNorm).Axes, l.Outputs[0]
	if len(axes) == 0 {
		return errors.New("it normalises no axis")
	}
	plan.In[0] = targets.ContiguousAlong(y.Rank(), axes...)
	plan.Out[0] = plan.In[0]
	for _, axis := range axes {
		plan.Splits[axis].Granule = y.Shape[axis]
	}
	last := axes[len(axes)-1]
	for i, v := range l.Inputs[1:] {
		if own := last - y.Rank() + v.Rank(); own >= 0 {
			plan.In[1+i] = targets.ContiguousAlong(v.Rank(), own)
		}
	}
	plan.Params = func(c *targets.Call) any {
		strides := func(axis int) (all []int) {
			for _, o := range slices.Concat(c.Inputs, c.Outputs) {
				if own := axis - y.Rank() + o.Rank(); own >= 0 && o.Full[own] != 1 {
					all = append(all, o.Strides[own])
				} else {
					all = append(all, 0)
				}
			}
			return all
		}
		steps, outer := strides(last), axes[:len(axes)-1]
		p := Norm{Set: s, Length: y.Shape[last], GainsVary: steps[1] != 0, BiasesVary: steps[2] != 0}
		continues := func(stride, step int) bool { return stride == step*p.Length }
		for len(outer) > 0 && slices.EqualFunc(strides(outer[len(outer)-1]), steps, continues) {
			p.Length, outer = p.Length*y.Shape[outer[len(outer)-1]], outer[:len(outer)-1]
		}
		p.Rows, p.Runs = c.Y().Loops("i").Except(axes), c.Y().Loops("i").Only(outer)
		return p
	}
	return nil
}
