package cortexm_test

import (
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// checkDSP runs a generator on random boxes, and on whole layers, whose extents are constants.
func checkDSP(t *testing.T, cases int, generate kerneltest.Generator, kernel string) {
	t.Helper()
	for name, whole := range map[string]bool{"boxes": false, "whole": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kerneltest.Suite{
				Target: "cortex-m4", Generate: generate, Cases: cases, Engine: "dsp", Kernels: []string{"dsp/" + kernel},
				Whole: whole,
			}.Run(t)
		})
	}
}

// usualWindow has mostly the padding that keeps the size, and slides over up to so many rows and columns.
func usualWindow(g *kerneltest.Gen, kernel tensor.Shape, rows, columns int) (layers.Window, tensor.Shape) {
	w, space := layers.NewWindow(kernel...), tensor.Shape{g.Between(1, rows), g.Between(1, columns)}
	for axis := range kernel {
		w.Strides[axis], w.Dilations[axis] = kerneltest.Pick(g, 1, 1, 1, 2, 2, 3, 4), kerneltest.Pick(g, 1, 1, 1, 2, 3)
		w.Before[axis], w.After[axis] = (w.Span(axis)-1)/2, w.Span(axis)/2
		if g.OneIn(4) {
			w.Before[axis], w.After[axis] = g.Between(0, w.Span(axis)), g.Between(0, 2)
		}
		space[axis] = max(space[axis], w.Span(axis)-w.Before[axis]-w.After[axis])
	}
	return w, space
}

// Layers this large are cut into blocks, leave out rows of padding, and stage their weights.
func TestDSPBlocks(t *testing.T) {
	checkDSP(t, 20, func(g *kerneltest.Gen) []*layers.Value {
		kernel := kerneltest.Pick(g, tensor.Shape{3, 3}, tensor.Shape{5, 5}, tensor.Shape{1, 1}, g.Shape(2, 7))
		w, space := usualWindow(g, kernel, 12, 24)
		inputs := kerneltest.Pick(g, 1, 3, g.Between(2, 20), g.Between(2, 40))
		return g.QConv(w, space, kerneltest.Pick(g, 1, 1, 1, 2), inputs, g.Between(1, 18))
	}, "conv")
}

// The Cortex-M7 has the same instructions in another order.
func TestDSPDualIssue(t *testing.T) {
	kerneltest.Suite{Target: "cortex-m7", Cases: 16, Engine: "dsp", Generate: func(g *kerneltest.Gen) []*layers.Value {
		return kerneltest.Pick(g, trials.QConvs, trials.PointwiseQConvs, trials.DepthwiseQConvs)(g)
	}}.Run(t)
}

// Long rows take loops, and many channels put the window's rows out of a load's reach.
func TestDSPDepthwise3x3(t *testing.T) {
	checkDSP(t, 24, func(g *kerneltest.Gen) []*layers.Value {
		w, space := usualWindow(g, tensor.Shape{3, 3}, 7, kerneltest.Pick(g, 6, 20, 90))
		channels := kerneltest.Pick(g, g.Between(2, 9), g.Between(2, 9), g.Between(40, 140))
		return g.QConv(w, space, channels, 1, kerneltest.Pick(g, 1, 1, 1, 2, 3))
	}, "depthwise")
}

func TestDSPWinograd(t *testing.T) {
	generate := func(g *kerneltest.Gen) []*layers.Value {
		w, space := usualWindow(g, tensor.Shape{kerneltest.Pick(g, 2, 3, 3, 3, 4, 5), kerneltest.Pick(g, 1, 3, 3, 5)}, 9, 9)
		w.Strides[0], space[0], space[1] = 1, space[0]+6, space[1]+12
		inputs := kerneltest.Pick(g, g.Between(9, 20), g.Between(9, 20), g.Between(9, 20), 100)
		return g.QConv(w, space, kerneltest.Pick(g, 1, 1, 1, 2), inputs, g.Between(13, 20))
	}
	checkDSP(t, 10, generate, "winograd")
	kerneltest.Suite{
		Target: "cortex-m4", Generate: generate, Cases: 10, Kernels: []string{"dsp/lean_winograd"},
		Configure: func(_ *kerneltest.Gen, o *deployer.Options) { o.Target = o.Target.Lean() },
	}.Run(t)
}

func TestDSPPlanarDepthwise(t *testing.T) {
	checkDSP(t, 20, func(g *kerneltest.Gen) []*layers.Value {
		w, space := usualWindow(g, kerneltest.Pick(g, tensor.Shape{5, 5}, tensor.Shape{7, 7}, g.Shape(2, 6)), 16, 24)
		return g.QConv(w, space, g.Between(2, 11), 1, kerneltest.Pick(g, 1, 1, 2, 3))
	}, "depthwise")
}
