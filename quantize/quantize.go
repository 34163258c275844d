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
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/internal/opset"
	"github.com/smelt/smelt/tensor"
)

// The opsets that brought scales for each channel, and 16 bits.
const (
	opsetOfChannels = 13
	opsetOf16Bits   = 21
)

// Options say how to quantise.
type Options struct {
	// Activations is Int8 or Int16.
	Activations tensor.Type
	Ranges      Method
	// Percentile is the share of values, in percent, that the method of that name keeps at each end.
	Percentile     float64
	BiasCorrection bool
	// KeepFloat has the names of nodes, their beginnings followed by *, or operators.
	KeepFloat []string
	// IntegerIO gives the model's inputs and outputs the type of the activations.
	IntegerIO bool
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
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	if err := prepare(m, samples[0], o); err != nil {
		return nil, err
	}
	floats := &runner{model: m}
	g, err := newGraph(floats, samples[0])
	if err != nil {
		return nil, err
	}
	p, err := newPlan(g, o)
	if err != nil {
		return nil, err
	}
	c, err := calibrate(ctx, p, floats, samples)
	if err != nil {
		return nil, err
	}
	grids, err := c.chooseGrids()
	if err != nil {
		return nil, err
	}
	o.Progress("quantising the weights")
	if err := c.quantizeWeights(grids); err != nil {
		return nil, err
	}
	// Errors are measured between floats, which is the same model but for where its ends are converted.
	w, err := write(p, grids, false)
	if err != nil {
		return nil, err
	}
	r := &Result{FloatNodes: p.floatNodes(), Notices: slices.Concat(p.notices(), c.notices())}
	if r.Errors, err = measure(ctx, w, floats, samples); err != nil {
		return nil, err
	}
	if o.IntegerIO {
		if w, err = write(p, grids, true); err != nil {
			return nil, err
		}
	}
	r.Model, r.Ports = w.model(), w.ports
	return r, nil
}

// prepare refuses what cannot be quantised, and raises the opset.
func prepare(m *onnx.Model, sample Sample, o Options) error {
	// The model's own mistakes come first, in the words of the other commands.
	if _, err := (&runner{model: m}).parsed(sample); err != nil {
		return err
	}
	for _, n := range m.Graph.Nodes {
		if n.OpType == "QuantizeLinear" || n.OpType == "DequantizeLinear" {
			return fmt.Errorf("%s: %w", label(n), errQuantized)
		}
	}
	if o.Activations == tensor.Int16 {
		return opset.Raise(m, opsetOf16Bits)
	}
	return opset.Raise(m, opsetOfChannels)
}

var errQuantized = errors.New("the model is already quantised; start from the float model")

func label(n *onnx.Node) string { return fmt.Sprintf("node %q (%s)", n.Label(), n.OpType) }
