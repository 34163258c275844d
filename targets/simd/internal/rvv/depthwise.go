package rvv

import (
	"errors"
	"maps"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// depthwise is such a layer, with the width of its panels chosen.
type depthwise struct{ product }

// slide is a tile of so many pixels of a row, which holds the weights of so many taps.
type slide struct{ pixels, held int }

// depthwiseParams is what rvv_depthwise.c.tmpl sees. Each round of the Taps holds some Weights, and multiplies Columns.
type depthwiseParams struct {
	Tiles, Taps vec.Nest
	Sums        sums
	Weights     []vec.Pointer
	// In is the first of the Columns.
	In      vec.Pointer
	Columns []column
	// Input is the group that a column loads. Padding, if any column needs it, fills one with the zero point.
	Input   group
	Padding *move
	// Outside are the taps in rows of padding.
	Outside []taps
}

// taps has the Weights of one on each round of its Loops.
type taps struct {
	Loops   vec.Nest
	Weights vec.Pointer
}

// column is the inputs of one pixel, which are padding unless they lie Inside.
type column struct {
	From     vec.Pointer
	Inside   vec.Inside
	Products []tapProduct
}

// tapProduct adds a column times the weights of one of the held taps to a Sum.
type tapProduct struct {
	Sum string
	Tap int
}

func parseDepthwise(l *layers.Layer, plan *targets.Plan, sizes []int) error {
	p, err := newProduct(l, plan)
	if !p.IsDepthwise() {
		return errors.New("it is not depthwise")
	} else if err != nil {
		return err
	}
	var candidates []depthwise
	for _, size := range sizes {
		if d := (depthwise{p.inGroupsOf(size)}); len(d.slides(1)) > 0 {
			candidates = append(candidates, d)
		}
	}
	d, found := cheapest(candidates, func(d depthwise) int { return d.boxBeats(l.Outputs[0].Shape) })
	if !found {
		return errNoRoom
	}
	panels := d.PanelsAcrossGroups(d.Words.Lanes)
	reach := panels.Split(plan)
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := d.Filters(0)
		if err != nil {
			return nil, err
		}
		return []targets.Packed{{Name: "panels", Data: d.layout(16).Pack(tensor.Int32, panels, filters), Reach: reach}}, nil
	}
	plan.Scratch = func(tensor.Shape) int { return l.Inputs[0].Type.Bytes(d.Words.Lanes) }
	plan.Cycles = func(box tensor.Shape) float64 { return float64(d.boxBeats(box)) }
	plan.Params = func(call *targets.Call) any { return d.params(call) }
	return nil
}

// slides lists the tiles that fit the registers and a row.
func (d depthwise) slides(row int) (slides []slide) {
	const mostProducts = 32
	taps := d.Filter.Kernel[d.along]
	for _, held := range countDown(min(taps, registers)) {
		others := (held+2)*d.Halves().size() + d.Bytes().size() // with one group to spare for clang
		for _, pixels := range countDown(min(d.mostPixels(others), mostProducts/held, max(row, 1))) {
			if taps%held == 0 {
				slides = append(slides, slide{pixels, held})
			}
		}
	}
	return slides
}

// products lists those of each column, by its distance from the tile's first.
func (d depthwise) products(s slide) map[int][]tapProduct {
	axis, products := gemm.Along(d.Filter.Window, d.along), map[int][]tapProduct{}
	for pixel := range s.pixels {
		for tap := range s.held {
			at := pixel*axis.Stride + tap*axis.Dilation
			products[at] = append(products[at], tapProduct{sumName(pixel), tap})
		}
	}
	return products
}

