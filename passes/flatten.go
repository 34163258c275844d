package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// absorbFlattens lets a dense layer read a tensor that is flattened for it in the order in which that will lie, by
// permuting the weights. Otherwise the tensor would be copied into the model's order.
func absorbFlattens(c *context, g *layers.Graph) (*layers.Graph, error) {
	return rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		depthAxis := 0
		switch op := old.Op.(type) {
		case layers.MatMul, layers.QDense:
		case layers.PackedMatMul:
			if depthAxis = 1; op.Block < in[1].Shape[1] {
				return nil
			}
		default:
			return nil
		}
		flat, w := in[0], in[1]
		if _, ok := layers.ProducedBy[layers.Reshape](flat); !ok || !w.IsConstant() || w.Rank() != 2 || isShared(w) {
			return nil
		}
		x := flat.Producer.Inputs[0]
		if x.Rank() < 3 || x.IsDynamic() || x.Shape[1:].Size() != w.Shape[depthAxis] ||
			min(x.Shape[1], x.Shape[2:].Size()) <= 1 || !c.liesChannelsLast(x) {
			return nil
		}
		order := tensor.ChannelsLast(x.Rank())
		// The weights' columns stand where x has its batch.
		rows := b.Reshape(b.Transpose(w, 1-depthAxis, depthAxis), x.Shape.With(0, w.Shape[1-depthAxis])...)
		rows = b.Reshape(b.Transpose(rows, order...), w.Shape[1-depthAxis], w.Shape[depthAxis])
		in = with(in, 1, b.Transpose(rows, 1-depthAxis, depthAxis))
		return b.Layer(old.Op, with(in, 0, b.Reshape(b.Transpose(x, order...), flat.Shape...))...)
	})
}

// liesChannelsLast reports whether the nearest layer before x that has a wish writes with the channels last.
func (c *context) liesChannelsLast(x *layers.Value) bool {
	const lookBack = 32
	for range lookBack {
		l := x.Producer
		if l == nil {
			return false
		}
		if op, ok := l.Op.(layers.Transpose); ok {
			return slices.Equal(op.Perm, tensor.Inverse(tensor.ChannelsLast(x.Rank()))) && l.Inputs[0].Producer == nil
		}
		if match, err := c.target.Bind(l); err == nil && match.Plan.Out[0].Order != nil {
			return slices.Equal(match.Plan.Out[0].Order, tensor.ChannelsLast(x.Rank()))
		}
		i := slices.IndexFunc(l.Inputs, func(v *layers.Value) bool { return v.Rank() == x.Rank() && !v.IsConstant() })
		if i < 0 {
			return false
		}
		x = l.Inputs[i]
	}
	return false
}
