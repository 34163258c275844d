package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/internal/rounding"
	"github.com/smelt/smelt/quantize/weights"
)

// ShrinkWeights is weights.Shrink, with the roundings that change each layer's output on the samples least. Of the
// options it reads States, Consts, Progress, and MinSNR, below which it fails.
func ShrinkWeights(ctx context.Context, m *onnx.Model, samples []Sample, o Options, format weights.Options,
) (*weights.Result, []*OutputError, error) {
	p, clips, err := begin(m, samples, o)
	if err != nil {
		return nil, nil, err
	}
	sim, err := simulate(p)
	if err != nil {
		return nil, nil, err
	}
	c := &calibration{base: p, clips: clips, statistics: newStatistics()}
	if err := c.observe(ctx, sim, clips, nil, true); err != nil {
		return nil, nil, err
	}
	c.shareExamples()
	j, err := newJudge(ctx, p.graph, clips)
	if err != nil {
		return nil, nil, err
	}
	products := map[string]*product{}
	for _, s := range p.steps {
		if s.product != nil {
			products[p.storedName(s.Inputs[1])] = s.product
		}
	}
	format.Carriers = func(name string) []*rounding.Carrier {
		if l := products[name]; l != nil {
			p.Progress("rounding " + name)
			return l.carriers(c.examples[l])
		}
		return nil
	}
	result, err := weights.Shrink(ctx, m, format)
	if err != nil {
		return nil, nil, err
	}
	p.Progress("measuring the error")
	scored, err := j.scoreAll(ctx, newRunner(m, o.States), playback{})
	if err != nil {
		return nil, nil, err
	}
	for i, t := range j.targets {
		if sum := sumOf(scored[i]); o.MinSNR > 0 && sum.signal > 0 && sum.SNR() < o.MinSNR {
			return nil, nil, fmt.Errorf("%v keeps only %.1f dB of signal to noise, and --min-snr asks for %g; choose wider "+
				"--weights, a smaller --block, or --keep-float", t, sum.SNR(), o.MinSNR)
		}
	}
	return result, j.outputErrors(scored), nil
}

// storedName follows a matrix back through copies and transpositions.
func (g *graph) storedName(name string) string {
	for len(g.tensors[name].Shape) == 2 && slices.Contains([]string{"Identity", "Transpose"}, g.operator(g.writers[name])) {
		name = g.writers[name].Inputs[0]
	}
	return name
}
