package simd

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
)

// parseWideSoftmax asks for whole, contiguous rows of int16.
func (m machine) parseWideSoftmax(l *layers.Layer, plan *targets.Plan) error {
	const longest = 1 << 16 // so that the halves of the powers have sums of 32 bits
	axis, x := l.Op.(layers.QSoftmax).Axis, l.Inputs[0]
	if x.Shape[axis] < m.Lanes || x.Shape[axis] >= longest {
		return errors.New("its rows are shorter than a vector, or very long")
	}
	plan.In[0] = targets.ContiguousAlong(x.Rank(), axis)
	plan.Out[0], plan.Splits[axis].Granule = plan.In[0], x.Shape[axis]
	return scalar.ParsePowers(l, plan)
}
