package layers

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Cell is what one step of a Recurrent layer computes, as ONNX's operator of that name does.
type Cell string

// The cells. A GRU's gates are update, reset and hidden; an LSTM's are input, output, forget and cell.
const (
	RNN  Cell = "RNN"
	GRU  Cell = "GRU"
	LSTM Cell = "LSTM"
)

// Gates is the number of blocks of rows in the cell's weights.
func (c Cell) Gates() int { return map[Cell]int{RNN: 1, GRU: 3, LSTM: 4}[c] }

// Recurrent runs a cell over a sequence, in one direction. Its kind is the cell's name.
//
// With T steps, a batch of B, I inputs, H hidden units and G gates, its inputs are x [T,B,I], the weights [G*H,I] and
// [G*H,H], their biases [2,G*H] and the first hidden state [B,H]. An LSTM's first cell state [B,H] follows, then any
// peepholes [3,H], then any mask. Its outputs are the last states and then, if wanted, all hidden states [T,B,H].
type Recurrent struct {
	Cell Cell
	// Activations has 1, 2 or 3 programs of one input, for an RNN, a GRU or an LSTM. They include any clipping.
	Activations []Program
	Reverse     bool
	// AllSteps asks for the hidden state of each step.
	AllSteps bool
	// Masked adds an input of bools [T,B,1]. A step at which it is false keeps the states, and gives zeros.
	Masked bool
	// LinearBeforeReset makes a GRU apply its reset gate after the product with the hidden state.
	LinearBeforeReset bool
	// Peepholes lets an LSTM's gates see its cell state. Coupled makes its forget gate 1 less its input gate.
	Peepholes, Coupled bool
	// QuantizedHidden makes an LSTM round its hidden state as QuantizeDynamically does, where it multiplies it.
	QuantizedHidden bool
	// CellClip, if positive, bounds the magnitude of an LSTM's cell state after each step, as TFLite does.
	CellClip float64
}

func (op Recurrent) Kind() string { return string(op.Cell) }

func (op Recurrent) String() string {
	return attributes(fmt.Sprint(op.Activations), when(op.Reverse, "reverse"), when(op.AllSteps, "all-steps"),
		when(op.Masked, "masked"), when(op.LinearBeforeReset, "linear-before-reset"),
		when(op.Peepholes, "peepholes"), when(op.Coupled, "coupled"), when(op.QuantizedHidden, "quantized-hidden"),
		when(op.CellClip > 0, "cell-clip=%v", op.CellClip))
}

// HasPlainGates reports whether the cell has ONNX's default activations and no extras, as QGates needs.
func (op Recurrent) HasPlainGates() bool {
	for i, program := range op.Activations {
		want := Tanh
		if i == 0 && op.Cell != RNN {
			want = Sigmoid
		}
		if len(program) != 2 || program[1].Op != want {
			return false
		}
	}
	return !op.Peepholes && !op.Coupled && !op.QuantizedHidden
}

func (op Recurrent) states() int {
	if op.Cell == LSTM {
		return 2
	}
	return 1
}

func (op Recurrent) Infer(in []*Value) ([]Info, error) {
	if len(in) < 3 || in[0].Rank() != 3 || in[2].Rank() != 2 || !in[0].Type.IsFloat() ||
		op.Cell.Gates() == 0 || len(op.Activations) != max(op.Cell.Gates()-1, 1) {
		return nil, fmt.Errorf("%s takes floats of three axes, matrices of weights, and its activations", op.Cell)
	}
	t, steps, batch, hidden := in[0].Type, in[0].Shape[0], in[0].Shape[1], in[2].Shape[1]
	rows := op.Cell.Gates() * hidden
	out := slices.Repeat(single(t, tensor.Shape{batch, hidden}), op.states())
	wanted := slices.Concat(infos(in[:1]), single(t, tensor.Shape{rows, in[0].Shape[2]}),
		single(t, tensor.Shape{rows, hidden}), single(t, tensor.Shape{2, rows}), out)
	if op.Peepholes {
		wanted = append(wanted, single(t, tensor.Shape{3, hidden})...)
	}
	if op.Masked {
		wanted = append(wanted, single(tensor.Bool, tensor.Shape{steps, batch, 1})...)
	}
	if op.AllSteps {
		out = append(out, single(t, tensor.Shape{steps, batch, hidden})...)
	}
	return out, checkAlike("weight or state", infos(in), wanted)
}

// Sizes gives the shapes of the sequence and of the input's weights.
func (Recurrent) Sizes(in []*Value) (x, weights tensor.Shape) { return in[0].Shape, in[1].Shape }

// Decompose multiplies each step's input inside the loop, so that only one step's gates are ever in memory.
func (op Recurrent) Decompose(b *Builder, in []*Value) []*Value { return op.loop(b, in, false) }

// DecomposeAhead multiplies all the inputs before the loop. That reads their weights once, but keeps all the gates.
func (op Recurrent) DecomposeAhead(b *Builder, in []*Value) []*Value { return op.loop(b, in, true) }

// DecomposeInChunks is DecomposeAhead for a few steps at a time. Their count divides that of all, and none is masked.
func (op Recurrent) DecomposeInChunks(b *Builder, in []*Value, chunk int) []*Value {
	body, steps := b.Body(), in[0].Shape[0]
	inner := []*Value{body.Scan(b.Reshape(in[0], steps/chunk, chunk, in[0].Shape[1], in[0].Shape[2]))}
	for i, v := range in[1:] {
		if state := i - 3; state >= 0 && state < op.states() {
			inner = append(inner, body.Carry(v))
		} else {
			inner = append(inner, body.Capture(v))
		}
	}
	out := body.Loop(Loop{Count: steps / chunk, Reverse: op.Reverse}, op.DecomposeAhead(body.Builder, inner)...)
	if last := len(out) - 1; op.AllSteps {
		out[last] = b.Reshape(out[last], steps, in[4].Shape[0], in[4].Shape[1])
	}
	return out
}

