package trials

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// floatTypes are the types on which the kernels of float layers are tried.
var floatTypes = []tensor.Type{tensor.Float32, tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16}

// epilogue returns nothing or a ReLU.
func epilogue(g *Gen, t tensor.Type) layers.Program {
	if g.OneIn(2) {
		return nil
	}
	return slices.Concat(layers.ArgProgram(0, t), layers.ConstProgram(tensor.FloatScalar(t, 0)),
		layers.Program{{Op: layers.Max, Type: t, Args: []int{0, 1}}})
}

func Convs(g *Gen) []*layers.Value {
	element := Pick(g, floatTypes...)
	w, space := g.Window(g.Between(1, 3), 3)
	groups, inputs, outputs := Pick(g, 1, 1, 2, 3), g.Between(1, 5), g.Between(1, 19)
	if g.OneIn(4) {
		groups, inputs, outputs = g.Between(2, 19), 1, 1
	}
	weights := Pick(g, g.Constant, g.Constant, g.Operand)
	return g.Layer(layers.Conv{Filter: layers.Filter{Window: w, Groups: groups}, Epilogue: epilogue(g, element)},
		g.Operand(element, slices.Concat([]int{g.Between(1, 2), groups * inputs}, space)...),
		weights(element, slices.Concat([]int{groups * outputs, inputs}, w.Kernel)...), weights(element, groups*outputs))
}

func MatMuls(g *Gen) []*layers.Value {
	element := Pick(g, slices.Concat(floatTypes, []tensor.Type{tensor.Int32, tensor.Int64, tensor.Uint8})...)
	batch, rows, depth, columns := g.Shape(g.Between(0, 2), 3), g.Between(1, 5), g.Between(0, 20), g.Between(1, 27)
	operand := Pick(g, g.Constant, g.Operand)
	return g.Layer(layers.MatMul{Epilogue: epilogue(g, element)},
		g.Operand(element, slices.Concat(batch, []int{rows, depth})...),
		operand(element, append(g.Stretchable(batch), depth, columns)...),
		operand(element, g.Stretchable(tensor.Shape{rows, columns})...))
}

func Pools(g *Gen) []*layers.Value {
	averaging, x := g.Pooling(Pick(g, floatTypes...), g.Between(1, 3))
	return g.Layer(Pick[layers.Op](g, layers.MaxPool{Pooling: averaging.Pooling},
		layers.AveragePool{Averaging: averaging}), x)
}

func SquaredDistances(g *Gen) []*layers.Value {
	element, depth := Pick(g, tensor.Float32, tensor.Float64), g.Between(1, 6)
	return g.Layer(layers.SquaredDistance{}, g.Operand(element, g.Between(1, 5), depth),
		g.Operand(element, g.Between(1, 5), depth))
}
