package layers

import (
	"cmp"
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// Overwrite is its first input with its second written to a Place, as in an assignment to a slice. The Place has the
// second's shape, and counts the elements of the first in row-major order. It has no position twice.
type Overwrite struct{ Place tensor.View }

func (Overwrite) Kind() string { return "Overwrite" }

func (op Overwrite) String() string {
	return fmt.Sprintf("offset=%d strides=%v", op.Place.Offset, op.Place.Strides)
}

func (op Overwrite) Infer(in []*Value) ([]Info, error) {
	if err := cmp.Or(checkCount(in, 2), checkSameType(in...)); err != nil {
		return nil, err
	}
	last := op.Place.Offset
	for axis, extent := range op.Place.Shape {
		last += (extent - 1) * op.Place.Strides[axis]
	}
	if !op.Place.Shape.Equal(in[1].Shape) || op.Place.Offset < 0 || last >= in[0].Shape.Size() {
		return nil, fmt.Errorf("%s does not fit %s at %v", in[1].Describe(), in[0].Describe(), op)
	}
	return []Info{in[0].Info}, nil
}

func (op Overwrite) Eval(in, out []*tensor.Tensor) error {
	copy(out[0].Data, in[0].Data)
	for position, index := range op.Place.Shape.Indices() {
		out[0].Set(op.Place.At(index), in[1].At(position))
	}
	return nil
}
