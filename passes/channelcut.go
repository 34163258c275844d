package passes

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// rebuild makes the graph with only the channels that are kept. Shapes change, which layers.Rewrite would refuse.
func (a *channelAnalysis) rebuild(g *layers.Graph) *layers.Graph {
	b, remade := &a.b, map[*layers.Value]*layers.Value{}
	for _, v := range g.Inputs {
		remade[v] = b.Input(v.Name, v.Type, v.Shape)
	}
	lookUp := func(old []*layers.Value) []*layers.Value {
		values := make([]*layers.Value, len(old))
		for i, v := range old {
			values[i] = cmp.Or(remade[v], v)
		}
		return values
	}
	for _, l := range g.Layers {
		b.Nodes = l.Nodes
		in := lookUp(l.Inputs)
		for i, v := range b.Layer(a.cut(l, in), in...) {
			old := l.Outputs[i]
			// --dump must not pass a part off as the model's tensor.
			if v.Name, remade[old] = old.Name, v; old.Name != "" && !v.Shape.Equal(old.Shape) {
				v.Name += ".live_channels"
			}
		}
	}
	return b.Finish(lookUp(g.Outputs)...)
}

// cut returns the op that takes a layer's place, and cuts its constant inputs.
func (a *channelAnalysis) cut(l *layers.Layer, in []*layers.Value) layers.Op {
	y := l.Outputs[0]
	c := a.tracked[y]
	if op := a.nested[l]; op != nil {
		return op
	} else if c == nil {
		return l.Op
	}
	kept := c.keptPositions(y.Shape[c.axis])
	switch l.Op.(type) {
	case layers.QConv, layers.QDense, layers.Conv, layers.MatMul:
		return a.mixers[l].cut(kept, in)
	case layers.Reshape:
		return layers.Reshape{Shape: y.Shape.With(c.axis, len(kept))}
	case layers.QAdd, layers.QMul, layers.Elementwise:
		for i, v := range l.Inputs {
			if v.IsConstant() {
				in[i] = keepAlong(&a.b, in[i], c.axis+v.Rank()-y.Rank(), kept)
			}
		}
	}
	return l.Op
}

// keptPositions lists what stays of the channels' axis. A nil receiver keeps it all.
func (c *channels) keptPositions(extent int) []int {
	return slices.DeleteFunc(tensor.RowMajor(extent), func(position int) bool {
		return c != nil && !c.group.root().kept[c.at(position)]
	})
}

// keepAlong cuts one axis of a constant down to some positions, unless the constant broadcasts along it.
func keepAlong(b *layers.Builder, v *layers.Value, axis int, kept []int) *layers.Value {
	if axis < 0 || v.Shape[axis] <= len(kept) {
		return v
	}
	positions := layers.NewLiteral(tensor.FromInts(tensor.Int32, tensor.Shape{len(kept)}, kept...))
	cut := layers.NewLiteral(b.Data(b.Gather(v, positions, axis)))
	cut.Name = v.Root().Name
	return cut
}

// pick is tensor.Permute for a list that may be nil.
func pick[E any](from []E, positions []int) []E {
	if from == nil {
		return nil
	}
	return tensor.Permute(from, positions)
}

func (m *mixer) cut(rows []int, in []*layers.Value) layers.Op {
	columns := m.in.keptPositions(m.columns)
	if len(rows) == m.rows && len(columns) == m.columns {
		return m.layer.Op
	}
	if m.Quantized && len(columns) < m.columns {
		in[1], in[m.Bias] = m.withoutRemovedColumns()
	}
	in[1] = keepAlong(m.b, keepAlong(m.b, in[1], m.WeightAxis, rows), 1-m.WeightAxis, columns)
	in[m.Bias] = keepAlong(m.b, in[m.Bias], in[m.Bias].Rank()-1, rows)
	filter, products := m.Filter, m.Products
	if m.isDepthwise {
		filter.Groups = len(rows)
	}
	if products.WeightZeros = pick(m.WeightZeros, rows); m.Requant != nil {
		requant := *m.Requant // its shift stays, even if the multiplier that set it goes
		requant.Multipliers, requant.Offsets = pick(requant.Multipliers, rows), pick(requant.Offsets, rows)
		products.Requant = &requant
	}
	switch m.layer.Op.(type) {
	case layers.QConv:
		return layers.QConv{Filter: filter, Products: products}
	case layers.QDense:
		return layers.QDense{Products: products}
	case layers.Conv:
		return layers.Conv{Filter: filter}
	}
	return m.layer.Op
}

// withoutRemovedColumns returns weights and a bias that need no column that goes. Live rows take its constant into
// their bias. Other rows lose all their weights, and get a bias that keeps them within their bounds.
func (m *mixer) withoutRemovedColumns() (weights, bias *layers.Value) {
	old, biases := m.weights(), m.b.Data(m.layer.Inputs[m.Bias]).Ints()
	w := &tensor.Tensor{Type: old.Type, Shape: old.Shape, Data: slices.Clone(old.Data)}
	live, kept := m.out.group.root().live, m.in.group.root().kept
	for row := range m.rows {
		isBlank := !live[row] || m.out.spans[row].isConstant()
		if isBlank {
			biases[row] = min(max(biases[row], int(m.sums[row].least)), int(m.sums[row].most))
		}
		for column := range m.columns {
			if isBlank {
				for tap := range m.taps {
					w.SetInt(m.first(row, column)+tap, int64(m.WeightZeros[row]))
				}
			} else if factor, folds := m.foldedFactor(column); folds && !kept[m.in.at(column)] {
				positive, negative := m.entry(old, row, column)
				biases[row] = int(int32(biases[row] + factor*(positive+negative)))
			}
		}
	}
	weights = layers.NewLiteral(w)
	weights.Name = m.layer.Inputs[1].Root().Name
	return weights, layers.NewLiteral(tensor.FromInts(tensor.Int32, tensor.Shape{m.rows}, biases...))
}
