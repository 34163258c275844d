package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// lastReaders finds, for each root value, the last layer that reads it or a view of it. Outputs of the graph and
// borrowed values have none.
func lastReaders(g *layers.Graph, borrowed []*layers.Value) map[*layers.Value]*layers.Layer {
	last := map[*layers.Value]*layers.Layer{}
	read := func(l *layers.Layer, values []*layers.Value) {
		for _, v := range values {
			last[v.Root()] = l
			for _, length := range v.Lengths {
				if length != nil {
					last[length.Root()] = nil
				}
			}
		}
	}
	for _, l := range g.Layers {
		read(l, l.Inputs)
	}
	read(nil, g.Outputs)
	read(nil, borrowed)
	return last
}

// overwritable returns an input whose buffer the layer's output may take, or nil. Nothing may read that buffer later,
// and the layer must read it only at the place where it writes.
func overwritable(l *layers.Layer, plan *targets.Plan, lastReader map[*layers.Value]*layers.Layer) *layers.Value {
	y := l.Outputs[0]
	for i, x := range l.Inputs {
		root := x.Root()
		if plan.Updates && (i > 0 || slices.ContainsFunc(l.Inputs[1:],
			func(v *layers.Value) bool { return v.Root() == root })) {
			return nil
		}
		if root.IsLiteral() || lastReader[root] != l || root.Shape.Size() != y.Shape.Size() || !sameStorage(x, y) {
			continue
		}
		if !slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool {
			return v.Root() == root && (v.Place.Offset != 0 || !v.Place.SameSteps(y.Place))
		}) {
			return x
		}
	}
	return nil
}

// sameStorage reports whether C lets pointers to the two values' elements address the same bytes.
func sameStorage(x, y *layers.Value) bool {
	return x.Type == y.Type || x.Type.Bits() == y.Type.Bits() &&
		(x.Type.Bits() == 8 || x.Type.IsInteger() && y.Type.IsInteger())
}
