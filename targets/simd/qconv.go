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

// qconvParams is what qconv.c.tmpl sees.
type qconvParams struct {
	// Size is the bytes of a staged element.
	Size   int
	Bands  vec.Nest
	Row    stagedRow
	Groups vec.Nest
	Panels []qpanel
}

// stagedRow is a row of a band's inputs, on each round of the Loops. It is staged at Line, and has so many Elements.
type stagedRow struct {
	Loops    vec.Nest
	Line     vec.Pointer
	Elements symbolic.Int
	// The row is all padding unless it is Inside. Otherwise it has padding Before and After its Pixels.
	Inside        vec.Inside
	Before, After vec.Run
	From, To      vec.Pointer
	Pixels        symbolic.Int
	// In the input, pixels lie a Pitch apart, and their Channels a Step.
	Pitch, Channels, Step int
}

// qconv plans a convolution as a product of staged inputs and packed weights.
type qconv struct {
	qproduct
	panels gemm.Panels
	// A row of the window is read as runs of so many words.
	runs, runWords int
	// budget is the bytes that a band of staged inputs may take.
	budget int
	// small quads take the place of pairs; see qsplit.go. Each lane picks its inputs; see qpairing.go.
	small, picks bool
}

// parseQConv returns the parser for panels of so many vectors, or with 0 for those that seem fastest.
func (m machine) parseQConv(vectors int) targets.Parser {
	// With so few pixels, reading the weights takes longer than widening them.
	const fewPixels = 12
	return func(l *layers.Layer, plan *targets.Plan) error {
		p, err := m.newQProduct(l, plan)
		if err != nil {
			return err
		}
		c := qconv{qproduct: p}
		if c.group(plan); vectors > c.panels.PerRun() {
			return errors.New("it has too few channels")
		}
		// An image's few channels are staged from any layout.
		if x := l.Inputs[0]; x.Shape[1] <= 4 {
			plan.In[0] = targets.Layout{}
		}
		if y := l.Outputs[0].Shape; c.hasByteWeights() && y.Size() <= fewPixels*y[1] {
			c.layout.Bits = 8
		}
		// A band should stay in the first cache, unless that has large weights read too often.
		c.budget = min(max(16<<10, c.layout.Bytes(c.steps()*c.layout.KR)*c.panels.Count()), 256<<10)
		c.pack(plan, c.panels, c.steps(), c.source)
		plan.Scratch = c.scratch
		plan.Params = func(call *targets.Call) any { return c.params(call, vectors) }
		if m.SmallQuads && !m.hasQuads() && c.hasByteWeights() && l.Inputs[0].Type == tensor.Int8 {
			c.offerSmallQuads(plan, vectors)
		}
		return nil
	}
}

// group settles which channels share a vector. Groups with few outputs are merged, to fill one.
func (c *qconv) group(plan *targets.Plan) {
	merged := max(c.Lanes/c.Outputs, 1)
	for c.Groups%merged != 0 {
		merged--
	}
	c.Product = c.MergeGroups(merged)
	c.panels = c.Panels(c.Lanes)
	if c.Groups == 1 && c.columns.Dilation == 1 && c.columns.Stride <= c.columns.Taps {
		c.foldColumns(c.Layer, plan, c.Lanes)
	}
	c.arrange()
}

// arrange cuts a row of the window into runs of words.
func (c *qconv) arrange() {
	columns := c.columns.Folded(c.fold)
	c.runs, c.runWords = columns.Taps, symbolic.CeilDiv(c.Inputs, c.layout.KR)
	if c.Groups == 1 && columns.Dilation == 1 {
		c.runs, c.runWords = 1, symbolic.CeilDiv(columns.Taps*c.Inputs, c.layout.KR)
	}
}

func (c *qconv) steps() int { return c.rows.Taps * c.runs * c.runWords }

// source has the weights as [row of the window][run][element].
func (c *qconv) source(pixel, k int) int {
	length := c.runWords * c.layout.KR
	row, column, input := k/length/c.runs, k/length%c.runs, k%length
	if c.runs == 1 {
		column, input = input/c.Inputs-pixel*c.columns.Stride, input%c.Inputs
	}
	if input >= c.Inputs || column < 0 || column >= c.columns.Taps {
		return -1
	}
	return (row*c.columns.Taps+column)*c.Inputs + input
}

