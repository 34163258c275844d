package cuda_test

import (
	"math"
	"regexp"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// small keeps long sums near 1, where the tolerance is absolute.
func small(g *kerneltest.Gen, t tensor.Type, shape ...int) *tensor.Tensor {
	data := g.Random(t, shape)
	for i := 0; t.IsFloat() && i < data.Size(); i++ {
		data.SetFloat(i, data.Float(i)/8)
	}
	return data
}

func dense(g *kerneltest.Gen, data *tensor.Tensor) *layers.Value {
	return g.FeedDense(data, tensor.RowMajor(len(data.Shape)))
}

func deepMatMul(t tensor.Type, rows, depth, columns int) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		c := productCase{Gen: g}
		left, right := dense(g, small(g, t, 2, rows, depth)), dense(g, small(g, t, 2, depth, columns))
		if t.IsFloat() {
			return c.joined(layers.MatMul{}, left, right, g.Constant(t, columns))
		}
		return g.Layer(layers.QMatMul{}, left, right, g.Operand(t, rows, 1), g.Operand(t, columns))
	}
}

func deepConv(groups, outputs int) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		const t, inputs = tensor.Float32, 250
		filter := layers.Filter{Window: layers.NewWindow(3, 3), Groups: groups}
		filter.Before, filter.After = []int{1, 1}, []int{1, 1}
		weights := layers.NewLiteral(small(g, t, groups*outputs, inputs, 3, 3))
		return g.Layer(layers.Conv{Filter: filter}, g.Feed(small(g, t, 1, groups*inputs, 3, 4)), weights,
			g.Constant(t, groups*outputs))
	}
}

func deepPackedMatMul(g *kerneltest.Gen) []*layers.Value {
	const depth, columns, block = 4192, 5, 32
	w, ternary := productCase{Gen: g, exact: true}.packedWeights(columns, depth, block)
	return g.Layer(layers.PackedMatMul{Block: block, Ternary: ternary}, dense(g, small(g, tensor.Float32, 9, depth)),
		w[0], w[1], w[2], g.Constant(tensor.Float32, columns))
}

// deepHalfwords has accumulators of 64 bits.
func deepHalfwords(g *kerneltest.Gen) []*layers.Value {
	const depth, outputs = 4099, 3
	requant, err := layers.NewRequant(slices.Repeat([]float64{1e-4}, outputs), layers.FullRange(tensor.Int16, 0))
	g.Check(err)
	p := layers.Products{InputZero: 5, WeightZeros: make([]int, outputs), Requant: &requant, Exact: true}
	return g.Layer(layers.QConv{Filter: layers.Filter{Window: layers.NewWindow(1), Groups: 1}, Products: p},
		g.Operand(tensor.Int16, 1, depth, 1), g.Constant(tensor.Int8, outputs, depth, 1), g.Constant(tensor.Int32, outputs))
}

func longSum(g *kerneltest.Gen) []*layers.Value {
	x := g.Apply(layers.Abs, dense(g, g.Random(tensor.Float32, tensor.Shape{2, 9001})))
	return []*layers.Value{g.Reduce(layers.Add, x, 1)}
}

func tallMinimum(g *kerneltest.Gen) []*layers.Value {
	return []*layers.Value{g.Reduce(layers.Min, dense(g, g.Random(tensor.Int64, tensor.Shape{2100, 3})), 0)}
}

// longArgMax has ties in every part, and perhaps NaN in two.
func longArgMax(last, hasNaN bool) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		data := g.Random(tensor.Float32, tensor.Shape{1, 9001})
		for i := range data.Size() {
			data.SetFloat(i, float64(g.IntN(50)))
		}
		if hasNaN {
			data.SetFloat(3000, math.NaN())
			data.SetFloat(7000, math.NaN())
		}
		return g.Layer(layers.ArgReduce{Op: layers.Max, Axis: 1, Last: last}, dense(g, data))
	}
}

// decodingStep has a cache whose keys past the filled ones are NaN. With few, some parts get none.
func decodingStep(t tensor.Type, filled int) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		const keys, depth = 1100, 128
		length := g.Feed(tensor.FromScalar(tensor.IntScalar(tensor.Int64, int64(filled))))
		cache := func() *layers.Value {
			data := g.Random(t, tensor.Shape{1, 1, keys, depth})
			for i := filled * depth; i < data.Size(); i++ {
				data.SetFloat(i, math.NaN())
			}
			return g.Limit(dense(g, data), 2, length)
		}
		return g.Layer(layers.Attention{Scale: 0.125}, dense(g, g.Random(t, tensor.Shape{1, 2, 1, depth})), cache(), cache())
	}
}

// splitLayers have too few results to occupy a GPU, and depths that no part divides.
var splitLayers = []kerneltest.Generator{
	deepMatMul(tensor.Int8, 9, 8300, 5), deepMatMul(tensor.Float32, 1, 2051, 6), deepMatMul(tensor.Float16, 17, 4100, 8),
	deepConv(1, 20), deepConv(2, 1), deepPackedMatMul, deepHalfwords, longSum, tallMinimum, longArgMax(false, false),
	longArgMax(true, true), decodingStep(tensor.Float32, 1033), decodingStep(tensor.Float16, 70),
}

var splitLaunch = regexp.MustCompile(`SMELT_START\(\w+, dim3\(`)

func TestBlocksShareWhatWouldLeaveTheGPUIdle(t *testing.T) {
	testenv.Slow(t)
	for _, order := range []string{"forward", "reverse"} {
		t.Run(order, func(t *testing.T) {
			t.Setenv("SMELT_CUDA_SIM_ORDER", order)
			// An image with a QMatMul is run many times, on new inputs, so that gets one of its own.
			t.Run("once", splitSuite(t, splitLayers[1:]).Run)
			t.Run("often", splitSuite(t, splitLayers[:1]).Run)
		})
	}
}

func splitSuite(t *testing.T, generators []kerneltest.Generator) kerneltest.Suite {
	left := slices.Clone(generators)
	return kerneltest.Suite{
		Target: "cuda-sim", Cases: len(left), Whole: true, ShareBuffers: true,
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			left = append(left[1:], left[0])
			return left[0](g)
		},
		Observe: func(d *deployer.Deployment) {
			if split := splitLaunch.FindAll(d.Files["net.cu"], -1); len(split) != len(left) {
				t.Errorf("%d of %d layers are split: %s", len(split), len(left), split)
			}
		},
	}
}
