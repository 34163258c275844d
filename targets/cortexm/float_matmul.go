package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// floatMatMul is one layer for float_matmul.c.tmpl.
type floatMatMul struct {
	unit    floatUnit
	routine floatGemm
	// Packs says that the kernel makes each panel itself.
	Packs bool
	// AddsBias says that the bias differs from row to row, so that C adds it and runs the epilogue.
	AddsBias bool
	// Bias numbers that input.
	Bias int
	// Copies says that each panel is copied to the scratch, since many tiles read it and flash is slow.
	Copies bool
	// RowAxis is that of the output along which a tile runs.
	RowAxis int
}

func (u floatUnit) parseMatMul(l *layers.Layer, plan *targets.Plan) error {
	p, b, y := gemm.Of(l), l.Inputs[1], l.Outputs[0]
	packs := !b.IsConstant() || b.Shape.Size() != p.Depth()*p.Outputs
	if packs && y.Shape[y.Rank()-2] < leastRowsToPack {
		return errTooFewRows
	}
	rows := y.Shape[rowAxis(l, packs)]
	u = u.forRows(rows)
	routine, err := u.newGemm(p)
	if err != nil {
		return err
	}
	routine.HalfWeights = routine.Half && !packs
	m, err := u.planMatMul(p, routine, packs, plan)
	if !packs {
		plan.Pack = func() ([]targets.Packed, error) { return routine.pack(p, !m.AddsBias) }
	}
	return err
}

// rowAxis is the longest axis of the rows that share their weights.
func rowAxis(l *layers.Layer, packs bool) int {
	shape := l.Outputs[0].Shape
	best := len(shape) - 2
	for axis, extent := range shape[:best] {
		if !packs && extent > shape[best] {
			best = axis
		}
	}
	return best
}

// planMatMul plans all but the packing.
func (u floatUnit) planMatMul(p gemm.Product, routine floatGemm, packs bool, plan *targets.Plan) (floatMatMul, error) {
	m := floatMatMul{unit: u, routine: routine, Packs: packs, Bias: p.Bias, AddsBias: addsBias(p, packs)}
	if err := planProduct(p.Layer, plan); err != nil {
		return m, err
	}
	const leastCopyRows, deepestCopy = 30, 255
	m.RowAxis = rowAxis(p.Layer, packs)
	m.Copies = u.wholeRest && !packs && p.Layer.Outputs[0].Shape[m.RowAxis] >= leastCopyRows && p.Depth() <= deepestCopy
	switch {
	case m.AddsBias && routine.Half:
		return m, errors.New("adding its bias afterwards would round twice")
	case m.AddsBias:
		m.routine.bounds = nil
	}
	splitPanels(p, routine.Lanes, plan)
	plan.Scratch = func(tensor.Shape) int {
		if routine.Half {
			return 4 * (m.panelFloats() + u.pixels*routine.Depth)
		}
		return 4 * m.panelFloats()
	}
	plan.Params = m.params
	return m, nil
}

// addsBias reports whether a product's bias cannot be part of its panels, which may be packed at run time.
func addsBias(p gemm.Product, packs bool) bool {
	bias := p.Layer.Inputs[p.Bias]
	return bias.Rank() > 0 && bias.Shape[:bias.Rank()-1].Size() > 1 || !packs && !bias.IsConstant()
}

// panelFloats is the scratch that a panel takes. Rows of 16-bit floats are converted to the scratch after it.
func (m floatMatMul) panelFloats() int {
	if !m.Packs && !m.Copies {
		return 0
	}
	return m.routine.Lanes * (1 + m.routine.Depth)
}

// floatMatMulCall is the plan of float_matmul.c.tmpl. Its strings are C expressions.
type floatMatMulCall struct {
	floatMatMul
	Batch         targets.Loops
	Input, Output string
	Passes        []floatPass
	// Rows of 16 bits are converted a Tile at a time: each Row from Narrow to Wide.
	Tile         tileLoop
	Row          loop
	Narrow, Wide string
	WideOffset   int
}

// floatPass is a loop over columns, with the routine that multiplies all rows by them.
type floatPass struct {
	loop
	Gemm            floatGemm
	Filters, Output string
	// If the kernel packs, the weight of each Step and Lane goes from WeightAt to Slot.
	Lane, Step       loop
	BiasAt, WeightAt []string
	Slot             string
}

func (m floatMatMul) params(call *targets.Call) any {
	x, y, g := call.X(), call.Y(), m.routine
	p := floatMatMulCall{
		floatMatMul: m, Batch: y.Loops("i").Except(m.RowAxis, -1), WideOffset: m.panelFloats(),
		Tile: inTiles("row", y.Extent(m.RowAxis), m.unit.tileRows(call)),
	}
	pitch := x.Stride(m.RowAxis - y.Rank())
	p.Input, p.Output, p.Row = pointer(x, p.Batch.Index), pointer(y, p.Batch.Index), loopOver("r", p.Tile.Count)
	p.Narrow, p.Wide = sum("input", scaled(sum(p.Tile, p.Row), pitch)), sum("wide", scaled(p.Row, g.Depth))
	tileOffset, columns := "0", y.Extent(-1).High()
	if g.Half {
		pitch, tileOffset = g.Depth, scaled(p.Tile, y.Stride(m.RowAxis))
	}
	loops, filters := []loop{{step: columns, end: y.Extent(-1)}}, "weights"
	if m.Packs || m.Copies {
		loops, filters = columnLoops(columns, g.Lanes), "panel"
	}
	for _, n := range loops {
		j, k := loopTo("j", g.Lanes).unrolled(), loopTo("k", g.Depth)
		column := p.Batch.Set(-1, sum(n, j))
		p.Passes = append(p.Passes, floatPass{
			loop: n, Gemm: m.unit.fit(g, call, y.Extent(m.RowAxis), n.step, pitch, y.Stride(m.RowAxis)),
			Filters: filters, Output: sum("output", n, tileOffset), Lane: j, Step: k,
			BiasAt: column.Index, WeightAt: column.With(-2, k), Slot: sum(scaled(sum(k, 1), g.Lanes), j),
		})
	}
	return p
}