// slide is the tile that covers a row in the fewest beats, and those beats for one panel.
func (d depthwise) slide(row int) (best slide, beats int) {
	axis := gemm.Along(d.Filter.Window, d.along)
	cost := func(s slide) int {
		const address, loop = 1, 8
		load, columns := address+d.input().size()+d.Halves().size(), s.pixels*s.held
		if axis.Stride%axis.Dilation == 0 {
			columns = min(columns, (s.pixels-1)*axis.Stride/axis.Dilation+s.held)
		}
		round := loop + s.held*(address+d.Halves().size()) + columns*load + s.pixels*s.held*d.Words.size()
		return symbolic.CeilDiv(row, s.pixels) * (d.Taps/s.held*round + d.sumBeats(s.pixels))
	}
	best, _ = cheapest(d.slides(row), cost)
	return best, cost(best)
}

func (d depthwise) boxBeats(box tensor.Shape) int {
	images, rows, columns := d.extents(box)
	_, beats := d.slide(columns)
	return images * symbolic.CeilDiv(box[1], d.Words.Lanes) * rows * beats
}

func (d depthwise) params(call *targets.Call) depthwiseParams {
	x, y, packed := call.X(), call.Y(), call.Packed["panels"]
	p, plane := depthwiseParams{Input: d.input()}, d.plane(x, y)
	rows, columns := plane.Rows, plane.Columns
	s, _ := d.slide(columns.Out.High())

	image := p.Tiles.Span("image", vec.Zero, y.Extent(0), 1)
	channel := p.Tiles.Span("channel", vec.Zero, y.Extent(1), d.Words.Lanes)
	row := p.Tiles.Span("row", vec.Zero, rows.Out, 1)
	tile := newSpan(&p.Tiles, columns.Out, s.pixels, true)
	panel := vec.Pointer{Name: packed.Name, Offset: channel.Div(d.Words.Lanes).Times(packed.Stride(0))}
	to := vec.Pointer{Name: y.Name, Offset: image.Times(y.Stride(0)).Add(row.Times(rows.OutPitch))}
	p.Sums = d.newSums(panel, channel, y.Extent(1), tile, to, columns.OutPitch)

	top := rows.Start(row)
	firstRow, endRow := rows.TapsInside(top)
	p.Sums.WeightBits = d.Halves().Bits
	if allRows := symbolic.Const(rows.Taps); d.InputZero != 0 && rows.Padded {
		above := symbolic.Min(firstRow, allRows)
		for _, outside := range [][2]symbolic.Int{{vec.Zero, above}, {symbolic.Max(endRow, above), allRows}} {
			var t taps
			tap := t.Loops.Span("tap", outside[0].Times(columns.Taps), outside[1].Times(columns.Taps), 1)
			if t.Weights = (vec.Pointer{Name: "weights", Offset: tap.Times(d.Words.Lanes)}); !outside[1].Sub(outside[0]).Is(0) {
				p.Outside = append(p.Outside, t)
			}
		}
	}
	r := p.Taps.Span("r", firstRow, endRow, 1)
	k := p.Taps.Count("k", columns.Taps/s.held).Times(s.held)
	for tap := range s.held {
		at := r.Times(columns.Taps).Add(k).Plus(tap).Times(d.Words.Lanes)
		p.Weights = append(p.Weights, vec.Pointer{Name: "weights", Offset: at})
	}
	from := vec.Pointer{Name: x.Name, Offset: image.Times(x.Stride(0)).Add(channel)}
	left, products := columns.Start(tile.first).Add(k.Times(columns.Dilation)), d.products(s)
	p.In = from.Add(top.Add(r.Times(rows.Dilation)).Times(rows.InPitch)).Add(left.Times(columns.InPitch))
	for _, distance := range slices.Sorted(maps.Keys(products)) {
		c := column{From: vec.Fixed("in", distance*columns.InPitch), Products: products[distance]}
		if columns.Padded || tile.overhangs {
			c.Inside.Require(left.Plus(distance), columns.In)
		}
		if c.Inside != nil {
			p.Padding = new(d.cover(move{To: vec.Pointer{Name: "padding"}, Value: d.InputZero}, symbolic.Const(d.Words.Lanes)))
		}
		p.Columns = append(p.Columns, c)
	}
	return p
}
