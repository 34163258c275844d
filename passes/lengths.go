package passes

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// unfilled looks behind the zeros with which a product fills an axis past its run-time length. It returns any other
// value as it is.
func unfilled(b *layers.Builder, v *layers.Value) *layers.Value {
	in := operandsOf(v, layers.Select)
	if in == nil || !isNumber(b, in[2], 0) {
		return v
	}
	op, ok := layers.ProducedBy[layers.Unlimit](in[1])
	test := operandsOf(in[0], layers.Less)
	if !ok || test == nil || !test[0].IsConstant() {
		return v
	}
	x := in[1].Producer.Inputs[0]
	positions := b.Positions(layers.Extent{Bound: x.Shape[op.Axis]}, op.Axis, x.Rank())
	if test[1] != x.Length(op.Axis) || !b.Data(test[0]).Equal(b.Data(positions)) {
		return v
	}
	return x
}

// atBounds returns v with no run-time lengths, also in the views that lead to it, which can then merge.
func atBounds(b *layers.Builder, v *layers.Value) *layers.Value {
	op, ok := layers.ProducedBy[layers.View](v)
	if !ok {
		return b.Unlimit(v, tensor.RowMajor(v.Rank())...)
	}
	switch x := atBounds(b, v.Producer.Inputs[0]); op := op.(type) {
	case layers.Limit, layers.Unlimit:
		return x
	case layers.Reshape:
		return b.Reshape(x, op.Shape...)
	case layers.Transpose:
		return b.Transpose(x, op.Perm...)
	default:
		return b.One(op, x)
	}
}
