package passes

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
)

// All folded constants together may take a fixed allowance, and so much for each byte of the literals that they read.
const foldedBytes, foldedBytesPerByte = 1 << 30, 128

// fold replaces what depends on constants alone by literals. A Broadcast stays a view, and so do views of it.
func fold(_ *context, g *layers.Graph) (*layers.Graph, error) {
	if err := checkFoldedBytes(g); err != nil {
		return nil, err
	}
	return layers.Rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		_, isView := old.Op.(layers.View)
		_, isBroadcast := old.Op.(layers.Broadcast)
		if !old.Outputs[0].IsConstant() || isBroadcast || isView && !in[0].IsLiteral() {
			return nil
		}
		literals := make([]*layers.Value, len(old.Outputs))
		for i, v := range old.Outputs {
			literals[i] = layers.NewLiteral(b.Data(v))
		}
		return literals
	})
}

// checkFoldedBytes refuses constants that are too many, before any is computed.
func checkFoldedBytes(g *layers.Graph) error {
	bytes := func(v *layers.Value) int { return v.Type.Bytes(v.Shape.Size()) }
	limit, total, counted := foldedBytes, 0, map[*layers.Value]bool{}
	var largest *layers.Value
	g.Walk(func(l *layers.Layer) {
		if !l.Outputs[0].IsConstant() {
			return
		}
		_, isView := l.Op.(layers.View)
		for _, v := range slices.Concat(l.Inputs, l.Outputs) {
			switch {
			case counted[v]:
			case v.IsLiteral():
				counted[v], limit = true, limit+foldedBytesPerByte*bytes(v)
			case !isView:
				counted[v], total = true, total+bytes(v)
				if largest == nil || bytes(v) > bytes(largest) {
					largest = v
				}
			}
		}
	})
	if total <= limit {
		return nil
	}
	return fmt.Errorf("%s: the constants are too large to compute at compile time: %s and the others take %d bytes, "+
		"and the limit is %d; store them in the model, or make them inputs",
		largest.Producer.Label(), largest.Describe(), total, limit)
}
