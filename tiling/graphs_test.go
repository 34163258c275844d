package tiling_test

import (
	"slices"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

type gen = kerneltest.Gen

func pick[T any](g *gen, choices ...T) T { return kerneltest.Pick(g, choices...) }

func anyOf(generators ...kerneltest.Generator) kerneltest.Generator {
	return func(g *gen) []*layers.Value { return pick(g, generators...)(g) }
}

var integerLayers = anyOf(trials.QConvs, trials.QConvs, trials.PointwiseQConvs, trials.DepthwiseQConvs,
	trials.QPools, trials.QAdds, trials.QSoftmaxes)

// whole returns floats that are small whole numbers, so that their sums are the same in any order.
func whole(g *gen, t tensor.Type, shape ...int) *tensor.Tensor {
	data := tensor.New(t, shape)
	for i := range data.Size() {
		data.SetFloat(i, float64(g.Between(-3, 3)))
	}
	return data
}

// longSums generates layers whose least tile is too large for a small scratchpad.
func longSums(g *gen) []*layers.Value {
	t := pick(g, tensor.Float32, tensor.Float32, tensor.Float16)
	fed := func(shape ...int) *layers.Value { return g.Feed(whole(g, t, shape...)) }
	fixed := func(shape ...int) *layers.Value { return layers.NewLiteral(whole(g, t, shape...)) }
	w, space := g.Window(2, 3)
	inputs, groups, depth := g.Between(20, 60), pick(g, 1, 1, 2), g.Between(300, 1500)
	if g.OneIn(2) { // a long window over few channels
		w, inputs = layers.NewWindow(g.Between(20, 40), g.Between(30, 60)), 1
		w.Strides[1], w.Before[0], w.After[1] = g.Between(1, 3), g.Between(0, 25), g.Between(0, 3)
		space = tensor.Shape{w.Kernel[0] + g.Between(0, 2), w.Kernel[1] + g.Between(0, 5)}
	}
	filter, weights := layers.Filter{Window: w, Groups: groups}, slices.Concat([]int{groups * 3, inputs}, w.Kernel)
	averaging := layers.Averaging{Pooling: layers.Pooling{Window: w}, CountPads: g.OneIn(2)}
	averaging.Ceil = g.OneIn(2)
	switch g.IntN(11) {
	case 0:
		return g.Layer(
			layers.Conv{Filter: filter},
			fed(1, groups*inputs, space[0], space[1]),
			fixed(weights...),
			fixed(weights[0]),
		)
	case 1:
		filter.Before, filter.After = []int{0, w.Kernel[1] / 2}, []int{w.Kernel[0] / 2, 0}
		return g.Layer(
			layers.ConvTranspose{Filter: filter},
			fed(1, groups*inputs, 2, 3),
			fixed(weights...),
			fixed(weights[0]),
		)
	case 2:
		return g.QConv(w, space, groups, 2*inputs-1, g.Between(1, 10))
	case 3:
		return g.Layer(layers.MatMul{}, fed(3, depth), pick(g, fed, fixed)(depth, 5), fixed(5))
	case 4:
		op, t := layers.QMatMul{Requant: new(g.Requant(1, 1e-4))}, tensor.Int8
		return g.Layer(op, g.Operand(t, 2, 2*depth), g.Operand(t, 2*depth, 3), g.Operand(t, 2, 1), g.Operand(t, 1, 3))
	case 5:
		block := pick(g, 32, depth)
		blocks := (depth + block - 1) / block
		return g.Layer(layers.PackedMatMul{Block: block}, fed(2, depth), g.Constant(tensor.Int4, 9, depth),
			fixed(9, blocks), g.Constant(tensor.Int4, 9, blocks), fixed(9))
	case 6:
		return g.Layer(
			pick[layers.Op](g, layers.MaxPool{Pooling: averaging.Pooling}, layers.AveragePool{Averaging: averaging}),
			fed(1, 2, space[0], space[1]),
		)
	case 7:
		averaging.Window = layers.NewWindow(g.Between(50, 70), 70)
		averaging.Before[0] = g.Between(0, 2)
		x := g.Operand(tensor.Int8, 1, 2, averaging.Kernel[0], 71)
		var scales []float64
		for _, divisor := range averaging.Divisors(x.Shape, g.One(layers.MaxPool{Pooling: averaging.Pooling}, x).Shape) {
			scales = append(scales, 30/float64(divisor))
		}
		requant, err := layers.NewRequant(scales, g.Range())
		g.Check(err)
		return g.Layer(layers.QAveragePool{Averaging: averaging, InputZero: g.Between(-3, 3), Requant: requant}, x)
	case 8:
		x, chosen := fed(2, 1, 512), g.Feed(tensor.FromInts(tensor.Int64, tensor.Shape{2, 1}, 2, 0))
		if blocks := pick(g, 0, 1, 16); blocks > 0 {
			return g.Layer(layers.ExpertMatMul{}, x, chosen, g.Constant(tensor.Int4, 3, 4, 512), fixed(3, 4, blocks),
				g.Constant(tensor.Int4, 3, 4, blocks))
		}
		return g.Layer(layers.ExpertMatMul{}, x, chosen, fixed(3, 4, 512))
	case 9:
		return g.Layer(layers.Softmax{Axis: 1}, g.Operand(tensor.Float32, 2, depth))
	}
	return []*layers.Value{
		g.Reduce(
			pick(g, layers.Add, layers.Max),
			g.Operand(tensor.Int32, 3, depth, 2),
			pick(g, []int{1}, []int{0, 1})...),
	}
}

// graphs generates a few layers on int32, whose results are exact, with views, branches and loops between them.
func graphs(g *gen) []*layers.Value {
	values := []*layers.Value{g.Operand(tensor.Int32, g.Between(1, 3), g.Between(2, 24), g.Between(2, 40))}
	for range g.Between(3, 7) {
		x := values[len(values)-1]
		values = append(values, next(g, g.Builder, x, pick(g, values...)))
	}
	y := g.Add(values[len(values)-1], layers.Scalar(tensor.Int32, 1))
	switch g.IntN(6) {
	case 0:
		body := g.Body()
		x := body.Carry(y)
		sum := body.Reduce(layers.Add, body.Mul(x, body.Capture(y)), 2)
		y = body.Loop(layers.Loop{Count: 3}, body.Sub(x, sum))[0]
	case 1:
		then, other := g.Body(), g.Body()
		x := then.Capture(y)
		y = g.If(g.Operand(tensor.Bool), then, []*layers.Value{then.Sub(x, then.Reduce(layers.Max, x, 1))},
			other, []*layers.Value{other.MatMul(other.Capture(y), g.Constant(y.Type, y.Shape[2], y.Shape[2]))})[0]
	case 2:
		axis := g.Between(0, 1)
		y = g.Limit(y, axis, g.Feed(tensor.FromInts(tensor.Int64, nil, g.Between(0, y.Shape[axis]))))
		y = g.Mul(y, g.Reduce(layers.Add, g.MatMul(y, g.Constant(y.Type, y.Shape[2], 9)), 2))
	}
	return []*layers.Value{y}
}

func next(g *gen, b *layers.Builder, x, other *layers.Value) *layers.Value {
	axis := g.IntN(3)
	switch choice := g.IntN(11); {
	case choice == 0:
		return b.MatMul(x, g.Constant(x.Type, x.Shape[2], g.Between(1, 30)))
	case choice == 1:
		return b.Transpose(x, g.Perm(3)...)
	case choice == 2:
		step := pick(g, -2, -1, 2)
		start, stride := 0, step
		if step < 0 {
			start, stride = x.Shape[axis]-1, -step
		}
		return b.Slice(x, axis, start, (x.Shape[axis]+stride-1)/stride, step)
	case choice == 3 && x.Shape.Size() < 2000:
		return b.Concat(axis, x, b.Mul(x, x))
	case choice == 4 && x.Shape.Size() < 2000:
		return b.Pad(x, []int{0, g.Between(0, 9), 1}, []int{g.Between(0, 1), 0, g.Between(0, 9)}, layers.Like(x, 7))
	case choice == 5:
		return b.Broadcast(b.Reduce(layers.Min, x, axis), x.Shape...)
	case choice == 6:
		return b.Add(x, g.Operand(x.Type, g.Stretchable(x.Shape)...))
	case choice == 7:
		return b.Gather(x, g.Feed(tensor.FromInts(tensor.Int32, tensor.Shape{3}, 0, -1, g.IntN(x.Shape[axis]))), axis)
	case choice == 8 && other.Shape.Equal(x.Shape):
		return b.Apply(layers.Xor, b.Mul(x, x), other)
	}
	return b.Mul(x, b.Sub(x, b.Reduce(pick(g, layers.Add, layers.Max), x, max(axis, 1))))
}

// narrow generates element-wise layers that read or write several elements to a byte.
func narrow(g *gen) []*layers.Value {
	t, shape := pick(g, tensor.Int4, tensor.Uint2), tensor.Shape{g.Between(1, 3), g.Between(1, 40), g.Between(1, 41)}
	if g.OneIn(2) {
		return []*layers.Value{g.Cast(g.Operand(t, shape...), tensor.Int32)}
	}
	return []*layers.Value{g.Cast(g.Operand(tensor.Int32, shape...), t)}
}
