package cuda_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// inBothOrders runs a case of each generator with the threads in one order, and another in the other, on a smaller GPU.
func inBothOrders(t *testing.T, generators []kerneltest.Generator, kernels ...string) {
	kerneltest.Installed(t, "cuda-sim")
	rounds := 1
	if testenv.Full() {
		rounds = 12
	}
	used := map[string]bool{}
	for round := range 2 * rounds {
		order := []string{"forward", "reverse"}[round%2]
		t.Run(order, func(t *testing.T) {
			t.Setenv("SMELT_CUDA_SIM_ORDER", order)
			next := 0
			kerneltest.Suite{
				Target: "cuda-sim", Cases: len(generators), Whole: true, ShareBuffers: true,
				Generate: func(g *kerneltest.Gen) []*layers.Value {
					next++
					return generators[next%len(generators)](g)
				},
				Configure: func(_ *kerneltest.Gen, o *deployer.Options) {
					if order == "reverse" {
						o.Target = new(*o.Target)
						o.Target.Device.Multiprocessors = 1
					}
				},
				Observe: func(d *deployer.Deployment) {
					for _, step := range d.Steps {
						used[step.Kernel] = true
					}
				},
			}.Run(t)
		})
	}
	for _, kernel := range kernels {
		if !used[kernel] {
			t.Errorf("no case ran on %s", kernel)
		}
	}
}

func anyFloat(g *kerneltest.Gen) tensor.Type {
	return kerneltest.Pick(g, tensor.Float32, tensor.Float32, tensor.Float16, tensor.BFloat16)
}

// oftenDense feeds data, mostly in rows that allow the widest loads.
func oftenDense(g *kerneltest.Gen, data *tensor.Tensor) *layers.Value {
	if g.OneIn(3) {
		return g.Feed(data)
	}
	return g.FeedDense(data, tensor.RowMajor(len(data.Shape)))
}

// longRows has one axis that may need a warp, a block, or more than a block's registers.
func longRows(g *kerneltest.Gen, t tensor.Type) (x *layers.Value, axis int) {
	length := kerneltest.Pick(g, 8, 48, 100, 333, 768, 4096, 17000)
	shape := tensor.Shape{g.Between(1, 3), g.Between(1, max(3000/length, 1))}
	axis = kerneltest.Pick(g, 1, 2, 2)
	return oftenDense(g, g.Random(t, slices.Insert(shape, axis, length))), axis
}

func longSoftmaxes(g *kerneltest.Gen) []*layers.Value {
	x, axis := longRows(g, anyFloat(g))
	if g.OneIn(2) {
		x = g.Mul(x, layers.Like(x, 64)) // far beyond the range of expf, and in a buffer that the output may take
	}
	return g.Layer(layers.Softmax{Axis: axis}, x)
}

func longQSoftmaxes(g *kerneltest.Gen) []*layers.Value {
	x, axis := longRows(g, tensor.Int8)
	op, err := layers.NewQSoftmax(axis, 0.3, 1.0/256, layers.FullRange(tensor.Int8, -128))
	g.Check(err)
	return g.Layer(op, x)
}

func longNorms(g *kerneltest.Gen) []*layers.Value {
	x, axis := longRows(g, anyFloat(g))
	shape := tensor.Shape{1, 1, 1}.With(axis, x.Shape[axis])
	if x = g.Add(x, layers.Like(x, 3)); g.OneIn(2) {
		return []*layers.Value{g.RMSNorm(x, g.Constant(x.Type, shape...), 1e-5, axis)}
	}
	return []*layers.Value{g.LayerNorm(x, g.Constant(x.Type, shape...), g.Operand(x.Type, shape...), 1e-5, axis)}
}

func longReductions(g *kerneltest.Gen) []*layers.Value {
	x, axis := longRows(g, kerneltest.Pick(g, tensor.Float32, tensor.Float16, tensor.Int8, tensor.Int64))
	if x.Type.IsFloat() {
		x = g.Apply(layers.Abs, x)
	}
	return []*layers.Value{g.Reduce(kerneltest.Pick(g, layers.Add, layers.Add, layers.Min, layers.Max), x, axis)}
}

func longArgReductions(g *kerneltest.Gen) []*layers.Value {
	x, axis := longRows(g, kerneltest.Pick(g, tensor.Float32, tensor.Int8))
	if x.Type.IsFloat() { // ties, and a few NaNs
		x = g.Apply(layers.Round, g.Apply(layers.Sqrt, g.Add(x, layers.Like(x, 3))))
	}
	return g.Layer(layers.ArgReduce{Op: kerneltest.Pick(g, layers.Min, layers.Max), Axis: axis, Last: g.OneIn(2)}, x)
}

func widePools(g *kerneltest.Gen) []*layers.Value {
	pool, x := g.Pooling(anyFloat(g), 2)
	x = g.FeedDense(g.Random(x.Type, x.Shape.With(1, kerneltest.Pick(g, 8, 24, 64))), tensor.ChannelsLast(4))
	op := kerneltest.Pick[layers.Op](g, layers.MaxPool{Pooling: pool.Pooling}, layers.AveragePool{Averaging: pool})
	return g.Layer(op, x)
}

var rowsAndWindows = []kerneltest.Generator{
	longSoftmaxes, longSoftmaxes, longQSoftmaxes, longNorms, longNorms, longReductions, longReductions,
	longArgReductions, widePools, widePools, trials.Softmaxes, trials.Normalizations, trials.Reductions,
	trials.ArgReductions, trials.Pools, trials.QPools, trials.QPools,
}

