package trials

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// The generators here make the plain layers of real models. Those are all that many accelerators take, and the other
// generators seldom hit them.

// usualWindow returns a square window with no dilation, and a space for it.
func usualWindow(g *Gen) (layers.Window, tensor.Shape) {
	taps, stride := Pick(g, 1, 2, 3, 3, 3, 5), Pick(g, 1, 1, 2)
	w, pad := layers.NewWindow(taps, taps), Pick(g, 0, (taps-1)/2)
	w.Strides, w.Before, w.After = []int{stride, stride}, []int{pad, pad}, []int{pad, pad}
	return w, tensor.Shape{g.Between(taps, 9), g.Between(taps, 9)}
}

func usualChannels(g *Gen) int { return Pick(g, g.Between(1, 3), 4, 8, 16, 32) }

func usualConvs(g *Gen) []*layers.Value {
	w, space := usualWindow(g)
	groups, inputs, outputs := 1, usualChannels(g), usualChannels(g)
	if g.OneIn(4) {
		groups, inputs, outputs = inputs, 1, 1
	}
	if g.OneIn(2) {
		return g.QConv(w, space, groups, inputs, outputs)
	}
	const t = tensor.Float32
	return g.Layer(layers.Conv{Filter: layers.Filter{Window: w, Groups: groups}, Epilogue: epilogue(g, t)},
		g.Operand(t, slices.Concat([]int{1, groups * inputs}, space)...),
		g.Constant(t, slices.Concat([]int{groups * outputs, inputs}, w.Kernel)...), g.Constant(t, groups*outputs))
}

func usualPools(g *Gen) []*layers.Value {
	w, space := usualWindow(g)
	x := g.Operand(Pick(g, tensor.Float32, tensor.Int8), slices.Concat([]int{1, usualChannels(g)}, space)...)
	if pooling := (layers.Pooling{Window: w}); x.Type.IsFloat() && g.OneIn(2) {
		return g.Layer(layers.AveragePool{Averaging: layers.Averaging{Pooling: pooling}}, x)
	}
	return g.Layer(layers.MaxPool{Pooling: layers.Pooling{Window: w}}, x)
}

func usualProducts(g *Gen) []*layers.Value {
	rows, depth, columns := Pick(g, 1, g.Between(1, 9), 4, 8), usualChannels(g), usualChannels(g)
	if g.OneIn(2) {
		const t = tensor.Float32
		return g.Layer(layers.MatMul{},
			g.Operand(t, rows, depth), g.Constant(t, depth, columns), g.Constant(t, columns))
	}
	conv := g.QConv(layers.NewWindow(1), tensor.Shape{1}, 1, depth, columns)[0].Producer
	weights := layers.NewLiteral(g.Data(g.Transpose(g.Reshape(conv.Inputs[1], columns, depth), 1, 0)))
	op := layers.QDense{Products: conv.Op.(layers.QConv).Products}
	return g.Layer(op, g.Operand(tensor.Int8, rows, depth), weights, conv.Inputs[2])
}

// singleSteps generates a copy, a ReLU, or one function or operation.
func singleSteps(g *Gen) []*layers.Value {
	x := g.Operand(Pick(g, tensor.Float32, tensor.Float32, tensor.Float16, tensor.Int8, tensor.Int32),
		g.Shape(g.Between(1, 4), 7)...)
	if g.OneIn(8) {
		return []*layers.Value{g.Copy(x)}
	}
	if relu := epilogue(g, x.Type); relu != nil && g.OneIn(3) {
		return []*layers.Value{g.Map(relu, x)}
	}
	if x.Type.IsFloat() && g.OneIn(2) {
		op := Pick(g, layers.Neg, layers.Abs, layers.Sqrt, layers.Exp, layers.Log,
			layers.Sigmoid, layers.Tanh, layers.Erf)
		return []*layers.Value{g.Apply(op, x)}
	}
	op := Pick(g, layers.Add, layers.Sub, layers.Mul, layers.Div, layers.Min, layers.Max)
	return []*layers.Value{g.Apply(op, x, g.Operand(x.Type, Pick(g, x.Shape, g.Stretchable(x.Shape))...))}
}

func Recenters(g *Gen) []*layers.Value {
	return g.Layer(layers.Recenter{}, g.Operand(anyByte(g), g.Shape(g.Between(0, 3), 20)...))
}

func usualQMatMuls(g *Gen) []*layers.Value {
	batch, rows, depth, columns := g.Shape(g.Between(0, 2), 2), usualChannels(g), usualChannels(g), usualChannels(g)
	zero := func() *layers.Value {
		return layers.Scalar(tensor.Int8, float64(Pick(g, 0, 0, -128, g.Between(-20, 20))))
	}
	return g.Layer(layers.QMatMul{Requant: new(g.Requant(1, 0.002))},
		g.Operand(tensor.Int8, slices.Concat(batch, []int{rows, depth})...),
		g.Operand(tensor.Int8, slices.Concat(batch, []int{depth, columns})...), zero(), zero())
}

// conversions generates Quantize and Dequantize with one scale.
func conversions(g *Gen) []*layers.Value {
	shape, scale := g.Shape(g.Between(1, 4), 7), layers.Scalar(tensor.Float32, 0.005+g.Float64()/20)
	zero := g.Constant(anyByte(g))
	if g.OneIn(2) {
		return g.Layer(layers.Quantize{}, g.Operand(tensor.Float32, shape...), scale, zero)
	}
	return g.Layer(layers.Dequantize{}, g.Operand(zero.Type, shape...), scale, zero)
}
