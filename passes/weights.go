package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// weights is constant integers with what dequantises them. Unless they are in blocks, the scale is a vector with an
// entry for each output channel. The zero point has the scale's shape.
type weights struct {
	*layers.Value
	layers.Granularity
	scale, zero *layers.Value
}

// weightsOf returns the integers behind constant floats that have their output channels on the given axis, if each
// channel has one scale, or one for each block of another axis.
func weightsOf(b *layers.Builder, v *layers.Value, channelAxis int) (weights, bool) {
	root := v.Root()
	op, ok := layers.ProducedBy[layers.Dequantize](root)
	if !ok || !v.IsConstant() || v.Shape.Size() == 0 {
		return weights{}, false
	}
	in := root.Producer.Inputs
	scale, zero := in[1], b.Broadcast(in[2], in[1].Shape...)
	w := weights{Value: viewLike(b, v, in[0]), Granularity: layers.Granularity{Axis: channelAxis}}
	switch {
	case scale.Rank() == 0:
		w.scale, w.zero = b.Broadcast(scale, v.Shape[channelAxis]), b.Broadcast(zero, v.Shape[channelAxis])
	case op.Block > 0:
		return weights{in[0], op.Granularity, scale, zero}, v == root && op.Axis != channelAxis
	case v == root:
		w.scale, w.zero, ok = scale, zero, op.Axis == channelAxis
	default: // the views must leave each channel with one scale
		numbers := layers.NewLiteral(tensor.FromInts(tensor.Int32, scale.Shape, tensor.RowMajor(scale.Shape[0])...))
		owners := b.Data(viewLike(b, v, b.Broadcast(along(b, numbers, op.Axis, root.Rank()), root.Shape...)))
		channels, stride := tensor.New(tensor.Int32, v.Shape[channelAxis:channelAxis+1]), v.Shape[channelAxis+1:].Size()
		for i := range owners.Size() {
			c := i / stride % channels.Size()
			channels.Set(c, owners.At(c*stride))
			ok = ok && owners.At(i) == channels.At(c)
		}
		w.scale, w.zero = b.Gather(scale, layers.NewLiteral(channels), 0), b.Gather(zero, layers.NewLiteral(channels), 0)
	}
	return w, ok
}

// transposeWeights transposes constant integers instead of the floats that they stand for.
func transposeWeights(b *layers.Builder, x *layers.Value, perm []int) *layers.Value {
	op, ok := layers.ProducedBy[layers.Dequantize](x)
	if !ok || !x.IsConstant() {
		return nil
	}
	in := slices.Clone(x.Producer.Inputs)
	for i, v := range in {
		if v.Rank() == len(perm) {
			in[i] = b.Transpose(v, perm...)
		}
	}
	op.Axis = slices.Index(perm, op.Axis)
	return b.One(op, in...)
}

// gatherWeights looks up a quantised table, with its scales and zero points, and dequantises only what it finds.
func gatherWeights(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	gather, isGather := old.Op.(layers.Gather)
	if !isGather || in[1].IsConstant() {
		return nil
	}
	op, ok := layers.ProducedBy[layers.Dequantize](in[0])
	if !ok || !in[0].IsConstant() {
		return nil
	}
	parts, indices := slices.Clone(in[0].Producer.Inputs), in[1]
	table := parts[0]
	b.Absorb(in[0].Producer)
	parts[0] = b.Gather(table, indices, gather.Axis)
	if op.Axis == gather.Axis && op.Block > 0 {
		length := layers.Like(indices, float64(table.Shape[op.Axis]))
		fromEnd := b.Apply(layers.Less, indices, layers.Like(indices, 0))
		positions := b.Apply(layers.Select, fromEnd, b.Add(indices, length), indices)
		indices = b.Div(positions, layers.Like(indices, float64(op.Block)))
	}
	return attempt(old.Outputs[0], func() *layers.Value {
		for i, v := range parts[1:] {
			if v.Rank() > 0 && op.Block > 0 {
				parts[1+i] = b.Gather(v, indices, gather.Axis)
			} else if v.Rank() > 0 && op.Axis == gather.Axis {
				parts[1+i] = b.Gather(along(b, v, op.Axis, table.Rank()), indices, 0)
			}
		}
		if op.Axis == gather.Axis { // the scales now broadcast
			wide := parts[1].Type.Arithmetic()
			steps := b.Sub(b.Cast(parts[0], wide), b.Cast(parts[2], wide))
			return b.Cast(b.Mul(steps, b.Cast(parts[1], wide)), parts[1].Type)
		}
		if op.Axis > gather.Axis {
			op.Axis += indices.Rank() - 1
		}
		return b.One(op, parts...)
	})
}
