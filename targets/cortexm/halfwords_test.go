package cortexm_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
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

// A limit that fits no immediate needs a register, also where the rounding needs none.
func TestClippedConvOfInt16(t *testing.T) {
	kerneltest.Suite{Target: "cortex-m4", Cases: 12, Engine: "dsp", Generate: func(g *kerneltest.Gen) []*layers.Value {
		l := trials.Widened(kerneltest.Pick(g, trials.QConvs, trials.PointwiseQConvs))(g)[0].Producer
		op := l.Op.(layers.QConv)
		op.Requant.TiesToEven, op.Requant.Offsets, op.Requant.Min, op.Requant.Max = false, nil, -13014, 8027
		return g.Layer(op, l.Inputs...)
	}}.Run(t)
}

func TestSumsBeyond32Bits(t *testing.T) { check(t, 14, trials.ExactQConvs, "conv", "dense") }

func TestAddsAndPoolsOfInt16(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		return kerneltest.Pick(g, trials.QAdds16, trials.QPools16)(g)
	}, "add16")
}

// Only one of Helium's routines makes int16 of bytes, and its counters limit the depth.
func TestDeepDenseLayerThatWidens(t *testing.T) {
	const depth, outputs = 1<<18 + 16, 2
	kerneltest.Suite{Target: "cortex-m55", Cases: 1, Whole: true, Generate: func(g *kerneltest.Gen) []*layers.Value {
		requant, err := layers.NewRequant([]float64{1e-3, 2e-3}, layers.FullRange(tensor.Int16, 0))
		g.Check(err)
		op := layers.QConv{
			Filter:   layers.Filter{Window: layers.NewWindow(1), Groups: 1},
			Products: layers.Products{WeightZeros: make([]int, outputs), Requant: &requant},
		}
		x := g.FeedDense(g.Random(tensor.Int8, tensor.Shape{1, depth, 1}), tensor.RowMajor(3))
		bias := layers.NewLiteral(tensor.New(tensor.Int32, tensor.Shape{outputs}))
		return g.Layer(op, x, g.Constant(tensor.Int8, outputs, depth, 1), bias)
	}}.Run(t)
}
