package trials

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Curves generates functions of int16, with knots that may saturate the result.
func Curves(g *Gen) []*layers.Value {
	op := layers.Curve{Bits: g.Between(6, 10), Range: Pick(g, g.range16(), g.range16(), g.Range())}
	knots := tensor.New(tensor.Int32, tensor.Shape{op.Knots()})
	for i := range knots.Size() {
		knots.SetInt(i, int64(g.Between(-20, 20)<<(op.Type.Bits()-1)+g.IntN(100)))
	}
	return g.Layer(op, g.Operand(tensor.Int16, g.Between(1, 3), g.Between(1, 50)), layers.NewLiteral(knots))
}

// QSoftmaxes16 generates softmax of int16 along any axis.
func QSoftmaxes16(g *Gen) []*layers.Value {
	shape := g.Shape(g.Between(1, 2), 4)
	axis := g.IntN(len(shape))
	op, err := layers.NewQSoftmax(axis, Pick(g, 1e-5, 1e-4, 1e-3)*(0.5+g.Float64()), 1.0/32767, g.range16())
	g.Check(err)
	return g.Layer(op, g.Operand(tensor.Int16, shape.With(axis, g.Between(1, 50))...))
}

// ShortQSoftmaxes generates many short rows of int8. Those of an even length may be flat, which makes ties.
func ShortQSoftmaxes(g *Gen) []*layers.Value {
	shape, axis := tensor.Shape{g.Between(4, 9), g.Between(4, 9), g.Between(4, 30)}, g.IntN(3)
	op, err := layers.NewQSoftmax(axis, Pick(g, 1e-9, 0.02, 0.02, 0.2)*(0.5+g.Float64()), Pick(g, 1.0/256, 1.0/255, 1e-3), g.Range())
	g.Check(err)
	return g.Layer(op, g.Operand(tensor.Int8, shape.With(axis, Pick(g, 2, 3, g.Between(1, 24)))...))
}

// StateQConvs generates the dense layers of integer recurrent cells, which give int16.
func StateQConvs(g *Gen) []*layers.Value {
	t, depth, outputs := Pick(g, tensor.Int8, tensor.Int16), Pick(g, 9, 48, g.Between(1, 200)), g.Between(1, 40)
	requant := g.requant16(g.Requant(outputs, math.Ldexp(1, 4-t.Bits())), 1, 0)
	requant.Range = layers.FullRange(tensor.Int16, 0)
	p := layers.Products{InputZero: Pick(g, 0, g.Between(-128, 127)), WeightZeros: make([]int, outputs), Requant: &requant}
	bias := g.Cast(g.Constant(tensor.Int16, outputs), tensor.Int32)
	op := layers.QConv{Filter: layers.Filter{Window: layers.NewWindow(1), Groups: 1}, Products: p}
	return g.Layer(op, g.Operand(t, g.Between(1, 2), depth, 1), g.Constant(tensor.Int8, outputs, depth, 1), bias)
}

// WholeExtremes generates the least or the greatest of a tensor of floats, which may have a NaN.
func WholeExtremes(g *Gen) []*layers.Value {
	data := g.Random(tensor.Float32, tensor.Shape{g.Between(2, 5), g.Between(32, 70)})
	if g.OneIn(4) {
		data.SetFloat(g.IntN(data.Size()), Pick(g, math.NaN(), math.Inf(1), math.Inf(-1)))
	}
	return g.Layer(layers.Reduce{Op: Pick(g, layers.Min, layers.Max), Axes: []int{0, 1}}, g.Feed(data))
}

// ChannelMaps generates the programs of a BatchNorm or a PRelu of int8, in fixed point.
func ChannelMaps(g *Gen) []*layers.Value {
	shape := tensor.Shape{g.Between(1, 3), g.Between(1, 26), g.Between(1, 20)}
	p := layers.ArgProgram(0, tensor.Int8)
	apply := func(op layers.ScalarOp, operand layers.Program) {
		p = append(p, operand[0], layers.Step{Op: op, Type: operand[0].Type, Args: []int{len(p) - 1, len(p)}})
	}
	number := func(t tensor.Type, v int) layers.Program { return layers.ConstProgram(tensor.IntScalar(t, int64(v))) }
	cast := func(t tensor.Type) { p = append(p, layers.Step{Op: layers.Cast, Type: t, Args: []int{len(p) - 1}}) }
	if g.OneIn(2) {
		apply(layers.Min, number(tensor.Int8, g.Between(-50, 50)))
	}
	cast(tensor.Int32)
	apply(layers.Mul, layers.ArgProgram(1, tensor.Int32))
	apply(layers.Add, layers.ArgProgram(2, tensor.Int32))
	apply(layers.ShiftRight, number(tensor.Int32, 14))
	r := g.Range()
	apply(layers.Max, number(tensor.Int32, r.Min))
	apply(layers.Min, number(tensor.Int32, r.Max))
	cast(tensor.Int8)
	parameter := func() *layers.Value { return g.Cast(g.Constant(tensor.Int16, g.Stretchable(shape)...), tensor.Int32) }
	return g.Layer(layers.Elementwise{Program: p}, g.Operand(tensor.Int8, shape...), parameter(), parameter())
}
