package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// framing is a signal and how a convolution cuts it into frames.
type framing struct {
	signal                      *layers.Value
	length, step, before, after int
}

// convolvedFouriers has the convolutions that are short-time Fourier transforms. Two of them may give the two parts.
type convolvedFouriers struct {
	framings map[*layers.Layer]framing
	own      map[*layers.Layer]layers.FourierBasis
	// joint has the first cosines and the first sines of each framing, and made its transform, [batch, 2, bins, frames].
	joint map[framing]layers.FourierBasis
	made  map[framing]*layers.Value
}

func findConvolvedFouriers(g *layers.Graph) convolvedFouriers {
	c := convolvedFouriers{
		map[*layers.Layer]framing{}, map[*layers.Layer]layers.FourierBasis{},
		map[framing]layers.FourierBasis{}, map[framing]*layers.Value{},
	}
	g.Walk(func(l *layers.Layer) {
		op, ok := l.Op.(layers.Conv)
		if !ok || len(op.Epilogue) > 0 || l.Inputs[0].Rank() != 3 || l.Inputs[0].Shape[1] != 1 || op.Dilations[0] != 1 ||
			l.Inputs[0].IsDynamic() || !l.Inputs[1].IsConstant() || min(op.Before[0], op.After[0]) < 0 {
			return
		}
		w, err := l.Inputs[1].Evaluate()
		if err != nil {
			return
		}
		if basis, ok := layers.FourierBasisOf(w); ok {
			f := framing{l.Inputs[0], w.Shape[2], op.Strides[0], op.Before[0], op.After[0]}
			joint := c.joint[f]
			if joint.Cosines == nil {
				joint.Cosines = basis.Cosines
			}
			if joint.Sines == nil {
				joint.Sines = basis.Sines
			}
			c.framings[l], c.own[l], c.joint[f] = f, basis, joint
		}
	})
	return c
}

// transform replaces such a convolution.
func (c convolvedFouriers) transform(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	f, ok := c.framings[old]
	own, joint, y := c.own[old], c.joint[f], old.Outputs[0]
	if !ok || own.Cosines != nil && !slices.Equal(own.Cosines, joint.Cosines) ||
		own.Sines != nil && (!slices.Equal(own.Sines, joint.Sines) || joint.SineSign() == 0) {
		return nil
	}
	bins := f.length/2 + 1
	return attempt(y, func() *layers.Value {
		if c.made[f] == nil {
			x := b.Transpose(in[0], 0, 2, 1)
			if f.before+f.after > 0 {
				x = b.Pad(x, []int{0, f.before, 0}, []int{0, f.after, 0}, layers.Like(x, 0))
			}
			frames := b.One(layers.Frames{Axis: 1, Length: f.length, Step: f.step}, x)
			op := layers.Fourier{Bins: bins, Inverse: joint.SineSign() < 0}
			c.made[f] = b.Transpose(b.One(op, frames, vector(tensor.Float32, joint.Cosines)), 0, 3, 2, 1)
		}
		var parts []*layers.Value
		for part, window := range [][]float64{own.Cosines, own.Sines} {
			if window != nil {
				parts = append(parts, b.Reshape(b.Slice(c.made[f], 1, part, 1, 1), y.Shape.With(1, bins)...))
			}
		}
		result := b.Concat(1, parts...)
		if !isZero(b, in[2]) {
			result = b.Add(result, along(b, in[2], 1, 3))
		}
		return result
	})
}

// sliceConcat takes a slice that is just one input of a Concat from that input.
func sliceConcat(_ *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	slice, ok := old.Op.(layers.Slice)
	if !ok || in[0].IsDynamic() || slices.ContainsFunc(slice.Steps, func(step int) bool { return step != 1 }) {
		return nil
	}
	if concat, ok := layers.ProducedBy[layers.Concat](in[0]); ok {
		start := 0
		for _, part := range in[0].Producer.Inputs {
			if start == slice.Starts[concat.Axis] && part.Shape.Equal(slice.Shape) {
				return one(part)
			}
			start += part.Shape[concat.Axis]
		}
	}
	return nil
}
