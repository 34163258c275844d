package cuda_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// perhapsLimited may give an axis of x a run-time length, of at least so many.
func perhapsLimited(g *kerneltest.Gen, x *layers.Value, axis, least int) *layers.Value {
	if g.OneIn(2) {
		return x
	}
	return g.Limit(x, axis, trials.Between(g, tensor.Int64, least, x.Shape[axis]))
}

func scatters(g *kerneltest.Gen) []*layers.Value {
	shape := g.Shape(g.Between(1, 3), 4)
	axis := g.IntN(len(shape))
	shape[axis] = kerneltest.Pick(g, 1, 7, 70, 300)
	within := slices.Clone(shape)
	for i, extent := range within {
		within[i] = g.Between(1, extent)
	}
	within[axis] = g.Between(1, 20)
	x, reach := g.Operand(kerneltest.Pick(g, tensor.Int32, tensor.Float16), shape...), min(shape[axis], 12)
	indices := perhapsLimited(g, trials.Between(g, tensor.Int64, -reach, reach-1, within...), axis, 0)
	updates := g.Operand(x.Type, within...)
	if length := indices.Length(axis); length != nil {
		updates = g.Limit(updates, axis, length)
	}
	combine := kerneltest.Pick(g, "", "", layers.Add, layers.Max)
	return []*layers.Value{g.ScatterElements(x, indices, updates, axis, combine)}
}

func topKs(g *kerneltest.Gen) []*layers.Value {
	rows := kerneltest.Pick(g, 5, 90, 300, 700)
	k := kerneltest.Pick(g, 1, 3, 5, rows/2)
	x := trials.Between(g, tensor.Float32, 0, kerneltest.Pick(g, 3, 900), g.Between(1, 3), rows)
	x = g.Apply(layers.Sqrt, g.Sub(x, layers.Like(x, 1))) // some NaNs
	x = perhapsLimited(g, perhapsLimited(g, x, 0, 0), 1, k)
	_, positions := g.TopK(x, 1, layers.Extent{Bound: k}, g.OneIn(2))
	return []*layers.Value{positions}
}

func nonZeros(g *kerneltest.Gen) []*layers.Value {
	x := g.Operand(tensor.Bool, g.Shape(g.Between(2, 3), 14)...)
	return []*layers.Value{g.Transpose(g.NonZero(perhapsLimited(g, x, g.IntN(x.Rank()), 0)), 1, 0)}
}

func suppressions(g *kerneltest.Gen) []*layers.Value {
	op := layers.NonMaxSuppression{Most: g.Between(1, 12), Centred: g.OneIn(2), AnyScore: g.OneIn(2)}
	batch, count := g.Between(1, 2), kerneltest.Pick(g, 1, 9, 40, 300)
	return []*layers.Value{g.NonMaxSuppression(op,
		trials.Between(g, tensor.Float32, 0, 6, batch, count, 4),
		trials.Between(g, tensor.Float32, 0, 9, batch, g.Between(1, 2), count),
		trials.Between(g, tensor.Int64, -1, 30), layers.Scalar(tensor.Float32, 0.21),
		trials.Between(g, tensor.Float32, 0, 5))}
}

func draws(g *kerneltest.Gen) []*layers.Value {
	return g.Layer(layers.Random{
		Type: kerneltest.Pick(g, tensor.Float32, tensor.Float64), Shape: g.Shape(g.Between(0, 3), 12),
		Normal: g.OneIn(2), Key: g.Uint64(),
	})
}

func TestLayersWithNoFootprint(t *testing.T) {
	generators := []kerneltest.Generator{scatters, topKs, nonZeros, suppressions, topKs, scatters, trials.Sorts, draws}
	for _, order := range []string{"forward", "reverse"} {
		t.Run(order, func(t *testing.T) {
			t.Setenv("SMELT_CUDA_SIM_ORDER", order)
			next := 0
			kerneltest.Suite{
				Target: "cuda-sim", Cases: 2 * len(generators), Whole: true, ShareBuffers: true,
				Generate: func(g *kerneltest.Gen) []*layers.Value {
					next++
					return generators[next%len(generators)](g)
				},
				Kernels: []string{
					"cuda/scatter_chunks", "cuda/top_rows", "cuda/sort_ranks", "cuda/non_zero_together",
					"cuda/suppress_together", "cuda/compact_apart", "cuda/random_together",
				},
			}.Run(t)
		})
	}
}
