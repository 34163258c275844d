package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

var gateCounts = map[string]int{"RNN": 1, "GRU": 3, "LSTM": 4}

func recurrence(g *generator) *value {
	x := g.take(singles, ranks{3, 3})
	name, direction := pick(g, "RNN", "GRU", "LSTM"), pick(g, "forward", "forward", "reverse", "bidirectional")
	steps, batch, hidden, ways := x.Shape[0], x.Shape[1], pick(g, 1, 3, 4, 8, 17), waysOf(direction)
	require(steps <= 8 && x.Size()*hidden <= g.most.macs/32)
	rows, shape := hidden*gateCounts[name], tensor.Shape{ways, batch, hidden}
	states := []*value{nil, nil}[:max(gateCounts[name]/2, 1)]
	for i := range states {
		if states[i] = when(g.oneIn(2), g.operand(x.Type, shape)); g.options.Runs > 1 {
			states[i] = g.newState(x.Type, shape)
		}
	}
	out := g.ops(name, 1+len(states), x, g.weights(x.Type, spreadFor(x.Shape[2]), ways, rows, x.Shape[2]),
		g.weights(x.Type, spreadFor(hidden), ways, rows, hidden), when(!g.oneIn(3), g.weights(x.Type, 0.5, ways, 2*rows)),
		g.sequenceLengths(x), states, when(name == "LSTM" && g.oneIn(4), g.weights(x.Type, 0.5, ways, 3*hidden)),
		attr("hidden_size", hidden), attr("direction", direction), when(g.oneIn(4), attr("clip", 0.75)),
		when(name == "GRU", g.maybe("linear_before_reset", 1)))
	if g.keepAll(states, out[1:]); g.oneIn(2) { // the last step can come from the state, and no other can
		y := g.reshape(out[0], steps, ways*batch, hidden)
		return g.op("Gather", y, g.scalar(tensor.Int64, float64(pick(g, 0, steps-1, steps-1))))
	}
	g.offer(pick(g, out...))
	return pick(g, out...)
}

func waysOf(direction string) int {
	if direction == "bidirectional" {
		return 2
	}
	return 1
}

func (g *generator) sequenceLengths(x *value) *value {
	return when(g.oneIn(4), g.given(g.uniform(tensor.Int32, x.Shape[1:2], 1, x.Shape[0])))
}

func (g *generator) keepAll(olds, nexts []*value) {
	for i := 0; i < len(olds) && g.options.Runs > 1; i++ {
		g.keep(olds[i], nexts[i], fixedSize)
	}
}

// quantizedRecurrence is a recurrent node as smelt quantize writes it, which runs in integers. It has few steps and
// weak feedback, since the bound on its error grows with both.
func quantizedRecurrence(g *generator) *value {
	g.since(13)
	steps := g.between(1, 3/max(g.options.Runs, 1))
	x := g.newBytes(pick(g, g.stepTypes...), tensor.Shape{steps, pick(g, 1, 1, 2, 3), min(g.extent(), 48)}, g.input)
	name, direction := pick(g, "RNN", "GRU", "LSTM"), pick(g, "forward", "forward", "reverse", "bidirectional")
	hidden, ways := min(g.extent(), 40), waysOf(direction)
	rows, shape := hidden*gateCounts[name], tensor.Shape{ways, x.Shape[1], hidden}
	weights := func(depth int, spread float64) *value {
		channels := pick(g, nil, tensor.Shape{rows})
		scales := filled(tensor.Float32, channels, func() float64 { return spread / 64 * (0.5 + 0.5*g.Float64()) })
		return g.op("DequantizeLinear", g.constant(g.uniform(tensor.Int8, tensor.Shape{ways, rows, depth}, -127, 127)),
			g.constant(scales), g.constant(tensor.New(tensor.Int8, channels)), attr("axis", 1))
	}
	states := []*value{nil, nil}[:max(gateCounts[name]/2, 1)]
	for i := range states {
		if states[i] = when(g.oneIn(2), g.given(g.data(x.Type, shape, 0.5))); g.options.Runs > 1 {
			states[i] = g.input(g.data(x.Type, shape, 0.5))
		}
	}
	first := slices.Clone(states)
	if reach := usually(g, 1.0, 2); first[0] != nil {
		first[0] = g.op("Clip", first[0], g.scalar(x.Type, -reach), g.scalar(x.Type, reach))
	}
	out := g.ops(name, 1+len(states), x, weights(x.Shape[2], 0.5*spreadFor(x.Shape[2])), weights(hidden, 0.6/float64(hidden)),
		when(!g.oneIn(3), g.constant(g.data(x.Type, tensor.Shape{ways, 2 * rows}, 0.25))), g.sequenceLengths(x), first,
		attr("hidden_size", hidden), attr("direction", direction), when(name == "GRU", g.maybe("linear_before_reset", 1)),
		g.inFixedPoint(x.real))
	if g.keepAll(states, out[1:]); g.oneIn(3) {
		return g.roughly(out[0])
	}
	return g.offerAll(out)
}

