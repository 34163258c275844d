package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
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
		taps := symbolic.CeilDiv(spread.Span(axis), stride)
		first := min(symbolic.FloorDiv(spread.Before[axis], stride), taps-1)
		last := symbolic.FloorDiv(spread.Before[axis]+shape[2+axis]-1, stride)
		op.Kernel[axis], op.Before[axis], op.After[axis] = taps, taps-1-first, max(last-x.Shape[2+axis]+1, 0)
		starts[axis] = spread.Before[axis] - first*stride
	}
	// With one group, each phase has all channels in a row, which the copy then takes whole.
	channels, run := shape[1], 1
	if op.Groups == 1 {
		run = channels
	}
	weights := phaseWeights(w, op.WeightZeros, spread, op.Kernel, run)
	op.WeightZeros = repeatRuns(op.WeightZeros, run, strides.Size())
	if op.Requant != nil {
		op.Requant = &layers.Requant{
			Rounding:    op.Requant.Rounding,
			Multipliers: repeatRuns(op.Requant.Multipliers, run, strides.Size()),
		}
	}
	y := b.One(op, x, layers.NewLiteral(weights), vector(tensor.Int32, repeatRuns(biases, run, strides.Size())))

	// To channels last, with each axis's phase after its position.
	order, joined := []int{0}, []int{shape[0]}
	apart, firstPhase, channelAxis := slices.Concat(shape[:2], strides), 2, 1
	if run > 1 {
		apart, firstPhase, channelAxis = slices.Concat(shape[:1], strides, shape[1:2]), 1, 1+len(strides)
	}
	for axis, stride := range strides {
		order, joined = append(order, 2+len(strides)+axis, firstPhase+axis), append(joined, y.Shape[2+axis]*stride)
	}
	y = b.Transpose(b.Reshape(y, slices.Concat(apart, y.Shape[2:])...), append(order, channelAxis)...)
	y = b.Transpose(b.Reshape(y, append(joined, shape[1])...), tensor.Inverse(tensor.ChannelsLast(len(shape)))...)
	for axis, start := range starts {
		y = b.Slice(y, 2+axis, start, shape[2+axis], 1)
	}
	return y
}

// phaseWeights returns [channels * phases, inputs, kernel...], in which each run of channels has all its phases. It has
// the zero point where a phase has no tap.
func phaseWeights(w *tensor.Tensor, zeros []int, spread layers.Window, kernel tensor.Shape, run int) *tensor.Tensor {
	strides := tensor.Shape(spread.Strides)
	weights := tensor.New(w.Type, slices.Concat(tensor.Shape{w.Shape[0] * strides.Size(), w.Shape[1]}, kernel))
	zeros = repeatRuns(zeros, run, strides.Size())
	for i := range weights.Data {
		weights.SetInt(i, int64(zeros[i/(weights.Size()/len(zeros))]))
	}
	phase, place := make([]int, len(strides)), make([]int, len(w.Shape))
	for position, index := range w.Shape.Indices() {
		for axis, stride := range strides {
			offset := index[2+axis] * spread.Dilations[axis]
			phase[axis], place[2+axis] = offset%stride, kernel[axis]-1-offset/stride
		}
		place[0], place[1] = (index[0]/run*strides.Size()+strides.Position(phase))*run+index[0]%run, index[1]
		weights.Set(weights.Shape.Position(place), w.At(position))
	}
	return weights
}

func repeatRuns[T any](values []T, run, times int) []T {
	var repeated []T
	for part := range slices.Chunk(values, run) {
		repeated = append(repeated, slices.Repeat(part, times)...)
	}
	return repeated
}
