package simd_test

import (
	"math"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// longFolds have more steps than one float can sum, along the lanes or across them.
func longFolds(g *kerneltest.Gen) []*layers.Value {
	data := tensor.New(tensor.Float32, tensor.Shape{g.Between(1, 20), 20000})
	for i := range data.Size() {
		data.SetFloat(i, 0.1)
	}
	return []*layers.Value{g.Reduce(layers.Add, g.Feed(data), 1)}
}

func extremes(g *kerneltest.Gen) []*layers.Value {
	data := g.Random(tensor.Float32, tensor.Shape{g.Between(8, 20), g.Between(8, 20)})
	for range 4 {
		data.SetFloat(g.IntN(data.Size()), kerneltest.Pick(g, math.NaN(), math.Inf(1), math.Inf(-1), -1e4))
	}
	if g.OneIn(3) {
		return g.Layer(layers.Softmax{Axis: g.IntN(2)}, g.Feed(data))
	}
	return []*layers.Value{g.Reduce(kerneltest.Pick(g, layers.Min, layers.Max), g.Feed(data), g.IntN(2))}
}

func copies(g *kerneltest.Gen) []*layers.Value {
	return []*layers.Value{g.Copy(g.Operand(tensor.Float32, g.Between(1, 3), g.Between(1, 40), g.Between(1, 40)))}
}

// channelNorms are InstanceNorm and GroupNorm on channels that lie innermost, with pixels enough for several totals.
func channelNorms(g *kerneltest.Gen) []*layers.Value {
	element := kerneltest.Pick(g, tensor.Float32, tensor.Float32, tensor.Float16)
	shape, order := tensor.Shape{g.Between(1, 2), g.Between(33, 70), g.Between(2, 20), 15}, tensor.ChannelsLast(4)
	parameters := tensor.Shape{shape[1], 1, 1}
	if g.OneIn(2) {
		shape, order = tensor.Shape{g.Between(1, 2), g.Between(2, 6), g.Between(2, 12), g.Between(2, 300)}, tensor.Order{0, 3, 1, 2}
		parameters = tensor.Shape{shape[1], kerneltest.Pick(g, 1, shape[2]), 1}
	}
	x := g.FeedDense(g.Random(element, shape), order)
	y := g.LayerNorm(x, g.Constant(element, parameters...), g.Constant(element, parameters...), 0.01, 2, 3)
	return []*layers.Value{g.Transpose(y, order...)}
}

func TestChannelNorms(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{Cases: 5, Whole: true, Generate: channelNorms, Observe: mentions(t, "gains")}
	}, helium)
}

func TestFoldsAndCopies(t *testing.T) {
	generators := []kerneltest.Generator{
		trials.Reductions, trials.Softmaxes, trials.Normalizations, trials.Normalizations, extremes, copies,
	}
	onEachTarget(t, func() kerneltest.Suite {
		next := -1
		return kerneltest.Suite{
			Cases:   37,
			Kernels: []string{"vector/reduce", "vector/softmax", "vector/layer_norm", "vector/rms_norm", "vector/copy"},
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				if next++; next%37 == 0 {
					return longFolds(g)
				}
				return generators[next%len(generators)](g)
			},
		}
	}, helium)
}

// promptAttentions have so many queries and values that those are packed.
func promptAttentions(t tensor.Type) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		l := trials.LongAttentions(g)[0].Producer
		for l.Inputs[2].Shape[2:].Size() < 2048 {
			l = trials.LongAttentions(g)[0].Producer
		}
		q, k, v := l.Inputs[0].Shape.With(2, g.Between(24, 40)), l.Inputs[1].Shape, l.Inputs[2].Shape
		in := []*layers.Value{g.Operand(t, q...), g.Operand(t, k...), g.Operand(t, v...)}
		if g.OneIn(2) {
			in = append(in, g.Operand(kerneltest.Pick(g, t, tensor.Bool), g.Stretchable(q.With(3, k[2]))...))
		}
		if length := l.Inputs[1].Length(2); length != nil {
			in = []*layers.Value{in[0], g.Limit(in[1], 2, length), g.Limit(in[2], 2, length)}
		}
		return g.Layer(l.Op, in...)
	}
}

func TestAttention(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		long := trials.LongAttentions
		return kerneltest.Suite{
			Cases: 6, Generate: inTurn(long, long, promptAttentions(tensor.Float32)), Kernels: []string{"vector/attention"},
		}
	}, helium)
}

func fouriers(g *kerneltest.Gen) []*layers.Value {
	length := kerneltest.Pick(g, g.Between(1, 50), 32, 60)
	x := g.Operand(tensor.Float32, g.Between(1, 2), g.Between(3, 20), length, g.Between(1, 2))
	return g.Layer(layers.Fourier{Bins: g.Between(1, length), Inverse: g.OneIn(2)}, x, g.Operand(tensor.Float32, length))
}

func TestFourier(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{Cases: 4, Generate: fouriers, Engine: "vector"}
	})
}

func TestGates(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{Cases: 24, Generate: trials.Gates, Kernels: []string{"vector/qgates"}}
	}, helium)
}

func TestFFT(t *testing.T) {
	t.Parallel()
	kernels := []string{"vector/fft", "vector/power_spectrum"}
	kerneltest.Suite{Target: "aarch64", Cases: 20, Generate: trials.FFTs, Kernels: kernels}.Run(t)
}