// inFixedPoint is the rule of an integer recurrent layer. It follows the worst error of each format that the manual
// states through the gates, whose slopes are at most 1 for tanh and a quarter for sigmoid.
func (g *generator) inFixedPoint(x *quantized) rule {
	// The hidden state is within 2, and so has at least 14 fractional bits.
	const table, lastBit, mostHidden, sumBit = 1.5e-4, 0x1p-14, 2, 0x1p-12
	t, zero := x.steps.Type, x.zero.Float(0)
	mostInput := x.scale.Float(0) * max(float64(t.Max())-zero, zero-float64(t.Min()))
	return func(n *onnx.Node, in []*value) ([]*value, error) {
		out, err := g.evaluate(n, in)
		if err != nil {
			return nil, err
		}
		// Compare allows twice a bound, but here only one side errs.
		operand := func(i int) (most, off float64) {
			if i >= len(in) || in[i] == nil {
				return 0, 0
			}
			return largest(in[i].Tensor), 2 * slices.Max(append([]float64{0}, in[i].bounds...))
		}
		bias, _ := operand(3)
		_, hidden := operand(5)
		mostCell, cell := operand(6)
		feedback := greatestRowSum(in[2])
		// Each product is an int16 with the finest scale, from 2^-12 on, at which it cannot saturate.
		rounding := max(sumBit/2, (greatestRowSum(in[1])*mostInput+2*bias)/math.MaxInt16) +
			max(sumBit/2, (feedback*mostHidden+bias)/math.MaxInt16) + lastBit
		hidden, cell = hidden+lastBit, cell+lastBit
		for range in[0].Shape[0] {
			sum := rounding + feedback*hidden
			gate, candidate := sum/4+table, sum+table+lastBit
			switch n.OpType {
			case "RNN":
				hidden = max(hidden, candidate)
			case "GRU":
				candidate += (feedback*mostHidden+bias)*gate + sumBit/2
				hidden = max(hidden, candidate) + (1+mostHidden)*gate + lastBit
			default:
				cell, mostCell = cell+(mostCell+1)*gate+candidate, mostCell+1
				hidden = gate + cell + sumBit + table + lastBit
			}
		}
		for i, v := range out {
			v.coarse, v.bounds = true, slices.Repeat([]float64{[]float64{hidden, hidden, cell}[i] / 2}, v.Size())
			if !v.isSharp() {
				return nil, errUnsuitable
			}
		}
		return out, nil
	}
}

// greatestRowSum adds up magnitudes along the last axis.
func greatestRowSum(w *value) (greatest float64) {
	for row := range slices.Chunk(w.Floats(), w.Shape[w.rank()-1]) {
		sum := 0.0
		for _, weight := range row {
			sum += math.Abs(weight)
		}
		greatest = max(greatest, sum)
	}
	return greatest
}
