package quantize

import (
	"crypto/sha256"
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/internal/rounding"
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

// roundedWeights are int8, with a scale for each output channel.
type roundedWeights struct {
	// leastScales are the finest that were allowed.
	leastScales, scales []float64
	integers, floats    *tensor.Tensor
	// drift is the mean error that they give each channel.
	drift []float64
}

// quantizedWeights has an int32 bias too.
type quantizedWeights struct {
	*roundedWeights
	bias, biasScales, biasFloats *tensor.Tensor
}

// shareExamples gives products with equal weights the same examples, so that they still store them once.
func (c *calibration) shareExamples() {
	for _, twins := range c.base.twins() {
		var all []float32
		size := twins[0].patchSize()
		for _, l := range twins {
			for i, patch := range slices.Collect(slices.Chunk(c.examples[l], l.patchSize())) {
				if len(patch) == size && (i%len(twins) == 0 || len(c.examples[l])*len(twins) <= wantedExamples*size) {
					all = append(all, patch...)
				}
			}
		}
		for _, l := range twins {
			if l.patchSize() == size {
				c.examples[l] = all
			}
		}
	}
}

// twins groups the products that have the same weights as another.
func (p *plan) twins() (groups [][]*product) {
	type key struct {
		content     [sha256.Size]byte
		axis, depth int
	}
	byContent := map[key][]*product{}
	for _, s := range p.steps {
		if l := s.product; l != nil {
			k := key{sha256.Sum256(l.weights.Data), l.axis, l.depth()}
			byContent[k] = append(byContent[k], l)
		}
	}
	for _, group := range byContent {
		if len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

// quantizeProduct gives a product's weights and bias for an input and an output on the given grids.
func (c *calibration) quantizeProduct(l *product, earlier []*roundedWeights, in, out grid) (*quantizedWeights, error) {
	leastSteps := leastOutputSteps
	if out.element == tensor.Int16 {
		leastSteps = leastInt16Steps
	}
	scales := make([]float64, len(l.biases))
	for channel, reach := range l.reaches {
		scales[channel] = float64(float32(max(reach/largestWeight, leastSteps*out.scale/in.scale,
			math.Abs(l.biases[channel])/in.scale/largestBias, leastScale)))
	}
	q := &quantizedWeights{bias: tensor.New(tensor.Int32, tensor.Shape{len(scales)})}
	if i := slices.IndexFunc(earlier, func(r *roundedWeights) bool { return slices.Equal(r.leastScales, scales) }); i >= 0 {
		q.roundedWeights = earlier[i]
	} else {
		var err error
		if q.roundedWeights, err = c.roundWeights(l, scales); err != nil {
			return nil, err
		}
	}
	units, biases := make([]float64, len(scales)), make([]float64, len(scales))
	for channel, bias := range l.biases {
		units[channel] = float64(float32(in.scale * q.scales[channel]))
		q.bias.SetFloat(channel, math.RoundToEven((bias-q.drift[channel])/units[channel]))
		biases[channel] = q.bias.Float(channel) * units[channel]
	}
	if !isFinite(units) || slices.Min(units) == 0 {
		return nil, errors.New("its scales are beyond float32; keep it with --keep-float")
	}
	q.biasScales, q.biasFloats = floatVector(units), floatVector(biases)
	return q, nil
}

func (c *calibration) roundWeights(l *product, scales []float64) (r *roundedWeights, err error) {
	shape := l.weights.Shape
	r = &roundedWeights{
		leastScales: scales, scales: make([]float64, len(scales)), drift: make([]float64, len(scales)),
		integers: tensor.New(tensor.Int8, shape), floats: tensor.New(tensor.Float32, shape),
	}
	if l.rounders == nil {
		l.rounders = l.carriers(c.examples[l])
	}
	weights, errs, row := l.weights.Floats(), tensor.New(tensor.Float32, shape), make([]float64, l.depth())
	for channel, places := range l.rows() {
		for k, i := range places {
			row[k] = weights[i]
		}
		scale := bestScale(l.rounders[channel], row, scales[channel])
		r.scales[channel] = scale
		l.rounders[channel].Round(row, func(k int, wanted float64) float64 {
			steps := stepsOf(wanted, scale)
			r.integers.Data[places[k]] = byte(int8(steps))
			r.floats.SetFloat(places[k], steps*scale)
			errs.SetFloat(places[k], steps*scale-row[k])
			return steps * scale
		})
	}
	if c.base.BiasCorrection {
		r.drift, err = c.drift(l, errs)
	}
	return r, err
}

func stepsOf(weight, scale float64) float64 {
	return min(max(math.RoundToEven(weight/scale), -largestWeight), largestWeight)
}

// bestScale tries slightly coarser scales for a short row, such as a depthwise filter: its few weights lie much nearer
// to some grids than to others.
func bestScale(c *rounding.Carrier, row []float64, least float64) float64 {
	const shortRow, tries, growth = 80, 24, 1.0047
	best, leastLoss := least, math.Inf(1)
	for i := 0; i < tries && len(row) <= shortRow; i++ {
		scale := float64(float32(least * math.Pow(growth, float64(i))))
		if loss := c.Round(row, func(_ int, wanted float64) float64 { return stepsOf(wanted, scale) * scale }); loss < leastLoss {
			best, leastLoss = scale, loss
		}
	}
	return best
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
		y, err := evaluate(c.base.model, []*onnx.Node{n}, values{"x": x, "w": roundings}, "y")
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

// floatsOfRows dequantises weights that have a scale for each position of their last axis but one.
func floatsOfRows(weights, scales *tensor.Tensor) *tensor.Tensor {
	floats, columns := tensor.New(tensor.Float32, weights.Shape), weights.Shape[len(weights.Shape)-1]
	for i := range floats.Size() {
		floats.SetFloat(i, weights.Float(i)*scales.Float(i/columns%scales.Size()))
	}
	return floats
}
