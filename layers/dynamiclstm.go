package layers

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// DynamicLSTM is an LSTM that multiplies in integers. It quantises its whole input, and each hidden state, as
// QuantizeDynamically does.
//
// Its first six inputs are both matrices of weights, as bytes [I,4H] and [H,4H], each followed by its scales and its zero
// points [4H]. The others are those of the cell, less the weights.
type DynamicLSTM struct{ Cell Recurrent }

const dynamicWeights = 6

func (DynamicLSTM) Kind() string      { return "DynamicLSTM" }
func (op DynamicLSTM) String() string { return op.Cell.String() }

// plain returns the operands of the cell. Of the weights, only the shapes and types are set.
func (DynamicLSTM) plain(in []*Value) []*Value {
	x, rest := in[dynamicWeights], in[dynamicWeights+1:]
	floats := func(w *Value) *Value {
		return &Value{Info: Info{Type: x.Type, Shape: tensor.Shape{w.Shape[1], w.Shape[0]}}}
	}
	return slices.Concat([]*Value{x, floats(in[0]), floats(in[3])}, rest)
}

func (op DynamicLSTM) Infer(in []*Value) ([]Info, error) {
	if len(in) <= dynamicWeights || in[0].Rank() != 2 || in[3].Rank() != 2 || op.Cell.Cell != LSTM {
		return nil, errors.New("DynamicLSTM takes two quantised matrices, and then the operands of an LSTM")
	}
	return op.Cell.Infer(op.plain(in))
}

// Sizes gives the shapes of the sequence and of the input's weights, as a Recurrent layer has them.
func (op DynamicLSTM) Sizes(in []*Value) (x, weights tensor.Shape) {
	return op.Cell.Sizes(op.plain(in))
}

// Decompose and DecomposeAhead are as those of Recurrent, and give the same bits.
func (op DynamicLSTM) Decompose(b *Builder, in []*Value) []*Value      { return op.loop(b, in, false) }
func (op DynamicLSTM) DecomposeAhead(b *Builder, in []*Value) []*Value { return op.loop(b, in, true) }

func (op DynamicLSTM) loop(b *Builder, in []*Value, ahead bool) []*Value {
	body, plain := b.Body(), op.plain(in)
	captured := func(values ...*Value) (inside []*Value) {
		for _, v := range values {
			inside = append(inside, body.Capture(v))
		}
		return inside
	}
	x, bias := b.signedDynamically(plain[0]), b.Reduce(Add, plain[3], 0)
	var driven *Value
	if ahead {
		driven = body.Scan(b.scaledProduct(x, in[:3], bias))
	} else {
		step := slices.Insert(captured(x[1:]...), 0, body.Scan(x[0]))
		driven = body.scaledProduct(step, captured(in[:3]...), body.Capture(bias))
	}
	s := recurrence{Builder: body.Builder, Recurrent: op.Cell, hidden: in[3].Shape[0]}
	return op.Cell.Iterate(body, plain, plain[4:6], func(states []*Value) []*Value {
		if op.Cell.Peepholes {
			s.peepholes = body.Capture(plain[6])
		}
		sums := body.scaledProduct(body.signedDynamically(states[0]), captured(in[3:6]...), driven)
		return s.lstmStates(sums, states[1])
	})
}

// signedDynamically returns int8, their scale and their zero point.
func (b *Builder) signedDynamically(x *Value) []*Value {
	q, scale, zero := b.QuantizeDynamically(x)
	return []*Value{b.Signed(q), scale, b.Signed(zero)}
}

// scaledProduct multiplies two operands that are each bytes, scales and zero points, and adds a term.
func (b *Builder) scaledProduct(x, w []*Value, term *Value) *Value {
	sums := b.Cast(b.IntegerMatMul(x[0], w[0], x[2], w[2]), term.Type)
	return b.Add(b.Mul(sums, b.Mul(x[1], w[1])), term)
}
