package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// qmatmulParams is what qmatmul_pairs.c.tmpl sees.
type qmatmulParams struct {
	// The scratch has the widest panel, and then from Staged on a band of the first operand.
	Staged int
	// Each of the Rows of a band is staged From there To there, less its Zero point. It has Depth elements.
	Bands, Rows vec.Nest
	From, To    vec.Pointer
	Zero        vec.Access
	Depth       int
	Panels      []stagedPanel
}

// stagedPanel is staged from the second operand, as a QConv's is packed.
type stagedPanel struct {
	qpanel
	// Each of the Vectors has its Zeros, and its Head.
	Vectors vec.Nest
	Zeros   vec.Access
	Head    vec.Pointer
	// Each of the Steps joins an Even and an Odd row into Pairs. The odd one may not Exist.
	Steps     vec.Nest
	Even, Odd vec.Access
	Exists    vec.Inside
	Pairs     vec.Pointer
}

// qmatmul plans a product of two operands that are both staged as int16.
type qmatmul struct {
	machine
	qtiler
	depth int
}

const mostStagedRows, mostStagedVectors = 12, 4

func (m machine) parseQMatMul(l *layers.Layer, plan *targets.Plan) error {
	p, b, y := gemm.Of(l), l.Inputs[1], l.Outputs[0]
	if p.Depth() == 0 || y.Shape.Size() == 0 || slices.ContainsFunc(l.Inputs, (*layers.Value).IsDynamic) {
		return errors.New("an operand is empty, or has a length that depends on the data")
	}
	q := qmatmul{machine: m, depth: p.Depth()}
	q.layout, q.steps, q.requant = m.qlayout(2, gemm.Multiplier), symbolic.CeilDiv(p.Depth(), 2), p.Requant
	plan.In[1] = targets.Layout{Order: tensor.RowMajor(b.Rank()), Need: targets.Innermost}
	plan.Splits[y.Rank()-1].Granule = m.Lanes
	plan.Scratch = func(box tensor.Shape) int {
		return q.panelBytes(box[len(box)-1]) + min(q.band(), box[len(box)-2])*q.pitch() + 2*4*m.Lanes
	}
	plan.Params = func(call *targets.Call) any { return q.params(call) }
	return checkRequant(p.Requant)
}

// pitch is the bytes of a staged row, and band the most rows that are staged at once.
func (q qmatmul) pitch() int { return 4 * q.steps }
func (q qmatmul) band() int  { return max((128<<10)/q.pitch(), mostStagedRows) }

func (q qmatmul) panelBytes(columns int) int {
	return 4 * q.words() * min(mostStagedVectors, symbolic.CeilDiv(columns, q.Lanes))
}

func (q qmatmul) params(call *targets.Call) qmatmulParams {
	y := call.Y()
	q.qgrid, q.channels = qgrid{unitAxis(), unitAxis(), 1}, y.Extent(-1).High()
	q.rows.Out, q.rows.OutPitch = y.Extent(-2), y.Stride(-2)
	tile := q.fastestTile(qwork{
		qshape: qshape{q.rows.Out.High(), 1, symbolic.CeilDiv(q.channels, q.Lanes)}, steps: q.steps,
		loads: func(t qshape) float64 { return float64(t.rows + t.vectors) },
		spare: func(t qshape) int { return t.vectors + 2 },
	}, qshape{q.rows.largestTile(mostStagedRows), 1, mostStagedVectors}, func(qshape) bool { return true })
	if q.rows.tile, q.rows.band = tile.rows, q.rows.Out.High(); q.rows.band > q.band() {
		q.rows.cutBands(q.band())
	}

	p := qmatmulParams{Staged: q.panelBytes(q.channels), Depth: q.depth}
	outer := p.Bands.Over(y, "n", -1, -2)
	rows := q.rows.bands(&p.Bands, "top", "height")
	r := p.Rows.Span("r", vec.Zero, rows.extent, 1)
	row := outer.With(-2, rows.start.Add(r))
	p.From, p.Zero = vec.At(call.X(), row), vec.Along(call.In(2), row, -1, nil)
	p.To = vec.Pointer{Name: "staged", Offset: r.Times(q.pitch())}

	q.loops = []qloop{{"k", q.steps, 4, 1}}
	q.place = func(row, _, _ int) (int, int) { return row * q.pitch(), 0 }
	q.panels(tile.vectors, func(panel *qpanel, column symbolic.Int) {
		r := rows.tiles(&panel.Tiles, "r")
		panel.At = vec.Pointer{Name: "panels"}
		panel.In, panel.Out = panel.In.Add(r.Times(q.pitch())), vec.At(y, outer.With(-2, rows.start.Add(r))).Add(column)
		p.Panels = append(p.Panels, q.stage(call, *panel, outer.With(-1, column)))
	})
	return p
}

// stage plans the copy of a panel whose first column has an index.
func (q qmatmul) stage(call *targets.Call, panel qpanel, index vec.Index) stagedPanel {
	s := stagedPanel{qpanel: panel}
	v := s.Vectors.Count("v", symbolic.CeilDiv(panel.channels, q.Lanes))
	s.Vectors.Unroll(vec.Short)
	count := vec.Left(v.Times(q.Lanes), symbolic.Const(panel.channels), q.Lanes)
	index = index.With(-1, index[len(index)-1].Add(v.Times(q.Lanes)))
	s.Zeros, s.Head = vec.Along(call.In(3), index, -1, count), vec.Pointer{Name: "panels", Offset: v.Times(q.words())}

	step := s.Steps.Count("k", q.steps)
	row := func(k symbolic.Int) vec.Access {
		return vec.Access{At: vec.At(call.In(1), index.With(-2, k)), Type: call.In(1).Type, Stride: 1, Count: count}
	}
	s.Even, s.Odd = row(step.Times(2)), row(step.Times(2).Plus(1))
	if q.depth%2 != 0 {
		s.Exists.Require(step.Times(2).Plus(1), symbolic.Const(q.depth))
	}
	s.Pairs = s.Head.Add(step.Plus(len(q.layout.Head)).Times(q.Lanes))
	return s
}
