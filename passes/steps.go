package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// forgetSteps keeps a recurrent layer from storing all its steps where at most the last is read. Exporters always ask
// for them all.
func forgetSteps(_ *context, g *layers.Graph) (*layers.Graph, error) {
	recurs := false
	g.Walk(func(l *layers.Layer) {
		_, ok := l.Op.(layers.Recurrent)
		recurs = recurs || ok
	})
	if !recurs {
		return g, nil
	}
	g, err := layers.Rewrite(g, readLastState)
	if err != nil {
		return nil, err
	}
	return layers.Rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		op, ok := old.Op.(layers.Recurrent)
		steps := old.Outputs[len(old.Outputs)-1]
		if !ok || !op.AllSteps || steps.Uses > 0 {
			return nil
		}
		op.AllSteps = false
		return append(b.Layer(op, in...), b.Broadcast(layers.Like(steps, 0), steps.Shape...))
	})
}

// readLastState takes a slice of the last step from the last hidden state.
func readLastState(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	slice, ok := old.Op.(layers.Slice)
	if !ok {
		return nil
	}
	steps, perm := in[0], tensor.RowMajor(in[0].Rank())
	if transpose, ok := layers.ProducedBy[layers.Transpose](steps); ok {
		steps, perm = steps.Producer.Inputs[0], transpose.Perm
	}
	op, ok := layers.ProducedBy[layers.Recurrent](steps)
	if !ok || op.Masked || steps.Rank() != 3 {
		return nil
	}
	time, last := slices.Index(perm, 0), steps.Shape[0]-1
	if op.Reverse {
		last = 0
	}
	if slice.Shape[time] != 1 || slice.Starts[time] != last {
		return nil
	}
	state := b.Reshape(steps.Producer.Outputs[0], steps.Shape.With(0, 1)...)
	slice.Starts = tensor.Shape(slice.Starts).With(time, 0)
	return one(b.One(slice, b.Transpose(state, perm...)))
}
