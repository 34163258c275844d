package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"ConvInteger": single(parseConvInteger),
		"MatMulInteger": single(func(n *node) *layers.Value {
			return n.integerMatMul(n.in(0), n.in(1), n.zeroPoint(2, n.in(0)), n.zeroPoint(3, n.in(1)))
		}),
	})
	register(microsoftDomain, map[string]operator{
		"MatMulIntegerToFloat": single(parseMatMulIntegerToFloat),
		"DynamicQuantizeMatMul": single(func(n *node) *layers.Value {
			y := n.scaledMatMul(n.quantizeDynamically(n.in(0)), n.quantizedAt(1, 2, 3), n.inOr(4, nil))
			return n.Cast(y, n.in(0).Type)
		}),
	})
}

func parseMatMulIntegerToFloat(n *node) *layers.Value {
	a, b := n.quantizedAt(0, 2, 4), n.quantizedAt(1, 3, 5)
	// ONNX Runtime's optimiser may give the scales in either order, so their shapes tell which is which.
	if rank := a.scale.Rank(); rank == 1 || rank > 1 && a.scale.Shape[rank-1] != 1 ||
		rank == 0 && b.scale.Rank() > 1 && b.scale.Shape[b.scale.Rank()-2] != 1 {
		a.scale, b.scale = b.scale, a.scale
	}
	return n.Cast(n.scaledMatMul(a, b, n.inOr(6, nil)), n.in(2).Type)
}

// scaledMatMul multiplies in integers, and scales the sums to floats. Both scales broadcast against the product, so a
// vector has one for each column. The bias may be nil.
//
// As in ONNX Runtime, only one scale for all of a, and one for each column of b, apply before the bias is added.
func (n *node) scaledMatMul(a, b quantized, bias *layers.Value) *layers.Value {
	y := n.Cast(n.integerMatMul(a.x, b.x, a.zero, b.zero), a.scale.Type)
	var before, after []*layers.Value
	for i, scale := range []*layers.Value{a.scale, b.scale} {
		if bias == nil || scale.Rank() == 0 || i == 1 && hasOnePerColumn(scale, b.x) {
			before = append(before, scale)
		} else {
			after = append(after, scale)
		}
	}
	if before != nil {
		y = n.Mul(y, n.combine(layers.Mul, before...))
	}
	if bias != nil {
		y = n.addTo(y, n.wide(bias))
	}
	return n.combine(layers.Mul, append([]*layers.Value{y}, after...)...)
}

// hasOnePerColumn reports whether a scale has an entry for each column of each matrix of w.
func hasOnePerColumn(scale, w *layers.Value) bool {
	return w.Rank() == 2 && scale.Shape.Equal(w.Shape[1:]) || w.Rank() >= 2 && scale.Shape.Equal(w.Shape.With(w.Rank()-2, 1))
}

// perRow stands a vector upright.
func (n *node) perRow(v *layers.Value) *layers.Value {
	if v.Rank() != 1 {
		return v
	}
	return n.Reshape(v, v.Shape[0], 1)
}

// integerMatMul sums products of bytes, less their zero points, in int32.
func (n *node) integerMatMul(a, b, aZero, bZero *layers.Value) *layers.Value {
	aZero = n.perRow(aZero)
	return n.AsMatrices(a, b, func(a, b *layers.Value) *layers.Value { return n.IntegerMatMul(a, b, aZero, bZero) })
}

func noBias(channels int) *layers.Value {
	return layers.NewLiteral(tensor.New(tensor.Int32, tensor.Shape{channels}))
}

func parseConvInteger(n *node) *layers.Value {
	x, w := n.Signed(n.in(0)), n.Signed(n.in(1))
	filter, xZero := n.filter(x, w), n.Reshape(n.Signed(n.zeroPoint(2, n.in(0))))
	return n.slide(x, filter.Window, xZero, func(x *layers.Value) *layers.Value {
		return n.integerConv(layers.QConv{Filter: filter}, x, w, xZero)
	})
}

func (n *node) integerConv(op layers.QConv, x, w, xZero *layers.Value) *layers.Value {
	channels := w.Shape[0]
	wZero := n.Broadcast(n.Signed(n.zeroPoint(3, n.in(1))), channels)
	knownZeros := wZero
	if !wZero.IsConstant() {
		knownZeros = n.Broadcast(layers.Like(w, 0), channels)
	}
	var rest *layers.Value
	op.Products, rest = n.ConstantZeros(xZero, knownZeros)
	_, err := op.Infer([]*layers.Value{x, w, noBias(channels)})
	n.Check(err)
	if rest != nil { // a kernel pads only with a zero point that it knows
		x = n.Pad(x, slices.Concat([]int{0, 0}, op.Before), slices.Concat([]int{0, 0}, op.After), xZero)
		op.Before, op.After = make([]int, len(op.Kernel)), make([]int, len(op.Kernel))
	}
	y := n.One(op, x, w, noBias(channels))
	if !wZero.IsConstant() {
		windowSums := n.One(op, x, n.Broadcast(layers.Like(w, 1), w.Shape...), noBias(channels))
		y = n.LessZero(y, n.alignedAt(wZero, 1, y.Rank()), windowSums)
	}
	weightSums := n.Reduce(layers.Add, n.Centered(w, n.alignedAt(wZero, 0, w.Rank())), tensor.RowMajor(w.Rank())[1:]...)
	return n.LessZero(y, rest, n.alignedAt(n.Reshape(weightSums, channels), 1, y.Rank()))
}
