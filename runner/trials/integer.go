package trials

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Window returns a random window and a space over which it can slide.
func (g *Gen) Window(rank, mostTaps int) (layers.Window, tensor.Shape) {
	w, space := layers.NewWindow(g.Shape(rank, mostTaps)...), make(tensor.Shape, rank)
	padded := !g.OneIn(3)
	for axis := range rank {
		w.Strides[axis], w.Dilations[axis] = Pick(g, 1, 1, 2, 3), Pick(g, 1, 1, 1, 2, 3)
		if padded {
			w.Before[axis], w.After[axis] = g.Between(0, w.Span(axis)), g.Between(0, w.Span(axis))
		}
		space[axis] = max(w.Span(axis)-w.Before[axis]-w.After[axis], 1) + g.Between(0, 18/rank)
	}
	return w, space
}

// Channels returns a channel count: mostly small and odd, sometimes one that fills vectors, sometimes large.
func (g *Gen) Channels() int {
	return Pick(g, g.Between(1, 4), g.Between(1, 20), g.Between(1, 40), 8*g.Between(1, 6), g.Between(40, 140))
}

// Range returns a range of int8, now and then narrowed as by a ReLU or a Clip.
func (g *Gen) Range() layers.Range {
	r := layers.FullRange(tensor.Int8, Pick(g, -128, 0, g.Between(-128, 127)))
	switch g.IntN(6) {
	case 0:
		r.Min = r.Zero
	case 1:
		r.Min = g.Between(-128, 0)
		r.Max = g.Between(r.Min, 127)
	}
	return r
}

// Requant returns multipliers of about the given scale. Now and then they are powers of two, or far too large or small.
func (g *Gen) Requant(count int, scale float64) layers.Requant {
	scale *= Pick(g, 1, 1, 1, 1, 1, 1, 40, 1e-4)
	scales := make([]float64, count)
	powersOfTwo, uniform := g.OneIn(6), g.OneIn(4)
	for c := range scales {
		if scales[c] = scale * (0.3 + g.Float64()); powersOfTwo && (c == 0 || !g.OneIn(4)) {
			scales[c] = math.Exp2(math.Round(math.Log2(scales[c])))
		}
		if uniform {
			scales[c] = scales[0]
		}
	}
	r, err := layers.NewRequant(scales, g.Range())
	g.Check(err)
	return r
}

// addOffsets cuts the multipliers to a few bits and gives them offsets, as a RequantShift has. Large scales get none.
func (g *Gen) addOffsets(r *layers.Requant) {
	idle := g.Between(16, 24)
	for c := 0; r.Shift > 32 && c < len(r.Multipliers); c++ {
		r.Multipliers[c], r.TiesToEven = r.Multipliers[c]>>idle<<idle, false
		r.Offsets = append(r.Offsets, g.Int32()>>idle<<idle)
	}
}

// QConv adds an int8 convolution with constant weights.
func (g *Gen) QConv(w layers.Window, space tensor.Shape, groups, inputs, outputs int) []*layers.Value {
	x := g.Operand(tensor.Int8, slices.Concat([]int{Pick(g, 1, 1, 1, 2), groups * inputs}, space)...)
	weights := g.Random(tensor.Int8, slices.Concat([]int{groups * outputs, inputs}, w.Kernel))
	p := layers.Products{InputZero: Pick(g, -128, 0, g.Between(-128, 127)), WeightZeros: make([]int, groups*outputs)}
	switch g.IntN(5) {
	case 0:
		for c := range p.WeightZeros {
			p.WeightZeros[c] = g.Between(-40, 40)
		}
	case 1, 2, 3: // symmetric quantisers never give -128
		for i := range weights.Size() {
			weights.SetInt(i, max(weights.Int(i), -127))
		}
	}
	spread := 5000 * math.Sqrt(float64(weights.Shape[1:].Size()))
	bias, biasSpread := tensor.New(tensor.Int32, tensor.Shape{groups * outputs}), spread
	if p.Requant = new(g.Requant(groups*outputs, 40/spread)); p.Requant.Shift > 48 {
		biasSpread = 1 << 27 // so that tiny scales still give varied results
	}
	if g.OneIn(6) {
		g.addOffsets(p.Requant)
	}
	for c := range bias.Size() {
		bias.SetFloat(c, biasSpread*(2*g.Float64()-1))
	}
	op := layers.QConv{Filter: layers.Filter{Window: w, Groups: groups}, Products: p}
	return g.Layer(op, x, layers.NewLiteral(weights), layers.NewLiteral(bias))
}

