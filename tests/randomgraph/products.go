package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

var products = []recipe{matMul, matMul, gemm, einsum, flattenedDense, recurrence}

// columns is the width of a product with x.
func (g *generator) columns(x *value) int {
	columns := g.extent()
	require(x.Size()*columns <= g.most.macs)
	return columns
}

func spreadFor(depth int) float64 { return 1 / math.Sqrt(float64(depth)) }

func matMul(g *generator) *value {
	x := g.take(g.from(9, signed, reals), atLeastOne)
	depth := x.Shape[x.rank()-1]
	var y *value
	switch batch := g.compatible(x.Shape[:max(x.rank()-2, 0)]); g.IntN(6) {
	case 0:
		y = g.op("MatMul", x, g.operand(x.Type, tensor.Shape{depth}))
	case 1:
		y = g.op("MatMul", x, g.operand(x.Type, slices.Concat(batch, []int{depth, g.columns(x)})))
	case 2:
		rows := x.Shape[max(x.rank()-2, 0)]
		y = g.op("MatMul", g.operand(x.Type, slices.Concat(batch, []int{g.columns(x), rows})), x)
	default:
		y = g.op("MatMul", x, g.weights(x.Type, spreadFor(depth), depth, g.columns(x)))
	}
	if !slices.Contains(floats, y.Type) {
		return y
	}
	return g.epilogue(y, y.rank()-1)
}

func gemm(g *generator) *value {
	x := g.take(floats, ranks{2, 2})
	transposed := pick(g, 0, 0, 1)
	rows, depth, columns := x.Shape[transposed], x.Shape[1-transposed], g.columns(x)
	shape, flipped := []int{depth, columns}, g.oneIn(2)
	if flipped {
		slices.Reverse(shape)
	}
	bias := when(g.Opset < 11 || !g.oneIn(4), g.operand(x.Type, g.narrowed(tensor.Shape{rows, columns})))
	return g.epilogue(g.op("Gemm", x, g.weights(x.Type, spreadFor(depth), shape...), bias, attr("transA", transposed),
		attr("transB", flipped), g.maybe("alpha", pick(g, 0.5, -1.5)), g.maybe("beta", pick(g, 0.0, 2))), 1)
}

func einsum(g *generator) *value {
	g.since(12)
	x := g.take([]tensor.Type{tensor.Float32, tensor.Float64, tensor.Int32}, ranks{1, 4})
	extents := append(slices.Clone(x.Shape), g.between(1, 5))
	spell := func(axes []int) (letters string) {
		for _, axis := range axes {
			letters += string(rune('a' + axis))
		}
		return letters
	}
	equation, in, used := spell(tensor.RowMajor(x.rank())), []*value{x}, x.rank()
	for range pick(g, 0, 1, 1, 1, 2) {
		axes, _ := g.axes(len(extents))
		equation, used = equation+","+spell(axes), max(used, slices.Max(axes)+1)
		in = append(in, g.operand(x.Type, tensor.Permute(extents, axes)))
	}
	if !g.oneIn(4) {
		equation += "->" + spell(g.Perm(used)[:g.between(0, used)])
	}
	return g.op("Einsum", in, attr("equation", equation))
}

// flattenedDense is the end of a classifier, whose weights may be permuted to suit the layout before it.
func flattenedDense(g *generator) *value {
	x := g.convolve(g.image(singles))
	x = g.op("Flatten", x, when(g.oneIn(4), attr("axis", 2)))
	return g.op("MatMul", x, g.weights(x.Type, spreadFor(x.Shape[1]), x.Shape[1], g.between(1, 10)))
}
