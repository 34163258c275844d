package simd

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// packedProduct is what packed_product.c.tmpl sees.
type packedProduct struct {
	packedPanels
	// Each of the Tiles has so many Rows, and computes the groups and then the panels of each.
	Rows                          int
	Tiles, GroupLoops, PanelLoops vec.Nest
	// RowsLeft are those of a tile that exist, and PanelStart the first word of the panel.
	RowsLeft, PanelStart symbolic.Int
	// Row r has a Position among all, which is taken apart into the counters of the Axes, the innermost first. Its
	// output is at the offset Result and its bias at BiasAt. It reads From the input, or from a Patch if there is one.
	Position       symbolic.Int
	Axes           vec.Nest
	Result, BiasAt symbolic.Int
	From           vec.Pointer
	Patch          *packedPatch
	// Weight j of each word in each block meets an Element of the rows.
	BlockLoops, WordLoops vec.Nest
	Element               symbolic.Int
	// ScalesSums has a block's sums scaled, and not its weights.
	ScalesSums bool
	// Results leads over the vectors of a row, and numbers the Vector to Finish.
	Results vec.Nest
	Vector  symbolic.Int
	Finish  vec.Computation

	product gemm.Product
}

// packedPatch copies a row to the scratch, for each tap of the Slide if there is one. Each round of the Loops makes a
// Copy or, if that is nil, puts one Element at an Offset.
type packedPatch struct {
	Clears  bool
	Slide   *targets.Slide
	Loops   vec.Nest
	Copy    *vec.Copy
	Element vec.Access
	Offset  symbolic.Int
}

// newPackedProduct plans the layouts and the panels. Those of a matrix product do not depend on its rows, so that a
// decoder's prompt, its single steps and a tied table can all use one copy.
func (m machine) newPackedProduct(l *layers.Layer, plan *targets.Plan) (packedProduct, error) {
	panels, err := m.newPackedPanels(l)
	if err != nil {
		return packedProduct{}, err
	}
	y, p := l.Outputs[0], packedProduct{packedPanels: panels, product: gemm.Of(l)}
	order, rows, vectors := tensor.RowMajor(y.Rank()), y.Shape.Size()/p.Outputs, symbolic.CeilDiv(p.product.Outputs, m.Lanes)
	if p.product.IsConvolution() {
		order = tensor.ChannelsLast(y.Rank())
		p.Rows, p.Vectors = m.packedTile(rows, vectors, 0)
		p.Columns = p.Vectors * m.Lanes
	} else {
		panel := vec.EvenPart(vectors, mostPackedVectors)
		p.Rows, p.Vectors = m.packedTile(rows, vectors, panel)
		p.Columns = panel * m.Lanes
	}
	plan.In[0], plan.Out[0] = targets.Layout{Order: order}, targets.Layout{Order: order, Need: targets.Innermost}
	p.pack(plan, p.product.Panels(p.Columns))
	return p, nil
}

func (m machine) parsePackedProduct(l *layers.Layer, plan *targets.Plan) error {
	m.Int8 = false
	p, err := m.newPackedProduct(l, plan)
	p.ScalesSums = err == nil && (p.Rows == 1 || p.Ternary || p.Blocks() == 1)
	plan.Scratch = func(tensor.Shape) int { return 4 * p.Rows * p.Length() }
	plan.Params = func(c *targets.Call) any { return p.params(c) }
	return err
}

const mostPackedVectors = 4

// packedTile returns the rows and the vectors of the cheapest tile that fits the registers, and that divides a panel
// of so many vectors. Unpacking a vector of weights costs about as much as three products with it.
func (m machine) packedTile(rows, vectors, panel int) (tileRows, tileVectors int) {
	const mostRows, unpacking, latency = 8, 3, 8
	least := 0
	for v := min(vectors, mostPackedVectors); v > 0; v-- {
		// Each vector needs its words and its weights besides the sums.
		for r := min(rows, mostRows, max((m.Registers-1)/v-2, 1)); r > 0 && panel%v == 0; r-- {
			cost := symbolic.CeilDiv(rows, r) * symbolic.CeilDiv(vectors, v) * (max(v*(r+unpacking), latency) + (r+1)/2)
			if least == 0 || cost < least {
				least, tileRows, tileVectors = cost, r, v
			}
		}
	}
	return tileRows, tileVectors
}

// TileColumns are those of a tile's vectors.
func (p packedProduct) TileColumns() int { return p.Vectors * p.lanes }

// BlockLeft spells the weights of a column in the block that begins at `block`.
func (p packedProduct) BlockLeft() string {
	if p.Depth%p.Block == 0 {
		return fmt.Sprint(p.Block)
	}
	return fmt.Sprintf("smelt_min(%d, %d - block)", p.Block, p.Depth)
}

