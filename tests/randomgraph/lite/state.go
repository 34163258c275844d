package lite

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

var stateful = []recipe{history, history, accumulator, lstm, svdf}

// read makes a resource variable that is like a new value, and returns its handle and what it holds.
func (g *generator) read(like *Value) (handle, old *Value) {
	require(like.Type != tensor.Uint8)
	handle = g.plain(tensor.Float32, nil)
	handle.first = g.constant(g.like(like, like.Shape), pick(g, 0, like.reach))
	g.op("VAR_HANDLE", fields{0: "", 1: handle.Name}, handle)
	return handle, g.op("READ_VARIABLE", nil, like, handle)
}

func (g *generator) assign(handle, x *Value) {
	g.operators = append(g.operators, &operator{name: "ASSIGN_VARIABLE", inputs: []*Value{handle, x}})
}

// history joins x to its last rows, as a streaming convolution does.
func history(g *generator, x *Value) *Value {
	x = g.shaped(x, 4)
	axis := pick(g, 1, 1, 2, 3)
	handle, old := g.read(g.like(x, x.Shape.With(axis, g.between(1, 6))))
	window, starts := g.concatenate(axis, old, x), tensor.Shape{0, 0, 0, 0}.With(axis, -old.Shape[axis])
	const all = 15
	g.assign(handle, g.op("STRIDED_SLICE", fields{0: all &^ (1 << axis), 1: all}, g.like(old, old.Shape), window,
		g.list(starts...), g.list(0, 0, 0, 0), g.list(1, 1, 1, 1)))
	if g.oneIn(4) {
		return window
	}
	return pick(g, convolution, depthwise)(g, window)
}

func accumulator(g *generator, x *Value) *Value {
	handle, old := g.read(g.ranged(x.Type, x.Shape, 2*x.reach))
	sum := g.rounded(pick(g, "ADD", "SUB"), fields{1: false}, g.like(old, old.Shape), old, x)
	g.assign(handle, sum)
	return pick(g, sum, old)
}

func variable(v *Value) *Value {
	v.isVariable = true
	return v
}

// lstm has weak feedback, since an interpreter rounds its hidden state after each step, and Smelt after each run.
func lstm(g *generator, x *Value) *Value {
	require(x.Type == tensor.Int8 || x.Type == tensor.Float32)
	x = g.shaped(x, 3)
	units, timeAxis := g.channels(), g.IntN(2)
	batch, depth := x.Shape[1-timeAxis], x.Shape[2]
	require(x.Shape[timeAxis] <= 6 && x.Shape.Size()*units <= mostMACs/8)
	hidden := g.scaled(x.Type, tensor.Shape{batch, units}, 0x1p-7*(0.9+0.2*g.Float64()), g.between(-5, 5))
	hidden.reach = 1
	in := []*Value{x}
	for range 4 {
		in = append(in, g.filter(x, depth, perTensor, units, depth))
	}
	for range 4 {
		in = append(in, g.filter(hidden, 9*units*units, perTensor, units, units))
	}
	in = append(in, nil, nil, nil)
	for _, w := range in[1:5] {
		in = append(in, g.bias(x, w, units))
	}
	cell, y := g.plain(tensor.Float32, hidden.Shape), g.like(hidden, x.Shape.With(2, units))
	var intermediates []*Value
	if x.scales != nil {
		cell = g.scaled(tensor.Int16, hidden.Shape, pick(g, 0x1p-12, 0x1p-11), 0)
		for range 4 {
			intermediates = append(intermediates, g.plain(tensor.Float32, nil))
		}
		intermediates = append(intermediates, g.like(hidden, nil))
	}
	in = slices.Concat(in, []*Value{nil, nil, variable(hidden), variable(cell), nil, nil, nil, nil})
	g.rounded("UNIDIRECTIONAL_SEQUENCE_LSTM", fields{0: tanh, 1: pick(g, 0, 10, 0.5), 3: timeAxis == 0}, y, in...)
	g.operators[len(g.operators)-1].intermediates = intermediates
	return y
}

func svdf(g *generator, x *Value) *Value {
	require(x.Type == tensor.Int8 || x.Type == tensor.Float32)
	x = g.shaped(x, 2)
	batch, depth, units, rank, memory := x.Shape[0], x.Shape[1], g.channels(), g.between(1, 2), g.between(1, 4)
	require(x.Shape.Size()*units*rank <= mostMACs)
	t := map[tensor.Type]tensor.Type{tensor.Int8: tensor.Int16, tensor.Float32: tensor.Float32}[x.Type]
	// TFLite Micro lets the state wrap, so it has room for the greatest sums.
	state := g.ranged(t, tensor.Shape{batch, units * rank * memory}, 24)
	times := g.constant(g.ranged(t, tensor.Shape{units * rank, memory}, 4), 0.5)
	bias := g.plain(tensor.Float32, tensor.Shape{units})
	if x.scales != nil {
		bias = g.scaled(tensor.Int32, bias.Shape, float64(state.scales[0]*times.scales[0]), 0)
	}
	return g.rounded("SVDF", fields{0: rank, 1: relu}, inFloats(g.ranged(x.Type, tensor.Shape{batch, units}, 2), tensor.Int8), x,
		g.filter(x, depth, perTensor, units*rank, depth), times, g.constant(bias, 1), variable(state))
}
