package generic_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
)

// check runs a generator on the generic target, whose named kernels it must reach.
func check(t *testing.T, cases int, generate kerneltest.Generator, kernels ...string) {
	t.Helper()
	t.Parallel()
	for i := range kernels {
		kernels[i] = "generic/" + kernels[i]
	}
	kerneltest.Suite{Target: "generic", Generate: generate, Cases: cases, Kernels: kernels}.Run(t)
}

func TestQConv(t *testing.T) {
	check(t, 36, func(g *kerneltest.Gen) []*layers.Value {
		if g.OneIn(6) {
			w, space := g.Window(3, 2)
			return g.QConv(w, space, g.Between(1, 2), g.Between(1, 3), g.Between(1, 9))
		}
		return kerneltest.Pick(g, trials.QConvs, trials.PointwiseQConvs, trials.DepthwiseQConvs)(g)
	}, "qconv")
}

func TestQAdd(t *testing.T) {
	check(t, 20, trials.StretchedQAdds, "qadd")
}

func TestQPool(t *testing.T) { check(t, 24, trials.QPools, "qaverage_pool", "max_pool") }

func TestQSoftmax(t *testing.T) { check(t, 12, trials.QSoftmaxes, "qsoftmax") }

func TestLookup(t *testing.T) {
	check(t, 8, trials.Lookups, "lookup")
}

func TestInt16(t *testing.T) {
	check(t, 24, func(g *kerneltest.Gen) []*layers.Value {
		return kerneltest.Pick(g,
			trials.Widened(trials.AnyQConvs), trials.ExactQConvs, trials.QAdds16, trials.QMuls16, trials.QPools16)(g)
	}, "qconv", "qadd", "qmul", "qaverage_pool")
}

func TestQAttention(t *testing.T) { check(t, 10, trials.QAttentions, "qattention") }

func TestQNorm(t *testing.T) { check(t, 12, trials.QNorms, "qnorm") }
