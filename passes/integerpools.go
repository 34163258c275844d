package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// mostSummed is how many bytes a 32-bit sum holds.
const mostSummed = 1 << 23

func (f *former) averagePool(op layers.Averaging, input *layers.Value, to affine) (*layers.Value, error) {
	x, ok := dequantized(f.Builder, input)
	if !ok {
		return nil, errNoPattern
	}
	return f.average(op, x, to)
}

func (f *former) average(op layers.Averaging, x quantized, to affine) (*layers.Value, error) {
	out, err := layers.MaxPool{Pooling: op.Pooling}.Infer([]*layers.Value{x.Value})
	if err != nil || op.Kernel.Size() > mostSummed>>(x.Value.Type.Bits()-8) {
		return nil, errNoPattern
	}
	var scales []float64
	for _, divisor := range op.Divisors(x.Shape, out[0].Shape) {
		if divisor == 0 {
			scales = append(scales, 0)
		} else {
			scales = append(scales, x.scale/to.scale/float64(divisor))
		}
	}
	requant, err := layers.NewRequant(scales, to.Range)
	if err != nil {
		return nil, err
	}
	return f.One(layers.QAveragePool{Averaging: op, InputZero: x.Zero, Requant: requant}, x.Value), nil
}

// sum makes a pool of a sum over any axes, and so of a mean. Two of the other axes serve as batch and channels.
func (f *former) sum(op layers.Reduce, input *layers.Value, to affine) (*layers.Value, error) {
	if widened := operandsOf(input, layers.Cast); widened != nil && keepsValue(widened[0].Type, input.Type) {
		input = widened[0]
	}
	x, ok := dequantized(f.Builder, input)
	if !ok || op.Op != layers.Add || len(op.Axes) == 0 || x.Shape.Size() == 0 {
		return nil, errNoPattern
	}
	added := max(2-x.Rank()+len(op.Axes), 0)
	shape := slices.Concat(slices.Repeat(tensor.Shape{1}, added), x.Shape)
	var kept, summed, kernel []int
	for axis, extent := range shape {
		if slices.Contains(op.Axes, axis-added) {
			summed, kernel = append(summed, axis), append(kernel, extent)
		} else {
			kept = append(kept, axis)
		}
	}
	order := slices.Concat(kept, summed)
	window := layers.NewWindow(slices.Concat(slices.Repeat([]int{1}, len(kept)-2), kernel)...)
	x.Value = f.Transpose(f.Reshape(x.Value, shape...), order...)
	x.scale *= float64(window.Kernel.Size())
	y, err := f.average(layers.Averaging{Pooling: layers.Pooling{Window: window}}, x, to)
	if err != nil {
		return nil, err
	}
	y = f.Transpose(y, tensor.Inverse(order)...)
	return f.Reshape(y, y.Shape[added:]...), nil
}

func (f *former) interpolate(op layers.Interpolate, input *layers.Value, to affine) (*layers.Value, error) {
	x, ok := dequantized(f.Builder, input)
	if !ok || !x.isByte() {
		return nil, errNoPattern
	}
	resize, err := layers.NewQInterpolate(op, x.Zero, x.scale/to.scale, to.Range)
	if err != nil {
		return nil, err
	}
	return f.One(resize, x.Value), nil
}

// interpolateBytes finds a Resize of bytes themselves, which is parsed as floats that are rounded again. Its integer
// form serves if it gives the same bits, or if the bytes come from the integer layers of an unsigned model.
func interpolateBytes(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	y := old.Outputs[0]
	step, operands := singleStep(old.Op, in)
	if step != layers.Cast || !isByte(y.Type) || y.IsConstant() {
		return nil
	}
	rounded := operandsOf(operands[0], layers.Round)
	if rounded == nil {
		return nil
	}
	op, ok := layers.ProducedBy[layers.Interpolate](rounded[0])
	if !ok {
		return nil
	}
	source := operandsOf(rounded[0].Producer.Inputs[0], layers.Cast)
	if source == nil || source[0].Type != y.Type {
		return nil
	}
	x, zero := source[0], 0
	_, isRecentred := layers.ProducedBy[layers.Recenter](x)
	if isRecentred = isRecentred && x.Type == tensor.Uint8; isRecentred {
		x, zero = b.Recenter(x), -128
	}
	resize, err := layers.NewQInterpolate(op, zero, 1, layers.FullRange(x.Type, zero))
	switch {
	case err == nil && isRecentred:
		return one(b.Recenter(b.One(resize, x)))
	case err == nil && hasShortWeights(op):
		return one(b.One(resize, x))
	}
	return nil
}

// hasShortWeights reports whether float32 and fixed point both interpolate bytes without error.
func hasShortWeights(op layers.Interpolate) bool {
	const fractionBits = 5
	resized := slices.DeleteFunc(slices.Clone(op.Axes), func(runs layers.Runs) bool { return runs.Length == 0 })
	return len(resized) <= 3 && !slices.ContainsFunc(resized, func(runs layers.Runs) bool {
		return slices.ContainsFunc(runs.Weights, func(w float64) bool {
			return math.Abs(w) > 1 || math.Mod(math.Ldexp(w, fractionBits), 1) != 0
		})
	})
}
