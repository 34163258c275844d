package cortexm_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
)

func TestConvOfInt16(t *testing.T) {
	multiplied := func(g *kerneltest.Gen) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), 3)
		return g.QConv(w, space, g.Between(2, 20), 1, g.Between(2, 4))
	}
	check(t, 40, trials.Widened(func(g *kerneltest.Gen) []*layers.Value {
		return kerneltest.Pick(g, trials.QConvs, trials.PointwiseQConvs, trials.DepthwiseQConvs, multiplied)(g)
	}), "conv", "depthwise")
}

func TestSumsBeyond32Bits(t *testing.T) { check(t, 14, trials.ExactQConvs, "conv", "dense") }

func TestAddsAndPoolsOfInt16(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		return kerneltest.Pick(g, trials.QAdds16, trials.QPools16)(g)
	}, "add16")
}
