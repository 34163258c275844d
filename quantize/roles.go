package quantize

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
)

// role says how a step can work on integers.
type role int

const (
	// floating has no integer form.
	floating role = iota
	// multiplying sums products. These steps are why a model is quantised; the others follow them.
	multiplying
	// moving selects or rearranges elements, so its results share the grid of its operands.
	moving
	// mapping is an element-wise function of one tensor. Any run of such steps becomes one table.
	mapping
	// combining computes new values, on a grid of their own.
	combining
	// embedding looks up rows of weights.
	embedding
)

// findRoles gives each node the role of the layers that the parser made of it, so a new operator needs no entry here.
func (g *graph) findRoles() {
	g.roles, g.macs = map[*onnx.Node]role{}, map[*onnx.Node]float64{}
	seen := map[*layers.Layer]bool{}
	for _, n := range g.nodes {
		var own []*layers.Layer
		for _, name := range n.Outputs {
			if g.varies(name) {
				own = append(own, unseenLayers(g.tensors[name], seen)...)
			}
		}
		for _, name := range n.Outputs { // what only other results need is no later node's either
			unseenLayers(g.tensors[name], seen)
		}
		if g.operator(n) != "" && n.Subgraphs() == nil {
			g.roles[n] = roleOf(own)
		}
		for _, l := range own {
			g.macs[n] += macsOf(l)
		}
	}
}

// unseenLayers marks the layers on which a value depends, and returns the new ones that work on varying floats.
func unseenLayers(last *layers.Value, seen map[*layers.Layer]bool) (found []*layers.Layer) {
	varies := func(v *layers.Value) bool { return v.Type.IsFloat() && !v.IsConstant() }
	for waiting := []*layers.Value{last}; len(waiting) > 0; {
		v := waiting[len(waiting)-1]
		if waiting = waiting[:len(waiting)-1]; v == nil || v.Producer == nil || v.IsConstant() || seen[v.Producer] {
			continue
		}
		l := v.Producer
		if seen[l], waiting = true, append(waiting, l.Inputs...); varies(v) || slices.ContainsFunc(l.Inputs, varies) {
			found = append(found, l)
		}
	}
	return found
}

func roleOf(own []*layers.Layer) role {
	count := map[layers.Role]int{}
	var steps []layers.ScalarOp
	for _, l := range own {
		count[l.Role()]++
		if op, ok := l.Op.(layers.Elementwise); ok {
			for _, step := range op.Program {
				if len(step.Args) > 0 {
					steps = append(steps, step.Op)
				}
			}
		}
	}
	only := func(ops ...layers.ScalarOp) bool {
		return !slices.ContainsFunc(steps, func(op layers.ScalarOp) bool { return !slices.Contains(ops, op) })
	}
	switch {
	case count[layers.Multiplying] > 0:
		return multiplying
	case count[layers.NoRole] > 0 || slices.Contains(steps, layers.Cast):
		return floating
	case count[layers.Combining] == 1 && only(layers.Div): // a sum may become a mean
		return combining
	case count[layers.Combining] > 0:
		return floating
	case len(steps) == 0:
		return moving
	case only(layers.Add, layers.Sub, layers.Mul, layers.Div) && slices.ContainsFunc(own, readsConstantArray):
		return combining // such as a scale and a shift for each channel
	case len(steps) == 1 && !steps[0].SuitsTables():
		return floating
	}
	return mapping
}

func readsConstantArray(l *layers.Layer) bool {
	return slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool { return v.IsConstant() && v.Shape.Size() > 1 })
}
