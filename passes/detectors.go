package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// fuseDecoders finds the soft argmax of a quantised detector or keypoint model, and computes it from the integers.
// What else reads their floats then dequantises only its own part.
func fuseDecoders(c *context, g *layers.Graph) (*layers.Graph, error) {
	fused, found, err := tryRewrite(g, c.fuseSoftArgMax)
	if err != nil || !found {
		return fused, err
	}
	return rewrite(fused, sliceIntegers)
}

// fuseSoftArgMax matches the sum of a softmax times evenly spaced numbers.
func (c *context) fuseSoftArgMax(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	sum, ok := old.Op.(layers.Reduce)
	if !ok || sum.Op != layers.Add || len(sum.Axes) != 1 || in[0].Type != tensor.Float32 || in[0].IsDynamic() || in[0].Uses > 1 {
		return nil
	}
	axis := sum.Axes[0]
	for shares, positions := range eitherOrder(operandsOf(in[0], layers.Mul)) {
		if op, ok := layers.ProducedBy[layers.Softmax](shares); !ok || op.Axis != axis || shares.Uses > 1 {
			continue
		}
		first, step, ok := evenlySpaced(b, positions, axis-shares.Rank())
		if !ok || positions.Shape.Size() != shares.Shape[axis] {
			continue
		}
		return attempt(old.Outputs[0], func() *layers.Value {
			b.Absorb(in[0].Producer)
			b.Absorb(shares.Producer)
			q := integerPartsOf(b, shares.Producer.Inputs[0])
			if len(q.parts) == 0 || len(q.parts) > 1 && q.axis == axis {
				return nil
			}
			var means []*layers.Value
			for _, part := range q.parts {
				scale, _ := number(b, part.from.Inputs[1])
				if part.Type == tensor.Uint8 {
					part.Value = b.Recenter(part.Value)
				}
				mean := b.One(layers.SoftArgMax{Axis: axis, Scale: scale}, part.Value)
				if means = append(means, mean); c.ifBound(mean) == nil {
					return nil
				}
			}
			y := b.Concat(q.axis, means...)
			if first != 0 || step != 1 {
				y = b.Add(b.Mul(y, layers.Like(y, step)), layers.Like(y, first))
			}
			return y
		})
	}
	return nil
}

// evenlySpaced matches a constant that runs along one axis, which counts from the end, with a fixed step.
func evenlySpaced(b *layers.Builder, v *layers.Value, axis int) (first, step float64, ok bool) {
	count := v.Shape.Size()
	if !v.IsConstant() || count < 2 || v.Rank() < -axis || v.Shape[v.Rank()+axis] != count {
		return 0, 0, false
	}
	values := b.Data(v).Floats()
	first, step = values[0], (values[count-1]-values[0])/float64(count-1)
	for i, value := range values {
		if !(math.Abs(value-first-float64(i)*step) <= 0x1p-23*max(math.Abs(first), math.Abs(values[count-1]))) {
			return 0, 0, false
		}
	}
	return first, step, true
}

// integerParts are the integers of which some floats are made, by dequantising each and joining them along an axis.
type integerParts struct {
	axis  int
	parts []integerPart
}

// integerPart is a view of what a Dequantize with one scale reads.
type integerPart struct {
	*layers.Value
	from *layers.Layer
}

// integerPartsOf looks through views and one Concat. It finds no parts if v is made in another way.
func integerPartsOf(b *layers.Builder, v *layers.Value) (q integerParts) {
	l := v.Producer
	if l == nil || v.IsDynamic() || v.IsConstant() {
		return q
	}
	switch op := l.Op.(type) {
	case layers.Dequantize:
		if l.Inputs[1].Rank() == 0 && l.Inputs[1].IsConstant() {
			q.parts = []integerPart{{l.Inputs[0], l}}
		}
	case layers.Concat:
		q.axis = op.Axis
		for _, x := range l.Inputs {
			own := integerPartsOf(b, x)
			if len(own.parts) != 1 {
				return integerParts{}
			}
			q.parts = append(q.parts, own.parts...)
		}
	case layers.Reshape, layers.Transpose, layers.Slice:
		return integerPartsOf(b, l.Inputs[0]).viewed(b, l.Op, l.Inputs[0].Shape)
	}
	return q
}

// viewed applies a view of the whole, which has a shape, to each part. The view must leave the joined axis as it is.
func (q integerParts) viewed(b *layers.Builder, view layers.Op, whole tensor.Shape) integerParts {
	moved := integerParts{axis: q.axis}
	for _, part := range q.parts {
		own := view
		if len(q.parts) > 1 {
			switch op := view.(type) {
			case layers.Transpose:
				moved.axis = slices.Index(op.Perm, q.axis)
			case layers.Slice:
				if op.Shape[q.axis] != whole[q.axis] || op.Steps[q.axis] != 1 {
					return integerParts{}
				}
				op.Shape = op.Shape.With(q.axis, part.Shape[q.axis])
				own = op
			case layers.Reshape:
				if moved.axis = sameAxis(whole, q.axis, op.Shape); moved.axis < 0 {
					return integerParts{}
				}
				own = layers.Reshape{Shape: op.Shape.With(moved.axis, part.Shape[q.axis])}
			}
		}
		moved.parts = append(moved.parts, integerPart{b.One(own, part.Value), part.from})
	}
	return moved
}

// sameAxis finds an axis of one shape in another of the same size, or returns -1 if it is split or merged.
func sameAxis(from tensor.Shape, axis int, to tensor.Shape) int {
	for at, extent := range to {
		if extent == from[axis] && to[:at].Size() == from[:axis].Size() {
			return at
		}
	}
	return -1
}

// sliceIntegers dequantises only the slice that is read.
func sliceIntegers(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	if _, ok := old.Op.(layers.Slice); !ok || in[0].Uses > 1 {
		return nil
	}
	return attempt(old.Outputs[0], func() *layers.Value {
		q := integerPartsOf(b, in[0]).viewed(b, old.Op, in[0].Shape)
		var floats []*layers.Value
		for _, part := range q.parts {
			floats = append(floats, b.One(part.from.Op, with(part.from.Inputs, 0, part.Value)...))
		}
		if len(floats) == 0 {
			return nil
		}
		return b.Concat(q.axis, floats...)
	})
}
