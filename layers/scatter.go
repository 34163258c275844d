package layers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/tensor"
)

// ScatterElements is its first input with some elements updated: the inverse of GatherElements. The second input has
// the indices and the third the updates. Updates of one element take effect in their order along the axis.
type ScatterElements struct {
	Axis int
	// Combine is Add, Mul, Min or Max, or empty for updates that replace.
	Combine ScalarOp
}

func (ScatterElements) Kind() string    { return "ScatterElements" }
func (ScatterElements) HonoursLengths() {}

func (op ScatterElements) String() string {
	return strings.TrimSpace(fmt.Sprintf("axis=%d %s", op.Axis, op.Combine))
}

func (op ScatterElements) Infer(in []*Value) ([]Info, error) {
	if err := checkIndices(in, 3, op.Axis); err != nil {
		return nil, err
	}
	x, indices, updates := in[0], in[1], in[2]
	if !slices.Equal(indices.Extents(), updates.Extents()) {
		return nil, fmt.Errorf("indices of %s and updates of %s must have one shape", indices.Describe(),
			updates.Describe())
	}
	if err := checkSameType(x, updates); err != nil {
		return nil, err
	}
	if op.Combine != "" {
		if _, err := (Reduce{Op: op.Combine}).Infer(in[:1]); err != nil {
			return nil, err
		}
	}
	return []Info{x.Info}, checkWithin(x, indices, op.Axis)
}

func (op ScatterElements) Eval(in, out []*tensor.Tensor) error {
	y, combine := out[0], arithmetics[op.Combine]
	copy(y.Data, in[0].Data)
	return eachIndexed(y.Shape, in[1], op.Axis, func(position, at int) {
		update := in[2].At(position)
		if op.Combine != "" {
			update = combine.apply(y.Type, y.At(at), update)
		}
		y.Set(at, update)
	})
}

// ScatterElements returns x with updates at the places from which GatherElements would read. combine may be empty.
func (b *Builder) ScatterElements(x, indices, updates *Value, axis int, combine ScalarOp) *Value {
	if x.Type == tensor.Bool && (combine == Add || combine == Mul) {
		combine = map[ScalarOp]ScalarOp{Add: Max, Mul: Min}[combine]
	}
	return b.limitTo(b.One(ScatterElements{axis, combine}, b.indexing(axis, x, indices, updates)...), x.Extents())
}

// indexing returns a tensor, indices of its elements and any updates. The last two get run-time lengths that agree.
// On all axes but one the tensor may be longer than they are; it then loses its run-time length, once that is checked.
func (b *Builder) indexing(except int, in ...*Value) []*Value {
	if slices.ContainsFunc(in, func(v *Value) bool { return v.Rank() != in[0].Rank() }) {
		return in
	}
	for axis := range in[0].Rank() {
		var axes []axisOf
		for i := 1; i < len(in); i++ {
			axes = append(axes, axisOf{i, axis})
		}
		b.agree(in, axes...)
		own, indexed := in[0].Extents()[axis], in[1].Extents()[axis]
		if axis == except || own == indexed {
			continue
		}
		fits := b.Apply(LessEqual, indexed.Value(), own.Value())
		if indexed.Length != nil && indexed.Bound > own.Bound {
			shorter := Extent{own.Bound, b.Require(fits, indexed.Length)}
			for i := 1; i < len(in); i++ {
				in[i] = b.shorten(in[i], axis, shorter)
			}
		}
		if own.Length != nil {
			in[0] = b.Unlimit(b.Limit(in[0], axis, b.Require(fits, own.Length)), axis)
		}
	}
	return in
}