// sharedTaps is how many taps of a row each step does. With few channels, loads bound the speed unless neighbouring
// pixels share their inputs.
func (c *qconv) sharedTaps() int {
	const mostVectors, mostTaps = 2, 7
	if a := c.columns; c.hasQuads() && c.runs == 1 && c.fold == 1 && c.Inputs%c.layout.KR == 0 &&
		c.panels.PerRun() <= mostVectors && a.Stride < a.Taps && a.Taps <= mostTaps {
		return a.Taps
	}
	return 1
}

// stagedChannels is the inputs of a pixel that so many output channels need.
func (c *qconv) stagedChannels(outputs int) int {
	return symbolic.CeilDiv(outputs, c.Outputs) * c.Inputs
}

// limit is the most bytes that a band takes. However large the window, it holds a row of a few pixels.
func (c *qconv) limit(channels int) int {
	const leastColumns = 6
	return max(c.budget, c.rows.Span(1)*c.columns.Folded(c.fold).Span(leastColumns)*channels*c.size)
}

func (c *qconv) scratch(box tensor.Shape) int {
	const spareVectors = 4 // for alignment, and for what staging writes past its end
	channels := c.stagedChannels(box[1])
	whole := c.rows.Span(c.rows.extent(box)) * c.columns.Span(c.columns.extent(box)) * channels * c.size
	return min(whole, c.limit(channels)) + spareVectors*4*c.Lanes
}

// cut chooses the tiles and the bands of a box with so many outputs, and returns the vectors of a tile.
func (c *qconv) cut(grid *qgrid, outputs, vectors int) int {
	const mostPixels, mostVectors = 16, 8
	rows, columns, channels, taps := &grid.rows, &grid.columns, c.stagedChannels(outputs), c.sharedTaps()
	pixel, limit := channels*c.size, c.limit(channels)
	work := qwork{
		qshape: qshape{rows.Out.High(), columns.Out.High(), symbolic.CeilDiv(min(outputs, c.Outputs), c.Lanes)},
		steps:  c.steps(),
		loads: func(t qshape) float64 {
			if taps > 1 {
				return float64(t.rows*columns.Span(t.columns))/float64(taps) + float64(t.vectors)
			}
			return float64(t.rows*t.columns + t.vectors)
		},
		spare: func(t qshape) int {
			if c.picks { // Two more registers hold ones and an order.
				return t.vectors + 4
			} else if c.small { // One more register holds ones.
				return t.vectors + 3
			}
			return taps*t.vectors + 2
		},
	}
	most := qshape{rows.largestTile(mostPixels), columns.largestTile(mostPixels), mostVectors}
	tile := c.fastestTile(work, most, func(t qshape) bool {
		if pixels := t.rows * t.columns; c.hasMatrices() && pixels%2 != 0 && pixels > 1 && pixels < work.rows*work.columns {
			return false // Such an instruction takes pixels in pairs.
		}
		return t.rows*t.columns <= mostPixels && rows.Span(t.rows)*columns.Span(t.columns)*pixel <= limit &&
			(vectors == 0 || t.vectors == min(vectors, work.vectors))
	})
	rows.tile, columns.tile = tile.rows, tile.columns
	if columns.band = work.columns; rows.Span(rows.tile)*columns.Span(work.columns)*pixel > limit {
		columns.cutBands((limit/pixel/rows.Span(rows.tile) - columns.Halo()) / columns.Stride)
	}
	pitch := columns.Span(columns.band) * pixel
	if rows.band = work.rows; rows.Span(work.rows)*pitch > limit {
		rows.cutBands((limit/pitch - rows.Halo()) / rows.Stride)
	}
	return tile.vectors
}

