package cortexm_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

type floatGenerator func(g *kerneltest.Gen, t tensor.Type) []*layers.Value

// checkFloats runs a generator on Helium and, if the FPU has the kernels too, on that.
func checkFloats(t *testing.T, cases int, onFPU bool, generate floatGenerator, kernels ...string) {
	t.Helper()
	run := func(engine, target string, types ...tensor.Type) {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			suite := kerneltest.Suite{Target: target, Cases: cases, Engine: engine}
			suite.Generate = func(g *kerneltest.Gen) []*layers.Value {
				return generate(g, kerneltest.Pick(g, types...))
			}
			for _, kernel := range kernels {
				suite.Kernels = append(suite.Kernels, engine+"/"+kernel)
			}
			suite.Run(t)
		})
	}
	if run("helium", "cortex-m55", tensor.Float32, tensor.Float16); onFPU {
		run("fpu", "cortex-m4", tensor.Float32)
	}
}

// clamp returns a program that limits its input on neither, either or both sides.
func clamp(g *kerneltest.Gen, t tensor.Type) layers.Program {
	p := layers.ArgProgram(0, t)
	for _, op := range []layers.ScalarOp{layers.Max, layers.Min} {
		if g.OneIn(2) {
			bound := layers.ConstProgram(tensor.FloatScalar(t, kerneltest.Pick(g, 0, 1.5, g.NormFloat64())))
			p = append(p, bound[0], layers.Step{Op: op, Type: t, Args: []int{len(p) - 1, len(p)}})
		}
	}
	if len(p) == 1 {
		return nil
	}
	return p
}

// spiked returns an operand that now and then has a NaN or an infinity.
func spiked(g *kerneltest.Gen, t tensor.Type, shape ...int) *layers.Value {
	data := g.Random(t, shape)
	if g.OneIn(3) {
		data.SetFloat(g.IntN(data.Size()), kerneltest.Pick(g, math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(1),
			math.Inf(-1)))
	}
	return g.Feed(data)
}

func floatConv(g *kerneltest.Gen, t tensor.Type, w layers.Window, space tensor.Shape,
	groups, inputs, outputs int,
) []*layers.Value {
	return g.Layer(layers.Conv{Filter: layers.Filter{Window: w, Groups: groups}, Epilogue: clamp(g, t)},
		spiked(g, t, slices.Concat([]int{kerneltest.Pick(g, 1, 1, 2), groups * inputs}, space)...),
		g.Constant(t, slices.Concat([]int{groups * outputs, inputs}, w.Kernel)...), g.Constant(t, groups*outputs))
}

func TestFloatConv(t *testing.T) {
	checkFloats(t, 30, true, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), kerneltest.Pick(g, 1, 3, 3))
		return floatConv(g, element, w, space, kerneltest.Pick(g, 1, 1, 1, 2, 3), g.Between(2, 19), g.Between(1, 25))
	}, "float_conv")
}

func TestFloatDepthwise(t *testing.T) {
	checkFloats(t, 30, true, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), 4)
		return floatConv(g, element, w, space, max(g.Channels(), 2), 1, kerneltest.Pick(g, 1, 1, 1, 2, 3))
	}, "float_depthwise")
}

func TestFloatMatMul(t *testing.T) {
	checkFloats(t, 30, true, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		batch, rows, depth, columns := g.Shape(g.Between(0, 2), 3), g.Between(1, 8), g.Between(1, 40), g.Between(1, 27)
		if g.OneIn(6) {
			batch, rows = tensor.Shape{g.Between(30, 36)}, g.Between(1, 2)
		}
		matrix, operand := tensor.Shape{depth, columns}, g.Constant
		if rows >= 4 && g.OneIn(2) {
			matrix, operand = append(g.Stretchable(batch), depth, columns), g.Operand
		}
		bias := operand(element, g.Stretchable(tensor.Shape{columns})...)
		if element == tensor.Float32 && g.OneIn(3) {
			bias = g.Operand(element, g.Stretchable(slices.Concat(batch, []int{rows, columns}))...)
		}
		a := spiked(g, element, slices.Concat(batch, []int{rows, depth})...)
		return g.Layer(layers.MatMul{Epilogue: clamp(g, element)}, a, operand(element, matrix...), bias)
	}, "float_matmul")
}

func TestFloatPool(t *testing.T) {
	checkFloats(t, 24, false, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		averaging, x := g.Pooling(element, g.Between(1, 2))
		op := kerneltest.Pick[layers.Op](g, layers.MaxPool{Pooling: averaging.Pooling},
			layers.AveragePool{Averaging: averaging})
		return g.Layer(op, spiked(g, element, x.Shape...))
	}, "float_max_pool", "float_average_pool")
}

func TestFloatMap(t *testing.T) {
	checkFloats(t, 40, false, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		shape := append(g.Shape(g.Between(0, 1), 4), kerneltest.Pick(g, g.Between(1, 30), g.Between(96, 140)))
		inputs, p := []*layers.Value{spiked(g, element, shape...)}, layers.ArgProgram(0, element)
		for range g.Between(1, 8) {
			step := layers.Step{Type: element, Args: []int{len(p) - 1}}
			step.Op = kerneltest.Pick(g, layers.Add, layers.Sub, layers.Mul, layers.Min, layers.Max, layers.Neg,
				layers.Abs)
			switch {
			case step.Op == layers.Neg || step.Op == layers.Abs:
			case g.OneIn(3):
				step.Args = append(step.Args, g.IntN(len(p)))
			case len(inputs) < 3 && g.OneIn(2):
				step.Args, p = append(step.Args, len(p)), append(p, layers.ArgProgram(len(inputs), element)...)
				inputs = append(inputs, spiked(g, element, g.Stretchable(shape)...))
			default:
				step.Args, p = append(step.Args, len(p)),
					append(p, layers.ConstProgram(tensor.FloatScalar(element, g.NormFloat64()))...)
			}
			p = append(p, step)
		}
		return g.Layer(layers.Elementwise{Program: p}, inputs...)
	}, "float_map")
}
