package simd_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// withNaNs puts NaNs in a layer's first input. Any sum that one enters is NaN, even with a weight of 0.
func withNaNs(generate kerneltest.Generator) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		l := generate(g)[0].Producer
		data := g.Random(l.Inputs[0].Type, l.Inputs[0].Shape)
		for range 2 {
			data.SetFloat(g.IntN(data.Size()), math.NaN())
		}
		return g.Layer(l.Op, slices.Concat([]*layers.Value{g.Feed(data)}, l.Inputs[1:])...)
	}
}

// notTernary leaves out the layers that may skip their weights of 0.
func notTernary(generate kerneltest.Generator) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		for {
			if results := generate(g); results[0].Producer.Inputs[1].Type != tensor.Int2 {
				return results
			}
		}
	}
}

func TestNaNsStayInTheirWindows(t *testing.T) {
	generators := []kerneltest.Generator{
		winogradConvs, floatConvs, floatDepthwises, floatConvTransposes, floatMatMuls, floatDots, floatAveragePools,
		notTernary(packedLike(floatConvs)), notTernary(packedLike(floatDepthwises)),
	}
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: len(generators), Generate: withNaNs(inTurn(generators...)), Configure: lastRival, Flags: lightChecks(),
			Kernels: []string{"float/float_winograd_2"},
		}
	})
}

func TestLargeAnglesLeaveTheirNeighboursAlone(t *testing.T) {
	const length = 512
	onEachTarget(t, func() kerneltest.Suite {
		functions := []layers.ScalarOp{layers.Sin, layers.Cos}
		return kerneltest.Suite{
			Cases: len(functions), Whole: true,
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				function := functions[0]
				slices.Reverse(functions)
				atEvenPlaces := func(data *tensor.Tensor) *layers.Value {
					return g.Slice(g.Apply(function, g.FeedDense(data, tensor.RowMajor(1))), 0, 0, length/2, 2)
				}
				small := g.Random(tensor.Float32, tensor.Shape{length})
				mixed := tensor.New(small.Type, small.Shape)
				for i := 0; i < length; i += 2 {
					mixed.Set(i, small.At(i))
					mixed.SetFloat(i+1, 1e9)
				}
				// Each output is stored whole, so that the slices are not taken first.
				first, second := atEvenPlaces(small), atEvenPlaces(mixed)
				return []*layers.Value{g.Apply(layers.Equal, first, second), first.Producer.Inputs[0], second.Producer.Inputs[0]}
			},
		}
	})
}