func (c *qconv) params(call *targets.Call, vectors int) qconvParams {
	const fewInputs = 16
	grid, outputs := c.in(call), call.Y().Extent(1).High()
	vectors = c.cut(&grid, outputs, vectors)
	p := qconvParams{Size: c.size}
	x, y := grid.outer(&p.Bands, call)
	rows, columns := grid.rows.bands(&p.Bands, "top", "height"), grid.columns.bands(&p.Bands, "left", "width")
	channels := c.stagedChannels(outputs)
	pixel := channels * c.size
	pitch := columns.Span(columns.band) * pixel
	p.Row = c.stage(&p.Bands, x, rows, columns, channels, pitch)
	if channels > 1 {
		p.Row.Step = call.X().Stride(1)
	}

	extras, _ := call.Packed["panels"].Format.(extraSteps)
	t, taps := c.tiler(grid, min(outputs, c.Outputs), c.steps()+int(extras)), c.sharedTaps()
	t.extras = int(extras)
	t.loops = []qloop{
		{"i", rows.Taps, rows.Dilation * pitch, c.runs * c.runWords},
		{"j", c.runs, columns.Dilation * pixel, c.runWords},
		{"k", c.runWords / taps, 4, 1},
	}
	if c.picks {
		t.window = pickWindow / 4
	}
	t.matrices = c.MatrixProduct
	t.inner = qloop{count: taps, bytes: pixel, steps: c.runWords / taps}
	t.place = func(row, column, _ int) (int, int) { return row*rows.Stride*pitch + column*columns.Stride*pixel, 0 }
	group := p.Groups.Count("group", symbolic.CeilDiv(outputs, c.Outputs))
	p.Panels = t.panels(vectors, func(p *qpanel, channel symbolic.Int) {
		p.At = p.At.Add(group.Times(c.panels.PerRun() * t.words()))
		p.Small, p.Rereads = c.small, c.Flip() != 0 && taps == 1 && c.Taps > 1 && c.Inputs <= fewInputs
		if c.picks {
			p.Orders = &vec.Pointer{Name: "orders", Offset: channel.Div(vectorsPerPick * c.Lanes).Times(4 * c.Lanes * c.steps())}
			p.Rereads = true
		}
		c.prefetch(p, 4*t.words(), symbolic.CeilDiv(rows.band, rows.tile)*symbolic.CeilDiv(columns.band, columns.tile))
		t.addExtras(p, group.Times(c.panels.PerRun()).Add(channel.Div(c.Lanes)))
		r, column := rows.tiles(&p.Tiles, "r"), columns.tiles(&p.Tiles, "c")
		p.In = p.In.Add(r.Times(rows.Stride * pitch)).Add(column.Times(columns.Stride * pixel)).
			Add(group.Times(c.Inputs * c.size))
		p.Out = y.Add(rows.start.Add(r).Times(rows.OutPitch)).Add(columns.start.Add(column).Times(columns.OutPitch)).
			Add(group.Times(c.Outputs)).Add(channel)
	})
	return p
}

// prefetch has the tiles of a panel fetch the next one, if the weights are many. A vector of them has so many bytes.
func (c *qconv) prefetch(p *qpanel, vectorBytes, tiles int) {
	const leastBytes = 64 << 10
	if tiles > 1 && vectorBytes*c.panels.Count() >= leastBytes {
		p.Ahead = vectorBytes * symbolic.CeilDiv(p.channels, c.Lanes)
		p.Stream = vec.NewStream(p.Ahead, tiles*p.Steps.Rounds())
	}
}

// stage plans the copy of a band's inputs to rows of so many channels that lie a pitch apart.
func (c *qconv) stage(bands *vec.Nest, x vec.Pointer, rows, columns qband, channels, pitch int) stagedRow {
	top, height := rows.inputs()
	left, width := columns.inputs()
	first, end := columns.unpadded(bands)
	s := stagedRow{Elements: width.Times(channels), Pixels: end.Sub(first)}
	s.Pitch, s.Channels, s.Step = columns.InPitch, channels, 1
	r := s.Loops.Span("r", vec.Zero, height, 1)
	if rows.Padded {
		s.Inside.Require(top.Add(r), rows.In)
	}
	if columns.Padded {
		s.Inside.Require(vec.Zero, s.Pixels)
	}
	s.Line = vec.Pointer{Name: "staged", Offset: r.Times(pitch)}
	s.From = x.Add(top.Add(r).Times(rows.InPitch)).Add(left.Add(first).Times(columns.InPitch))
	s.Before, s.To, s.After = vec.Margins(vec.Pointer{Name: "line"}, first, end, width, channels, channels*c.size)
	return s
}
