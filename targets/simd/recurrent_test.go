package simd_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func TestWideRecurrentLayersMultiplyTheirInputsAhead(t *testing.T) {
	t.Parallel()
	const steps, inputs, hidden, float = 5, 700, 24, tensor.Float32
	cells := []layers.Recurrent{
		{Cell: layers.LSTM, AllSteps: true}, {Cell: layers.GRU, Reverse: true},
		{Cell: layers.GRU, LinearBeforeReset: true}, {Cell: layers.RNN},
	}
	next := -1
	kerneltest.Suite{
		Target: "x86-avx2", Cases: len(cells), Whole: true,
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			next++
			op := cells[next]
			tanh := append(layers.ArgProgram(0, float), layers.Step{Op: layers.Tanh, Type: float, Args: []int{0}})
			op.Activations = slices.Repeat([]layers.Program{tanh}, max(op.Cell.Gates()-1, 1))
			weights := func(columns int) *layers.Value {
				return layers.NewLiteral(smallWeights(g, float, 4*inputs, op.Cell.Gates()*hidden, columns))
			}
			in := []*layers.Value{
				g.Operand(float, steps, 2, inputs), weights(inputs), weights(hidden),
				g.Constant(float, 2, op.Cell.Gates()*hidden), g.Operand(float, 2, hidden),
			}
			if op.Cell == layers.LSTM {
				in = append(in, g.Operand(float, 2, hidden))
			}
			return g.Layer(op, in...)
		},
		Observe: func(d *deployer.Deployment) {
			ahead := 0
			for _, l := range d.Graph.Layers {
				if _, ok := l.Op.(layers.MatMul); ok {
					ahead++
				}
			}
			if ahead != len(cells) {
				t.Errorf("%d products lie outside the loops, want %d", ahead, len(cells))
			}
		},
	}.Run(t)
}

// The weights exceed a cache, and the last of their parts is narrower than the others.
func TestLargeRecurrenceAlternatesItsDirection(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "x86-avx2", Cases: 1, Whole: true, ShareBuffers: true, Observe: mentions(t, "% 2) >= 1"),
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			const steps, inputs, hidden = 5, 3, 347
			small := func(shape ...int) *layers.Value {
				return g.Mul(g.Constant(tensor.Float32, shape...), layers.Scalar(tensor.Float32, 0.01))
			}
			tanh := g.Apply(layers.Tanh, layers.Scalar(tensor.Float32, 0)).Producer.Op.(layers.Elementwise).Program
			op := layers.Recurrent{Cell: layers.RNN, Activations: []layers.Program{tanh}, AllSteps: true}
			return g.Layer(op, g.Operand(tensor.Float32, steps, 1, inputs), small(hidden, inputs), small(hidden, hidden),
				small(2, hidden), g.Operand(tensor.Float32, 1, hidden))
		},
	}.Run(t)
}
