package simd_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// floatEpilogue returns nothing, a ReLU, a residual with a ReLU, or a gate, with the further inputs that it reads.
func floatEpilogue(g *kerneltest.Gen, t tensor.Type, y tensor.Shape) (layers.Program, []*layers.Value) {
	sum, other, floor := layers.ArgProgram(0, t), layers.ArgProgram(1, t), layers.ConstProgram(tensor.FloatScalar(t, 0))
	step := func(op layers.ScalarOp, args ...int) layers.Program {
		return layers.Program{{Op: op, Type: t, Args: args}}
	}
	switch choice := g.IntN(4); {
	case choice == 0:
		return nil, nil
	case choice == 1 || t != tensor.Float32: // After a residual, the rounding of a narrow sum could be all that is left.
		return slices.Concat(sum, floor, step(layers.Max, 0, 1)), nil
	case choice == 2:
		return slices.Concat(sum, other, floor, step(layers.Add, 0, 1), step(layers.Max, 3, 2)),
			[]*layers.Value{g.Operand(t, y...)}
	}
	return slices.Concat(sum, other, step(layers.Sigmoid, 0), step(layers.Mul, 2, 1)),
		[]*layers.Value{kerneltest.Pick(g, g.Constant, g.Operand)(t, g.Stretchable(y)...)}
}

// withEpilogue adds a product with a random epilogue.
func withEpilogue(g *kerneltest.Gen, op layers.Fusible, in ...*layers.Value) []*layers.Value {
	infos, err := op.Infer(in)
	g.Check(err)
	program, joined := floatEpilogue(g, in[0].Type, infos[0].Shape)
	return g.Layer(op.Then(program), append(in, joined...)...)
}

// smallWeights keeps sums of a depth near 1, where the tolerance suits them.
func smallWeights(g *kerneltest.Gen, t tensor.Type, depth int, shape ...int) *tensor.Tensor {
	data := g.Random(t, shape)
	for i := range data.Size() {
		data.SetFloat(i, data.Float(i)/float64(1+depth/64))
	}
	return data
}

func someChannels(g *kerneltest.Gen) int {
	return kerneltest.Pick(g, g.Between(1, 4), 8, 16, 24, g.Between(5, 40), g.Between(41, 90))
}

func floatMatMuls(g *kerneltest.Gen) []*layers.Value {
	t, batch := kerneltest.Pick(g, laneFloats...), g.Shape(g.Between(0, 2), 3)
	rows, depth, columns := kerneltest.Pick(g, 1, g.Between(2, 9), g.Between(10, 70)), someChannels(g), someChannels(g)
	weights := layers.NewLiteral(g.Random(t, tensor.Shape{depth, columns}))
	if g.OneIn(2) {
		weights = kerneltest.Pick(g, g.Constant, g.Operand, g.Operand)(t, append(g.Stretchable(batch), depth, columns)...)
	}
	return withEpilogue(g, layers.MatMul{}, g.Operand(t, append(g.Stretchable(batch), rows, depth)...), weights,
		kerneltest.Pick(g, g.Constant, g.Operand)(t, g.Stretchable(tensor.Shape{rows, columns})...))
}

func floatDots(g *kerneltest.Gen) []*layers.Value {
	t, batch := kerneltest.Pick(g, laneFloats...), g.Shape(g.Between(0, 1), 2)
	rows, depth, columns := g.Between(1, 4), g.Between(16, 70), 1+someChannels(g)
	matrix := g.Operand(t, append(g.Stretchable(batch), columns, depth)...)
	perm := append(tensor.RowMajor(matrix.Rank()-2), matrix.Rank()-1, matrix.Rank()-2)
	return withEpilogue(g, layers.MatMul{}, g.Operand(t, append(g.Stretchable(batch), rows, depth)...),
		g.Transpose(matrix, perm...), g.Operand(t, g.Stretchable(tensor.Shape{rows, columns})...))
}

