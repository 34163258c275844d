package parser

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"RNN":  recurrent(layers.RNN, floatCell, "Tanh"),
		"GRU":  recurrent(layers.GRU, floatCell, "Sigmoid", "Tanh"),
		"LSTM": recurrent(layers.LSTM, floatCell, "Sigmoid", "Tanh", "Tanh"),
	})
}

// The inputs of the recurrent operators.
const (
	rnnInput = iota
	rnnWeights
	rnnRecurrence
	rnnBias
	rnnLengths
	rnnHidden
	rnnCell
	rnnPeepholes
)

// cellLayer adds the layer of one direction.
type cellLayer func(n *node, op layers.Recurrent, in []*layers.Value, direction int) []*layers.Value

func floatCell(n *node, op layers.Recurrent, in []*layers.Value, _ int) []*layers.Value {
	return n.Layer(op, in...)
}

// ofDirection takes an operand's part for one direction.
func (n *node) ofDirection(v *layers.Value, direction int) *layers.Value {
	return n.Reshape(n.Slice(v, 0, direction, 1, 1), v.Shape[1:]...)
}

// recurrent is an operator that has one layer for each direction. Narrow floats are widened for the whole sequence.
// A run-time length masks the steps past it; a run-time batch is computed up to its bound.
func recurrent(cell layers.Cell, layer cellLayer, defaultActivations ...string) operator {
	return several(func(n *node) []*layers.Value {
		given := n.timeMajor(n.wideFloats(n.in(rnnInput)))
		x := n.Unlimit(given, 0, 1)
		limited := func(y *layers.Value, axis, like int) *layers.Value {
			if given.Length(like) == nil {
				return y
			}
			return n.Limit(y, axis, given.Length(like))
		}
		direction, directions := n.choice("direction", "forward", "reverse", "bidirectional"), 1
		if direction == "bidirectional" {
			directions = 2
		}
		operands, states := n.recurrentOperands(cell, x, directions)
		mask, started := n.stepMask(given)
		activations := n.activations(x.Type, defaultActivations, directions)
		results := make([][]*layers.Value, states+1)
		for d := range directions {
			op := layers.Recurrent{
				Cell: cell, Activations: activations[d], Reverse: d == 1 || direction == "reverse", AllSteps: n.wants(0),
				Masked: mask != nil, LinearBeforeReset: n.flag("linear_before_reset", false),
				Peepholes: cell == layers.LSTM && n.has(rnnPeepholes), Coupled: n.flag("input_forget", false),
				CellClip: n.float(onnx.CellClip, 0),
			}
			in := append([]*layers.Value{x}, mapValues(operands, func(v *layers.Value) *layers.Value {
				return n.ofDirection(v, d)
			})...)
			if op.Masked {
				in = append(in, mask)
			}
			for i, y := range layer(n, op, in, d) {
				results[i] = append(results[i], n.Cast(y, n.in(rnnInput).Type))
			}
		}

		outputs := make([]*layers.Value, 1, states+1)
		if n.wants(0) {
			if outputs[0] = limited(limited(n.stack(1, results[states]), 0, 0), 2, 1); n.flag("layout", false) {
				outputs[0] = n.Transpose(outputs[0], 2, 0, 1, 3)
			}
		}
		for _, last := range results[:states] {
			state := n.stack(0, last)
			if mask != nil { // As in ONNX Runtime, a sequence of no steps ends in zeros.
				state = n.Apply(layers.Select, started, state, layers.Like(state, 0))
			}
			outputs = append(outputs, n.timeMajor(limited(state, 1, 1)))
		}
		return outputs
	})
}

// timeMajor swaps the first two axes if the node's layout has the batch first.
func (n *node) timeMajor(v *layers.Value) *layers.Value {
	if n.needRank(v, 3, 3); n.flag("layout", false) {
		return n.Transpose(v, 1, 0, 2)
	}
	return v
}

// recurrentOperands returns the weights, biases, first states and peepholes, with the direction as their first axis.
func (n *node) recurrentOperands(cell layers.Cell, x *layers.Value, directions int,
) (operands []*layers.Value, states int) {
	n.needRank(n.in(rnnRecurrence), 3, 3)
	hidden := n.int("hidden_size", n.in(rnnRecurrence).Shape[2])
	rows := cell.Gates() * hidden
	operand := func(i int, shape ...int) *layers.Value {
		if i >= rnnBias && !n.has(i) {
			return n.Broadcast(layers.Like(x, 0), shape...)
		}
		v := n.wide(n.in(i))
		if i == rnnHidden || i == rnnCell {
			v = n.Unlimit(n.timeMajor(v), 1)
		}
		if !v.Shape.Equal(shape) {
			n.Failf("its input %q is %s, which does not fit %d hidden units, %d direction(s) and the input %s",
				n.proto.Inputs[i], n.in(i).Describe(), hidden, directions, n.in(rnnInput).Describe())
		}
		return v
	}
	operands = []*layers.Value{
		operand(rnnWeights, directions, rows, x.Shape[2]), operand(rnnRecurrence, directions, rows, hidden),
		n.Reshape(operand(rnnBias, directions, 2*rows), directions, 2, rows),
		operand(rnnHidden, directions, x.Shape[1], hidden),
	}
	if cell != layers.LSTM {
		return operands, 1
	}
	operands = append(operands, operand(rnnCell, directions, x.Shape[1], hidden))
	if n.has(rnnPeepholes) {
		operands = append(operands, n.Reshape(operand(rnnPeepholes, directions, 3*hidden), directions, 3, hidden))
	}
	return operands, 2
}

