package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/tensor"
)

// parseWideSoftmax asks for whole, contiguous rows of int16.
func (m machine) parseWideSoftmax(l *layers.Layer, plan *targets.Plan) error {
	const longest = 1 << 16 // so that the halves of the powers have sums of 32 bits
	axis, x := l.Op.(layers.QSoftmax).Axis, l.Inputs[0]
	if x.Shape[axis] < m.Lanes || x.Shape[axis] >= longest {
		return errors.New("its rows are shorter than a vector, or very long")
	}
	order := append(slices.Delete(tensor.RowMajor(x.Rank()), axis, axis+1), axis)
	plan.In[0] = targets.Layout{Order: order, Need: targets.Innermost}
	plan.Out[0], plan.Splits[axis].Granule = plan.In[0], x.Shape[axis]
	return scalar.ParsePowers(l, plan)
}
