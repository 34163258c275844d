package trials

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func anyByte(g *Gen) tensor.Type { return Pick(g, tensor.Int8, tensor.Uint8) }

func QMuls(g *Gen) []*layers.Value {
	shape := g.Shape(g.Between(0, 4), 5)
	op := layers.QMul{Zeros: [2]int{g.Between(-128, 127), g.Between(-128, 127)}, Requant: g.Requant(1, 0.01)}
	return g.Layer(op, g.Operand(tensor.Int8, shape...), g.Operand(anyByte(g), g.Stretchable(shape)...))
}

func QMatMuls(g *Gen) []*layers.Value {
	batch, rows, depth, columns := g.Shape(g.Between(0, 2), 3), g.Between(1, 5), g.Between(1, 30), g.Between(1, 20)
	a := g.Operand(anyByte(g), slices.Concat(batch, []int{rows, depth})...)
	b := g.Operand(anyByte(g), slices.Concat(g.Stretchable(batch), []int{depth, columns})...)
	var op layers.QMatMul
	if g.OneIn(2) {
		op.Requant = new(g.Requant(1, 0.002))
	}
	return g.Layer(op, a, b, g.Operand(a.Type, g.Stretchable(slices.Concat(batch, []int{rows, 1}))...),
		g.Operand(b.Type, g.Stretchable(slices.Concat(batch, []int{1, columns}))...))
}

func RunTimeQConvs(g *Gen) []*layers.Value {
	window, space := g.Window(g.Between(1, 2), 3)
	groups, inputs, outputs := g.Between(1, 2), g.Between(1, 3), g.Between(1, 4)
	x := g.Operand(anyByte(g), slices.Concat([]int{1, groups * inputs}, space)...)
	w := g.Operand(anyByte(g), slices.Concat([]int{groups * outputs, inputs}, window.Kernel)...)
	products := layers.Products{InputZero: g.Between(0, 127), WeightZeros: g.Random(w.Type, w.Shape[:1]).Ints()}
	op := layers.QConv{Filter: layers.Filter{Window: window, Groups: groups}, Products: products}
	return g.Layer(op, x, w, g.Operand(tensor.Int32, w.Shape[0]))
}

func QInterpolations(g *Gen) []*layers.Value {
	x := g.Operand(tensor.Int8, g.Between(1, 3), g.Between(4, 6), g.Between(4, 6))
	axes := make([]layers.Runs, x.Rank())
	for axis := g.Between(1, 2); axis < x.Rank(); axis++ {
		runs := &axes[axis]
		runs.Length = g.Between(2, 3)
		for range g.Between(1, 9) {
			runs.Starts = append(runs.Starts, g.Between(0, x.Shape[axis]-runs.Length))
			for range runs.Length {
				runs.Weights = append(runs.Weights, 0.6*g.Float64()-0.1)
			}
		}
	}
	op, err := layers.NewQInterpolate(
		layers.Interpolate{Axes: axes},
		g.Between(-128, 127),
		Pick(g, 1, 0.7),
		g.Range(),
	)
	g.Check(err)
	return g.Layer(op, x)
}

// Bilinears are linear and bilinear resizes of bytes and floats. Weights in eighths or sixteenths, on the input's own
// grid, can be summed in 16 bits.
func Bilinears(g *Gen) []*layers.Value {
	channels := Pick(g, g.Between(2, 45), 4*g.Between(1, 20))
	shape, first := tensor.Shape{g.Between(1, 2), channels, g.Between(2, 6), Pick(g, g.Between(2, 6), 24)}, 2
	if g.OneIn(4) {
		shape[1], shape[3], first = g.Between(2, 6), shape[1], 1
	}
	axes, parts := make([]layers.Runs, len(shape)), Pick(g, 0, 8, 8, 16)
	for axis := first + g.IntN(4)/3; axis < first+2; axis++ {
		runs := &axes[axis]
		runs.Length = Pick(g, 2, 2, 2, 2, 2, 1)
		for range g.Between(1, 3+shape[axis]) {
			weight := g.Float64()
			if parts > 0 {
				weight = float64(g.IntN(parts+1)) / float64(parts)
			}
			runs.Starts = append(runs.Starts, g.Between(0, shape[axis]-runs.Length))
			runs.Weights = append(runs.Weights, []float64{weight, 1 - weight}[:runs.Length]...)
		}
		if !g.OneIn(4) {
			slices.Sort(runs.Starts)
		}
	}
	if g.OneIn(5) {
		return g.Layer(layers.Interpolate{Axes: axes}, g.Operand(tensor.Float32, shape...))
	}
	zero := g.Between(-128, 127)
	scale, to := 1.0, layers.FullRange(tensor.Int8, zero)
	if g.OneIn(2) {
		scale, to = Pick(g, 1, 0.5, 0.7), g.Range()
	}
	op, err := layers.NewQInterpolate(layers.Interpolate{Axes: axes}, zero, scale, to)
	g.Check(err)
	return g.Layer(op, g.Operand(tensor.Int8, shape...))
}

func Lookups(g *Gen) []*layers.Value {
	x := g.Operand(Pick(g, tensor.Int8, tensor.Uint8), g.Shape(g.Between(0, 3), 7)...)
	return g.Layer(layers.Lookup{}, x, g.Constant(Pick(g, tensor.Int8, tensor.Float32), 256))
}

func StretchedQAdds(g *Gen) []*layers.Value {
	shape := g.Shape(g.Between(0, 4), 5)
	return g.QAdd(shape, g.Stretchable(shape))
}

func ShiftSoftmaxes(g *Gen) []*layers.Value {
	op := layers.ShiftSoftmax{Top: Pick(g, 127, 255), Group: Pick(g, 0, 3, 16)}
	shape := append(g.Shape(g.Between(0, 2), 3), max(op.Group, 5)*g.Between(1, 4))
	return g.Layer(op, g.Operand(Pick(g, anyByte(g), anyByte(g), tensor.Int16, tensor.Int32), shape...))
}
