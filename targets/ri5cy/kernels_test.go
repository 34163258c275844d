package ri5cy_test

import (
	"math"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// The RTL runs about a million cycles a second, so the layers are small.
func check(t *testing.T, cases int, generate kerneltest.Generator, kernels ...string) {
	t.Helper()
	t.Parallel()
	kerneltest.Suite{Target: "ri5cy", Generate: generate, Cases: cases, Kernels: kernels}.Run(t)
}

// orShortShift now and then gives a convolution multipliers of a few bits, as a RequantShift has.
func orShortShift(g *kerneltest.Gen, results []*layers.Value) []*layers.Value {
	op := results[0].Producer.Op.(layers.QConv)
	r := *op.Requant
	if !g.OneIn(3) || r.Shift < 32 {
		return results
	}
	shift := kerneltest.Pick(g, 32, 31, g.Between(12, 30))
	r.Multipliers, r.Offsets = nil, nil
	for _, m := range op.Requant.Multipliers {
		r.Multipliers = append(r.Multipliers, m>>(r.Shift-shift))
		r.Offsets = append(r.Offsets, g.Int32N(math.MaxInt32>>(32-shift)))
	}
	r.Shift, r.TiesToEven, op.Requant = shift, false, &r
	return g.Layer(op, results[0].Producer.Inputs...)
}

func TestConv(t *testing.T) {
	check(t, 14, func(g *kerneltest.Gen) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), 3)
		inputs := kerneltest.Pick(g, 1, 3, 4, 8, g.Between(1, 20))
		switch g.IntN(5) {
		case 0:
			w, space, inputs = layers.NewWindow(1), tensor.Shape{1}, kerneltest.Pick(g, 4*inputs, 600)
			return orShortShift(g, g.QConv(w, space, 1, inputs, g.Between(1, 40)))
		case 1:
			w, space, inputs = layers.NewWindow(1, 1), g.Shape(2, 7), 4*g.Between(1, 5)
			w.Strides[1] = g.Between(1, 2)
		}
		return orShortShift(g, g.QConv(w, space, kerneltest.Pick(g, 1, 1, 2), inputs, g.Between(1, 10)))
	}, "xpulpv2/conv")
}

func TestDepthwise(t *testing.T) {
	check(t, 12, func(g *kerneltest.Gen) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), kerneltest.Pick(g, 3, 3, 5, 7))
		return orShortShift(g, g.QConv(w, space, g.Between(2, 5), 1, 1))
	}, "xpulpv2/depthwise")
}

func TestAddAndPools(t *testing.T) {
	check(t, 14, func(g *kerneltest.Gen) []*layers.Value {
		if g.OneIn(3) {
			return trials.StretchedQAdds(g)
		}
		for {
			results := trials.QPools(g)
			if x := results[0].Producer.Inputs[0].Shape; x[1]%4 == 0 && x.Size() < 300 {
				return results
			}
		}
	}, "xpulpv2/add", "xpulpv2/max_pool", "xpulpv2/average_pool")
}
