package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// qmatmulParams is what qmatmul_pairs.c.tmpl sees. A panel is staged as a QConv's is packed, with rows of Words.
type qmatmulParams struct {
	Lanes, Head, Words int
	// Pitch is the bytes of a staged row of the first operand, and PanelBytes those of the widest panel.
	Pitch, PanelBytes int
	Rows              qaxis
	Loops             []qloop
	Panels            []qpanel
}

func (m machine) parseQMatMul(l *layers.Layer, plan *targets.Plan) error {
	const mostRows, mostVectors, budget = 12, 4, 128 << 10
	op, a, b, y := l.Op.(layers.QMatMul), l.Inputs[0], l.Inputs[1], l.Outputs[0]
	depth := a.Shape[a.Rank()-1]
	if depth == 0 || y.Shape.Size() == 0 || slices.ContainsFunc(l.Inputs, (*layers.Value).IsDynamic) {
		return errors.New("an operand is empty, or has a length that depends on the data")
	}
	steps := qdivideUp(depth, 2)
	p := qmatmulParams{Lanes: m.Lanes, Head: 2 * m.Lanes, Words: (2 + steps) * m.Lanes, Pitch: 4 * steps}
	p.Loops = []qloop{{"k", steps, 4, m.Lanes}}
	band := max(budget/p.Pitch, mostRows)
	panelBytes := func(columns int) int { return 4 * p.Words * min(mostVectors, qdivideUp(columns, m.Lanes)) }
	plan.In[1] = targets.Layout{Order: tensor.RowMajor(b.Rank()), Need: targets.Innermost}
	plan.Splits[y.Rank()-1].Granule = m.Lanes
	plan.Scratch = func(box tensor.Shape) int {
		return panelBytes(box[len(box)-1]) + min(band, box[len(box)-2])*p.Pitch + 2*4*m.Lanes
	}
	plan.Params = func(call *targets.Call) any {
		p, columns := p, call.Y().Extent(-1).High()
		p.Rows, p.PanelBytes = qaxis{Out: call.Y().Extent(-2), YStride: call.Y().Stride(-2)}, panelBytes(columns)
		tile := m.fastestTile(qwork{
			qshape: qshape{p.Rows.Out.High(), 1, qdivideUp(columns, m.Lanes)}, steps: steps,
			loads: func(t qshape) float64 { return float64(t.rows + t.vectors) },
			spare: func(t qshape) int { return t.vectors + 2 },
		}, qshape{p.Rows.largestTile(mostRows), 1, mostVectors}, func(qshape) bool { return true })
		if p.Rows.Tile, p.Rows.Band = tile.rows, p.Rows.Out.High(); p.Rows.Band > band {
			p.Rows.cutBands(band)
		}
		p.Panels = qtiler{
			qgrid: qgrid{Rows: p.Rows, Columns: qaxis{Out: symbolic.Const(1), Tile: 1}, fold: 1},
			lanes: m.Lanes, channels: columns, together: storedTogether(op.Requant),
			input:   func(row, _, _ int) int { return row * p.Pitch },
			weights: func(_, vector int) int { return vector*p.Words + p.Head },
		}.panels(tile.vectors)
		return p
	}
	return checkRequant(op.Requant)
}
