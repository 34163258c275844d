package cortexm_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

func TestResize(t *testing.T) {
	for target, engine := range map[string]string{"cortex-m0": "scalar", "cortex-m4": "scalar", "cortex-m55": "helium"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			kerneltest.Suite{
				Target: target, Generate: trials.Bilinears, Cases: 12, Engine: engine,
				Kernels: []string{engine + "/resize"},
			}.Run(t)
		})
	}
}

func TestFloatMapInBatches(t *testing.T) {
	chain := func(g *kerneltest.Gen) []*layers.Value {
		shape := append(g.Shape(g.Between(0, 2), 4), g.Between(1, 150))
		x := g.Operand(kerneltest.Pick(g, tensor.Float32, tensor.Float32, tensor.Int8, tensor.Int32), shape...)
		y := g.Operand(tensor.Float32, g.Stretchable(shape)...)
		step := func(op layers.ScalarOp, args ...int) layers.Step {
			return layers.Step{Op: op, Type: tensor.Float32, Args: args}
		}
		return g.Layer(layers.Elementwise{Program: layers.Program{
			layers.ArgProgram(0, x.Type)[0], layers.ArgProgram(1, y.Type)[0], step(layers.Cast, 0), step(layers.Mul, 2, 1),
			step(kerneltest.Pick(g, layers.Max, layers.Min, layers.Div), 3, 1),
			step(kerneltest.Pick(g, layers.Neg, layers.Abs, layers.Tanh), 4),
		}}, x, y)
	}
	kerneltest.Suite{Target: "cortex-m4", Generate: chain, Cases: 10, Kernels: []string{"fpu/float_map"}}.Run(t)
}
