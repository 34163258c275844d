package layers

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Granularity says which elements share a scale and a zero point. Those are the second and third input of Quantize
// and Dequantize: scalars for the whole tensor, vectors along Axis, or, if Block is set, tensors of the first input's
// shape with one entry for each Block positions along Axis.
type Granularity struct{ Axis, Block int }

func (g Granularity) check(in []*Value) error {
	if err := checkCount(in, 3); err != nil {
		return err
	}
	x, scale, zero := in[0], in[1], in[2]
	if !scale.Type.IsFloat() || zero.Rank() > 0 && !zero.Shape.Equal(scale.Shape) {
		return fmt.Errorf("scale %s and zero point %s do not go together", scale.Describe(), zero.Describe())
	}
	if scale.Rank() == 0 {
		return nil
	}
	if err := checkAxis(x, g.Axis); err != nil {
		return err
	}
	want := tensor.Shape{x.Shape[g.Axis]}
	if g.Block > 0 {
		want = x.Shape.With(g.Axis, (x.Shape[g.Axis]+g.Block-1)/g.Block)
	}
	if !scale.Shape.Equal(want) {
		return fmt.Errorf("the scale of %s along axis %d must have shape %v, not %v", x.Describe(), g.Axis, want, scale.Shape)
	}
	return nil
}

// Spread makes a scale or a zero point broadcast against x.
func (g Granularity) Spread(b *Builder, parameter, x *Value) *Value {
	switch {
	case parameter.Rank() == 0:
		return parameter
	case g.Block == 0:
		return b.Reshape(parameter, slices.Repeat(tensor.Shape{1}, x.Rank()-g.Axis).With(0, x.Shape[g.Axis])...)
	}
	blocks := slices.Insert(slices.Clone(parameter.Shape), g.Axis+1, 1)
	repeated := b.Broadcast(b.Reshape(parameter, blocks...), blocks.With(g.Axis+1, g.Block)...)
	whole := b.Reshape(repeated, x.Shape.With(g.Axis, parameter.Shape[g.Axis]*g.Block)...)
	return b.shorten(whole, g.Axis, x.Extents()[g.Axis])
}

// Quantize computes round(x / scale) + zero, with ties to even, and saturates to the type of the zero point.
type Quantize struct {
	Granularity
	// Overflow lets a float8 result become infinite or NaN instead of saturating.
	Overflow bool
}

func (Quantize) Kind() string    { return "Quantize" }
func (Quantize) HonoursLengths() {}

func (op Quantize) Infer(in []*Value) ([]Info, error) {
	if err := op.check(in); err != nil {
		return nil, err
	}
	return []Info{in[0].withType(in[2].Type)}, nil
}

func (op Quantize) Decompose(b *Builder, in []*Value) []*Value {
	x, scale, zero := in[0], op.Spread(b, in[1], in[0]), op.Spread(b, in[2], in[0])
	wide := scale.Type.Arithmetic()
	ratio := b.Cast(b.Div(b.Cast(x, scale.Type), scale), wide)
	if zero.Type.IsInteger() {
		return []*Value{b.Cast(b.Add(b.Apply(Round, ratio), b.Cast(zero, wide)), zero.Type)}
	}
	if !zero.IsConstant() || slices.ContainsFunc(b.Data(zero).Floats(), func(v float64) bool { return v != 0 }) {
		ratio = b.Add(ratio, b.Cast(zero, wide))
	}
	if limit := zero.Type.MaxFinite(); !op.Overflow {
		ratio = b.Clamp(ratio, -limit, limit)
	}
	return []*Value{b.Cast(ratio, zero.Type)}
}

// QuantizeDynamically quantises x to uint8 by the range of its own elements, widened to hold 0.
func (b *Builder) QuantizeDynamically(x *Value) (y, scale, zero *Value) {
	extreme := func(op ScalarOp) *Value {
		return b.Apply(op, b.Reshape(b.Reduce(op, x, tensor.RowMajor(x.Rank())...)), Like(x, 0))
	}
	low, high := extreme(Min), extreme(Max)
	scale = b.Apply(Select, b.Apply(Equal, low, high), Like(x, 1), b.Div(b.Sub(high, low), Like(x, 255)))
	zero = b.Cast(b.Apply(Round, b.Div(b.Apply(Neg, low), scale)), tensor.Uint8)
	return b.One(Quantize{}, x, scale, zero), scale, zero
}

// Dequantize computes (x - zero) * scale, in the type of the scale.
type Dequantize struct{ Granularity }

func (Dequantize) Kind() string    { return "Dequantize" }
func (Dequantize) HonoursLengths() {}

func (op Dequantize) Infer(in []*Value) ([]Info, error) {
	if err := op.check(in); err != nil {
		return nil, err
	}
	return []Info{in[0].withType(in[1].Type)}, checkSameType(in[0], in[2])
}

func (op Dequantize) Decompose(b *Builder, in []*Value) []*Value {
	x, scale, zero := in[0], op.Spread(b, in[1], in[0]), op.Spread(b, in[2], in[0])
	wide := scale.Type.Arithmetic()
	steps := b.Sub(b.Cast(x, wide), b.Cast(zero, wide))
	return []*Value{b.Cast(b.Mul(steps, b.Cast(scale, wide)), scale.Type)}
}

// Recenter moves bytes between uint8 and int8 by adding or subtracting 128, which keeps their order.
// Through it, the integer layers of a uint8 model run on the int8 kernels.
type Recenter struct{}

func (Recenter) Kind() string    { return "Recenter" }
func (Recenter) HonoursLengths() {}

func (Recenter) Infer(in []*Value) ([]Info, error) {
	switch x := in[0]; x.Type {
	case tensor.Uint8:
		return []Info{x.withType(tensor.Int8)}, nil
	case tensor.Int8:
		return []Info{x.withType(tensor.Uint8)}, nil
	}
	return nil, fmt.Errorf("only int8 and uint8 can be recentred, not %v", in[0].Type)
}

func (Recenter) Footprint(l *Layer) [][]Reach { return pointwiseFootprint(l) }

func (Recenter) Decompose(b *Builder, in []*Value) []*Value {
	if x := in[0]; x.Type == tensor.Uint8 {
		return []*Value{b.Cast(b.Apply(Xor, x, Like(x, 128)), tensor.Int8)}
	}
	return []*Value{b.Cast(b.Apply(Xor, in[0], Like(in[0], -128)), tensor.Uint8)}
}

// Recenter returns x moved from uint8 to int8, or back.
func (b *Builder) Recenter(x *Value) *Value {
	if _, ok := ProducedBy[Recenter](x); ok {
		return x.Producer.Inputs[0]
	}
	return b.One(Recenter{}, x)
}
