package simd_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// orSums now and then leaves out a convolution's requantisation.
func orSums(g *kerneltest.Gen, results []*layers.Value) []*layers.Value {
	if !g.OneIn(6) {
		return results
	}
	op := results[0].Producer.Op.(layers.QConv)
	op.Requant = nil
	return g.Layer(op, results[0].Producer.Inputs...)
}

func qconvs(g *kerneltest.Gen) []*layers.Value { return orSums(g, trials.AnyQConvs(g)) }

// anyRival gives each layer one of the kernels among which --autotune would choose.
func anyRival(g *kerneltest.Gen, o *deployer.Options) {
	o.Tiling.Choose = func(_ *layers.Layer, rivals []*targets.Match) *targets.Match {
		return kerneltest.Pick(g, rivals...)
	}
}

// allTuned fails if a product is left to portable C, other than a convolution along three axes.
func allTuned(t *testing.T) func(*deployer.Deployment) {
	return func(d *deployer.Deployment) {
		for _, step := range d.Steps {
			isProduct := step.Kind == "QMatMul" || step.Kind == "QConv" && step.Layer.Outputs[0].Rank() < 5
			if isProduct && step.Engine != "integer" {
				t.Errorf("%s of %v ran on %s/%s", step.Kind, step.Inputs, step.Engine, step.Kernel)
			}
		}
	}
}

func TestQConv(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{Cases: 20, Generate: qconvs, Observe: allTuned(t), Configure: anyRival}
	})
}

func TestQConvOfInt16(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 4, Observe: allTuned(t),
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				return kerneltest.Pick(g, trials.Widened(trials.AnyQConvs), trials.Widened(trials.DepthwiseQConvs),
					trials.ExactQConvs)(g)
			},
		}
	})
}

// withWeights gives a convolution symmetric weights, and at times only the least or the greatest inputs.
func withWeights(g *kerneltest.Gen, l *layers.Layer, weight func() int) []*layers.Value {
	op, x, w := l.Op.(layers.QConv), l.Inputs[0], tensor.New(tensor.Int8, l.Inputs[1].Shape)
	op.WeightZeros = make([]int, len(op.WeightZeros))
	for i := range w.Size() {
		w.SetInt(i, int64(weight()))
	}
	if g.OneIn(2) {
		data, usual := tensor.New(tensor.Int8, x.Shape), kerneltest.Pick(g, int64(-128), 127)
		for i := range data.Size() {
			data.SetInt(i, kerneltest.Pick(g, usual, usual, -1-usual))
		}
		x = g.Feed(data)
	}
	return g.Layer(op, x, layers.NewLiteral(w), l.Inputs[2])
}

// Pairs of 64 and of -64 just fit int16. A few larger weights need extra steps, and int32 results show every bit.
func TestSmallQuads(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "x86-avx2", Cases: 10, Configure: anyRival, Flags: lightChecks(),
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			l := kerneltest.Pick(g, trials.QConvs, trials.PointwiseQConvs)(g)[0].Producer
			results := withWeights(g, l, func() int {
				if g.OneIn(150) {
					return kerneltest.Pick(g, -128, -65, 65, 127)
				}
				return kerneltest.Pick(g, -64, 64, g.Between(-64, 64))
			})
			op := results[0].Producer.Op.(layers.QConv)
			if op.Requant = nil; g.OneIn(3) {
				return results
			}
			return g.Layer(op, results[0].Producer.Inputs...)
		},
		Observe: mentions(t, "extras["),
	}.Run(t)
}

// These weights are as per-channel scales leave them, with a few of the largest. Some find no partner.
func TestSmallQuadsPickTheirInputs(t *testing.T) {
	t.Parallel()
	picked, extras := 0, 0
	kerneltest.Suite{
		Target: "x86-avx2", Cases: 8, Flags: lightChecks(),
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			side := kerneltest.Pick(g, 1, 1, 2)
			inputs := kerneltest.Pick(g, 16, 24, g.Between(12, 70))
			l := g.QConv(layers.NewWindow(side, side), tensor.Shape{g.Between(6, 9), 7}, 1, inputs, g.Between(9, 60))[0].Producer
			spread := kerneltest.Pick(g, 45.0, 65)
			results := withWeights(g, l, func() int { return max(-128, min(int(spread*g.NormFloat64()), 127)) })
			op := results[0].Producer.Op.(layers.QConv)
			op.Requant = nil
			return g.Layer(op, results[0].Producer.Inputs...)
		},
		Observe: func(d *deployer.Deployment) {
			extras += strings.Count(string(d.Files["net.c"]), "extras[")
			picked += strings.Count(string(d.Files["net.c"]), "own_orders =")
		},
	}.Run(t)
	if picked < 5 || extras == 0 {
		t.Errorf("only %d panels pick their inputs, and extra steps are mentioned %d times", picked, extras)
	}
}