// someWindow has a long last axis at times, so that rows have several tiles and blocks.
func someWindow(g *kerneltest.Gen) (layers.Window, tensor.Shape) {
	w, space := g.Window(kerneltest.Pick(g, 1, 2, 2, 2, 3), 3)
	switch last := len(space) - 1; {
	case last == 0 && g.OneIn(2):
		w.Kernel[0], w.Before[0], w.Dilations[0] = g.Between(1, 20), g.IntN(20), kerneltest.Pick(g, 1, 1, 3, 70)
		space[0] = w.Span(0) + g.IntN(150)
	case last == 1:
		space[0], space[1] = space[0]+g.IntN(8), space[1]+g.IntN(30)
	}
	return w, space
}

// filterInputs returns the input, the weights and the bias of a convolution.
func filterInputs(g *kerneltest.Gen, t tensor.Type, f layers.Filter, space tensor.Shape, inputs, outputs int,
	weights func(*tensor.Tensor) *layers.Value,
) []*layers.Value {
	shape := slices.Concat([]int{f.Groups * outputs, inputs}, f.Kernel)
	return []*layers.Value{
		g.Operand(t, slices.Concat([]int{g.Between(1, 2), f.Groups * inputs}, space)...),
		weights(smallWeights(g, t, inputs*f.Kernel.Size(), shape...)), g.Constant(t, f.Groups*outputs),
	}
}

func floatConvs(g *kerneltest.Gen) []*layers.Value {
	w, space := someWindow(g)
	f := layers.Filter{Window: w, Groups: kerneltest.Pick(g, 1, 1, 1, 2, 3)}
	weights := kerneltest.Pick(g, layers.NewLiteral, layers.NewLiteral, g.Feed)
	inputs, outputs := divideUp(someChannels(g), f.Groups), divideUp(someChannels(g), f.Groups)
	return withEpilogue(g, layers.Conv{Filter: f},
		filterInputs(g, kerneltest.Pick(g, laneFloats...), f, space, inputs, outputs, weights)...)
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func floatDepthwises(g *kerneltest.Gen) []*layers.Value {
	w, space := someWindow(g)
	f, weights := layers.Filter{Window: w, Groups: 1 + someChannels(g)}, kerneltest.Pick(g, layers.NewLiteral, g.Feed)
	return withEpilogue(g, layers.Conv{Filter: f},
		filterInputs(g, kerneltest.Pick(g, laneFloats...), f, space, 1, 1, weights)...)
}

func winogradConvs(g *kerneltest.Gen) []*layers.Value {
	f := layers.Filter{Window: layers.NewWindow(3, 3), Groups: 1}
	f.Before, f.After = []int{g.IntN(3), g.IntN(3)}, []int{g.IntN(3), g.IntN(3)}
	inputs, outputs := kerneltest.Pick(g, 8, 16, g.Between(8, 40)), kerneltest.Pick(g, g.Between(2, 8), g.Between(9, 75))
	return withEpilogue(g, layers.Conv{Filter: f}, filterInputs(g, tensor.Float32, f,
		tensor.Shape{g.Between(6, 21), g.Between(6, 21)}, inputs, outputs, layers.NewLiteral)...)
}

func floatConvTransposes(g *kerneltest.Gen) []*layers.Value {
	space := g.Shape(g.Between(1, 2), 9)
	f := layers.Filter{Window: layers.NewWindow(g.Shape(len(space), 5)...), Groups: kerneltest.Pick(g, 1, 1, 2)}
	for i, extent := range space {
		f.Strides[i], f.Dilations[i] = g.Between(1, 5-len(space)), kerneltest.Pick(g, 1, 1, 1, 2)
		cut := min(((extent-1)*f.Strides[i]+f.Span(i)-1)/2, 2)
		f.Before[i], f.After[i] = g.Between(0, cut), g.Between(-1, cut)
	}
	return withEpilogue(g, layers.ConvTranspose{Filter: f},
		filterInputs(g, kerneltest.Pick(g, laneFloats...), f, space, g.Between(1, 12), g.Between(2, 36),
			layers.NewLiteral)...)
}

func poolInput(g *kerneltest.Gen) (layers.Pooling, *layers.Value) {
	w, space := someWindow(g)
	w.Ceil = g.OneIn(2)
	shape := slices.Concat([]int{g.Between(1, 2), 3 + someChannels(g)}, space)
	return layers.Pooling{Window: w}, g.Operand(kerneltest.Pick(g, laneFloats...), shape...)
}

func floatMaxPools(g *kerneltest.Gen) []*layers.Value {
	pooling, x := poolInput(g)
	return g.Layer(layers.MaxPool{Pooling: pooling}, x)
}

func floatAveragePools(g *kerneltest.Gen) []*layers.Value {
	pooling, x := poolInput(g)
	return g.Layer(layers.AveragePool{Averaging: layers.Averaging{Pooling: pooling, CountPads: g.OneIn(2)}}, x)
}

// interpolations have rows of several vectors, and any axis innermost.
func interpolations(g *kerneltest.Gen) []*layers.Value {
	shape := tensor.Shape{g.Between(1, 2), someChannels(g), g.Between(1, 7), g.Between(2, 9)}
	axes := make([]layers.Runs, len(shape))
	for axis := kerneltest.Pick(g, 0, 2, 2, 2, 3); axis < len(shape); axis++ {
		count, length := g.Between(4, 4+6*axis), g.Between(1, min(shape[axis], max(axis, 1)))
		axes[axis] = layers.Runs{Length: length, Weights: g.Random(tensor.Float32, tensor.Shape{count, length}).Floats()}
		for at := range count {
			axes[axis].Starts = append(axes[axis].Starts, min(at*shape[axis]/count, shape[axis]-length))
		}
	}
	return g.Layer(layers.Interpolate{Axes: axes}, g.Operand(kerneltest.Pick(g, laneFloats...), shape...))
}

func TestInterpolate(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{Cases: 6, Generate: interpolations, Kernels: []string{"float/float_interpolate"}}
	})
}

