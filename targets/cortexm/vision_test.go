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
			step(kerneltest.Pick(g, layers.Neg, layers.Floor, layers.Tanh), 4),
		}}, x, y)
	}
	kerneltest.Suite{Target: "cortex-m4", Generate: chain, Cases: 10, Kernels: []string{"fpu/float_map"}}.Run(t)
}

func TestFilterBank(t *testing.T) {
	bank := func(g *kerneltest.Gen) []*layers.Value {
		x, op := g.Operand(tensor.Float32, g.Between(1, 2), g.Between(1, 11), g.Between(12, 300)), layers.FilterBank{}
		for range g.Between(1, 9) {
			weights := g.Random(tensor.Float32, tensor.Shape{4 * g.Between(1, 3)}).Floats()
			op.Bands = append(op.Bands, layers.Band{Start: g.Between(0, x.Shape[2]-len(weights)), Bias: 0.25, Weights: weights})
		}
		return g.Layer(op, x)
	}
	for target, kernel := range map[string]string{"cortex-m4": "fpu/filter_bank", "cortex-m55": "helium/filter_bank"} {
		kerneltest.Suite{Target: target, Generate: bank, Cases: 8, Kernels: []string{kernel}}.Run(t)
	}
}

// The bytes that are all alike give the greatest sums.
func TestSoftArgMax(t *testing.T) {
	decode := func(g *kerneltest.Gen) []*layers.Value {
		axis := g.IntN(3)
		x := g.Random(tensor.Int8, tensor.Shape{g.Between(1, 4), 5, g.Between(1, 40)}.With(axis, kerneltest.Pick(g, 2, 7, 12, 16, 28, 64)))
		if g.OneIn(4) {
			clear(x.Data)
		}
		return g.Layer(layers.SoftArgMax{Axis: axis, Scale: kerneltest.Pick(g, 0.01, 0.1, 2)}, g.Feed(x))
	}
	for target, kernel := range map[string]string{"cortex-m4": "scalar/soft_argmax", "cortex-m55": "helium/soft_argmax"} {
		kerneltest.Suite{Target: target, Generate: decode, Cases: 10, Kernels: []string{kernel}}.Run(t)
	}
}

func TestSmallMaxPool(t *testing.T) {
	check(t, 10, func(g *kerneltest.Gen) []*layers.Value {
		w := layers.NewWindow(g.Shape(g.Between(1, 2), 3)...)
		shape := tensor.Shape{g.Between(1, 2), 4 * g.Between(1, 18)}
		for axis := range w.Kernel {
			w.Strides[axis], w.Dilations[axis] = g.Between(1, 3), kerneltest.Pick(g, 1, 1, 2)
			shape = append(shape, w.Span(axis)+g.IntN(9))
		}
		return g.Layer(layers.MaxPool{Pooling: layers.Pooling{Window: w}}, g.Operand(tensor.Int8, shape...))
	}, "small_max_pool")
}

func TestExperts(t *testing.T) {
	experts := func(g *kerneltest.Gen) []*layers.Value {
		x := g.Operand(tensor.Float32, g.Between(1, 3), g.Between(1, 2), 4*g.Between(1, 9))
		return g.Layer(layers.ExpertMatMul{}, x, trials.Between(g, tensor.Int64, 0, 2, x.Shape[:2]...),
			kerneltest.Pick(g, g.Constant, g.Operand)(x.Type, 3, g.Between(1, 11), x.Shape[2]))
	}
	for target, kernel := range map[string]string{"cortex-m4": "fpu/expert_matmul", "cortex-m55": "helium/expert_matmul"} {
		kerneltest.Suite{Target: target, Generate: experts, Cases: 6, Kernels: []string{kernel}}.Run(t)
	}
}

func TestIntegerMapInBatches(t *testing.T) {
	chain := func(g *kerneltest.Gen) []*layers.Value {
		shape := append(g.Shape(g.Between(0, 2), 4), g.Between(1, 150))
		x := g.Operand(kerneltest.Pick(g, tensor.Int8, tensor.Uint8, tensor.Int32), shape...)
		y := g.Operand(tensor.Int16, g.Stretchable(shape)...)
		return g.Layer(layers.Elementwise{Program: layers.Program{
			layers.ArgProgram(0, x.Type)[0], layers.ArgProgram(1, y.Type)[0], {Op: layers.Cast, Type: y.Type, Args: []int{0}},
			{Op: kerneltest.Pick(g, layers.Mul, layers.Max, layers.ShiftRight), Type: y.Type, Args: []int{2, 1}},
		}}, x, y)
	}
	kerneltest.Suite{Target: "cortex-m4", Generate: chain, Cases: 8, Kernels: []string{"fpu/integer_map"}}.Run(t)
}
