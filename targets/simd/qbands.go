package simd

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// qaxis is the rows or the columns of an integer product, cut into bands and tiles.
type qaxis struct {
	gemm.Axis
	// index is the axis of the tensors, or -1 if they need none.
	index int
	// skip is the stride of a window of one tap and no padding, which staging takes care of.
	skip int
	// tile is how many outputs are summed at once, and band for how many the inputs are staged at once.
	tile, band int
}

func unitAxis() qaxis { return qaxis{Axis: gemm.UnitAxis(), index: -1, skip: 1, tile: 1, band: 1} }

// largestTile is the most outputs that every box has.
func (a qaxis) largestTile(most int) int { return max(1, min(most, a.Out.Low())) }

// cutBands makes bands of whole tiles, about equal and of at most so many outputs.
func (a *qaxis) cutBands(most int) {
	tiles := symbolic.CeilDiv(a.Out.High(), a.tile)
	a.band = min(a.Out.High(), vec.EvenPart(tiles, max(most/a.tile, 1))*a.tile)
}

// stretches adds a loop over stretches of some outputs. Where the last would have less than a tile, it starts earlier.
func (a qaxis) stretches(n *vec.Nest, name string, outputs symbolic.Int, step int) symbolic.Int {
	if a.Out.Mod(a.tile).Is(0) {
		return n.Span(name, vec.Zero, outputs, step)
	}
	return n.Clamped(name, vec.Zero, outputs, step, outputs.Plus(-a.tile))
}

// qband is some outputs of a qaxis.
type qband struct {
	qaxis
	start, extent symbolic.Int
}

// bands adds the loop over the bands.
func (a qaxis) bands(n *vec.Nest, start, extent string) qband {
	if a.band >= a.Out.High() {
		return qband{a, vec.Zero, a.Out}
	}
	b := qband{a, a.stretches(n, start, a.Out, a.band), symbolic.Const(a.band)}
	if !a.Out.Mod(a.band).Is(0) {
		b.extent = n.Let(extent, symbolic.Min(b.extent, a.Out.Sub(b.start)))
	}
	return b
}

// tiles adds the loop over the tiles of a band.
func (b qband) tiles(n *vec.Nest, name string) symbolic.Int {
	return b.stretches(n, name, b.extent, b.tile)
}

// inputs gives the first input under the band and how many there are, with their padding.
func (b qband) inputs() (start, length symbolic.Int) {
	return b.start.Times(b.Stride).Sub(b.Before), b.extent.Times(b.Stride).Plus(b.Halo())
}

// unpadded names the range of those inputs that are no padding.
func (b qband) unpadded(n *vec.Nest) (first, end symbolic.Int) {
	start, length := b.inputs()
	if !b.Padded {
		return vec.Zero, length
	}
	return n.Unpadded(start, length, b.In)
}

// qgrid sees the pixels of a convolution as rows and columns. Other axes are plain loops.
type qgrid struct {
	rows, columns qaxis
	// fold is how many adjacent columns share a vector, for want of channels. They count as one column of a box.
	fold int
}

// newQGrid takes the last two axes along which anything happens.
func newQGrid(l *layers.Layer, w layers.Window, plan *targets.Plan) (qgrid, error) {
	y := l.Outputs[0]
	var found []qaxis
	for index := y.Rank() - 1; index >= 0; index-- {
		a := unitAxis()
		if a.index = index; index >= 2 {
			a.Axis = gemm.Along(w, index-2)
		}
		if a.Taps == 1 {
			a.Dilation = 1
		}
		if a.IsPlain() {
			a.skip, a.Stride = a.Stride, 1
		}
		loops := index == 1 || a.IsPlain() && (y.Shape[index] == 1 || y.Length(index) != nil || len(found) == 2)
		switch {
		case !loops && len(found) == 2, loops && a.skip > 1 && y.Shape[index] > 1:
			return qgrid{}, errors.New("its window moves along more than two axes")
		case !loops:
			found = append(found, a)
		}
	}
	found = append(found, unitAxis(), unitAxis())
	plan.Splits[1].Static = true
	return qgrid{rows: found[1], columns: found[0], fold: 1}, nil
}

// foldColumns lets as many pixels of so many channels share a vector as divide a row.
func (g *qgrid) foldColumns(l *layers.Layer, plan *targets.Plan, lanes int) {
	y := l.Outputs[0]
	if g.columns.index < 0 || 2*y.Shape[1] > lanes {
		return
	}
	for g.fold = lanes / y.Shape[1]; y.Shape[g.columns.index]%g.fold != 0; {
		g.fold--
	}
	plan.Splits[g.columns.index].Granule = g.fold
}

// extent gives the outputs of a box, before any are folded.
func (a qaxis) extent(box tensor.Shape) int {
	if a.index < 0 {
		return 1
	}
	return max(box[a.index], 1)
}

// in returns the grid of a call's box. Rows that simply follow each other become one.
func (g qgrid) in(c *targets.Call) qgrid {
	for _, a := range []*qaxis{&g.rows, &g.columns} {
		if a.index >= 0 {
			a.Axis = a.Over(c.X(), c.Y(), a.index)
			a.InPitch *= a.skip
		}
	}
	plane := gemm.Plane{Rows: g.rows.Axis, Columns: g.columns.Axis}
	if g.rows.IsPlain() && g.columns.IsPlain() {
		plane = plane.JoinRows()
	}
	g.rows.Axis, g.columns.Axis = plane.Rows, plane.Columns.Folded(g.fold)
	return g
}

// outer adds the loops over the axes that the grid lacks, and returns where its first input and output lie.
func (g qgrid) outer(n *vec.Nest, c *targets.Call) (x, y vec.Pointer) {
	own := []int{1}
	for _, a := range []qaxis{g.rows, g.columns} {
		if a.index >= 0 {
			own = append(own, a.index)
		}
	}
	index := n.Over(c.Y(), "n", own...)
	return vec.At(c.X(), index), vec.At(c.Y(), index)
}
