package simd_test

import (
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
