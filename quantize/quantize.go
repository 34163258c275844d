// Package quantize turns a float model into a standard QDQ model: int8 weights with a scale for each channel, and int8
// or int16 activations whose ranges come from running the model on samples.
//
// It works on the model's own nodes, so that what it does not quantise stays as it was. The Go evaluation of package
// layers does the running.
//
// This package is no stable API.
package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// DefaultMinSNR is the floor of the command, in decibels.
const DefaultMinSNR = 20

// Options say how to quantise.
type Options struct {
	// Activations is Int8 or Int16.
	Activations tensor.Type
	Ranges      Method
	// Percentile is the share of values, in percent, that the method of that name keeps at each end.
	Percentile     float64
	BiasCorrection bool
	// MinSNR, unless it is 0, is the decibels that each output must keep. Layers are raised to int16 or float for it.
	MinSNR float64
	// KeepFloat has the names of nodes, their beginnings followed by *, or operators.
	KeepFloat []string
	// IntegerIO gives the type of the activations to the inputs and outputs that can have it and keep MinSNR.
	// IntegerPorts names those that must have it.
	IntegerIO    bool
	IntegerPorts []string
	// States names, for each input that is kept from one sample to the next, the output that replaces it.
	States map[string]string
	// Consts fixes inputs, which the quantised model then lacks.
	Consts map[string]*tensor.Tensor
	// Progress, if set, is told what is being done.
	Progress func(string)
}

// Result is a quantised model, and what it has lost.
type Result struct {
	Model *onnx.Model
	// Ports are the inputs and outputs that have become integers.
	Ports []Port
	// FloatNodes are the nodes that still compute on floats.
	FloatNodes []string
	Errors
	Costs
	// Margin is the decibels above MinSNR that were aimed at, for inputs that the samples do not show.
	Margin  float64
	Notices []string
}

// Port is an input or output whose integers q stand for (q - ZeroPoint) * Scale.
type Port struct {
	Name      string
	Scale     float32
	ZeroPoint int
}

// Quantize calibrates a model on at least one sample. It may change the model that it is given.
func Quantize(ctx context.Context, m *onnx.Model, samples []Sample, o Options) (*Result, error) {
	p, clips, err := begin(m, samples, o)
	if err != nil {
		return nil, err
	}
	if err := equalize(ctx, p, clips); err != nil {
		return nil, err
	}
	c, err := calibrate(ctx, p, clips)
	if err != nil {
		return nil, err
	}
	if !p.with(nil).hasIntegerProducts() {
		return nil, errNoProducts
	}
	c.shareExamples()
	j, err := newJudge(ctx, p.graph, c.clips)
	if err != nil {
		return nil, err
	}
	s, err := search(ctx, c, j)
	if err != nil {
		return nil, err
	}
	r := &Result{
		FloatNodes: s.floatNodes(), Costs: s.costsBeside(s.first), Margin: s.margin,
		Notices: slices.Concat(s.plan.notices(), s.notices()),
	}
	r.Measured, r.Outputs = countFrames(j.clips), j.outputErrors(s.scores)
	if r.Layers, err = s.layerErrors(ctx, j.clips); err != nil {
		return nil, err
	}
	w := newWriter(s.candidate)
	r.Model, err = w.write()
	r.Ports = w.ports
	return r, err
}

func begin(m *onnx.Model, samples []Sample, o Options) (*plan, []clip, error) {
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	g, samples, err := prepare(m, samples, o)
	if err != nil {
		return nil, nil, err
	}
	p, err := newPlan(g, o)
	return p, clipsOf(samples, len(o.States) > 0), err
}

func label(n *onnx.Node) string { return fmt.Sprintf("node %q (%s)", n.Label(), n.OpType) }
