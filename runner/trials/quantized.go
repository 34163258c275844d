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