func (p packedProduct) params(c *targets.Call) packedProduct {
	p.packedPanels = p.packed(c)
	y, axis := c.Y(), p.product.ChannelAxis
	index, rows := make(vec.Index, y.Rank()), symbolic.Const(1)
	for a, extent := range slices.Backward(y.Shape) {
		if a != axis {
			index[a], rows = p.Axes.Span(fmt.Sprint("i", a), vec.Zero, extent, 1), vec.Product(rows, extent)
		}
	}
	row := p.Tiles.Span("row", vec.Zero, rows, p.Rows)
	p.Position = symbolic.Min(row.Add(symbolic.Var("r", 0, p.Rows-1)), rows.Plus(-1))
	p.RowsLeft = symbolic.Min(symbolic.Const(p.Rows), rows.Sub(row))
	group, columns := vec.Zero, y.Extent(axis)
	if each := p.product.Outputs; p.product.Groups > 1 {
		group, columns = p.GroupLoops.Span("group", vec.Zero, columns.Plus(each-1).Div(each), 1), symbolic.Const(each)
	}
	p.findRow(c, index.With(axis, group.Times(p.product.Inputs)))

	block := p.BlockLoops.Span("block", vec.Zero, symbolic.Const(p.Length()), p.blockLength())
	end := block.Plus(p.blockLength())
	if p.Length()%p.blockLength() != 0 {
		end = p.BlockLoops.Let("end", symbolic.Min(end, symbolic.Const(p.Length())))
	}
	p.Element = p.WordLoops.Span("k", block, end, p.PerWord()).Add(vec.Variable("j"))
	p.findResults(c, index, group.Times(p.product.Outputs), columns)
	return p
}

// findRow says what the output at an index multiplies, from the channel in that index on.
func (p *packedProduct) findRow(c *targets.Call, index vec.Index) {
	x, w, inputs := c.X(), p.Filter.Window, p.product.Inputs
	step := x.Stride(p.product.ChannelAxis)
	if x.Type == tensor.Float32 && step == 1 && p.Length() == p.Depth && !p.Spreads && p.product.Taps == 1 &&
		!slices.ContainsFunc(slices.Concat(w.Before, w.After), func(pad int) bool { return pad != 0 }) {
		for i, stride := range w.Strides {
			index[i+2] = index[i+2].Times(stride)
		}
		p.From = vec.At(x, index)
		return
	}
	p.Patch = &packedPatch{Clears: p.product.IsConvolution() || p.Length() != p.Depth}
	tap := vec.Zero
	if p.product.IsConvolution() {
		p.Patch.Slide = new(c.Slide(w, index.Texts()))
		index = atTaps(*p.Patch.Slide, index)
		for i, counter := range p.Patch.Slide.Counters() {
			tap = tap.Times(w.Kernel[i]).Add(symbolic.Var(counter, 0, w.Kernel[i]-1))
		}
	}
	p.From = vec.At(x, index)

	// Blocks that do not fill their last word are copied one by one, a pitch apart.
	size, pitch := inputs, inputs
	if p.Blocks() > 1 && p.Block != p.blockLength() {
		size, pitch = p.Block, p.blockLength()
	}
	segment := p.Patch.Loops.Count("segment", symbolic.CeilDiv(inputs, size))
	length := symbolic.Min(symbolic.Const(size), segment.Times(-size).Plus(inputs))
	to := vec.Pointer{Name: "patch", Offset: tap.Times(inputs / size).Add(segment).Times(pitch)}
	from := vec.Pointer{Name: "from", Offset: segment.Times(size * step)}
	if step == 1 {
		p.Patch.Copy = vec.NewCopy(to, from, x.Type, length, p.lanes)
		return
	}
	i := p.Patch.Loops.Span("i", vec.Zero, length, 1)
	p.Patch.Element, p.Patch.Offset = vec.Access{At: from.Add(i.Times(step)), Type: x.Type}, to.Offset.Add(i)
}

// findResults adds the loops over so many columns from the first on, for the row at an index.
func (p *packedProduct) findResults(c *targets.Call, index vec.Index, first, columns symbolic.Int) {
	n, vectors := p.PanelLoops.Span("n", vec.Zero, columns, p.TileColumns()), symbolic.Const(p.Vectors)
	if p.PanelStart = n.Div(p.Columns).Times(p.PanelWords()); p.TileColumns() != p.Columns {
		p.Part = n.Mod(p.Columns)
	}
	if p.Bytewise {
		before := c.Y().Origin[p.product.ChannelAxis].Div(p.Columns).Times(p.PanelWords())
		p.PanelStart, p.Part = p.PanelStart.Add(before).Add(p.Part.Div(p.lanes).Times(p.PlaneWords())), vec.Zero
	}
	if symbolic.RoundUp(p.product.Outputs, p.lanes)%p.TileColumns() != 0 {
		vectors = symbolic.Min(vectors, columns.Sub(n).Plus(p.lanes-1).Div(p.lanes))
	}
	p.Vector = p.Results.Span("v", vec.Zero, vectors, 1)
	column := n.Add(p.Vector.Times(p.lanes))
	var count *symbolic.Int
	if p.product.Outputs%p.lanes != 0 {
		count = vec.Partial(p.Results.Let("lanes", symbolic.Min(symbolic.Const(p.lanes), columns.Sub(column))), p.lanes)
	}
	split := func(o targets.Operand, name string) (symbolic.Int, vec.Access) {
		a := vec.Along(o, index, p.product.ChannelAxis, count)
		row := a.At.Offset
		a.At = vec.Pointer{Name: name, Offset: first.Add(column).Times(a.Stride)}
		return row, a
	}
	operand, _ := p.product.Operands(c)
	var bias, result vec.Access
	p.BiasAt, bias = split(*operand, "bias")
	p.Result, result = split(c.Y(), "result")
	p.Finish = vec.Finish(&bias, c.X().Type, p.Epilogue, nil, result)
}
