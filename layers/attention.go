package layers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Attention is scaled dot-product attention on floats. Its inputs are queries [batch, heads, rows, depth], keys
// [batch, groups, columns, depth], values [batch, groups, columns, width] and, optionally, a mask that broadcasts to
// [batch, heads, rows, columns]: bools that are true for the keys to attend to, or floats that are added to the
// scores. Neighbouring heads share a group. The output is [batch, heads, rows, width]; a row in which every key is
// masked or scores minus infinity is all zeros. The rows and columns may have run-time lengths.
type Attention struct {
	// Scale multiplies the dot products.
	Scale float64
	// Softcap, unless it is 0, then turns a score s into Softcap * tanh(s / Softcap), before the mask is applied.
	Softcap float64
	// Causal hides from row i the keys past column i + Past.
	Causal bool
	Past   int
	// NaNIfBlind makes a row with no key to attend to NaN, as a plain softmax does.
	NaNIfBlind bool
}

func (Attention) Kind() string { return "Attention" }

func (op Attention) String() string {
	return attributes(fmt.Sprintf("scale=%.6g", op.Scale), when(op.Softcap != 0, "softcap=%.6g", op.Softcap),
		when(op.Causal, "causal past=%d", op.Past), when(op.NaNIfBlind, "nan-if-blind"))
}

func (op Attention) Infer(in []*Value) ([]Info, error) {
	shape, err := attentionShape(in)
	if err != nil {
		return nil, err
	} else if !in[0].Type.IsFloat() {
		return nil, fmt.Errorf("attention takes floats, not %v", in[0].Type)
	}
	return single(in[0].Type, shape), nil
}

func attentionShape(in []*Value) (tensor.Shape, error) {
	if len(in) != 3 && len(in) != 4 {
		return nil, checkCount(in, 4)
	}
	q, k, v := in[0], in[1], in[2]
	if q.Rank() != 4 || k.Rank() != 4 || v.Rank() != 4 || !k.Shape[:3].Equal(v.Shape[:3]) ||
		q.Shape[0] != k.Shape[0] || q.Shape[3] != k.Shape[3] || k.Shape[1] == 0 || q.Shape[1]%k.Shape[1] != 0 {
		return nil, fmt.Errorf("queries %s, keys %s and values %s do not go together",
			q.Describe(), k.Describe(), v.Describe())
	}
	var maskErr error
	if scores := q.Shape.With(3, k.Shape[2]); len(in) == 4 {
		if _, err := (Broadcast{scores}).Infer(in[3:]); err != nil || in[3].Type.IsInteger() {
			maskErr = fmt.Errorf("the mask is %s, but must be bools or floats that broadcast to %v",
				in[3].Describe(), scores)
		}
	}
	return q.Shape.With(3, v.Shape[3]), cmp.Or(checkSameType(q, k, v), maskErr)
}

// Footprint implements Local.
func (Attention) Footprint(l *Layer) [][]Reach {
	q, k := l.Inputs[0].Shape, l.Inputs[1].Shape
	groups := Grouped(1, q[1]/k[1], 1)
	footprint := [][]Reach{wholeAlong(4, 3), {Follow(0), groups, {}, {}}, {Follow(0), groups, {}, Follow(3)}}
	for _, mask := range l.Inputs[3:] {
		footprint = append(footprint, broadcastReach(mask.Shape, q.With(3, -1)))
	}
	return footprint
}

func (Attention) summedAxes(in []*Value) []axisOf {
	axes := []axisOf{{1, 2}, {2, 2}}
	for _, mask := range in[3:] {
		if last := mask.Rank() - 1; last >= 0 && mask.Extents()[last] != (Extent{Bound: 1}) {
			axes = append(axes, axisOf{3, last})
		}
	}
	return axes
}

func (Attention) reductionLength(in []*Value) int {
	k, v := in[1].Shape, in[2].Shape
	return k[2] * (k[3] + v[3]) / max(v[3], 1)
}

func (op Attention) Decompose(b *Builder, in []*Value) []*Value {
	weights := op.Stages(b, in).Weights
	return []*Value{b.Cast(groupedProduct(b, weights, b.Cast(in[2], weights.Type)), in[0].Type)}
}

// AttentionStages are the scores [batch, heads, rows, columns] after each step, in the arithmetic type.
type AttentionStages struct{ Scaled, Capped, Masked, Weights *Value }

// Stages spells out the scores, for inputs that Infer accepts.
func (op Attention) Stages(b *Builder, in []*Value) AttentionStages {
	wide := in[0].Type.Arithmetic()
	zero, hidden := Scalar(wide, 0), Scalar(wide, math.Inf(-1))
	var s AttentionStages
	s.Scaled = b.Mul(groupedProduct(b, b.Cast(in[0], wide), b.Transpose(b.Cast(in[1], wide), 0, 1, 3, 2)),
		Scalar(wide, op.Scale))
	if s.Capped = s.Scaled; op.Softcap != 0 {
		limit := Scalar(wide, op.Softcap)
		s.Capped = b.Mul(b.Apply(Tanh, b.Div(s.Scaled, limit)), limit)
	}
	s.Masked = s.Capped
	for _, mask := range in[3:] {
		if mask.Type == tensor.Bool {
			s.Masked = b.Apply(Select, mask, s.Masked, hidden)
		} else {
			s.Masked = b.Add(s.Masked, b.Cast(mask, wide))
		}
	}
	if extents := s.Masked.Extents(); op.Causal {
		last := b.Add(b.Positions(extents[2], 0, 2), index(op.Past))
		s.Masked = b.Apply(Select, b.Apply(LessEqual, b.Iota(extents[3]), last), s.Masked, hidden)
	}
	if s.Weights = b.One(Softmax{Axis: 3}, s.Masked); !op.NaNIfBlind {
		s.Weights = b.Apply(Select, b.Apply(Equal, b.Reduce(Max, s.Masked, 3), hidden), zero, s.Weights)
	}
	return s
}

// groupedProduct multiplies the matrix of each head of x by that of its group in y.
func groupedProduct(b *Builder, x, y *Value) *Value {
	own, shared := x.Extents(), y.Extents()
	sharing := Extent{Bound: x.Shape[1] / y.Shape[1]}
	product := b.MatMul(b.ReshapeTo(x, own[0], shared[1], sharing, own[2], own[3]),
		b.ReshapeTo(y, shared[0], shared[1], Extent{Bound: 1}, shared[2], shared[3]))
	return b.ReshapeTo(product, own[0], own[1], own[2], shared[3])
}

// AttentionInputs returns queries, keys, values and any mask, all but the last of four axes, with run-time lengths
// that agree.
func (b *Builder) AttentionInputs(in ...*Value) []*Value {
	in = slices.Clone(in)
	// By the axis of the scores.
	for axis, axes := range [][]axisOf{{{0, 0}, {1, 0}, {2, 0}}, nil, {{0, 2}}, {{1, 2}, {2, 2}}} {
		for _, mask := range in[3:] {
			if at := axis + mask.Rank() - 4; at >= 0 && mask.Extents()[at] != (Extent{Bound: 1}) {
				axes = append(axes, axisOf{3, at})
			}
		}
		b.agree(in, axes...)
	}
	return in
}
