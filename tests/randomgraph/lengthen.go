package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// This file gives run-time lengths to a finished graph. Operands are padded and then cut back by the data, so every
// result stays what it was with fixed shapes, whichever operator reads them.

// lengthen gives lengths to the operands of most nodes, wherever Smelt does not refuse them.
func (g *generator) lengthen() {
	const tries = 3
	for _, n := range slices.Clone(g.nodes) {
		if g.oneIn(4) {
			continue
		}
		for range tries {
			if g.attempt(func() { g.lengthenOperands(n) }) && !g.oneIn(4) {
				break
			}
		}
	}
}

// lengthenOperands chooses an axis of an operand, and some others that are as long.
func (g *generator) lengthenOperands(old *onnx.Node) {
	g.since(9)
	at := slices.IndexFunc(g.nodes, func(n *onnx.Node) bool { return slices.Equal(n.Outputs, old.Outputs) })
	n, rest := *g.nodes[at], g.nodes[at+1:]
	g.nodes, n.Inputs = slices.Clone(g.nodes[:at]), slices.Clone(n.Inputs)
	require(len(n.Inputs) > 0)
	first := pick(g, 0, g.IntN(len(n.Inputs)))
	chosen := g.values[n.Inputs[first]]
	require(chosen != nil && chosen.rank() > 0 && chosen.Size() > 0)
	chosenAxis := g.IntN(chosen.rank())
	extent, joins := chosen.Shape[chosenAxis], pick(g, 0, 0.5, 1, 1)
	cut := g.cutter(extent)
	for i, name := range n.Inputs {
		x := g.values[name]
		for axis := 0; x != nil && isPlain(x.Type) && axis < x.rank(); axis++ {
			if x.Shape[axis] != extent || (i != first || axis != chosenAxis) && g.Float64() >= joins {
				continue
			}
			if x = cut(x, axis); g.oneIn(4) {
				cut = g.cutter(extent)
			}
			n.Inputs[i] = x.name
		}
	}
	g.nodes = slices.Concat(g.nodes, []*onnx.Node{&n}, rest)
	require(g.takesItsLengths())
	disputed(g.values[n.Outputs[0]], n.OpType == "Attention", "infers an extent of 0 for an Attention on open shapes")
}

// cutter returns what pads an axis of some extent, and cuts it back by a length that the data gives.
func (g *generator) cutter(extent int) func(x *value, axis int) *value {
	spare := pick(g, 1, 2, extent, g.between(1, 9))
	padded := func(x *value, axis int) *value {
		padding := g.data(x.Type, x.Shape.With(axis, spare), 1)
		if x.Type.IsFloat() && g.oneIn(2) {
			padding = filled(x.Type, padding.Shape, math.NaN)
		}
		return g.op("Concat", x, g.input(padding), attr("axis", axis))
	}
	if g.Opset < 10 || g.oneIn(2) {
		keep := tensor.New(tensor.Bool, tensor.Shape{extent + spare})
		for i := range extent {
			keep.SetInt(i, 1)
		}
		mask := g.input(keep)
		return func(x *value, axis int) *value { return g.op("Compress", padded(x, axis), mask, attr("axis", axis)) }
	}
	// A slice is a view, so the padding lies where a kernel would find it. An input of integers would count as a shape.
	end := g.cast(g.input(tensor.FromInts(tensor.Float32, tensor.Shape{1}, extent)), tensor.Int64)
	return func(x *value, axis int) *value { return g.op("Slice", padded(x, axis), g.ints(0), end, g.ints(axis)) }
}

// takesItsLengths is false if Smelt refuses the graph, or meets a limit that its manual states: a run-time length of 1
// is neither stretched nor squeezed, and a state has a fixed shape.
func (g *generator) takesItsLengths() bool {
	file, inputs := g.Model()
	parsed, err := parser.Parse(file, parser.Options{AllTensors: true})
	if err != nil {
		return false
	}
	for _, next := range g.States() {
		if parsed.Tensors[next].IsDynamic() {
			return false
		}
	}
	hasOne := false
	for name, v := range parsed.Tensors {
		if known := g.values[name]; known != nil && known.rank() == v.Rank() {
			for axis, length := range v.Lengths {
				hasOne = hasOne || length != nil && known.Shape[axis] == 1
			}
		}
		if v.Shape.Size() > 8*g.most.elements {
			return false
		}
	}
	if !hasOne {
		return true
	}
	_, err = parsed.Graph.Evaluate(inputs...)
	return err == nil
}

// OperatorsWithLengths lists the type of each node of the main graph that reads a tensor with a run-time length.
func (g *Graph) OperatorsWithLengths() (types []string, err error) {
	file, _ := g.Model()
	parsed, err := parser.Parse(file, parser.Options{AllTensors: true, States: g.States(), Dims: g.Dims(0)})
	if err != nil {
		return nil, err
	}
	isDynamic := func(name string) bool { return parsed.Tensors[name] != nil && parsed.Tensors[name].IsDynamic() }
	for _, n := range g.nodes {
		if n.Domain != local && slices.ContainsFunc(reads(n), isDynamic) {
			types = append(types, n.OpType)
		}
	}
	return types, nil
}
