package quantize

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// mostMeasured bounds the samples on which errors are measured, since each takes three runs.
const mostMeasured = 16

// Errors compares the quantised model with the float one.
type Errors struct {
	// Measured counts the samples that were compared.
	Measured int
	Outputs  []*OutputError
	// Layers are in order of their own errors, the worst first.
	Layers []*LayerError
}

// OutputError is the error of an output.
type OutputError struct {
	Name string
	Noise
}

// LayerError is the error of a quantised tensor, and of the node that computes it, if any.
type LayerError struct {
	Node, Operator, Tensor string
	// Own is what the layer adds, given the float model's values as its operands. Total has the earlier layers' too.
	Own, Total Noise
}

// Noise sums the squares of some values and of their errors.
type Noise struct {
	signal, noise float64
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

// noiseOf counts what one side lacks, as where a length depends on the data, as 0. It skips what is not finite on both.
func noiseOf(want, got []float64) (n Noise) {
	at := func(values []float64, i int) float64 {
		if i < len(values) && math.Abs(values[i]) <= math.MaxFloat32 {
			return values[i]
		}
		return 0
	}
	for i := range max(len(want), len(got)) {
		v := at(want, i)
		e := math.Abs(v - at(got, i))
		if n.signal, n.noise = n.signal+v*v, n.noise+e*e; e > n.Largest {
			n.Largest = e
		}
	}
	return n
}

func (n *Noise) add(other Noise) {
	n.signal, n.noise, n.Largest = n.signal+other.signal, n.noise+other.noise, max(n.Largest, other.Largest)
}

func measure(ctx context.Context, w *writer, floats *runner, samples []Sample) (Errors, error) {
	e := Errors{Measured: min(len(samples), mostMeasured)}
	var chosen []Sample
	for i := range e.Measured {
		chosen = append(chosen, samples[i*len(samples)/e.Measured])
	}
	var outputs []string
	for _, v := range w.out.Outputs {
		if w.tensors[v.Name] != nil {
			outputs, e.Outputs = append(outputs, v.Name), append(e.Outputs, &OutputError{Name: v.Name})
		}
	}
	for _, name := range w.quantized {
		if s := w.producers[name]; s != nil && !w.isMoved(name) {
			e.Layers = append(e.Layers, &LayerError{Node: s.Label(), Operator: s.OpType, Tensor: name})
		} else if w.isInput[name] {
			e.Layers = append(e.Layers, &LayerError{Tensor: name})
		}
	}
	quantized := &runner{model: w.model()}
	progress := func(done int) { w.Progress(fmt.Sprintf("measuring the error: %d of %d samples", done, len(chosen))) }
	err := forEach(ctx, chosen, progress, func(s Sample) (func(), error) {
		want, err := floats.run(s, slices.Concat(w.quantized, outputs), nil)
		if err != nil {
			return nil, err
		}
		total, own := &comparison{w, want, map[string]Noise{}, false}, &comparison{w, want, map[string]Noise{}, true}
		got, err := quantized.run(s, outputs, total.watch)
		if err != nil {
			return nil, fmt.Errorf("the quantised model fails %w", err)
		}
		if _, err := quantized.run(s, nil, own.watch); err != nil {
			return nil, fmt.Errorf("the quantised model fails %w", err)
		}
		return func() {
			for _, y := range e.Outputs {
				y.add(noiseOf(want[y.Name].Floats(), got[y.Name].Floats()))
			}
			for _, l := range e.Layers {
				l.Own.add(own.noise[l.Tensor])
				l.Total.add(total.noise[l.Tensor])
			}
		}, nil
	})
	slices.SortStableFunc(e.Layers, func(a, b *LayerError) int { return cmp.Compare(a.Own.SNR(), b.Own.SNR()) })
	return e, err
}

// comparison holds one run of the quantised model against the float model's tensors.
type comparison struct {
	*writer
	want  values
	noise map[string]Noise
	// isolates makes each layer start from the float model's values.
	isolates bool
}

// watch replaces each Quantize and its Dequantize by a rounding that compares.
func (c *comparison) watch(original []*layers.Layer) []*layers.Layer {
	tensorOf := map[string]string{}
	for name, integers := range c.integers {
		tensorOf[integers] = name
	}
	var changed []*layers.Layer
	for _, l := range original {
		switch l.Op.(type) {
		case layers.Quantize:
			if tensorOf[l.Outputs[0].Name] != "" {
				continue
			}
		case layers.Dequantize:
			if q := l.Inputs[0]; tensorOf[q.Name] != "" {
				l = &layers.Layer{Op: rounding{l.Op, c, tensorOf[q.Name]}, Inputs: q.Producer.Inputs[:1], Outputs: l.Outputs}
			}
		}
		changed = append(changed, l)
	}
	return changed
}

type rounding struct {
	layers.Op
	*comparison
	name string
}

func (r rounding) Eval(in, out []*tensor.Tensor) error {
	g, want := r.grids[r.name], r.want[r.name]
	got := g.round(in[0])
	r.noise[r.name] = noiseOf(want.Floats(), got)
	if r.isolates && want.Shape.Equal(out[0].Shape) {
		got = g.round(want)
	}
	copy(out[0].Data, tensor.FromFloats(tensor.Float32, out[0].Shape, got...).Data)
	return nil
}
