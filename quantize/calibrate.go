package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// calibration is what the samples show of the float model.
type calibration struct {
	*plan
	// histograms has the quantised tensors that no integer step merely moves.
	histograms map[string]*histogram
	// inputSums has the sums of each product's inputs, one for each of their shapes.
	inputSums map[*product][]*inputSum
}

// inputSum is the sum of some tensors.
type inputSum struct {
	shape    tensor.Shape
	elements []float64
	count    int
}

func calibrate(ctx context.Context, p *plan, floats *runner, samples []Sample) (*calibration, error) {
	c := &calibration{p, map[string]*histogram{}, map[*product][]*inputSum{}}
	origins := slices.DeleteFunc(slices.Clone(p.quantized), p.isMoved)
	for _, name := range origins {
		c.histograms[name] = &histogram{}
	}
	progress := func(done int) { p.Progress(fmt.Sprintf("calibrating: %d of %d samples", done, len(samples))) }
	return c, forEach(ctx, samples, progress, func(s Sample) (func(), error) {
		tensors, err := floats.run(s, p.quantized, nil)
		if err != nil {
			return nil, err
		}
		scratch, histograms := new(binCounts), make([]histogram, len(origins))
		for i, name := range origins {
			histograms[i] = histogramOf(tensors[name], scratch)
			if h := histograms[i]; !isFinite([]float64{h.low, h.high}) {
				return nil, fmt.Errorf("on %s, tensor %q holds NaN or an infinity, so it has no range; remove the "+
					"sample, or keep the nodes around the tensor with --keep-float", s.Origin, name)
			}
		}
		return func() {
			for i, name := range origins {
				c.histograms[name].add(histograms[i])
			}
			for _, step := range p.steps {
				if step.product != nil && p.BiasCorrection {
					c.addInput(step.product, tensors[step.operands[0]])
				}
			}
		}, nil
	})
}

func (p *plan) isMoved(name string) bool {
	s := p.producers[name]
	return isInteger(s) && s.role == moving
}

// addInput adds up a convolution's inputs whole, since its padding treats positions differently, and a dense layer's
// row by row.
func (c *calibration) addInput(l *product, x *tensor.Tensor) {
	shape := x.Shape
	if l.spatialAxes() == 0 {
		if l.Int("transA", 0) != 0 {
			x = x.Select(tensor.View{Shape: tensor.Shape{shape[1], shape[0]}, Strides: []int{1, shape[1]}})
		}
		shape = tensor.Shape{1, l.original.Shape[1-l.axis]}
	}
	if x.Size() == 0 {
		return
	}
	i := slices.IndexFunc(c.inputSums[l], func(sum *inputSum) bool { return sum.shape.Equal(shape) })
	if i < 0 {
		i, c.inputSums[l] = len(c.inputSums[l]), append(c.inputSums[l], &inputSum{shape, make([]float64, shape.Size()), 0})
	}
	sum := c.inputSums[l][i]
	for part := range slices.Chunk(x.Floats(), len(sum.elements)) {
		for k, v := range part {
			sum.elements[k] += v
		}
		sum.count++
	}
}

func (c *calibration) notices() []string {
	var silent []string
	for _, name := range c.quantized {
		if h := c.histograms[name]; c.isInput[name] && h.low == h.high {
			silent = append(silent, fmt.Sprintf("%q", name))
		}
	}
	return notice("these inputs are 0 in every sample, so their ranges are guesses; calibrate on real data", silent)
}
