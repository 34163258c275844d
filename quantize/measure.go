package quantize

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Errors compares the quantised model with the float one.
type Errors struct {
	// Measured counts the samples that were compared.
	Measured int
	Outputs  []*OutputError
	// Layers are in order of their own errors, the worst first.
	Layers []*LayerError
}

// OutputError is the error of an output, or of the floats from which one is chosen. If Part is set, it is that of the
// named part of a Concat, and of those as small.
type OutputError struct {
	Name, Part string
	Noise
}

// LayerError is the error of a quantised tensor, and of the node that computes it, if any.
type LayerError struct {
	Node, Operator, Tensor string
	// Own is what the layer adds, given the float model's values as its operands. Total has the earlier layers' too.
	Own, Total Noise
	Range
}

// Range is the values that a tensor's integers cover, and those that calibration has seen.
type Range struct {
	Type                                tensor.Type
	Scale, Low, High, SeenLow, SeenHigh float64
}

func (c *candidate) rangeOfTensor(name string) Range {
	g := c.grids[name]
	at := func(q float64) float64 { return (q - float64(g.zero)) * g.scale }
	r := Range{Type: g.element, Scale: g.scale, Low: at(float64(g.element.Min())), High: at(float64(g.element.Max()))}
	if h := c.seen.histograms[name]; h != nil {
		r.SeenLow, r.SeenHigh = h.low, h.high
	}
	return r
}

// Noise sums the squares of some values and of their errors.
type Noise struct {
	signal, noise float64
	count         int
	// Largest is the greatest error of an element.
	Largest float64
}

// SNR is the ratio of signal to noise in decibels, within 200 of 0.
func (n Noise) SNR() float64 {
	const limit = 200
	if n.noise == 0 {
		return limit
	}
	return min(max(10*math.Log10(n.signal/n.noise), -limit), limit)
}

// noiseOf counts what one side lacks, as where a length depends on the data, as 0. It skips what should not be finite,
// and takes what should be, but is not, for the largest float.
func noiseOf(want, got []float64) Noise {
	n := Noise{count: len(want)}
	at := func(values []float64, i int) float64 {
		if i < len(values) {
			return values[i]
		}
		return 0
	}
	for i := range max(len(want), len(got)) {
		v := at(want, i)
		if !(math.Abs(v) <= math.MaxFloat32) {
			continue
		}
		e := math.Abs(v - at(got, i))
		if !(e <= math.MaxFloat32) {
			e = math.MaxFloat32
		}
		if n.signal, n.noise = n.signal+v*v, n.noise+e*e; e > n.Largest {
			n.Largest = e
		}
	}
	return n
}

// Compare adds some values and their errors.
func (n *Noise) Compare(want, got []float64) { n.add(noiseOf(want, got)) }

func (n *Noise) add(other Noise) {
	n.signal, n.noise, n.Largest = n.signal+other.signal, n.noise+other.noise, max(n.Largest, other.Largest)
	n.count += other.count
}

func sumOf(parts []Noise) (sum Noise) {
	for _, part := range parts {
		sum.add(part)
	}
	return sum
}

func (c *candidate) layerErrors(ctx context.Context, clips []clip) (all []*LayerError, err error) {
	const work, least, most = 1e9, 2, 16
	for _, name := range c.quantized {
		if s := c.producers[name]; s != nil && !c.isMoved(name) {
			all = append(all, &LayerError{Node: s.Label(), Operator: s.OpType, Tensor: name, Range: c.rangeOfTensor(name)})
		} else if c.isInput[name] {
			all = append(all, &LayerError{Tensor: name, Range: c.rangeOfTensor(name)})
		}
	}
	c.Progress("measuring the error of each layer")
	err = forEach(ctx, within(work, c.work, clips, least, most), func(clip clip) (func(), error) {
		floats, exact := map[string][]*tensor.Tensor{}, c.sim.playback(nil, selection{})
		exact.watch = func(m marker, x *tensor.Tensor) *tensor.Tensor {
			if !m.guards {
				floats[m.tensor] = append(floats[m.tensor], x)
			}
			return x
		}
		own, total := map[string]Noise{}, map[string]Noise{}
		for _, p := range []playback{exact, c.comparison(floats, own, true), c.comparison(floats, total, false)} {
			p.visit = func(int, *trace) error { return nil }
			if err := c.sim.play(ctx, clip, p); err != nil {
				return nil, err
			}
		}
		return func() {
			for _, l := range all {
				l.Own.add(own[l.Tensor])
				l.Total.add(total[l.Tensor])
			}
		}, nil
	})
	slices.SortStableFunc(all, func(a, b *LayerError) int { return cmp.Compare(a.Own.SNR(), b.Own.SNR()) })
	return all, err
}

// comparison holds each tensor against the values that it had in float, in turn. If it isolates, each layer starts
// from those.
func (c *candidate) comparison(floats map[string][]*tensor.Tensor, into map[string]Noise, isolates bool) playback {
	p, turns := c.sim.playback(c, c.everything()), map[string]int{}
	round := p.watch
	p.watch = func(m marker, x *tensor.Tensor) *tensor.Tensor {
		got := round(m, x)
		if m.guards || turns[m.tensor] == len(floats[m.tensor]) {
			return got
		}
		want, sum := floats[m.tensor][turns[m.tensor]], into[m.tensor]
		// What a range leaves out since its readers are flat there is no loss.
		sum.add(noiseOf(c.grids[m.tensor].unsaturated(want.Floats()), c.grids[m.tensor].unsaturated(got.Floats())))
		if turns[m.tensor], into[m.tensor] = turns[m.tensor]+1, sum; isolates && want.Shape.Equal(x.Shape) {
			return round(m, want)
		}
		return got
	}
	return p
}
