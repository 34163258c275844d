package quantize

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

const (
	// largestWeight leaves out -128, so that the grid is symmetric.
	largestWeight = 127
	// largestBias leaves room in 32 bits for the products.
	largestBias = 1 << 29
	// leastOutputSteps is the least that one unit of a sum is worth, in steps of the output. Finer weights would not
	// show, and channels that training has all but switched off would get multipliers too small for fixed point.
	leastOutputSteps = 3e-7
	// leastInt16Steps takes its place for int16, where a sum beyond 32 bits must saturate the output.
	leastInt16Steps = 1.01 * (1 << 15) / layers.SaturatingSum
)

// quantizedWeights are int8 with a scale for each position of an axis, and an int32 bias with one for each channel.
type quantizedWeights struct {
	weights, scales  *tensor.Tensor
	bias, biasScales *tensor.Tensor
}

func (c *calibration) quantizeWeights(grids map[string]grid) error {
	for _, s := range c.steps {
		if s.product == nil {
			continue
		}
		if err := c.quantizeProduct(s.product, grids[s.operands[0]].scale, grids[s.results[0]].scale); err != nil {
			return fmt.Errorf("%s: %w", label(s.Node), err)
		}
	}
	return nil
}

func (c *calibration) quantizeProduct(l *product, inputScale, outputScale float64) error {
	weights, channelOf := l.original.Floats(), l.channels()
	leastSteps := leastOutputSteps
	if c.Activations == tensor.Int16 {
		leastSteps = leastInt16Steps
	}
	scales := slices.Repeat([]float64{leastSteps * outputScale / inputScale}, l.original.Shape[l.axis])
	scaleOf := func(channel int) *float64 { return &scales[channel%len(scales)] }
	for i := range weights {
		channel := channelOf(i)
		weights[i] *= l.factors[channel]
		*scaleOf(channel) = max(*scaleOf(channel), math.Abs(weights[i])/largestWeight)
	}
	for channel, bias := range l.biases {
		*scaleOf(channel) = float64(float32(max(*scaleOf(channel), math.Abs(bias)/inputScale/largestBias, leastScale)))
	}
	q := &quantizedWeights{
		weights: tensor.New(tensor.Int8, l.original.Shape), scales: floatVector(scales),
		bias: tensor.New(tensor.Int32, tensor.Shape{len(l.biases)}),
	}
	roundings := tensor.New(tensor.Float32, l.original.Shape)
	for i, weight := range weights {
		scale := *scaleOf(channelOf(i))
		steps := math.RoundToEven(weight / scale)
		q.weights.SetFloat(i, steps)
		roundings.SetFloat(i, steps*scale-weight)
	}
	drift, err := c.drift(l, roundings)
	if err != nil {
		return err
	}
	units := make([]float64, len(l.biases))
	for channel, bias := range l.biases {
		units[channel] = float64(float32(inputScale * *scaleOf(channel)))
		q.bias.SetFloat(channel, math.RoundToEven((bias-drift[channel])/units[channel]))
	}
	if !isFinite(units) || slices.Min(units) == 0 {
		return fmt.Errorf("its scales are beyond float32; keep it with --keep-float")
	}
	q.biasScales, l.quantized = floatVector(units), q
	return nil
}

func floatVector(values []float64) *tensor.Tensor {
	return tensor.FromFloats(tensor.Float32, tensor.Shape{len(values)}, values...)
}

// drift is the mean error that the rounding of the weights gives each channel, over the samples and all positions.
// The layer is linear, so that is what the roundings make of the mean input.
func (c *calibration) drift(l *product, roundings *tensor.Tensor) ([]float64, error) {
	drift, count := make([]float64, len(l.biases)), 0
	n := l.withInputs("x", "w")
	n.Outputs = []string{"y"}
	n.Take("transA")
	for _, sum := range c.inputSums[l] {
		x := tensor.FromFloats(tensor.Float32, sum.shape, sum.elements...)
		y, err := evaluate(c.model, []*onnx.Node{n}, values{"x": x, "w": roundings}, "y")
		if err != nil {
			return nil, err
		}
		stride := y[0].Shape[2:].Size()
		for i, v := range y[0].Floats() {
			drift[i/stride%len(drift)] += v
		}
		count += sum.count * y[0].Size() / len(drift)
	}
	for channel := range drift {
		drift[channel] /= float64(max(count, 1))
	}
	return drift, nil
}

// isEmbeddingTable reports whether a constant is large enough for integers to be worth their scales.
func isEmbeddingTable(data *tensor.Tensor) bool {
	const leastRow, leastSize = 8, 1024
	return data != nil && len(data.Shape) == 2 && data.Shape[1] >= leastRow && data.Size() >= leastSize &&
		!slices.ContainsFunc(data.Floats(), isMask)
}

// quantizeRows gives each row of a table its own scale.
func quantizeRows(table *tensor.Tensor) (weights, scales *tensor.Tensor) {
	weights, scales = tensor.New(tensor.Int8, table.Shape), tensor.New(tensor.Float32, table.Shape[:1])
	row := 0
	for elements := range slices.Chunk(table.Floats(), table.Shape[1]) {
		scales.SetFloat(row, max(slices.Max(elements)/largestWeight, -slices.Min(elements)/largestWeight, leastScale))
		for i, v := range elements {
			weights.SetFloat(row*len(elements)+i, math.RoundToEven(v/scales.Float(row)))
		}
		row++
	}
	return weights, scales
}
