package layers

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// RotaryEmbedding turns pairs of floats on the last axis of its first input by angles. The second and third input are
// their cosines and sines, one for each pair on the last axis; on the other axes they broadcast. Elements past the
// pairs stay as they are.
type RotaryEmbedding struct {
	// Interleaved pairs neighbours. Otherwise the first half of the turned elements is paired with the second.
	Interleaved bool
}

func (RotaryEmbedding) Kind() string      { return "RotaryEmbedding" }
func (op RotaryEmbedding) String() string { return when(op.Interleaved, "interleaved") }

func (RotaryEmbedding) Infer(in []*Value) ([]Info, error) {
	if err := checkCount(in, 3); err != nil {
		return nil, err
	}
	x, cos, sin := in[0], in[1], in[2]
	if x.Type.IsFloat() && x.Rank() > 0 && cos.Rank() > 0 && cos.Shape.Equal(sin.Shape) {
		last, pairs := x.Rank()-1, cos.Shape[cos.Rank()-1]
		if _, err := (Broadcast{x.Shape.With(last, pairs)}).Infer(in[1:]); err == nil && 2*pairs <= x.Shape[last] {
			return []Info{x.Info}, checkSameType(in...)
		}
	}
	return nil, fmt.Errorf("%s cannot be turned by cosines %s and sines %s",
		x.Describe(), cos.Describe(), sin.Describe())
}

// Footprint implements Local.
func (RotaryEmbedding) Footprint(l *Layer) [][]Reach {
	footprint := pointwiseFootprint(l)
	for _, reaches := range footprint {
		reaches[len(reaches)-1] = Reach{}
	}
	return footprint
}

// Decompose gives the two elements of a pair an axis of their own. Reversed, that axis has each element's partner, so
// all is one element-wise loop.
func (op RotaryEmbedding) Decompose(b *Builder, in []*Value) []*Value {
	x, last, wide := in[0], in[0].Rank()-1, in[0].Type.Arithmetic()
	pairs, axis, signs := in[1].Shape[in[1].Rank()-1], last, tensor.Shape{2, 1}
	if op.Interleaved {
		axis, signs = last+1, tensor.Shape{2}
	}
	split := func(v *Value, members int) *Value {
		shape := v.Shape.With(v.Rank()-1, pairs)
		return b.Reshape(v, slices.Insert(shape, axis-x.Rank()+v.Rank(), members)...)
	}
	turned := b.Slice(x, last, 0, 2*pairs, 1)
	own := split(turned, 2)
	partner := b.Mul(b.Cast(b.Slice(own, axis, 1, 2, -1), wide), NewLiteral(tensor.FromFloats(wide, signs, -1.0, 1.0)))
	y := b.Add(b.Mul(b.Cast(own, wide), b.Cast(split(in[1], 1), wide)), b.Mul(partner, b.Cast(split(in[2], 1), wide)))
	y = b.Reshape(b.Cast(y, x.Type), turned.Shape...)
	if rest := x.Shape[last] - 2*pairs; rest > 0 {
		y = b.Concat(last, y, b.Slice(x, last, 2*pairs, rest, 1))
	}
	return []*Value{y}
}

// Rotate adds a RotaryEmbedding, whose operands may have different bounds for the same run-time lengths.
func (b *Builder) Rotate(x, cos, sin *Value, interleaved bool) *Value {
	return b.One(RotaryEmbedding{interleaved}, b.aligned([]*Value{x, cos, sin}, 1)...)
}
