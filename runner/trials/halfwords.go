package trials

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// The generators here make the integer layers of int16 activations. Most take an int8 layer as their pattern.

func (g *Gen) zero16() int {
	return Pick(g, 0, 0, math.MinInt16, g.Between(math.MinInt16, math.MaxInt16))
}

// range16 is narrowed now and then, as by a ReLU or a Clip.
func (g *Gen) range16() layers.Range {
	r := layers.FullRange(tensor.Int16, g.zero16())
	switch g.IntN(5) {
	case 0:
		r.Min = r.Zero
	case 1:
		r.Min = g.Between(math.MinInt16, 0)
		r.Max = g.Between(r.Min, math.MaxInt16)
	}
	return r
}

// requant16 has the scales of another requantisation, times a factor, and none below the least.
func (g *Gen) requant16(like layers.Requant, factor, least float64) layers.Requant {
	scales := make([]float64, len(like.Multipliers))
	for c, m := range like.Multipliers {
		scales[c] = max(factor*math.Ldexp(float64(m), -like.Shift), least)
	}
	r, err := layers.NewRequant(scales, g.range16())
	g.Check(err)
	return r
}

// Widened makes a generator of int8 convolutions one of int16.
func Widened(generate Generator) Generator {
	return func(g *Gen) []*layers.Value {
		narrow := generate(&Gen{Builder: &layers.Builder{}, Rand: g.Rand})[0].Producer
		op, w := narrow.Op.(layers.QConv), narrow.Inputs[1]
		op.InputZero, op.Requant = g.zero16(), new(g.requant16(*op.Requant, 1, 0))
		return g.Layer(op, g.Operand(tensor.Int16, narrow.Inputs[0].Shape...), w, narrow.Inputs[2])
	}
}

// ExactQConvs generates convolutions of int16 whose sums go far beyond 32 bits. In some channels they come back.
func ExactQConvs(g *Gen) []*layers.Value {
	w, space := g.Window(g.Between(1, 2), 2)
	if g.OneIn(2) {
		w, space = layers.NewWindow(1), tensor.Shape{Pick(g, 1, 1, 1, 2, 3)}
	}
	depth, outputs := Pick(g, g.Between(1, 100), g.Between(600, 3000), g.Between(600, 3000)), g.Between(1, 19)
	x := g.Random(tensor.Int16, slices.Concat([]int{1, depth/w.Kernel.Size() + 1}, space))
	for i := range x.Size() {
		x.SetInt(i, math.MinInt16+int64(g.IntN(4000)))
	}
	weights := tensor.New(tensor.Int8, slices.Concat([]int{outputs, x.Shape[1]}, w.Kernel))
	bias, taps := tensor.New(tensor.Int32, tensor.Shape{outputs}), w.Kernel.Size()
	for c := range outputs {
		sign, turn := Pick(g, 1, -1), Pick(g, x.Shape[1]/2, x.Shape[1]/2, g.IntN(x.Shape[1]))
		for k := range x.Shape[1] * taps {
			if k == turn*taps {
				sign = -sign
			}
			weights.SetInt(c*x.Shape[1]*taps+k, int64(min(sign*g.Between(120, 128), math.MaxInt8)))
		}
		bias.SetInt(c, int64(int32(g.Uint32())>>Pick(g, 0, 4, 12)))
	}
	requant := g.requant16(g.Requant(outputs, 1e-4), 1, 1.0/(1<<14))
	p := layers.Products{InputZero: g.zero16(), WeightZeros: make([]int, outputs), Requant: &requant, Exact: true}
	op := layers.QConv{Filter: layers.Filter{Window: w, Groups: 1}, Products: p}
	return g.Layer(op, g.Feed(x), layers.NewLiteral(weights), layers.NewLiteral(bias))
}

// QAdds16 generates sums and differences, of which some broadcast.
func QAdds16(g *Gen) []*layers.Value {
	shape := append(tensor.Shape{1, g.Channels()}, g.Shape(g.Between(0, 2), 6)...)
	scale := func() float64 { return Pick(g, 0.5, 1, g.Float64(), g.Float64(), g.Float64(), 100*g.Float64()) }
	zeros := [2]int{g.zero16(), g.zero16()}
	op, err := layers.NewQAdd([2]float64{scale(), scale() * Pick(g, 1.0, 1, -1)}, zeros, g.range16())
	g.Check(err)
	other := Pick(g, shape, shape, shape, g.Stretchable(shape))
	return g.Layer(op, g.Operand(tensor.Int16, shape...), g.Operand(tensor.Int16, other...))
}

// QMuls16 generates products that broadcast.
func QMuls16(g *Gen) []*layers.Value {
	shape := g.Shape(g.Between(0, 4), 5)
	op := layers.QMul{Zeros: [2]int{0, g.zero16()}, Requant: g.requant16(g.Requant(1, 0.01), 1.0/256, 0)}
	return g.Layer(op, g.Operand(tensor.Int16, shape...), g.Operand(tensor.Int16, g.Stretchable(shape)...))
}

// QPools16 generates pools of both kinds.
func QPools16(g *Gen) []*layers.Value {
	narrow := QPools(&Gen{Builder: &layers.Builder{}, Rand: g.Rand})[0].Producer
	x := g.Operand(tensor.Int16, narrow.Inputs[0].Shape...)
	if op, ok := narrow.Op.(layers.QAveragePool); ok {
		op.InputZero, op.Requant = g.zero16(), g.requant16(op.Requant, 1, 0)
		return g.Layer(op, x)
	}
	return g.Layer(narrow.Op, x)
}
