package passes

import (
	"bytes"
	"slices"

	"github.com/smelt/smelt/layers"
)

// tieTables returns the rule that looks a quantised table up in the weights of one of a graph's packed products, if
// those are the same numbers. Exporters spell that with a Transpose, a Reshape or a second copy.
func tieTables(g *layers.Graph) layers.Rule {
	var products []*layers.Layer
	g.Walk(func(l *layers.Layer) {
		if _, ok := l.Op.(layers.PackedMatMul); ok && !slices.ContainsFunc(l.Inputs[1:4], isVariable) {
			products = append(products, l)
		}
	})
	return func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		gather, ok := old.Op.(layers.Gather)
		if !ok || gather.Axis != 0 || in[1].IsConstant() || !isPacked(in[0]) || integersOf(in[0].Root()) == nil {
			return nil
		}
		for _, l := range products {
			if !l.Inputs[1].Shape.Equal(in[0].Shape) {
				continue
			}
			tied := attempt(old.Outputs[0], func() *layers.Value {
				m, ok := matrixOf(b, b.Transpose(in[0], 1, 0), product{Product: layers.Product{WeightAxis: 1}})
				if !ok {
					return nil
				}
				m.w = layers.NewLiteral(b.Data(m.w))
				if m.makeTernary(b); !m.isThatOf(b, l) {
					return nil
				}
				return b.One(layers.PackedGather{Block: m.block}, m.w, in[1], m.scale, m.zero)
			})
			if tied != nil {
				return tied
			}
		}
		return nil
	}
}

// isThatOf reports whether a PackedMatMul has these weights.
func (m matrix) isThatOf(b *layers.Builder, l *layers.Layer) bool {
	same := func(v, other *layers.Value) bool { return slices.Equal(b.Data(v).Floats(), b.Data(other).Floats()) }
	w := l.Inputs[1]
	return w.Type == m.w.Type && bytes.Equal(b.Data(w).Data, b.Data(m.w).Data) &&
		same(m.scale, l.Inputs[2]) && same(m.zero, l.Inputs[3])
}
