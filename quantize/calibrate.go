package quantize

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// calibration is what the samples show of the float model.
type calibration struct {
	base  *plan
	clips []clip
	statistics
	// ranges and rounded remember what is costly to work out for each candidate anew.
	ranges  map[rangeKey]interval
	rounded map[*product][]*roundedWeights
}

// statistics describes some runs.
type statistics struct {
	histograms map[string]*histogram
	// inputSums has the sums of each product's inputs, one for each of their shapes, and examples some of its patches.
	inputSums map[*product][]*inputSum
	examples  map[*product][]float32
}

func newStatistics() statistics {
	return statistics{map[string]*histogram{}, map[*product][]*inputSum{}, map[*product][]float32{}}
}

// inputSum is the sum of some tensors.
type inputSum struct {
	shape    tensor.Shape
	elements []float64
	count    int
}

// calibrate also sets the steps that no sample reaches to stay in float.
func calibrate(ctx context.Context, p *plan, clips []clip) (*calibration, error) {
	c := &calibration{p, clips, newStatistics(), map[rangeKey]interval{}, map[*product][]*roundedWeights{}}
	sim, err := simulate(p)
	if err != nil {
		return nil, err
	}
	if err := c.observe(ctx, sim, clips, p.observed(), true); err != nil {
		return nil, err
	}
	for _, n := range c.unexploredSwitches() {
		flipped := slices.Clone(clips)
		for i := range flipped {
			flipped[i].flipped = n.Label()
		}
		// The other branch need not suit these inputs, and then stays in float.
		if c.observe(ctx, sim, flipped[:1], nil, false) == nil && c.observe(ctx, sim, flipped, p.observed(), true) == nil {
			c.clips = slices.Concat(c.clips, flipped)
		}
	}
	for _, s := range p.steps {
		p.unreached[s.Node] = c.isUnreached(s)
	}
	return c, ctx.Err()
}

func (c *calibration) isUnreached(s *step) bool {
	return s.isInteger && slices.ContainsFunc(slices.Concat(s.operands, s.results), func(name string) bool {
		return c.base.isQuantized[name] && c.histograms[name] == nil
	})
}

// unexploredSwitches lists the Ifs with a branch that no sample takes, and whose condition is a setting, such as a
// sampling rate. What that branch reads is then as typical of it as of the other.
func (c *calibration) unexploredSwitches() (found []*onnx.Node) {
	p := c.base
	for _, s := range p.steps {
		owner := p.owners[p.homes[s.Node]]
		if c.isUnreached(s) && p.operator(owner) == "If" && !p.followsData[owner.Inputs[0]] && !slices.Contains(found, owner) {
			found = append(found, owner)
		}
	}
	return found
}

// observe adds the statistics of the named tensors and, if asked, of the inputs of products.
func (c *calibration) observe(ctx context.Context, sim *simulation, clips []clip, names []string, products bool) error {
	wanted, readers := setOf(names), map[string][]*product{}
	for _, s := range c.base.steps {
		if products && s.product != nil && s.isInteger {
			readers[s.operands[0]] = append(readers[s.operands[0]], s.product)
		}
	}
	done, frames := 0, countFrames(clips)
	quota := (wantedExamples + frames - 1) / frames
	return forEach(ctx, tensor.RowMajor(len(clips)), func(i int) (func(), error) {
		own, scratch, random := newStatistics(), new(binCounts), rand.New(rand.NewPCG(uint64(i), 0))
		var broken string
		p := sim.playback(nil, selection{})
		p.watch = func(m marker, x *tensor.Tensor) *tensor.Tensor {
			if m.guards && c.base.isQuantized[m.tensor] {
				return x
			}
			if wanted[m.tensor] {
				h := histogramOf(x, scratch)
				if own.addHistogram(m.tensor, h); !m.guards && broken == "" && !isFinite([]float64{h.low, h.high}) {
					broken = m.tensor
				}
			}
			for _, l := range readers[m.tensor] {
				own.addInput(l, x)
				own.examples[l] = l.addExamples(own.examples[l], x, quota, random)
			}
			return x
		}
		p.visit = func(frame int, _ *trace) error {
			if broken != "" {
				return fmt.Errorf("on %s, tensor %q holds NaN or an infinity, so it has no range; remove the "+
					"sample, or keep the nodes around the tensor with --keep-float", clips[i].frames[frame].Origin, broken)
			}
			return nil
		}
		return func() {
			c.add(own)
			done += len(clips[i].frames)
			c.base.Progress(fmt.Sprintf("calibrating: %d of %d samples", done, frames))
		}, sim.play(ctx, clips[i], p)
	})
}

func setOf[T comparable](items []T) map[T]bool {
	set := map[T]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}

func (s statistics) add(other statistics) {
	for name, h := range other.histograms {
		s.addHistogram(name, *h)
	}
	for l, sums := range other.inputSums {
		for _, part := range sums {
			s.sumOf(l, part.shape).add(part.elements, part.count)
		}
	}
	for l, examples := range other.examples {
		if l.wantsExamples(s.examples[l]) {
			s.examples[l] = append(s.examples[l], examples...)
		}
	}
}

func (s statistics) addHistogram(name string, h histogram) {
	if s.histograms[name] == nil {
		s.histograms[name] = &h
	} else {
		s.histograms[name].add(h)
	}
}

// addInput adds up a convolution's inputs whole, since its padding treats positions differently, and a dense layer's
// row by row.
func (s statistics) addInput(l *product, x *tensor.Tensor) {
	shape := x.Shape
	if l.spatialAxes() == 0 {
		x, shape = l.rowsOf(x), tensor.Shape{1, l.depth()}
	}
	if x.Size() == 0 {
		return
	}
	sum := s.sumOf(l, shape)
	for part := range slices.Chunk(x.Floats(), len(sum.elements)) {
		sum.add(part, 1)
	}
}

func (s statistics) sumOf(l *product, shape tensor.Shape) *inputSum {
	i := slices.IndexFunc(s.inputSums[l], func(sum *inputSum) bool { return sum.shape.Equal(shape) })
	if i < 0 {
		i, s.inputSums[l] = len(s.inputSums[l]), append(s.inputSums[l], &inputSum{shape, make([]float64, shape.Size()), 0})
	}
	return s.inputSums[l][i]
}

func (s *inputSum) add(elements []float64, count int) {
	for k, v := range elements {
		s.elements[k] += v
	}
	s.count += count
}
