package simd

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// qdepthwiseParams is what qdepthwise.c.tmpl sees.
type qdepthwiseParams struct {
	// Size is the bytes of a staged element.
	Size int
	// Padding, if it has a count, is a row of zero points that stands for the rows outside the input.
	Padding vec.Run
	// The Margins are the words of a band that stay padding, in each of its Lines.
	Bands, Lines vec.Nest
	Margins      []vec.Run
	// For the Rows of a tile, and each round of the Columns, the Sources are zipped into Words of so many Elements.
	Rows, Columns vec.Nest
	Sources       []sourceRow
	Words         []zippedRow
	Elements      symbolic.Int
	Panels        []qpanel
}

// sourceRow is a row of the input, or the padding unless it is Inside.
type sourceRow struct {
	Name   string
	From   vec.Pointer
	Inside vec.Inside
}

type zippedRow struct {
	To      vec.Pointer
	Sources []string
}

// qdepthwise plans a depthwise convolution. A staged word holds one channel of one column in several rows, so that one
// dot product does several taps.
type qdepthwise struct {
	qproduct
	// depth is the rows of words under a window, and shared how many rows of the output they have room for.
	depth, shared int
}

// parseQDepthwise returns the parser for panels of so many vectors, or with 0 for those that seem fastest.
func (m machine) parseQDepthwise(vectors int) targets.Parser {
	return func(l *layers.Layer, plan *targets.Plan) error {
		if p := gemm.Of(l); !p.IsDepthwise() {
			return errors.New("it is not depthwise with one output for each channel")
		} else if vectors > symbolic.CeilDiv(p.Groups, m.Lanes) {
			return errors.New("it has too few channels")
		}
		p, err := m.newQProduct(l, plan)
		if err != nil {
			return err
		}
		d := qdepthwise{qproduct: p, depth: symbolic.CeilDiv(p.rows.Taps, p.layout.KR), shared: 1}
		if d.columns.Stride == 1 {
			d.foldColumns(l, plan, m.Lanes)
		}
		if d.rows.Taps > 1 && d.rows.Dilation == 1 && d.rows.Span(2) <= d.depth*d.layout.KR {
			d.shared = 2
		}
		d.pack(plan, d.PanelsAcrossGroups(m.Lanes), d.steps(), d.source)
		plan.Scratch = d.scratch
		plan.Params = func(call *targets.Call) any { return d.params(call, vectors) }
		return nil
	}
}

func (d *qdepthwise) steps() int { return d.shared * d.depth * d.columns.Taps }

// source has the steps [row of the tile][row of words][column of the window].
func (d *qdepthwise) source(_, k int) int {
	taps, step, element := d.columns.Taps, k/d.layout.KR, k%d.layout.KR
	row := step/taps%d.depth*d.layout.KR + element - step/taps/d.depth*d.rows.Stride
	if row < 0 || row >= d.rows.Taps {
		return -1
	}
	return row*taps + step%taps
}

// stagedBytes are those of a band that fits the first cache.
const stagedBytes = 24 << 10

// stagedColumns is the most that a band has: what fits the first cache, but enough for a few outputs.
func (d *qdepthwise) stagedColumns(channels int) int {
	const leastColumns = 8
	return max(stagedBytes/(4*channels*d.depth), d.columns.Folded(d.fold).Span(leastColumns))
}

// scratch holds the rows of words, and a row of padding to make them from.
func (d *qdepthwise) scratch(box tensor.Shape) int {
	const spareVectors = 3
	columns, channels := d.columns.extent(box), max(box[1], 1)
	if d.rows.IsPlain() && d.columns.IsPlain() {
		columns *= d.rows.extent(box)
	}
	elements := min(d.columns.Span(columns)*channels, max(stagedBytes/(4*d.depth), d.stagedColumns(channels)*channels))
	return (4*d.depth+d.Layer.Inputs[0].Type.Bytes(1))*elements + spareVectors*4*d.Lanes
}

