package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

const portableEngine = "generic"

func (c *context) isTuned(l *layers.Layer) bool {
	match, err := c.target.Bind(l)
	return err == nil && match.Engine.Name != portableEngine
}

// useTunedForm gives a product that would get a portable kernel another form, if the target has a tuned kernel for that.
func (c *context) useTunedForm(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	var build func() *layers.Value
	y := old.Outputs[0]
	switch op := old.Op.(type) {
	case layers.ConvTranspose:
		build = func() *layers.Value { return c.convolveEachPhase(b, op, in, y.Shape) }
	case layers.Conv, layers.MatMul:
		_, isGathered := layers.ProducedBy[layers.Gather](in[1].Root())
		if product, isMatMul := op.(layers.MatMul); isMatMul && isGathered && len(product.Epilogue) == 0 && !isHalf(y.Type) {
			return attempt(y, func() *layers.Value { return c.multiplyByExperts(b, in, y.Shape) })
		} else if isHalf(y.Type) {
			build = func() *layers.Value { return c.tunedProduct(b, op, in) }
		}
	}
	if build == nil || len(in) != 3 || y.IsConstant() || y.IsDynamic() || y.Shape.Size() == 0 || c.isTuned(old) ||
		c.launchesProducts() {
		return nil
	}
	return attempt(y, build)
}

func isHalf(t tensor.Type) bool { return t == tensor.Float16 || t == tensor.BFloat16 }

// tunedProduct adds a product that has a tuned kernel, or returns nil. One of 16-bit floats is summed in float32 anyway,
// so it may as well take those, beside its weights.
func (c *context) tunedProduct(b *layers.Builder, op layers.Op, in []*layers.Value) *layers.Value {
	y := b.One(op, in...)
	if c.isTuned(y.Producer) {
		return y
	}
	if t := in[0].Type; isHalf(t) && in[1].Type == t && y.Type == t {
		if wide := b.One(op, b.Cast(in[0], tensor.Float32), in[1], b.Cast(in[2], tensor.Float32)); c.isTuned(wide.Producer) {
			return b.Cast(wide, t)
		}
	}
	return nil
}

// convolveEachPhase computes a transposed convolution as a plain one for each phase of the strides, and interleaves
// their results. Unlike convolveByPhases it adds no zeros to the weights, which an infinite input would make NaN of.
func (c *context) convolveEachPhase(b *layers.Builder, op layers.ConvTranspose, in []*layers.Value, shape tensor.Shape,
) *layers.Value {
	const mostPhases = 16
	for axis, stride := range op.Strides {
		if stride > 1 && (op.Dilations[axis] > 1 || op.Kernel[axis] < stride) || tensor.Shape(op.Strides).Size() > mostPhases {
			return nil
		}
	}
	// Channels go last, and each spatial axis is followed by one for its phase.
	first, apart, joined := make([]int, len(op.Strides)), []int{shape[0]}, []int{shape[0]}
	for axis, stride := range op.Strides {
		first[axis] = symbolic.FloorDiv(op.Before[axis], stride)
		count := symbolic.FloorDiv(op.Before[axis]+shape[2+axis]-1, stride) - first[axis] + 1
		apart, joined = append(apart, count, 1), append(joined, count*stride)
	}
	var join func(phases []int) *layers.Value
	join = func(phases []int) *layers.Value {
		if axis := len(phases); axis < len(op.Strides) {
			var parts []*layers.Value
			for phase := range op.Strides[axis] {
				parts = append(parts, join(append(slices.Clip(phases), phase)))
			}
			return b.Concat(2+2*axis, parts...)
		}
		plain, x, w := layers.Conv(op), in[0], in[1]
		plain.Window = layers.NewWindow(make([]int, len(phases))...)
		for axis, phase := range phases {
			stride := op.Strides[axis]
			taps := symbolic.CeilDiv(op.Kernel[axis]-phase, stride)
			before, after := (taps-1)*op.Dilations[axis]-first[axis], first[axis]+apart[1+2*axis]-in[0].Shape[2+axis]
			w = b.Slice(w, 2+axis, phase+(taps-1)*stride, taps, -stride)
			x = b.Slice(x, 2+axis, -min(before, 0), in[0].Shape[2+axis]+min(before, 0)+min(after, 0), 1)
			plain.Kernel[axis], plain.Dilations[axis] = taps, op.Dilations[axis]
			plain.Before[axis], plain.After[axis] = max(before, 0), max(after, 0)
		}
		y := c.tunedProduct(b, plain, []*layers.Value{x, w, in[2]})
		if y == nil {
			b.Failf("a phase has no tuned kernel")
		}
		if slices.Max(op.Strides) == 1 {
			return y
		}
		return b.Reshape(b.Transpose(y, tensor.ChannelsLast(len(shape))...), append(slices.Clip(apart), shape[1])...)
	}
	if slices.Max(op.Strides) == 1 {
		return join(make([]int, len(op.Strides)))
	}
	y := b.Transpose(b.Reshape(join(nil), append(joined, shape[1])...), tensor.Inverse(tensor.ChannelsLast(len(shape)))...)
	for axis, stride := range op.Strides {
		y = b.Slice(y, 2+axis, op.Before[axis]-first[axis]*stride, shape[2+axis], 1)
	}
	return y
}
