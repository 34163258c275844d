package randomgraph

import (
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

var control = []recipe{branching, looping, scanning}

// inner are the recipes of a subgraph. They do not depend on the data, which changes from one iteration to the next.
var inner []recipe

func init() {
	inner = []recipe{
		activation, binary, binary, transposition, slicing, concatenation, gathering, matMul, softmax, convolution,
		expansion, branching, looping,
	}
}

// subgraph returns the graph that build adds, with the given inputs.
func (g *generator) subgraph(inputs []*value, build func() []*value) *onnx.Graph {
	require(g.Opset >= 11 && g.depth < 2)
	nodes, pool, results := g.nodes, g.pool, g.results
	g.nodes, g.depth = nil, g.depth+1
	body := &onnx.Graph{Name: g.name()}
	for _, v := range inputs {
		body.Inputs = append(body.Inputs, v.declared())
	}
	for _, v := range build() {
		// An output must be a node's own, and no other output's.
		body.Outputs = append(body.Outputs, g.op("Identity", v).declared())
	}
	body.Nodes = needed(g.nodes, namesOf(body.Outputs))
	g.nodes, g.pool, g.results, g.depth = nodes, pool, results, g.depth-1
	return body
}

// wander follows a few recipes from x.
func (g *generator) wander(x *value) *value {
	g.pool = append(g.pool, x)
	g.grow(inner, g.between(0, 2))
	return g.pool[len(g.pool)-1]
}

// shapedLike brings a value to the type and shape of another.
func (g *generator) shapedLike(x, like *value) *value {
	if x.Type != like.Type {
		x = g.cast(x, like.Type)
	}
	switch {
	case x.Shape.Equal(like.Shape):
		return x
	case x.Size() != like.Size():
		x = g.op("Gather", g.reshape(x, -1), g.constant(g.uniform(tensor.Int32, like.Shape, 0, x.Size()-1)))
	}
	return g.reshape(x, like.Shape...)
}

// verdict is one bool: given, or decided by the data of x.
func (g *generator) verdict(x *value) *value {
	if g.oneIn(2) {
		return g.given(g.data(tensor.Bool, nil, 1))
	}
	element := g.op("Gather", g.reshape(x, -1), g.scalar(tensor.Int64, float64(g.IntN(x.Size()))))
	return g.op("Greater", element, g.scalar(x.Type, pick(g, 0.125, -0.625)))
}

func branching(g *generator) *value {
	x := g.take(signed, anyRank)
	var first []*value
	then := g.subgraph(nil, func() []*value {
		first = []*value{g.wander(x), pick(g, x, g.wander(x))}[:g.between(1, 2)]
		return first
	})
	other := g.subgraph(nil, func() []*value {
		var results []*value
		for _, like := range first {
			results = append(results, g.shapedLike(g.wander(x), like))
		}
		return results
	})
	return g.offerAll(g.ops("If", len(first), g.verdict(x), attr("then_branch", then), attr("else_branch", other)))
}

// offerAll offers all values but the first, which it returns.
func (g *generator) offerAll(values []*value) *value {
	for _, v := range values[1:] {
		g.offer(v)
	}
	return values[0]
}

// formal is an input of a subgraph, with the data of the first iteration.
func (g *generator) formal(actual *value) *value {
	v := &value{name: g.name(), Tensor: actual.Tensor, bounds: actual.bounds, history: actual.history}
	g.values[v.name] = v
	return v
}

func looping(g *generator) *value {
	x := g.take(signed, anyRank)
	require(x.Size() <= 500)
	initial := []*value{x, g.operand(x.Type, x.Shape)}[:g.between(1, 2)]
	inputs := []*value{g.formal(g.scalar(tensor.Int64, 0)), g.formal(g.scalar(tensor.Bool, 1))}
	for _, v := range initial {
		inputs = append(inputs, g.formal(v))
	}
	stacks, stops := g.oneIn(2), g.oneIn(3)
	body := g.subgraph(inputs, func() []*value {
		carried := inputs[2:]
		y := g.wander(pick(g, carried[0], g.op("Add", carried[0], g.cast(inputs[0], x.Type))))
		results := []*value{inputs[1], g.shapedLike(y, x), carried[0]}[:1+len(carried)]
		if len(carried) > 1 { // each is made from the other, so neither may be overwritten too soon
			results[1] = pick(g, carried[1], g.op("Sub", results[1], carried[1]))
		}
		if stops {
			results[0] = g.verdict(results[1])
		}
		if stacks {
			require(y.rank() < 5)
			results = append(results, y)
		}
		return results
	})
	trips := g.scalar(tensor.Int64, float64(g.between(1, 4)))
	if !stacks {
		trips = g.given(g.uniform(tensor.Int64, nil, 0, 4))
	}
	out := g.ops("Loop", len(body.Outputs)-1, trips, g.scalar(tensor.Bool, 1), initial, attr("body", body))
	if stacks && stops {
		out[len(out)-1].dynamic = true
	}
	return g.offerAll(out)
}

func scanning(g *generator) *value {
	x := g.take(signed, ranks{2, 4})
	require(x.Shape[0] <= 6)
	initial := g.operand(x.Type, x.Shape[1:])
	state, row := g.formal(initial), g.formal(x.row(0))
	body := g.subgraph([]*value{state, row}, func() []*value {
		y := g.wander(g.op(pick(g, "Add", "Sub"), state, row))
		require(y.rank() < 5)
		return []*value{g.shapedLike(y, state), pick(g, y, state)}
	})
	return g.offerAll(g.ops("Scan", 2, initial, x, attr("body", body), attr("num_scan_inputs", 1),
		attr("scan_input_directions", []int{g.IntN(2)}), attr("scan_output_directions", []int{g.IntN(2)})))
}

// run evaluates a node on the values that have its names, and adds its results to them.
func (g *Graph) run(n *onnx.Node, values map[string]*value) (out []*value, err error) {
	in := make([]*value, len(n.Inputs))
	for i, name := range n.Inputs {
		in[i] = values[name]
	}
	switch own := g.rules[n.Outputs[0]]; {
	case own != nil:
		out, err = own(n, in)
	case n.OpType == "If":
		out, err = g.runGraph(n.Attributes[1-in[0].Int(0)].Graph, values, nil)
	case n.OpType == "Loop" || n.OpType == "Scan":
		out, err = g.runLoop(n, values, in)
	default:
		out, err = g.apply(n, in)
	}
	for i, v := range out {
		out[i] = &value{name: n.Outputs[i], Tensor: v.Tensor, bounds: v.bounds, history: v.history}
		values[n.Outputs[i]] = out[i]
	}
	return out, err
}

func (g *Graph) runGraph(body *onnx.Graph, outer map[string]*value, in []*value) (out []*value, err error) {
	values := maps.Clone(outer)
	for i, v := range in {
		values[body.Inputs[i].Name] = v
	}
	for _, n := range body.Nodes {
		if _, err := g.run(n, values); err != nil {
			return nil, err
		}
	}
	for _, output := range body.Outputs {
		if out = append(out, values[output.Name]); !values[output.Name].isTame() {
			return nil, errUnsuitable
		}
	}
	return out, nil
}

// runLoop evaluates a Loop or a Scan as looping and scanning make them, with at most one stacked output.
func (g *Graph) runLoop(n *onnx.Node, values map[string]*value, in []*value) ([]*value, error) {
	isScan, body := n.OpType == "Scan", n.Attributes[0].Graph
	carried := in[:1]
	var count int
	if isScan {
		count = in[1].Shape[0]
	} else {
		carried, count = in[2:], int(in[0].Int(0))
	}
	var rows []*value
	for i := range count {
		var operands []*value
		if !isScan {
			operands = append([]*value{{Tensor: tensor.FromInts(tensor.Int64, nil, i)}, in[1]}, carried...)
		} else if n.Attributes[2].Ints[0] == 0 {
			operands = []*value{carried[0], in[1].row(i)}
		} else {
			operands = []*value{carried[0], in[1].row(count - 1 - i)}
		}
		out, err := g.runGraph(body, values, operands)
		if err != nil {
			return nil, err
		}
		proceeds := isScan || out[0].Int(0) != 0
		out = out[len(out)-len(n.Outputs):]
		if carried, rows = out[:len(carried)], append(rows, out[len(carried):]...); !proceeds {
			break
		}
	}
	if isScan && n.Attributes[3].Ints[0] == 1 {
		slices.Reverse(rows)
	}
	if carried = slices.Clone(carried); len(rows) > 0 {
		carried = append(carried, stack(rows))
	}
	return carried, nil
}

func (v *value) row(i int) *value {
	view := tensor.Contiguous(v.Shape[1:])
	view.Offset = i * view.Shape.Size()
	row := &value{Tensor: v.Select(view), history: v.history}
	if v.bounds != nil {
		row.bounds = v.bounds[view.Offset:][:row.Size()]
	}
	return row
}

func stack(rows []*value) *value {
	v := &value{Tensor: tensor.New(rows[0].Type, slices.Concat([]int{len(rows)}, rows[0].Shape))}
	for i, row := range rows {
		v.history = v.with(row.history)
		for k := range row.Size() {
			v.Set(i*row.Size()+k, row.At(k))
			v.widen(i*row.Size()+k, row.bound(k))
		}
	}
	return v
}
