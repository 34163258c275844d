package layers

import (
	"fmt"
	"math"
	"sync"

	"github.com/smelt/smelt/tensor"
)

// The fractional bits of the numbers in an integer recurrent layer.
const (
	// GateBits are those of a gate, of a cell state, and of a hidden state with no headroom.
	GateBits = 15
	// SumBits are those of a gate before its activation.
	SumBits = 12
	// MostCell limits the magnitude of a cell state.
	MostCell = 1 << 30
)

// GateStep is the part of a cell that a QGates computes.
type GateStep string

// The steps, with s(i) for the sum of gate i in ONNX's order.
const (
	// RNNState is tanh(s(0)).
	RNNState GateStep = "rnn"
	// GRUReset is sigmoid(s(1)) times the hidden state.
	GRUReset GateStep = "reset"
	// GRUState blends tanh(s(2)) with the hidden state, by sigmoid(s(0)).
	GRUState GateStep = "gru"
	// LSTMCell is sigmoid(s(2)) times the cell state, plus sigmoid(s(0)) * tanh(s(3)).
	LSTMCell GateStep = "cell"
	// LSTMState is sigmoid(s(1)) times the tanh of the new cell state.
	LSTMState GateStep = "lstm"
)

// Gates is how many gates a step's products must have.
func (s GateStep) Gates() int {
	return map[GateStep]int{RNNState: 1, GRUReset: 2, GRUState: 3, LSTMCell: 4, LSTMState: 4}[s]
}

// QGates is the gates of a recurrent cell in fixed point, with the same bits on every target. Its inputs are the int16
// products of the input and of the hidden state with their weights, each [batch, gates, units], and but for an RNN a
// state [batch, units]: an LSTM's cell state as int32, or a GRU's hidden state as int16. It gives a new state.
type QGates struct {
	Step GateStep
	// InputShift and StateShift, at most SumBits, give the two products the format of a sum.
	InputShift, StateShift int
	// Headroom is how many fractional bits fewer than GateBits the hidden state has.
	Headroom int
	// LinearBeforeReset makes GRUState scale the product of the hidden state in s(2) by sigmoid(s(1)).
	LinearBeforeReset bool
	// CellLimit, if positive, bounds the magnitude of the result of LSTMCell.
	CellLimit int
}

func (QGates) Kind() string { return "QGates" }

func (op QGates) String() string {
	return attributes(fmt.Sprintf("%s shifts=[%d %d]", op.Step, op.InputShift, op.StateShift),
		when(op.Headroom > 0, "headroom=%d", op.Headroom), when(op.LinearBeforeReset, "linear-before-reset"),
		when(op.CellLimit > 0 && op.Step == LSTMCell, "cell-limit=%d", op.CellLimit))
}

func (op QGates) Infer(in []*Value) ([]Info, error) {
	if len(in) < 2 || in[0].Rank() != 3 || in[1].Rank() != 3 || op.Step.Gates() == 0 ||
		min(in[0].Shape[1], in[1].Shape[1]) < op.Step.Gates() || min(op.InputShift, op.StateShift, op.Headroom) < 0 ||
		max(op.InputShift, op.StateShift, op.Headroom) > SumBits {
		return nil, fmt.Errorf("the step %q takes two products of three axes, and shifts from 0 to %d", op.Step, SumBits)
	}
	units, state, result := tensor.Shape{in[0].Shape[0], in[0].Shape[2]}, tensor.Int16, tensor.Int16
	if op.Step.Gates() == LSTM.Gates() {
		state = tensor.Int32
	}
	if op.Step == LSTMCell {
		result = state
	}
	wanted := append(single(tensor.Int16, in[0].Shape), single(tensor.Int16, in[0].Shape.With(1, in[1].Shape[1]))...)
	if op.Step != RNNState {
		wanted = append(wanted, single(state, units)...)
	}
	return single(result, units), checkAlike("product or state", infos(in), wanted)
}

// Footprint implements Local.
func (QGates) Footprint(l *Layer) [][]Reach {
	product := []Reach{Follow(0), {}, Follow(1)}
	return [][]Reach{product, product, wholeAlong(2)}[:len(l.Inputs)]
}

// TanhTable has 512 words, for the intervals of 1/32 from -8 on. The high half of each is tanh at the start, with
// GateBits, and the low half is twice the rise to the next.
var TanhTable = sync.OnceValue(func() *tensor.Tensor {
	const intervals = 512
	at := func(i int) int64 {
		return int64(min(math.Round(math.Ldexp(math.Tanh(float64(i-intervals/2)/32), GateBits)), math.MaxInt16))
	}
	table := tensor.New(tensor.Int32, tensor.Shape{intervals})
	for i := range intervals {
		table.SetInt(i, at(i)<<16+2*(at(i+1)-at(i)))
	}
	return table
})

// fixedTanh interpolates the table. It and fixedSigmoid are within 1.5e-4 of the real functions.
func fixedTanh(sum int64) int64 {
	sum = min(max(sum, math.MinInt16), math.MaxInt16)
	entry := TanhTable().Int(int(sum>>7) + 256)
	return (entry + entry&0xffff*(sum&127)<<8) >> 16
}

func fixedSigmoid(sum int64) int64 { return (fixedTanh(sum>>1) + 1<<GateBits + 1) >> 1 }

func roundedShift(v int64, bits int) int64 { return (v + 1<<bits>>1) >> bits }

func (op QGates) Eval(in, out []*tensor.Tensor) error {
	units := in[0].Shape[2]
	for at := range out[0].Size() {
		product := func(i, gate int) int64 { return in[i].Int((at/units*in[i].Shape[1]+gate)*units + at%units) }
		sum := func(gate int) int64 { return product(0, gate)<<op.InputShift + product(1, gate)<<op.StateShift }
		gate := func(i int) int64 { return fixedSigmoid(sum(i)) }
		var result int64
		switch op.Step {
		case RNNState:
			result = fixedTanh(sum(0)) >> op.Headroom
		case GRUReset:
			result = roundedShift(gate(1)*in[2].Int(at), GateBits)
		case GRUState:
			candidate := sum(2)
			if op.LinearBeforeReset {
				candidate = product(0, 2)<<op.InputShift + roundedShift(gate(1)*product(1, 2), GateBits-op.StateShift)
			}
			candidate = fixedTanh(candidate) >> op.Headroom
			result = candidate + roundedShift(gate(0)*(in[2].Int(at)-candidate), GateBits)
		case LSTMCell:
			kept := roundedShift(gate(2)*min(max(in[2].Int(at), -MostCell), MostCell), GateBits)
			result = kept + roundedShift(gate(0)*fixedTanh(sum(3)), GateBits)
			if limit := int64(op.CellLimit); limit > 0 {
				result = min(max(result, -limit), limit)
			}
		case LSTMState:
			result = roundedShift(gate(1)*fixedTanh(in[2].Int(at)>>(GateBits-SumBits)), GateBits) >> op.Headroom
		}
		out[0].SetInt(at, result)
	}
	return nil
}
