package parser

import (
	"maps"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// findBounds refuses a name given to --dim that the model does not have, which is most likely a misspelling. One that
// is no symbolic dimension may name a computed tensor, whose greatest value it then gives.
func (s *scope) findBounds() {
	g := s.file.Graph
	dims := map[string]bool{}
	for _, v := range slices.Concat(g.Inputs, g.Outputs, g.ValueInfo) {
		for axis := 0; v.Type != nil && axis < len(v.Type.Dims); axis++ {
			if v.Type.Dims[axis].Value < 0 {
				dims[dimName(v, axis)] = true
			}
		}
	}
	s.bounds = map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(s.Dims)) {
		switch {
		case dims[name]:
		case s.isComputed(name):
			s.bounds[name] = s.Dims[name]
		default:
			s.Failf("the model has no symbolic dimension %q for --dim; it has %q", name, slices.Sorted(maps.Keys(dims)))
		}
	}
}

// isComputed reports whether a node of the main graph gives a tensor.
func (p *parser) isComputed(name string) bool {
	return slices.ContainsFunc(p.file.Graph.Nodes, func(n *onnx.Node) bool { return slices.Contains(n.Outputs, name) })
}

// withinBound makes a run fail if a node's result exceeds the bound that the user has given it.
func (n *node) withinBound(name string, result *value) *value {
	bound, given := n.bounds[name]
	if !given || n.outer != nil || n.caller != nil {
		return result
	}
	if result.Sequence || len(result.tensors) != 1 || result.tensors[0].Shape.Size() > mostFollowed ||
		result.tensors[0].IsDynamic() || result.element == tensor.Bool {
		n.Failf("--dim can bound only a number or a short list of them, which its output %q is not", name)
	}
	v := result.tensors[0]
	most := layers.Like(v, float64(bound))
	exceeded := n.Cast(n.Apply(layers.Less, most, v), tensor.Int32)
	none := n.Apply(layers.Equal, n.Reshape(n.Reduce(layers.Add, exceeded, tensor.RowMajor(v.Rank())...)),
		layers.Like(exceeded, 0))
	checked := n.One(layers.Require{Room: true}, none, integer(bound))
	v = n.Apply(layers.Min, v, n.Cast(checked, v.Type))
	n.bounded[checked] = true
	return tensorValue(v)
}
