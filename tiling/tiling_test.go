package tiling_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

const sim = "scratchpad-sim"

// chip chooses the hardware of an image.
type chip func(*gen, *targets.Platform) *targets.Platform

// anyChip has a scratchpad of a random size from the least on, and some cores.
func anyChip(least int) chip {
	return func(g *gen, base *targets.Platform) *targets.Platform {
		return kerneltest.WithScratchpad(base, g.Between(least, 3*least), pick(g, 1, 3, 4, 16), !g.OneIn(3))
	}
}

func fixedChip(bytes, cores int, double bool) chip {
	return func(_ *gen, base *targets.Platform) *targets.Platform {
		return kerneltest.WithScratchpad(base, bytes, cores, double)
	}
}

// check runs a suite on a chip, for several seeds in the long run. The results must be those of the Go evaluation.
func check(t *testing.T, suite kerneltest.Suite, hardware chip) {
	t.Helper()
	seeds := 1
	if testenv.Full() {
		seeds = 8
	}
	suite.Whole, suite.ShareBuffers = true, true
	suite.Configure = func(g *gen, o *deployer.Options) { o.Target = hardware(g, o.Target) }
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), suite.Run)
	}
}

// observe fails the test unless some layer of each image is as wanted.
func observe(t *testing.T, what string, wanted func(deployer.Step) bool) func(*deployer.Deployment) {
	return func(d *deployer.Deployment) {
		if !slices.ContainsFunc(d.Steps, wanted) {
			t.Errorf("no layer %s", what)
		}
	}
}

// The cores take turns, backwards, wherever threads are not the subject: that is many times faster.
var backwards = []string{"-DSMELT_SIM_ORDER=-1", "-O1"}

func TestRandomGraphs(t *testing.T) {
	t.Parallel()
	tiled := observe(t, "is tiled", func(s deployer.Step) bool { return s.Tiling.Tiles > 2 })
	check(t, kerneltest.Suite{Target: sim, Generate: graphs, Cases: 12, Flags: backwards, Observe: tiled}, anyChip(700))
}

func TestIntegerLayers(t *testing.T) {
	t.Parallel()
	check(t, kerneltest.Suite{Target: sim, Generate: integerLayers, Cases: 14, Flags: backwards}, anyChip(2048))
}

func TestSplitReductions(t *testing.T) {
	t.Parallel()
	inside := func(d *deployer.Deployment) {
		for _, s := range d.Steps {
			if s.Tiling.Outside != "" {
				t.Errorf("%s of %v runs outside: %s", s.Kind, s.Inputs, s.Tiling.Outside)
			}
		}
	}
	check(
		t,
		kerneltest.Suite{Target: sim, Generate: longSums, Cases: 14, Flags: backwards, Observe: inside},
		anyChip(1500),
	)
}

func TestNarrowElements(t *testing.T) {
	t.Parallel()
	check(t, kerneltest.Suite{Target: sim, Generate: narrow, Cases: 12, Flags: backwards}, anyChip(1024))
}

// Outputs are compacted, so they are written outside the box that their run-time lengths make.
func TestInnerRunTimeLengths(t *testing.T) {
	t.Parallel()
	shortened := func(g *gen) []*layers.Value {
		length := g.Feed(tensor.FromInts(tensor.Int64, nil, g.Between(1, 5)))
		x := g.Limit(g.Operand(tensor.Int32, 3, 9, g.Between(1, 4)), 1, length)
		return []*layers.Value{g.Mul(x, x)}
	}
	check(t, kerneltest.Suite{Target: sim, Generate: shortened, Cases: 3, Flags: backwards}, fixedChip(2048, 2, true))
}

func TestGatherAlongAStretchedAxis(t *testing.T) {
	t.Parallel()
	gather := func(g *gen) []*layers.Value {
		x := g.Broadcast(g.Operand(tensor.Int32, 1, 70), 5, 70)
		return []*layers.Value{g.Gather(x, g.Feed(tensor.FromInts(tensor.Int32, tensor.Shape{2}, 4, -1)), 0)}
	}
	check(t, kerneltest.Suite{Target: sim, Generate: gather, Cases: 1, Flags: backwards}, fixedChip(256, 2, true))
}

func TestThreadsDoNotRace(t *testing.T) {
	t.Parallel()
	suite := kerneltest.Suite{
		Target: sim, Generate: anyOf(graphs, narrow, narrow, trials.QSoftmaxes, trials.QConvs), Cases: 10,
		Flags:   []string{testenv.ThreadSanitizer(t), "-O1"},
		Observe: observe(t, "has four cores", func(s deployer.Step) bool { return s.Tiling.Cores == 4 }),
	}
	t.Run("arena", func(t *testing.T) { check(t, suite, fixedChip(0, 4, false)) })
	t.Run("scratchpad", func(t *testing.T) { check(t, suite, fixedChip(8192, 4, true)) })
}

func TestManyCores(t *testing.T) {
	t.Parallel()
	suite := kerneltest.Suite{
		Target:   "generic",
		Generate: anyOf(graphs, integerLayers),
		Cases:    8,
		Flags:    []string{"-O1"},
	}
	check(t, suite, fixedChip(0, 256, false))
	suite.Generate = func(g *gen) []*layers.Value { return g.QConv(layers.NewWindow(3, 3), tensor.Shape{10, 10}, 1, 4, 32) }
	suite.Cases, suite.Observe = 1, observe(
		t,
		"has all cores",
		func(s deployer.Step) bool { return s.Tiling.Cores == 256 },
	)
	check(t, suite, fixedChip(0, 256, false))
}

func TestTunedKernelsThroughAScratchpad(t *testing.T) {
	for target, engine := range map[string]string{"cortex-m4": "dsp", "cortex-m55": "helium"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			tuned := observe(
				t,
				"is tuned and tiled",
				func(s deployer.Step) bool { return s.Engine == engine && s.Tiling.Tiles > 1 },
			)
			check(
				t,
				kerneltest.Suite{Target: target, Generate: integerLayers, Cases: 30, Observe: tuned},
				anyChip(1500),
			)
		})
	}
}

// A chain's tensors are too large for the scratchpad, yet only its input and its output are copied.
func TestChainsStayInTheScratchpad(t *testing.T) {
	t.Parallel()
	const bytes = 4 * 50 * 64
	chain := func(g *gen) []*layers.Value {
		x := g.Feed(whole(g, tensor.Float32, 50, 64))
		y := g.One(layers.Softmax{Axis: 1}, g.Mul(x, x))
		return []*layers.Value{g.Sub(y, g.Reduce(layers.Max, y, 1))}
	}
	moved := func(d *deployer.Deployment) {
		in, out := 0, 0
		for _, s := range d.Steps {
			in, out = in+s.Tiling.BytesIn, out+s.Tiling.BytesOut
		}
		if len(d.Steps) < 4 || in != bytes || out != bytes {
			t.Errorf("%d layers copy %d bytes in and %d out, want %d each", len(d.Steps), in, out, bytes)
		}
	}
	check(t, kerneltest.Suite{Target: sim, Generate: chain, Cases: 1, Observe: moved}, fixedChip(4096, 2, true))
}

// Dividing a window can end in a convolution of one weight.
func TestOneWeight(t *testing.T) {
	t.Parallel()
	scale := func(g *gen) []*layers.Value { return g.QConv(layers.NewWindow(1, 1), tensor.Shape{20, 20}, 1, 1, 1) }
	check(t, kerneltest.Suite{Target: sim, Generate: scale, Cases: 1, Flags: backwards}, fixedChip(256, 2, true))
}