func TestQConvPrefetchesManyWeights(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"x86-avx2", filepath.Join("testdata", "i8mm")} {
		t.Run(filepath.Base(target), kerneltest.Suite{
			Target: target, Cases: 1, Whole: true, Flags: lightChecks(), Observe: mentions(t, "smelt_prefetch_far(ahead"),
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				return g.QConv(layers.NewWindow(1), tensor.Shape{37}, 1, 520, 136)
			},
		}.Run)
	}
}

func winogradQConv(g *kerneltest.Gen, space tensor.Shape, inputs, outputs int) *layers.Layer {
	w := layers.NewWindow(3, 3)
	w.Before, w.After = []int{g.IntN(3), g.IntN(3)}, []int{g.IntN(3), g.IntN(3)}
	return g.QConv(w, space, 1, inputs, outputs)[0].Producer
}

func TestIntegerWinograd(t *testing.T) {
	usual := func(side int) kerneltest.Generator {
		return func(g *kerneltest.Gen) []*layers.Value {
			space := tensor.Shape{g.Between(3, side), g.Between(3, side)}
			l := winogradQConv(g, space, kerneltest.Pick(g, 32, 2*g.Between(17, 35)), 16*g.Between(1, 5))
			return withWeights(g, l, func() int { return g.Between(-128, 127) })
		}
	}
	// With 226 channels, the greatest sum just fits the large patch. With 228 it needs the small one.
	extreme := func(inputs int) kerneltest.Generator {
		return func(g *kerneltest.Gen) []*layers.Value {
			op := layers.QConv{Filter: layers.Filter{Window: layers.NewWindow(3, 3), Groups: 1}}
			op.WeightZeros, op.Requant = make([]int, 16), new(g.Requant(16, 0x1p-19))
			least := func(shape ...int) *tensor.Tensor {
				return tensor.FromInts(tensor.Int8, shape, slices.Repeat([]int{-128}, tensor.Shape(shape).Size())...)
			}
			return g.Layer(op, g.Feed(least(1, inputs, 10, 10)), layers.NewLiteral(least(16, inputs, 3, 3)),
				layers.NewLiteral(tensor.New(tensor.Int32, tensor.Shape{16})))
		}
	}
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 5, Generate: inTurn(usual(20), usual(20), usual(4), extreme(226), extreme(228)), Flags: lightChecks(),
			Kernels: []string{"integer/qwinograd"},
			Configure: func(_ *kerneltest.Gen, o *deployer.Options) {
				o.Tiling.Choose = func(_ *layers.Layer, rivals []*targets.Match) *targets.Match {
					isWinograd := func(m *targets.Match) bool { return m.Binding.Name == "qwinograd" }
					return rivals[max(slices.IndexFunc(rivals, isWinograd), 0)]
				}
			},
		}
	})
}

// The same sources run without AVX-VNNI too, but only a processor that has it runs this test.
func TestQConvOnAVXVNNI(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "x86-avx-vnni", Cases: 8, Observe: allTuned(t), Flags: lightChecks(),
		Generate: inTurn(qconvs, qconvs, qconvs, trials.QMatMuls),
	}.Run(t)
}

func TestQConvWithoutDotProducts(t *testing.T) {
	t.Parallel()
	for target, flag := range map[string]string{"x86-avx512": "-mno-avx512vnni", "aarch64": "-march=armv8-a"} {
		t.Run(target, kerneltest.Suite{
			Target: target, Cases: 8, Observe: allTuned(t), Flags: []string{flag},
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				return kerneltest.Pick(g, qconvs, qconvs, qconvs, trials.QMatMuls)(g)
			},
		}.Run)
	}
}

func TestOtherIntegerLayers(t *testing.T) {
	generators := []kerneltest.Generator{
		trials.QMatMuls, trials.QAdds, trials.StretchedQAdds, trials.QMuls, trials.Lookups, trials.QPools,
		trials.QSoftmaxes, byteCopies,
	}
	onEachTarget(t, func() kerneltest.Suite {
		count := 0
		return kerneltest.Suite{
			Cases: 32,
			Kernels: []string{
				"integer/qmatmul", "integer/qadd", "integer/qaverage_pool", "integer/qsoftmax", "integer/byte_copy",
			},
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				count++
				return generators[count%len(generators)](g)
			},
		}
	})
}

func byteCopies(g *kerneltest.Gen) []*layers.Value {
	return []*layers.Value{g.Copy(g.Operand(tensor.Int8, g.Between(1, 3), g.Channels(), g.Between(1, 40)))}
}
