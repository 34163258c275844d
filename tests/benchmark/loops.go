package main

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// loopCase is a convolution with a ReLU, whose inner loop on the Cortex-M4 is held to a bound.
type loopCase struct {
	name                          string
	element                       tensor.Type
	side, taps                    int
	groups, inputs, outputs       int
	mostCyclesPerMAC, floorCycles float64
}

var loopCases = []loopCase{
	{"int8 3x3, 64 to 64 channels", tensor.Int8, 6, 3, 1, 64, 64, 1.07, 0.5},
	{"int8 1x1, 16 to 32, with requantisation", tensor.Int8, 6, 1, 1, 16, 32, 1.53, 0.5},
	{"int8 dense, 640 to 128", tensor.Int8, 1, 1, 1, 640, 128, 1.40, 0.5},
	{"int8 depthwise 3x3, with requantisation", tensor.Int8, 6, 3, 64, 1, 64, 3.26, 0.5},
	{"float32 3x3, 64 to 64 channels", tensor.Float32, 6, 3, 1, 64, 64, 2.79, 2},
	{"float32 dense, 640 to 128", tensor.Float32, 1, 1, 1, 640, 128, 3.34, 2},
	{"float32 depthwise 3x3, with ReLU", tensor.Float32, 6, 3, 64, 1, 64, 5.13, 2},
}

func (c loopCase) build(b *layers.Builder) *layers.Value {
	side := c.side + c.taps - 1
	x := b.Input("x", c.element, tensor.Shape{1, c.groups * c.inputs, side, side})
	filter := layers.Filter{Window: layers.NewWindow(c.taps, c.taps), Groups: c.groups}
	weights := b.Broadcast(layers.Like(x, 3), c.outputs, c.inputs, c.taps, c.taps)
	if c.element.IsFloat() {
		sums := b.One(layers.Conv{Filter: filter}, x, weights, b.Broadcast(layers.Like(x, 1), c.outputs))
		return b.Apply(layers.Max, sums, layers.Like(x, 0))
	}
	requant, err := layers.NewRequant(slices.Repeat([]float64{0.003}, c.outputs), layers.FullRange(tensor.Int8, -128))
	b.Check(err)
	op := layers.QConv{
		Filter: filter, Products: layers.Products{WeightZeros: make([]int, c.outputs), Requant: &requant},
	}
	return b.One(op, x, weights, b.Broadcast(layers.Scalar(tensor.Int32, 1), c.outputs))
}

func (c loopCase) cost() (loopCost, error) {
	target, err := builtin.Lookup("cortex-m4")
	if err != nil {
		return loopCost{}, err
	}
	var b layers.Builder
	var graph *layers.Graph
	if err := layers.Try(func() { graph = b.Finish(c.build(&b)) }); err != nil {
		return loopCost{}, err
	}
	port := func(v *layers.Value) []ports.Port {
		return []ports.Port{{Slots: []ports.Slot{{Type: v.Type, Shape: v.Shape}}}}
	}
	model := &parser.Model{Graph: graph, Inputs: port(graph.Inputs[0]), Outputs: port(graph.Outputs[0])}
	d, err := deployer.Deploy(model, deployer.Options{Target: target})
	if err != nil {
		return loopCost{}, err
	}
	return innerLoop(string(d.Files["net_kernels.S"]))
}

// cycleTable shows the estimates as Markdown.
func cycleTable() (string, error) {
	text := header(1, "inner loop", "instructions a MAC", "cycles a MAC", "floor")
	for _, c := range loopCases {
		cost, err := c.cost()
		if err != nil {
			return "", fmt.Errorf("%s: %w", c.name, err)
		}
		text += row(c.name, ratio(cost.instructions, cost.macs), ratio(cost.cycles, cost.macs), c.floorCycles)
	}
	return text, nil
}