func TestFloatKernels(t *testing.T) {
	kinds := []struct {
		generate kerneltest.Generator
		cases    int
	}{
		{floatMatMuls, 5}, {floatDots, 3}, {floatConvs, 5}, {floatDepthwises, 2},
		{floatConvTransposes, 2}, {floatMaxPools, 2}, {floatAveragePools, 2},
	}
	var generators []kerneltest.Generator
	for _, kind := range kinds {
		generators = append(generators, slices.Repeat([]kerneltest.Generator{kind.generate}, kind.cases)...)
	}
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: len(generators), Configure: anyRival,
			Engine: "float",
			Kernels: []string{
				"float/float_dots", "float/float_depthwise",
				"float/float_conv_transpose", "float/float_max_pool", "float/float_average_pool",
			},
			Generate: inTurn(generators...),
		}
	})
}

func lastRival(_ *kerneltest.Gen, o *deployer.Options) {
	o.Tiling.Choose = func(_ *layers.Layer, rivals []*targets.Match) *targets.Match { return rivals[len(rivals)-1] }
}

func TestWinograd(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 2, Generate: winogradConvs, Kernels: []string{"float/float_winograd_2"}, Configure: lastRival,
		}
	})
}

// Tensors beyond the second cache are prefetched, and go in several blocks.
func TestLargeProducts(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "x86-avx2", Cases: 1, Whole: true, Flags: lightChecks(), Engine: "float",
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			const float, rows, depth, columns = tensor.Float32, 3301, 40, 44
			dense := func(shape ...int) *layers.Value { return g.FeedDense(g.Random(float, shape), tensor.RowMajor(2)) }
			weights := layers.NewLiteral(g.Random(float, tensor.Shape{depth, columns}))
			return g.Layer(layers.MatMul{}, dense(rows, depth), weights, dense(rows, columns))
		},
	}.Run(t)
}

func TestEqualColumnsGiveEqualBits(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "x86-avx2", Cases: 3, Whole: true,
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			const float, depth = tensor.Float32, 64
			columns := 8*g.Between(9, 30) + 1
			weights := g.Broadcast(g.Constant(float, depth, 1), depth, columns)
			y := g.One(layers.MatMul{}, g.Operand(float, 1, depth), weights, g.Constant(float, 1))
			return []*layers.Value{g.Apply(layers.Equal, y, g.Slice(y, 1, 0, 1, 1))}
		},
	}.Run(t)
}
