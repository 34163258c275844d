package cortexm_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func checkHelium(t *testing.T, cases int, generate kerneltest.Generator, kernels ...string) {
	t.Helper()
	t.Parallel()
	kerneltest.Suite{Target: "cortex-m55", Generate: generate, Cases: cases, Engine: "helium", Kernels: kernels}.Run(t)
}

// The depth decides between a head alone, a tail and a loop, and the channels between passes in line and in a loop.
func TestHeliumPasses(t *testing.T) {
	checkHelium(t, 60, func(g *kerneltest.Gen) []*layers.Value {
		chunks := kerneltest.Pick(g, 1, 2, g.Between(3, 8), g.Between(9, 16), g.Between(17, 40))
		channels := kerneltest.Pick(g, g.Between(1, 9), g.Between(10, 40), g.Between(70, 80))
		return g.QConv(layers.NewWindow(1), tensor.Shape{g.Between(1, 5)}, 1, 16*chunks-g.IntN(16), channels)
	}, "helium/conv", "helium/dense")
}

// The upper bits of a depthwise sum come from an estimate, which must hold for the largest products and windows.
func TestHeliumDepthwiseExtremes(t *testing.T) {
	checkHelium(t, 24, func(g *kerneltest.Gen) []*layers.Value {
		const channels = 16
		taps := kerneltest.Pick(g, g.Between(1, 10), g.Between(1, 10), 25, 49, g.Between(127, 130), 255, 256)
		x := g.Operand(tensor.Int8, 1, channels, taps+8)
		weights := g.Random(tensor.Int8, tensor.Shape{channels, 1, taps})
		for i := range weights.Size() {
			weights.SetInt(i, []int64{127, -127, 127 - 254*int64(g.IntN(2)), max(weights.Int(i), -127)}[i/taps%4])
		}
		// Inputs of one sign give the largest sums.
		table := tensor.New(tensor.Int8, tensor.Shape{256})
		for i, sign := 0, g.IntN(2); i < table.Size(); i++ {
			table.SetInt(i, int64([]int{127 - g.IntN(2), g.IntN(2) - 128}[sign]))
		}
		x = g.Layer(layers.Lookup{}, x, layers.NewLiteral(table))[0]
		scales := slices.Repeat([]float64{1 / (130 * float64(taps))}, channels)
		requant, err := layers.NewRequant(scales, layers.FullRange(tensor.Int8, 0))
		g.Check(err)
		op := layers.QConv{
			Filter:   layers.Filter{Window: layers.NewWindow(taps), Groups: channels},
			Products: layers.Products{WeightZeros: make([]int, channels), Requant: &requant},
		}
		return g.Layer(op, x, layers.NewLiteral(weights), layers.NewLiteral(tensor.New(tensor.Int32, tensor.Shape{channels})))
	}, "helium/depthwise")
}
