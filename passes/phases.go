package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// convolveByPhases computes the transposed convolution with the given filter as a plain one, so that it runs on a
// target's tuned kernels. Outputs whose positions are equal modulo the strides, which make one phase, meet the same
// taps. So each phase of each channel is a channel of the plain convolution, and one copy interleaves them.
func convolveByPhases(b *layers.Builder, op layers.QConv, x *layers.Value, w *tensor.Tensor, biases []float64,
	shape tensor.Shape,
) *layers.Value {
	spread, strides := op.Window, tensor.Shape(op.Strides)
	op.Window = layers.NewWindow(make([]int, len(strides))...)
	starts := make([]int, len(strides))
	for axis, stride := range strides {
		taps := (spread.Span(axis) + stride - 1) / stride
		first := min(floorDiv(spread.Before[axis], stride), taps-1)
		last := floorDiv(spread.Before[axis]+shape[2+axis]-1, stride)
		op.Kernel[axis], op.Before[axis], op.After[axis] = taps, taps-1-first, max(last-x.Shape[2+axis]+1, 0)
		starts[axis] = spread.Before[axis] - first*stride
	}
	weights := phaseWeights(w, op.WeightZeros, spread, op.Kernel)
	op.WeightZeros = repeatEach(op.WeightZeros, strides.Size())
	if op.Requant != nil {
		op.Requant = &layers.Requant{
			Rounding:    op.Requant.Rounding,
			Multipliers: repeatEach(op.Requant.Multipliers, strides.Size()),
		}
	}
	y := b.One(op, x, layers.NewLiteral(weights), vector(tensor.Int32, repeatEach(biases, strides.Size())))

	// From [batch, channels, phases..., positions...] to channels last, with each axis's phase after its position.
	order, joined := []int{0}, []int{shape[0]}
	for axis, stride := range strides {
		order, joined = append(order, 2+len(strides)+axis, 2+axis), append(joined, y.Shape[2+axis]*stride)
	}
	y = b.Transpose(b.Reshape(y, slices.Concat(shape[:2], strides, y.Shape[2:])...), append(order, 1)...)
	y = b.Transpose(b.Reshape(y, append(joined, shape[1])...), inverse(tensor.ChannelsLast(len(shape)))...)
	for axis, start := range starts {
		y = b.Slice(y, 2+axis, start, shape[2+axis], 1)
	}
	return y
}

// phaseWeights returns [channels * phases, inputs, kernel...], with the zero point where a phase has no tap.
func phaseWeights(w *tensor.Tensor, zeros []int, spread layers.Window, kernel tensor.Shape) *tensor.Tensor {
	strides := tensor.Shape(spread.Strides)
	weights := tensor.New(w.Type, slices.Concat(tensor.Shape{w.Shape[0] * strides.Size(), w.Shape[1]}, kernel))
	for i := range weights.Data {
		weights.SetInt(i, int64(zeros[i/(weights.Size()/len(zeros))]))
	}
	phase, place := make([]int, len(strides)), make([]int, len(w.Shape))
	for position, index := range w.Shape.Indices() {
		for axis, stride := range strides {
			offset := index[2+axis] * spread.Dilations[axis]
			phase[axis], place[2+axis] = offset%stride, kernel[axis]-1-offset/stride
		}
		place[0], place[1] = index[0]*strides.Size()+strides.Position(phase), index[1]
		weights.Set(weights.Shape.Position(place), w.At(position))
	}
	return weights
}

func repeatEach[T any](values []T, times int) []T {
	var repeated []T
	for _, v := range values {
		repeated = append(repeated, slices.Repeat([]T{v}, times)...)
	}
	return repeated
}

func floorDiv(a, b int) int { return (a - (a%b+b)%b) / b }
