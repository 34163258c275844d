package randomgraph

import (
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
)

// This file carries a graph through several runs. Each has values of its own, whose bounds follow the states.

// pastDim names the length of the caches.
const pastDim = "past"

// state is an input, and the output that replaces it.
type state struct {
	old, next string
	// grows is the axis along which a cache grows, or fixedSize.
	grows int
}

const fixedSize = -1

// keep makes an input a state.
func (g *generator) keep(old, next *value, grows int) {
	require(g.depth == 0 && next.Type == old.Type)
	isTaken := slices.ContainsFunc(g.states, func(s state) bool { return s.next == next.name })
	if isTaken || !g.isResult(next) {
		next = g.op("Identity", next)
	}
	g.states = append(g.states, state{old.name, next.name, grows})
}

func (g *Graph) isResult(v *value) bool {
	return slices.ContainsFunc(g.nodes, func(n *onnx.Node) bool { return slices.Contains(n.Outputs, v.name) })
}

// runLater evaluates the runs after the first, and draws the inputs of each until its results are well defined.
func (g *generator) runLater() {
	require(len(g.States()) > 0)
	for last := g.values; len(g.later)+1 < g.options.Runs; last = g.later[len(g.later)-1] {
		runs := len(g.later)
		for tries := 8; len(g.later) == runs; tries-- {
			require(tries > 0)
			g.attempt(func() { g.later = append(g.later, g.runAfter(last)) })
		}
	}
}

func (g *generator) runAfter(last map[string]*value) map[string]*value {
	values, states := maps.Clone(g.values), g.States()
	for _, name := range sources(g.nodes, g.outputs) {
		v := *values[name]
		if next := last[states[name]]; next != nil {
			v.Tensor, v.bounds, v.history = next.Tensor, next.bounds, next.history
		} else if redraw := g.redraws[v.Tensor]; redraw != nil && !v.constant {
			v.Tensor = redraw()
		}
		values[name] = &v
	}
	for _, n := range g.nodes {
		out, err := g.run(n, values)
		check(err)
		for _, v := range out {
			first := g.values[v.name]
			v.dispute = first.dispute
			require(v.isModest() || !first.isModest())
		}
	}
	return values
}

// Runs returns each run as a graph of its own, in which the states are ordinary inputs and outputs.
func (g *Graph) Runs() (runs []*Graph) {
	for _, values := range slices.Concat([]map[string]*value{g.values}, g.later) {
		run := *g
		run.values, run.states, run.later = values, nil, nil
		runs = append(runs, &run)
	}
	return runs
}

// States names, for each input that is kept between runs, the output that replaces it.
func (g *Graph) States() map[string]string {
	states, inputs := map[string]string{}, sources(g.nodes, g.outputs)
	for _, s := range g.states {
		if slices.Contains(inputs, s.old) && slices.Contains(g.outputs, s.next) {
			states[s.old] = s.next
		}
	}
	return states
}

// Dims gives the caches room for all runs, and some spare positions.
func (g *Graph) Dims(spare int) map[string]int {
	states := g.States()
	for _, s := range g.states {
		if s.grows != fixedSize && states[s.old] != "" {
			return map[string]int{pastDim: g.later[len(g.later)-1][s.next].Shape[s.grows] + spare}
		}
	}
	return nil
}

// declaredInput gives a cache its symbolic length.
func (g *Graph) declaredInput(v *value) onnx.ValueInfo {
	info := v.declared()
	for _, s := range g.states {
		if s.old == v.name && s.grows != fixedSize {
			info.Type.Dims[s.grows] = onnx.Dim{Value: -1, Param: pastDim}
		}
	}
	return info
}

// keepsItsCaches is false if the graph reads a cache that it does not replace.
func (g *Graph) keepsItsCaches() bool {
	inputs := sources(g.nodes, g.outputs)
	return !slices.ContainsFunc(g.states, func(s state) bool {
		return s.grows != fixedSize && slices.Contains(inputs, s.old) != slices.Contains(g.outputs, s.next)
	})
}