// stepMask tells which steps count, [T,B,1], and which sequences have any, [B,1]. Both are nil if all steps count.
func (n *node) stepMask(x *layers.Value) (mask, started *layers.Value) {
	steps, lengths := x.Shape[0], n.Broadcast(n.Cast(x.Extents()[0].Value(), tensor.Int32), x.Shape[1], 1)
	if n.has(rnnLengths) {
		lengths = n.Reshape(n.Unlimit(n.in(rnnLengths), 0), lengths.Shape...)
	}
	short := func(length int) bool { return length < steps }
	if lengths.IsConstant() && !slices.ContainsFunc(n.Data(lengths).Ints(), short) {
		return nil, nil
	}
	times := layers.NewLiteral(tensor.FromInts(lengths.Type, tensor.Shape{steps, 1, 1}, tensor.RowMajor(steps)...))
	return n.Apply(layers.Less, times, lengths), n.Apply(layers.Less, layers.Like(lengths, 0), lengths)
}

// activations returns the programs of each direction.
func (n *node) activations(t tensor.Type, defaults []string, directions int) [][]layers.Program {
	names := slices.Repeat(defaults, directions)
	if a := n.attribute("activations", onnx.AttrStrings); a != nil && len(a.Strings) > 0 {
		if len(a.Strings) < len(names) {
			n.Failf("it names %d activations, but needs %d", len(a.Strings), len(names))
		}
		names = a.Strings[:len(names)]
	}
	// Only the activations that have a parameter take one from its list.
	parameters := func(name string) func(fallback float32) float64 {
		list := n.floats(name)
		return func(fallback float32) float64 {
			if len(list) == 0 {
				return float64(fallback)
			}
			first := list[0]
			list = list[1:]
			return first
		}
	}
	alpha, beta := parameters("activation_alpha"), parameters("activation_beta")
	programs := make([]layers.Program, len(names))
	for i, name := range names {
		scratch := *n
		scratch.scope = n.nested(&layers.Builder{}, nil)
		x := scratch.Input("", t, tensor.Shape{})
		// An LSTM's third activation is of its cell state, which is not clipped.
		if limit := n.float("clip", 0); limit > 0 && i%len(defaults) != 2 {
			x = scratch.Clamp(x, -limit, limit)
		}
		programs[i] = programOf(scratch.namedActivation(name, x, alpha, beta))
	}
	return slices.Collect(slices.Chunk(programs, len(defaults)))
}

func (n *node) namedActivation(name string, x *layers.Value, alpha, beta func(fallback float32) float64) *layers.Value {
	switch strings.ToLower(name) {
	case "relu":
		return n.relu(x)
	case "tanh":
		return n.Apply(layers.Tanh, x)
	case "sigmoid":
		return n.Apply(layers.Sigmoid, x)
	case "affine":
		return n.Add(n.scaled(x, alpha(1)), layers.Like(x, beta(0)))
	case "leakyrelu":
		return n.leakyRelu(x, alpha(0.01))
	case "thresholdedrelu":
		return n.thresholdedRelu(x, alpha(1))
	case "scaledtanh":
		return n.scaledTanh(x, alpha(1), beta(1))
	case "hardsigmoid":
		return n.hardSigmoid(x, alpha(0.2), beta(0.5))
	case "elu":
		return n.elu(x, alpha(1))
	case "softsign":
		return n.softsign(x)
	case "softplus":
		return n.softplus(x)
	}
	n.Failf("its activation %q is none that ONNX defines", name)
	return nil
}

// programOf joins the element-wise layers that lead from a graph's one input to v.
func programOf(v *layers.Value) layers.Program {
	op, ok := layers.ProducedBy[layers.Elementwise](v)
	if !ok {
		return layers.ArgProgram(0, v.Type)
	}
	parts := make([]layers.Program, len(v.Producer.Inputs))
	for i, source := range v.Producer.Inputs {
		parts[i] = programOf(source)
	}
	return op.Program.Substitute(parts...)
}
