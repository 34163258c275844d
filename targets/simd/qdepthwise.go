package simd

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// qdepthwiseParams is what qdepthwise.c.tmpl sees.
type qdepthwiseParams struct {
	qfilter
	// Words is the length of a row of the packed panels.
	Words int

	// The rest describes a box. Sources lists, for each row of staged words, the input rows that its elements come
	// from, counted from the first under the tile.
	Channels int
	Sources  [][]int
	// Pitch is the bytes of a staged row.
	Pitch  int
	Loops  []qloop
	Panels []qpanel
}

// qdepthwise plans a depthwise convolution. A staged word holds one channel of one column in several rows, so that one
// dot product does several taps.
type qdepthwise struct {
	qdepthwiseParams
	machine machine
	// depth is the rows of words under a window, and shared how many rows of the output they have room for.
	depth, shared int
	inputSize     int
}

// parseQDepthwise returns the parser for panels of so many vectors, or with 0 for those that seem fastest.
func (m machine) parseQDepthwise(vectors int) targets.Parser {
	return func(l *layers.Layer, plan *targets.Plan) error {
		op, w := l.Op.(layers.QConv), l.Inputs[1].Shape
		if op.Groups == 1 || op.Groups != w[0] || w[1] != 1 {
			return errors.New("it is not depthwise with one output for each channel")
		} else if vectors > qdivideUp(w[0], m.Lanes) {
			return errors.New("it has too few channels")
		}
		f, err := m.newQFilter(l, plan)
		if err != nil {
			return err
		}
		d := qdepthwise{qdepthwiseParams: qdepthwiseParams{qfilter: f}, machine: m, shared: 1}
		d.inputSize = l.Inputs[0].Type.Bytes(1)
		if d.Columns.Stride == 1 {
			d.foldColumns(l, plan, m.Lanes)
		}
		d.depth = qdivideUp(d.Rows.Taps, d.perWord())
		if d.Rows.Taps > 1 && d.Rows.Dilation == 1 && d.Rows.Span(2) <= d.depth*d.perWord() {
			d.shared = 2
		}
		packing := d.packing(w[0])
		d.Words = d.Head + packing.steps*d.Lanes
		plan.Splits[1].Granule = m.Lanes
		plan.Pack = func() ([]targets.Packed, error) { return d.pack(l, packing, layers.Grouped(1, m.Lanes, 1)) }
		plan.Scratch = d.scratch
		plan.Params = func(call *targets.Call) any { return d.params(call, vectors) }
		return nil
	}
}

// packing has the steps [row of the tile][row of words][column of the window].
func (d *qdepthwise) packing(channels int) qpacking {
	taps := d.Columns.Taps
	return qpacking{
		vectors: qdivideUp(channels, d.Lanes), steps: d.shared * d.depth * taps, size: d.Size,
		channel: func(vector, lane int) int {
			if at := vector*d.Lanes + lane; at < channels*d.fold {
				return at % channels
			}
			return -1
		},
		weight: func(_, _, step, element int) int {
			row := step/taps%d.depth*d.perWord() + element - step/taps/d.depth*d.Rows.Stride
			if row < 0 || row >= d.Rows.Taps {
				return -1
			}
			return row*taps + step%taps
		},
	}
}

// stagedColumns is the most that a band has: what fits the first cache, but enough for a few outputs.
func (d *qdepthwise) stagedColumns(channels int) int {
	const budget, leastColumns = 24 << 10, 8
	return max(budget/(4*channels*d.depth), d.folded().Span(leastColumns))
}

// scratch holds the rows of words, and a row of padding to make them from.
func (d *qdepthwise) scratch(box tensor.Shape) int {
	const budget, spareVectors = 24 << 10, 3
	rows, columns := d.extents(box)
	if d.Rows.isPlain() && d.Columns.isPlain() {
		columns *= rows
	}
	channels := max(box[1], 1)
	elements := min(d.Columns.Span(max(columns, 1))*channels, max(budget/(4*d.depth), d.stagedColumns(channels)*channels))
	return (4*d.depth+d.inputSize)*elements + spareVectors*4*d.Lanes
}

func (d *qdepthwise) params(call *targets.Call, vectors int) qdepthwiseParams {
	const mostColumns, mostVectors = 8, 4
	p := d.qdepthwiseParams
	p.qgrid, p.Channels = d.in(call), call.Y().Extent(1).High()
	rows, columns, pixel := &p.Rows, &p.Columns, 4*p.Channels
	rows.Tile = rows.largestTile(d.shared)
	work := qwork{
		qshape: qshape{rows.Tile, columns.Out.High(), qdivideUp(p.Channels, p.Lanes)}, steps: d.depth * d.Columns.Taps,
		loads: func(t qshape) float64 { return float64((t.rows + t.columns) * t.vectors) },
		spare: func(t qshape) int { return t.rows*t.vectors + 2 + d.machine.Registers/8 },
	}
	most := qshape{rows.Tile, columns.largestTile(mostColumns), mostVectors}
	tile := d.machine.fastestTile(work, most, func(t qshape) bool {
		return t.rows == rows.Tile && (vectors == 0 || t.vectors == min(vectors, work.vectors))
	})
	columns.Tile = tile.columns
	if columns.Band = work.columns; columns.Span(work.columns) > d.stagedColumns(p.Channels) {
		columns.cutBands((d.stagedColumns(p.Channels) - columns.Halo()) / columns.Stride)
	}
	p.Pitch = columns.Span(columns.Band) * pixel

	// Elements whose weights are all zero repeat the last row, which need not be loaded again.
	p.Sources = make([][]int, d.depth)
	for i := range d.depth * d.perWord() {
		word := &p.Sources[i/d.perWord()]
		*word = append(*word, min(i*rows.Dilation, rows.Span(rows.Tile)-1))
	}
	taps := d.Columns.Taps
	p.Loops = []qloop{{"i", d.depth, p.Pitch, taps * p.Lanes}, {"j", taps, d.Columns.Dilation * pixel, p.Lanes}}
	p.Panels = qtiler{
		qgrid: p.qgrid, lanes: p.Lanes, channels: p.Channels, together: storedTogether(call.Op.(layers.QConv).Requant),
		input:   func(_, column, vector int) int { return column*columns.Stride*pixel + vector*4*p.Lanes },
		weights: func(row, vector int) int { return vector*p.Words + p.Head + row*d.depth*taps*p.Lanes },
	}.panels(tile.vectors)
	return p
}