// cut chooses the tiles and the bands of a box with so many channels, and returns the vectors of a tile.
func (d *qdepthwise) cut(grid *qgrid, channels, vectors int) int {
	const mostColumns, mostVectors = 8, 4
	rows, columns := &grid.rows, &grid.columns
	rows.tile = rows.largestTile(d.shared)
	work := qwork{
		qshape: qshape{rows.tile, columns.Out.High(), symbolic.CeilDiv(channels, d.Lanes)}, steps: d.depth * d.columns.Taps,
		loads: func(t qshape) float64 { return float64((t.rows + t.columns) * t.vectors) },
		spare: func(t qshape) int { return t.rows*t.vectors + 2 + d.Registers/8 },
	}
	tile := d.fastestTile(work, qshape{rows.tile, columns.largestTile(mostColumns), mostVectors}, func(t qshape) bool {
		return t.rows == rows.tile && (vectors == 0 || t.vectors == min(vectors, work.vectors))
	})
	columns.tile = tile.columns
	if columns.band = work.columns; columns.Span(work.columns) > d.stagedColumns(channels) {
		columns.cutBands((d.stagedColumns(channels) - columns.Halo()) / columns.Stride)
	}
	return tile.vectors
}

func (d *qdepthwise) params(call *targets.Call, vectors int) qdepthwiseParams {
	grid, channels := d.in(call), call.Y().Extent(1).High()
	vectors = d.cut(&grid, channels, vectors)
	p := qdepthwiseParams{Size: d.size}
	x, y := grid.outer(&p.Bands, call)
	rows, columns, pixel := grid.rows, grid.columns.bands(&p.Bands, "left", "width"), 4*channels
	pitch := columns.Span(columns.band) * pixel
	r := rows.stretches(&p.Rows, "r", rows.Out, rows.tile)
	d.stage(&p, x, qband{qaxis: rows, start: r}, columns, channels, pitch)

	t, taps := d.tiler(grid, channels, d.steps()), d.columns.Taps
	t.byVectors = true
	t.loops = []qloop{{"i", d.depth, pitch, taps}, {"j", taps, d.columns.Dilation * pixel, 1}}
	t.place = func(row, column, vector int) (int, int) {
		return column*columns.Stride*pixel + vector*4*d.Lanes, row * d.depth * taps
	}
	p.Panels = t.panels(vectors, func(p *qpanel, channel symbolic.Int) {
		column := columns.tiles(&p.Tiles, "c")
		p.In = p.In.Add(column.Times(columns.Stride * pixel)).Add(channel.Times(4))
		p.Out = y.Add(r.Times(rows.OutPitch)).Add(columns.start.Add(column).Times(columns.OutPitch)).Add(channel)
	})
	return p
}

// stage plans how the inputs under the rows of a tile become lines of words that lie a pitch apart.
func (d *qdepthwise) stage(p *qdepthwiseParams, x vec.Pointer, rows, columns qband, channels, pitch int) {
	top, _ := rows.inputs()
	left, width := columns.inputs()
	first, end := columns.unpadded(&p.Bands)
	line := vec.Pointer{Name: "staged", Offset: p.Lines.Count("i", d.depth).Times(pitch)}
	before, _, after := vec.Margins(line, first, end, width, channels, 4*channels)
	for _, margin := range []vec.Run{before, after} {
		if !margin.IsEmpty() {
			p.Margins = append(p.Margins, margin)
		}
	}
	column, padding := first, pitch/4
	if p.Elements = end.Sub(first).Times(channels); columns.InPitch != channels {
		column, padding, p.Elements = p.Columns.Span("c", first, end, 1), channels, symbolic.Const(channels)
	} else if columns.Padded {
		p.Columns.Guard(end.Sub(first))
	}
	x = x.Add(left.Add(column).Times(columns.InPitch))
	p.Words = make([]zippedRow, d.depth)
	for i := range d.depth * d.layout.KR {
		// Elements whose weights are all zero repeat the last row, which need not be loaded again.
		row, word := min(i*rows.Dilation, rows.Span(rows.tile)-1), i/d.layout.KR
		source := sourceRow{Name: fmt.Sprint("from", row), From: x.Add(top.Plus(row).Times(rows.InPitch))}
		if rows.Padded {
			source.Inside.Require(top.Plus(row), rows.In)
		}
		if len(source.Inside) > 0 {
			p.Padding = vec.Run{At: vec.Fixed("staged", d.depth*pitch), Count: symbolic.Const(padding)}
		}
		if i == 0 || source.Name != p.Sources[len(p.Sources)-1].Name {
			p.Sources = append(p.Sources, source)
		}
		p.Words[word].To = vec.Fixed("staged", word*pitch).Add(column.Times(4 * channels))
		p.Words[word].Sources = append(p.Words[word].Sources, source.Name)
	}
}
