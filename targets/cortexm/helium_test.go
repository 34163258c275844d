package cortexm_test

import (
	"math"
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
		x := g.Operand(tensor.Int8, 1, channels, 2*taps+8)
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
		window := layers.NewWindow(taps)
		window.Dilations[0] = 2 // which the planar kernel refuses
		op := layers.QConv{
			Filter:   layers.Filter{Window: window, Groups: channels},
			Products: layers.Products{WeightZeros: make([]int, channels), Requant: &requant},
		}
		bias := tensor.New(tensor.Int32, tensor.Shape{channels})
		return g.Layer(op, x, layers.NewLiteral(weights), layers.NewLiteral(bias))
	}, "helium/depthwise")
}

// Windows that overlap along rows of an even length are gathered in strips.
func TestHeliumStrips(t *testing.T) {
	checkHelium(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		w, space := g.Window(2, 5)
		w.Kernel[1], w.Strides[1], w.Dilations[1] = g.Between(3, 5), kerneltest.Pick(g, 1, 1, 2), 1
		space[1] += g.Between(12, 24)
		return g.QConv(w, space, kerneltest.Pick(g, 1, 1, 2), kerneltest.Pick(g, 16, g.Between(1, 20)), g.Between(1, 9))
	}, "helium/conv")
}

// Long rows take an unrolled loop. The divisor is a constant, or an input that may be too small for a reciprocal.
func TestHeliumQuantize(t *testing.T) {
	checkHelium(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		scale := kerneltest.Pick(g, float32(math.Exp(3*g.NormFloat64())), float32(g.Float64()), 0.25)
		step := func(op layers.ScalarOp, args ...int) layers.Program {
			return layers.Program{{Op: op, Type: tensor.Float32, Args: args}}
		}
		number := func(v float64) layers.Program { return layers.ConstProgram(tensor.FloatScalar(tensor.Float32, v)) }
		divisor, inputs := number(float64(scale)), []*layers.Value{nil}
		if g.OneIn(3) {
			scale = kerneltest.Pick(g, scale, scale, 1e-39, -3)
			divisor = layers.ArgProgram(1, tensor.Float32)
			inputs = append(inputs, g.Feed(tensor.FromFloats(tensor.Float32, nil, float64(scale))))
		}
		data := tensor.New(tensor.Float32, tensor.Shape{g.Between(200, 600)})
		for i := range data.Size() {
			tie := math.Float32bits((float32(g.Between(-200, 200)) + 0.5) * scale)
			if data.SetFloat(i, float64(math.Float32frombits(tie+uint32(g.Between(-2, 2))))); g.OneIn(20) {
				data.SetFloat(i, kerneltest.Pick(g, math.NaN(), math.Inf(1), math.Inf(-1), 3e38, -3e38, 0))
			}
		}
		inputs[0] = g.Feed(data)
		p := slices.Concat(step(layers.Arg), divisor, step(layers.Div, 0, 1), step(layers.Round, 2),
			number(float64(g.Between(-128, 127))), step(layers.Add, 3, 4), step(layers.Cast, 5))
		p[len(p)-1].Type = kerneltest.Pick(g, tensor.Int8, tensor.Uint8, tensor.Int16)
		return g.Layer(layers.Elementwise{Program: p}, inputs...)
	}, "helium/float_map")
}

func TestHeliumPlanar(t *testing.T) {
	checkHelium(t, 40, func(g *kerneltest.Gen) []*layers.Value {
		kernel := kerneltest.Pick(g, []int{5, 5}, []int{7, 7}, []int{g.Between(4, 10), g.Between(4, 11)}, []int{31})
		w, space := layers.NewWindow(kernel...), make(tensor.Shape, len(kernel))
		for axis, taps := range kernel {
			w.Strides[axis] = kerneltest.Pick(g, 1, 1, 1, 2)
			w.Before[axis], w.After[axis] = g.IntN(taps+1), g.IntN(taps)
			space[axis] = max(taps-w.Before[axis]-w.After[axis], 1) + g.IntN(6+30*axis)
		}
		return g.QConv(w, space, g.Between(2, 11), 1, kerneltest.Pick(g, 1, 1, 2, 3))
	}, "helium/planar")
}