func (op Recurrent) loop(b *Builder, in []*Value, ahead bool) []*Value {
	body := b.Body()
	s := recurrence{Builder: b, Recurrent: op, hidden: in[2].Shape[1], x: in[0], w: in[1], bias: in[3]}
	if ahead {
		s.driven = body.Scan(s.drive(0, op.Cell.Gates()))
	} else {
		s.x, s.w = body.Scan(in[0]), body.Capture(in[1])
	}
	s.Builder, s.r, s.bias = body.Builder, body.Capture(in[2]), body.Capture(in[3])
	return op.Iterate(body, in, in[4:][:op.states()], func(states []*Value) []*Value {
		switch op.Cell {
		case RNN:
			return []*Value{s.activate(0, s.sums(states[0], 0, 1))}
		case GRU:
			return []*Value{s.gru(states[0])}
		}
		if op.Peepholes {
			s.peepholes = body.Capture(in[6])
		}
		return s.lstm(states[0], states[1])
	})
}

// Iterate ends a body as the layer's loop, from some first states on, of any type. A step gives the next states.
func (op Recurrent) Iterate(body *Body, in, first []*Value, step func(states []*Value) []*Value) []*Value {
	var states []*Value
	for _, state := range first {
		states = append(states, body.Carry(state))
	}
	next := step(states)
	shown := next[0]
	if op.Masked {
		valid := body.Scan(in[len(in)-1])
		for i := range next {
			next[i] = body.Apply(Select, valid, next[i], states[i])
		}
		shown = body.Apply(Select, valid, next[0], Like(shown, 0))
	}
	if op.AllSteps {
		next = append(next, shown)
	}
	return body.Loop(Loop{Count: in[0].Shape[0], Reverse: op.Reverse}, next...)
}

// recurrence builds one step.
type recurrence struct {
	*Builder
	Recurrent
	hidden                   int
	x, w, r, bias, peepholes *Value
	// driven, if set, is what drive gives for all gates.
	driven *Value
}

func (s recurrence) activate(i int, x *Value) *Value { return s.Map(s.Activations[i], x) }

// gates returns some gates' part of an axis.
func (s recurrence) gates(v *Value, axis, first, count int) *Value {
	return s.Slice(v, axis, first*s.hidden, count*s.hidden, 1)
}

func (s recurrence) biases(row, first, count int) *Value {
	return s.gates(s.Slice(s.bias, 0, row, 1, 1), 1, first, count)
}

// product multiplies v by some gates' weights, and adds a term.
func (s recurrence) product(v, weights, term *Value, first, count int) *Value {
	return s.One(MatMul{}, v, s.Transpose(s.gates(weights, 0, first, count), 1, 0), term)
}

// drive returns what the input and the biases add to some gates, but for a bias that a reset gate is to scale.
func (s recurrence) drive(first, count int) *Value {
	if s.driven != nil {
		return s.gates(s.driven, 1, first, count)
	}
	shared := count
	if s.Cell == GRU && s.LinearBeforeReset && first+count == GRU.Gates() {
		shared--
	}
	both := s.Add(s.biases(0, first, shared), s.biases(1, first, shared))
	bias := s.Concat(1, both, s.biases(0, first+shared, count-shared))
	return s.product(s.x, s.w, bias, first, count)
}

// sums returns some gates before their activation.
func (s recurrence) sums(h *Value, first, count int) *Value {
	return s.product(h, s.r, s.drive(first, count), first, count)
}

func (s recurrence) gru(h *Value) *Value {
	gates := s.activate(0, s.sums(h, 0, 2))
	update, reset := s.gates(gates, 1, 0, 1), s.gates(gates, 1, 1, 1)
	var candidate *Value
	if s.LinearBeforeReset {
		remembered := s.Mul(reset, s.product(h, s.r, s.biases(1, 2, 1), 2, 1))
		candidate = s.Add(s.drive(2, 1), remembered)
	} else {
		candidate = s.sums(s.Mul(reset, h), 2, 1)
	}
	return s.Add(s.Mul(s.Sub(Like(h, 1), update), s.activate(1, candidate)), s.Mul(update, h))
}

func (s recurrence) lstm(h, c *Value) []*Value {
	if s.QuantizedHidden {
		q, scale, zero := s.QuantizeDynamically(h)
		h = s.One(Dequantize{}, q, scale, zero)
	}
	return s.lstmStates(s.sums(h, 0, 4), c)
}

func (s recurrence) lstmStates(sums, c *Value) []*Value {
	gate := func(i int, cell *Value) *Value {
		sum := s.gates(sums, 1, i, 1)
		if s.Peepholes {
			sum = s.Add(sum, s.Mul(s.Slice(s.peepholes, 0, i, 1, 1), cell))
		}
		return s.activate(0, sum)
	}
	input, forget := gate(0, c), gate(2, c)
	if s.Coupled {
		forget = s.Sub(Like(c, 1), input)
	}
	c = s.Add(s.Mul(forget, c), s.Mul(input, s.activate(1, s.gates(sums, 1, 3, 1))))
	if s.CellClip > 0 {
		c = s.Clamp(c, -s.CellClip, s.CellClip)
	}
	return []*Value{s.Mul(gate(1, c), s.activate(2, c)), c}
}
