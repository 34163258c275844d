package layers

import (
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// PackedGather looks up rows of the weights of a PackedMatMul, as a tied embedding table does, so that a target can
// keep one copy for both. Its inputs are the weights [rows, depth], the indices, and the scales and zero points
// [rows, blocks]. The output is [indices..., depth], of the scales' type.
type PackedGather struct{ Block int }

func (PackedGather) Kind() string      { return "PackedGather" }
func (op PackedGather) String() string { return fmt.Sprint("block=", op.Block) }

// Product is the layer that multiplies one row by the same weights. Only their operands have values.
func (op PackedGather) Product(in []*Value) *Layer {
	w, t := in[0], in[2].Type
	row := func(length int) *Value { return &Value{Info: Info{Type: t, Shape: tensor.Shape{1, length}}} }
	return &Layer{
		Op: PackedMatMul{Block: op.Block}, Inputs: []*Value{row(w.Shape[1]), w, in[2], in[3], Scalar(t, 0)},
		Outputs: []*Value{row(w.Shape[0])},
	}
}

func (op PackedGather) Infer(in []*Value) ([]Info, error) {
	if err := checkIndices(in, 4, 1); err != nil {
		return nil, err
	}
	product := op.Product(in)
	if _, err := product.Op.Infer(product.Inputs); err != nil {
		return nil, err
	}
	return single(in[2].Type, append(in[1].Shape[:in[1].Rank():in[1].Rank()], in[0].Shape[1])), nil
}

func (PackedGather) Footprint(l *Layer) [][]Reach {
	whole := []Reach{{}, {}}
	return [][]Reach{whole, wholeAlong(l.Inputs[1].Rank()), whole, whole}
}

func (op PackedGather) Decompose(b *Builder, in []*Value) []*Value {
	indices, wide := in[1], in[2].Type.Arithmetic()
	found := func(v *Value) *Value {
		if v.Root().Shape.Size() == 1 { // as the zero point mostly is
			same := b.Cast(b.Reshape(v.Root()), wide)
			return b.Expand(same, append(indices.Extents(), Extent{Bound: v.Shape[1]})...)
		}
		return b.Cast(b.Gather(v, indices, 0), wide)
	}
	steps, scale, zero := b.Cast(b.Gather(in[0], indices, 0), wide), found(in[2]), found(in[3])
	if in[2].Shape[1] == 1 {
		return []*Value{b.Cast(b.Mul(b.Sub(steps, zero), scale), in[2].Type)}
	}
	dequantize := Dequantize{Granularity{Axis: indices.Rank(), Block: op.Block}}
	return []*Value{b.Cast(b.One(dequantize, steps, scale, zero), in[2].Type)}
}
