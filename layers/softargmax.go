package layers

import (
	"cmp"
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// SoftArgMax is the mean position along Axis, as float32, under the softmax of int8 times a positive Scale. The axis
// stays, with an extent of 1. A detector decodes the sides of its boxes so.
type SoftArgMax struct {
	Axis  int
	Scale float64
}

func (SoftArgMax) Kind() string      { return "SoftArgMax" }
func (op SoftArgMax) String() string { return fmt.Sprintf("axis=%d scale=%g", op.Axis, op.Scale) }

func (op SoftArgMax) Infer(in []*Value) ([]Info, error) {
	if err := cmp.Or(checkCount(in, 1), checkAxis(in[0], op.Axis)); err != nil {
		return nil, err
	} else if in[0].Type != tensor.Int8 || !(op.Scale > 0 && op.Scale < 1e30) {
		return nil, fmt.Errorf("a soft argmax takes int8 and a positive scale, not %v and %g", in[0].Type, op.Scale)
	}
	return single(tensor.Float32, in[0].Shape.With(op.Axis, 1)), nil
}

// Footprint implements Local.
func (op SoftArgMax) Footprint(l *Layer) [][]Reach {
	return [][]Reach{wholeAlong(l.Inputs[0].Rank(), op.Axis)}
}

func (op SoftArgMax) Decompose(b *Builder, in []*Value) []*Value {
	x := b.Cast(in[0], tensor.Float32)
	shape := make(tensor.Shape, x.Rank()-op.Axis)
	for axis := range shape {
		shape[axis] = 1
	}
	shape[0] = x.Shape[op.Axis]
	positions := NewLiteral(tensor.FromInts(tensor.Float32, shape, tensor.RowMajor(shape[0])...))
	shares := b.One(Softmax{op.Axis}, b.Mul(x, Like(x, op.Scale)))
	return []*Value{b.Reduce(Add, b.Mul(shares, positions), op.Axis)}
}
