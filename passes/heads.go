package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
)

// joinHeads makes one layer of the MHSA layers that attend to the same tensors, so that an accelerator can run their
// heads at once. Models spell each head's output projection apart.
func joinHeads(_ *context, g *layers.Graph) (*layers.Graph, error) {
	type key struct {
		q, k, v *layers.Value
		size    int
	}
	keyOf := func(l *layers.Layer) (key, bool) {
		_, ok := l.Op.(layers.MHSA)
		if !ok || slices.ContainsFunc(l.Inputs[3:], func(v *layers.Value) bool { return !v.IsConstant() }) {
			return key{}, false
		}
		return key{l.Inputs[0], l.Inputs[1], l.Inputs[2], l.Inputs[3].Shape[2]}, true
	}
	siblings, joinable := map[key][]*layers.Layer{}, false
	for _, l := range g.Layers {
		if k, ok := keyOf(l); ok {
			siblings[k] = append(siblings[k], l)
			joinable = joinable || len(siblings[k]) > 1
		}
	}
	if !joinable {
		return g, nil
	}
	parts := map[*layers.Layer]*layers.Value{}
	return layers.Rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		if k, ok := keyOf(old); ok && len(siblings[k]) > 1 && parts[old] == nil {
			y, first := joinedHeads(b, siblings[k], in[:3]), 0
			for _, l := range siblings[k] {
				parts[l] = b.Slice(y, 0, first, l.Outputs[0].Shape[0], 1)
				first += l.Outputs[0].Shape[0]
			}
		}
		return one(parts[old])
	})
}

func joinedHeads(b *layers.Builder, siblings []*layers.Layer, activations []*layers.Value) *layers.Value {
	var op layers.MHSA
	for _, l := range siblings {
		op.Heads = append(op.Heads, l.Op.(layers.MHSA).Heads...)
		b.Absorb(l)
	}
	in := slices.Clone(activations)
	for i := len(in); i < len(siblings[0].Inputs); i++ {
		var constants []*layers.Value
		for _, l := range siblings {
			constants = append(constants, layers.NewLiteral(b.Data(l.Inputs[i])))
		}
		in = append(in, b.Concat(0, constants...))
	}
	return b.One(op, in...)
}
