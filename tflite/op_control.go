package tflite

import (
	"slices"

	"github.com/smelt/smelt/onnx"
)

func init() {
	register(map[string]func(*call){
		"IF": lowerIf, "WHILE": lowerWhile,
		"STABLEHLO_COMPOSITE": func(c *call) {
			const decomposition field = 1
			c.giveAll(c.inline(c.subgraphAt(decomposition), c.valuesFrom(0)))
		},
	})
}

func (c *call) subgraphAt(f field) *subgraph { return at(c.subgraphs, c.options.int(f), "subgraph") }

func (c *call) valuesFrom(first int) (values []*value) {
	for i := first; i < len(c.inputs); i++ {
		values = append(values, c.plain(c.in(i)))
	}
	return values
}

func (c *call) giveAll(values []*value) {
	if len(values) != len(c.outputs) {
		damaged("it has %d outputs, but its subgraph gives %d", len(c.outputs), len(values))
	}
	for i, v := range values {
		c.frame[c.outputs[i]] = c.received(v, c.outputs[i])
	}
}

// nested begins a subgraph.
func (s *scope) nested() *scope {
	return &scope{lowering: s.lowering, graph: &onnx.Graph{Name: s.fresh(s.label + "/body")}, bindings: bindings{outer: s}}
}

func (s *scope) input(label string) string {
	name := s.fresh(label)
	s.graph.Inputs = append(s.graph.Inputs, onnx.ValueInfo{Name: name})
	return name
}

// yield adds outputs to a subgraph.
func (s *scope) yield(names ...string) {
	for _, name := range names {
		s.graph.Outputs = append(s.graph.Outputs, onnx.ValueInfo{Name: s.op("Identity", name)})
	}
}

func lowerIf(c *call) {
	const thenSubgraph, elseSubgraph field = 0, 1
	condition, inputs := c.storedIn(0), c.valuesFrom(1)
	arms := []*scope{c.nested(), c.nested()}
	for i, f := range []field{thenSubgraph, elseSubgraph} {
		results := arms[i].inline(c.subgraphAt(f), inputs)
		if len(results) != len(c.outputs) {
			damaged("it has %d outputs, but a branch gives %d", len(c.outputs), len(results))
		}
		for _, v := range results {
			arms[i].yield(arms[i].stored(arms[i].plain(v)))
		}
	}
	changed := slices.Concat(arms[0].touched,
		slices.DeleteFunc(slices.Clone(arms[1].touched), func(v *variable) bool { return arms[0].current[v] != "" }))
	if len(c.outputs)+len(changed) == 0 {
		return
	}
	for _, v := range changed {
		c.latest(v)
		arms[0].yield(arms[0].latest(v))
		arms[1].yield(arms[1].latest(v))
	}
	results := c.node("If", attrs{"then_branch": arms[0].graph, "else_branch": arms[1].graph},
		len(c.outputs)+len(changed), condition).Outputs
	for i := range c.outputs {
		c.give(i, results[i])
	}
	for i, v := range changed {
		c.bind(v, results[len(c.outputs)+i])
	}
}

// lowerWhile tests the condition before the loop, and at the end of its body. What the body only passes on is not
// carried, so weights stay constants.
func lowerWhile(c *call) {
	const conditionSubgraph, bodySubgraph field = 0, 1
	g, values := c.subgraphAt(bodySubgraph), c.valuesFrom(0)
	if len(g.inputs) != len(values) || len(g.outputs) != len(values) {
		damaged("it has %d inputs, but its body has %d, and %d outputs", len(values), len(g.inputs), len(g.outputs))
	}
	goesOn := func(s *scope, values []*value) string {
		results := s.inline(c.subgraphAt(conditionSubgraph), values)
		if len(results) != 1 {
			damaged("its condition has %d outputs", len(results))
		}
		return s.reshape(s.stored(results[0]))
	}
	operands := []string{"", goesOn(c.scope, values)}

	body, inner := c.nested(), slices.Clone(values)
	body.isLoop = true
	body.input(c.label + "/iteration")
	body.input(c.label + "/condition")
	var carried []int
	for i, v := range values {
		if v.resource == nil && g.inputs[i] != g.outputs[i] {
			carried, operands = append(carried, i), append(operands, c.stored(v))
			inner[i] = v.named(body.input(v.label))
		}
	}
	next := body.inline(g, inner)
	body.yield(goesOn(body, next))
	for _, i := range carried {
		body.yield(body.stored(body.plain(next[i])))
	}
	for _, v := range body.touched {
		body.yield(body.latest(v))
		operands = append(operands, c.latest(v))
	}

	results := c.node("Loop", attrs{"body": body.graph}, len(operands)-2, operands...).Outputs
	for k, i := range carried {
		values[i] = values[i].named(results[k])
	}
	for k, v := range body.touched {
		c.bind(v, results[len(carried)+k])
	}
	c.giveAll(values)
}
