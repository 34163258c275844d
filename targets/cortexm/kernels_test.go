package cortexm_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// check runs a generator on both instruction sets. Every case must get a tuned kernel, and each named one a case.
func check(t *testing.T, cases int, generate kerneltest.Generator, kernels ...string) {
	t.Helper()
	for engine, target := range map[string]string{"dsp": "cortex-m4", "helium": "cortex-m55"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			suite := kerneltest.Suite{Target: target, Generate: generate, Cases: cases, Engine: engine}
			for _, kernel := range kernels {
				suite.Kernels = append(suite.Kernels, engine+"/"+kernel)
			}
			suite.Run(t)
		})
	}
}

func TestConv(t *testing.T)      { check(t, 50, trials.QConvs, "conv") }
func TestPointwise(t *testing.T) { check(t, 50, trials.PointwiseQConvs, "conv", "dense") }
func TestDepthwise(t *testing.T) { check(t, 50, trials.DepthwiseQConvs, "depthwise") }
func TestPool(t *testing.T)      { check(t, 40, trials.QPools, "max_pool", "average_pool") }

// Many short rows have a kernel of their own, and TestRowsAndStates.
func TestSoftmax(t *testing.T) {
	check(t, 20, func(g *kerneltest.Gen) []*layers.Value {
		op := trials.QSoftmaxes(&kerneltest.Gen{Builder: &layers.Builder{}, Rand: g.Rand})[0].Producer.Op.(layers.QSoftmax)
		return g.Layer(op, g.Operand(tensor.Int8, g.Shape(3, 3).With(op.Axis, g.Channels())...))
	}, "softmax")
}

func TestAdd(t *testing.T) {
	check(t, 40, func(g *kerneltest.Gen) []*layers.Value {
		if shape := g.Shape(3, 9); g.OneIn(5) {
			return g.QAdd(shape, g.Stretchable(shape))
		}
		return trials.QAdds(g)
	}, "add")
}

// Offsets past what an instruction can hold take other code.
func TestWideTensors(t *testing.T) {
	check(t, 12, func(g *kerneltest.Gen) []*layers.Value {
		window := layers.NewWindow(2, 2)
		window.Before[1] = g.IntN(2)
		switch g.IntN(4) {
		case 0:
			return g.QConv(window, tensor.Shape{3, 3}, g.Between(2000, 4500), 1, 1)
		case 1:
			return g.QConv(window, tensor.Shape{3, 3}, 1, g.Between(1, 5), g.Between(2100, 4500))
		case 2:
			return g.QConv(window, tensor.Shape{3, 3}, 1, g.Between(2000, 4500), g.Between(1, 9))
		}
		x := g.Operand(tensor.Int8, 1, g.Between(1, 9), g.Between(1, 3), g.Between(200, 700))
		requant, err := layers.NewRequant([]float64{10 / float64(x.Shape[2:].Size())}, g.Range())
		g.Check(err)
		whole := layers.Averaging{Pooling: layers.Pooling{Window: layers.NewWindow(x.Shape[2:]...)}}
		return g.Layer(layers.QAveragePool{Averaging: whole, Requant: requant}, x)
	})
}

func TestRecenter(t *testing.T) {
	for _, target := range []string{"cortex-m4", "cortex-m55"} {
		kerneltest.Suite{Target: target, Generate: trials.Recenters, Cases: 16, Kernels: []string{"dsp/recenter"}}.Run(t)
	}
}

func TestDepthMultiplier(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), 3)
		return g.QConv(w, space, g.Between(2, 40), 1, kerneltest.Pick(g, 2, 2, 3, 4, g.Between(5, 16), 17))
	}, "depthwise", "conv")
}

func TestSmallGroups(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), kerneltest.Pick(g, 1, 3))
		return g.QConv(w, space, g.Between(2, 12), g.Between(2, 5), g.Between(1, 5))
	}, "conv")
}

// Long rows of few channels are computed several pixels abreast.
func TestDepthwiseAbreast(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		w, space := g.Window(2, 3)
		w.Strides[1], space[1] = 1, space[1]+g.Between(5, 20)
		return g.QConv(w, space, g.Between(2, 25), 1, 1)
	}, "depthwise")
}

func TestScalarConv(t *testing.T) {
	kerneltest.Suite{
		Target: "cortex-m0", Generate: trials.AnyQConvs, Cases: 50, Engine: "scalar",
		Kernels: []string{"scalar/conv", "scalar/depthwise"},
	}.Run(t)
}

func TestRawSums(t *testing.T) { check(t, 40, rawSums, "conv", "dense") }

// rawSums generates convolutions whose 32-bit sums are the result.
func rawSums(g *kerneltest.Gen) []*layers.Value {
	w, space := g.Window(g.Between(1, 2), kerneltest.Pick(g, 1, 3))
	if g.OneIn(4) {
		w, space = layers.NewWindow(1), tensor.Shape{1}
	}
	groups, inputs, outputs := kerneltest.Pick(g, 1, 1, 1, 3), kerneltest.Pick(g, g.Channels(), 150), g.Between(1, 27)
	element := kerneltest.Pick(g, tensor.Int8, tensor.Int8, tensor.Int16)
	x := g.Operand(element, slices.Concat([]int{1, groups * inputs}, space)...)
	products := layers.Products{InputZero: g.Between(-128, 127), WeightZeros: make([]int, groups*outputs)}
	if g.OneIn(3) {
		products.WeightZeros = g.Random(tensor.Int8, tensor.Shape{groups * outputs}).Ints()
	}
	weights := g.Constant(tensor.Int8, slices.Concat([]int{groups * outputs, inputs}, w.Kernel)...)
	op := layers.QConv{Filter: layers.Filter{Window: w, Groups: groups}, Products: products}
	return g.Layer(op, x, weights, g.Constant(tensor.Int32, groups*outputs))
}