func TestRowsAndWindows(t *testing.T) {
	inBothOrders(t, rowsAndWindows,
		"softmax_teams", "qsoftmax_teams", "layer_norm_teams", "rms_norm_teams", "reduce_teams", "arg_reduce_teams",
		"max_pool_teams", "average_pool_teams", "qaverage_pool_teams")
}

func chains(g *kerneltest.Gen) []*layers.Value {
	shape := append(g.Shape(g.Between(0, 2), 5), kerneltest.Pick(g, 1, 6, 16, 80))
	x := oftenDense(g, g.Random(kerneltest.Pick(g, tensor.Float32, tensor.Float16, tensor.Int8, tensor.Int64), shape))
	y := g.Apply(layers.Max, g.Mul(x, oftenDense(g, g.Random(x.Type, g.Stretchable(shape)))), x)
	return []*layers.Value{g.Cast(y, kerneltest.Pick(g, x.Type, tensor.Bool, tensor.Float64))}
}

func transposes(g *kerneltest.Gen) []*layers.Value {
	shape := kerneltest.Pick(g, tensor.Shape{1, 3, 37, 30}, tensor.Shape{2, 70, 5, 9}, tensor.Shape{2, 2, 33, 65})
	x := g.Operand(kerneltest.Pick(g, tensor.Int8, tensor.Float16, tensor.Float32, tensor.Int64), shape...)
	if x = g.Transpose(x, g.Perm(4)...); g.OneIn(2) {
		return []*layers.Value{g.Copy(x)}
	}
	return []*layers.Value{g.Sub(g.Mul(x, g.Operand(x.Type, g.Stretchable(x.Shape)...)), g.Operand(x.Type, x.Shape...))}
}

func embeddings(g *kerneltest.Gen) []*layers.Value {
	t := kerneltest.Pick(g, tensor.Float32, tensor.Float16, tensor.Int8, tensor.Int4, tensor.Uint2)
	rows := g.Between(1, 30)
	table := g.Constant(t, rows, kerneltest.Pick(g, 4, 12, 64, 320))
	found := g.Gather(table, trials.Between(g, tensor.Int64, -rows, rows-1, g.Shape(g.Between(0, 2), 6)...), 0)
	return []*layers.Value{g.Cast(found, tensor.Float32)}
}

func rotations(g *kerneltest.Gen) []*layers.Value {
	t, pairs, positions := anyFloat(g), kerneltest.Pick(g, 1, 3, 8, 32), g.Between(1, 5)
	shape := tensor.Shape{2, g.Between(1, 3), positions, 2*pairs + kerneltest.Pick(g, 0, 0, 1, 16)}
	x := oftenDense(g, g.Random(t, shape))
	angles := func() *layers.Value { return oftenDense(g, g.Random(t, tensor.Shape{positions, pairs})) }
	return g.Layer(layers.RotaryEmbedding{Interleaved: g.OneIn(2)}, g.Apply(layers.Neg, x), angles(), angles())
}

var runsOfElements = []kerneltest.Generator{
	chains, chains, chains, transposes, transposes, transposes, embeddings, embeddings, embeddings, rotations,
	rotations, rotations, trials.QAdds, trials.StretchedQAdds, trials.QMuls, trials.Lookups, trials.GathersAndScatters,
}

func TestRunsOfElements(t *testing.T) {
	inBothOrders(t, runsOfElements,
		"elementwise_runs", "elementwise_tiles", "gather_runs", "rotary_runs", "qadd_runs", "qmul_runs", "lookup_runs")
}

// attentions have several tiles of keys. Past a cache's length, those are NaN.
func attentions(rows int, types ...tensor.Type) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		t, heads, keys := kerneltest.Pick(g, types...), g.Between(1, 2), kerneltest.Pick(g, 20, 64, 150)
		depth := kerneltest.Pick(g, 10, 16, 40, 64, 128)
		filled := kerneltest.Pick(g, keys, g.Between(1, keys))
		length := g.Feed(tensor.FromScalar(tensor.IntScalar(tensor.Int64, int64(filled))))
		cache := func(width int) *layers.Value {
			data := g.Random(t, tensor.Shape{1, 1, keys, width})
			if filled == keys {
				return oftenDense(g, data)
			}
			for i := filled * width; i < data.Size(); i++ {
				data.SetFloat(i, math.NaN())
			}
			return g.Limit(oftenDense(g, data), 2, length)
		}
		in := []*layers.Value{
			oftenDense(g, g.Random(t, tensor.Shape{1, heads, rows, depth})), cache(depth),
			cache(kerneltest.Pick(g, depth, depth, 7)),
		}
		if g.OneIn(2) {
			shape := kerneltest.Pick(g, tensor.Shape{rows, keys}, tensor.Shape{heads, rows, 1})
			mask := g.Operand(kerneltest.Pick(g, t, tensor.Bool), shape...)
			if len(shape) == 2 && filled < keys {
				mask = g.Limit(mask, 1, length)
			}
			in = append(in, mask)
		}
		return g.Layer(layers.Attention{
			Scale: 0.125, Softcap: kerneltest.Pick(g, 0, 0, 1.5), Causal: g.OneIn(2), Past: g.Between(-1, keys),
			NaNIfBlind: g.OneIn(3),
		}, in...)
	}
}

func TestAttention(t *testing.T) {
	steps, tiles := attentions(1, tensor.Float32, tensor.Float16), attentions(37, tensor.Float32)
	inBothOrders(t, []kerneltest.Generator{
		steps, steps, tiles, tiles, attentions(70, tensor.Float16), attentions(20, tensor.BFloat16), trials.Attentions,
	}, "attention_rows", "attention_tiles", "attention_tensor")
}
