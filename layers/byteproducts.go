package layers

import "github.com/smelt/smelt/tensor"

// Signed moves bytes to int8, on which the integer kernels are fastest.
func (b *Builder) Signed(x *Value) *Value {
	if x.Type == tensor.Int8 {
		return x
	}
	if op, ok := ProducedBy[Quantize](x); ok { // it may as well give int8 at once
		return b.One(op, x.Producer.Inputs[0], x.Producer.Inputs[1], b.Recenter(x.Producer.Inputs[2]))
	}
	return b.Recenter(x)
}

// IntegerMatMul is a QMatMul that gives its sums. Constant weights run on a target's dense kernels.
func (b *Builder) IntegerMatMul(x, w, xZero, wZero *Value) *Value {
	y := b.One(QMatMul{}, x, w, xZero, wZero)
	if w.Rank() != 2 || w.Shape.Size() == 0 || !w.IsConstant() || !wZero.IsConstant() {
		return y
	}
	depth, columns := w.Shape[0], w.Shape[1]
	w, wZero = b.Signed(w), b.Broadcast(b.Reshape(b.Signed(wZero), wZero.Shape.Size()), columns)
	products, rest := b.ConstantZeros(b.Signed(xZero), wZero)
	rows := b.Reshape(b.Signed(x), x.Shape.Size()/depth, depth)
	noBias := NewLiteral(tensor.New(tensor.Int32, tensor.Shape{columns}))
	y = b.Reshape(b.One(QDense{Products: products}, rows, w, noBias), y.Shape...)
	return b.LessZero(y, rest, b.Reduce(Add, b.Centered(w, wZero), 0))
}

// ConstantZeros gives a layer its weights' zero points, and its input's if that is one constant. Otherwise it returns
// the input's too, for LessZero.
func (b *Builder) ConstantZeros(inputZero, weightZeros *Value) (Products, *Value) {
	products := Products{WeightZeros: b.Data(weightZeros).Ints()}
	if !inputZero.IsConstant() || inputZero.Shape.Size() != 1 {
		return products, inputZero
	}
	products.InputZero = int(b.Data(inputZero).Int(0))
	return products, nil
}

// LessZero corrects sums of products for one operand's zero point, which may be nil, given the sums of the other.
func (b *Builder) LessZero(sums, zero, otherSums *Value) *Value {
	if zero == nil {
		return sums
	}
	return b.Sub(sums, b.Mul(b.Cast(zero, tensor.Int32), otherSums))
}

// Centered subtracts a zero point, in int32.
func (b *Builder) Centered(x, zero *Value) *Value {
	return b.Sub(b.Cast(x, tensor.Int32), b.Cast(zero, tensor.Int32))
}