// QConvs generates 1-D and 2-D convolutions with a window of several taps, some of them in groups.
func QConvs(g *Gen) []*layers.Value {
	w, space := g.Window(g.Between(1, 2), 4)
	if g.OneIn(4) {
		return g.QConv(w, space, g.Between(2, 3), g.Between(1, 18), g.Between(2, 10))
	}
	return g.QConv(w, space, 1, g.Channels(), g.Between(1, 19))
}

// PointwiseQConvs generates convolutions of one tap, and dense layers.
func PointwiseQConvs(g *Gen) []*layers.Value {
	if g.OneIn(4) {
		return g.QConv(layers.NewWindow(1), tensor.Shape{1}, 1, Pick(g, g.Channels(), g.Between(200, 1200)), g.Channels())
	}
	rank := g.Between(1, 2)
	w := layers.NewWindow(slices.Repeat([]int{1}, rank)...)
	w.Strides[0], w.Strides[rank-1] = Pick(g, 1, 1, 2), Pick(g, 1, 1, 1, 2)
	return g.QConv(w, g.Shape(rank, 7), 1, Pick(g, g.Channels(), g.Channels(), g.Between(140, 600)), g.Between(1, 35))
}

// DepthwiseQConvs generates convolutions of each channel alone.
func DepthwiseQConvs(g *Gen) []*layers.Value {
	w, space := g.Window(g.Between(1, 2), Pick(g, 3, 3, 5))
	return g.QConv(w, space, max(g.Channels(), 2), 1, 1)
}

// AnyQConvs generates the three kinds above, and also depth multipliers and windows of three axes.
func AnyQConvs(g *Gen) []*layers.Value {
	if g.OneIn(4) {
		w, space := g.Window(g.Between(1, 3), 3)
		return g.QConv(w, space, g.Between(1, 5), Pick(g, 1, 1, 3), g.Between(1, 5))
	}
	return Pick(g, QConvs, PointwiseQConvs, DepthwiseQConvs)(g)
}

// QAdds generates sums and differences of two tensors of one shape.
func QAdds(g *Gen) []*layers.Value {
	shape := append(tensor.Shape{1, g.Channels()}, g.Shape(g.Between(0, 2), 6)...)
	return g.QAdd(shape, shape)
}

// QAdd adds a quantised sum or difference.
func (g *Gen) QAdd(a, b tensor.Shape) []*layers.Value {
	scale := func() float64 { return Pick(g, 0.5, 1, g.Float64(), g.Float64(), 30*g.Float64()) }
	zeros := [2]int{g.Between(-128, 127), g.Between(-128, 127)}
	op, err := layers.NewQAdd([2]float64{scale(), scale() * Pick(g, 1.0, 1, -1)}, zeros, g.Range())
	g.Check(err)
	return g.Layer(op, g.Operand(tensor.Int8, a...), g.Operand(tensor.Int8, b...))
}

// Pooling returns a random pool's window and its input.
func (g *Gen) Pooling(t tensor.Type, rank int) (layers.Averaging, *layers.Value) {
	w, space := g.Window(rank, 4)
	if w.Ceil = g.OneIn(3); g.OneIn(5) {
		space = g.Shape(rank, 40/rank)
		w = layers.NewWindow(space...)
	}
	x := g.Operand(t, slices.Concat([]int{Pick(g, 1, 1, 2), g.Channels()}, space)...)
	return layers.Averaging{Pooling: layers.Pooling{Window: w}, CountPads: g.OneIn(2)}, x
}

// QPools generates 1-D and 2-D pools of int8, of both kinds.
func QPools(g *Gen) []*layers.Value {
	averaging, x := g.Pooling(tensor.Int8, g.Between(1, 2))
	maximum := g.Layer(layers.MaxPool{Pooling: averaging.Pooling}, x)
	if g.OneIn(2) {
		return maximum
	}
	var scales []float64
	ratio := Pick(g, 1, 1, 0.3+2*g.Float64())
	for _, divisor := range averaging.Divisors(x.Shape, maximum[0].Shape) {
		scales = append(scales, ratio/float64(max(divisor, 1)))
	}
	requant, err := layers.NewRequant(scales, g.Range())
	g.Check(err)
	return g.Layer(layers.QAveragePool{Averaging: averaging, InputZero: g.Between(-128, 127), Requant: requant}, x)
}

// QSoftmaxes generates softmax of int8 along any axis.
func QSoftmaxes(g *Gen) []*layers.Value {
	shape := g.Shape(g.Between(1, 3), 4)
	axis := g.IntN(len(shape))
	op, err := layers.NewQSoftmax(axis, Pick(g, 0.002, 0.02, 0.2)*(0.5+g.Float64()), Pick(g, 1.0/256, 1.0/255, 1e-3), g.Range())
	g.Check(err)
	return g.Layer(op, g.Operand(tensor.Int8, shape.With(axis, g.Channels())...))
}
