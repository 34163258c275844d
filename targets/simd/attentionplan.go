package simd

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// attentionParams is what vector_attention.c.tmpl sees. That declares the row r of a tile, the key k, the lane i, and
// the range from first to end of the keys that a tile sees.
type attentionParams struct {
	attentionTile
	// Heads are the loops over the batch and the heads. The head's keys have the number Group, and so many Columns.
	Heads          vec.Nest
	Group, Columns symbolic.Int
	// Tiles is the loop over the queries, of which a tile has TileRows. No row sees keys from End on, and row r none
	// from Last on.
	Tiles               vec.Nest
	TileRows, End, Last symbolic.Int
	Mask                *attentionMask
	// Depths leads along a Query, which is kept Scaled in the scratch. The scores of its row are at Line.
	Depths       vec.Nest
	Query        attentionVector
	Scaled, Line vec.Pointer
	// Key is a vector of the key numbered KeyAt. Either the Squares are Transposed, or Dots leads along each key
	// from its KeyStart.
	Key                  attentionVector
	KeyAt                symbolic.Int
	Squares, Dots        vec.Nest
	Transposed, KeyStart vec.Pointer
	// Each round of the ValueRows stores the ValueCopies in their panels.
	ValueRows   vec.Nest
	ValueCopies []attentionCopy
	ByKeys      attentionProduct
	ByValues    []attentionProduct
}

// attentionVector is one vector, or two that are rounded to bfloat16 and fill one.
type attentionVector []vec.Access

// attentionCopy is a vector of the values of one key or, zipped, of two. The second is 0 unless it is Inside.
type attentionCopy struct {
	From   attentionVector
	Inside vec.Inside
	To     vec.Pointer
}

// attentionMask is the mask of row r: at the First and the Last key of the range, and for whole or partial vectors.
type attentionMask struct{ First, Last, Scores, LastScores vec.Access }

// attentionProduct adds to the sums of each row, on each round of the Steps, the Vectors times that row's factor.
type attentionProduct struct {
	Pairs   bool
	Steps   vec.Nest
	Vectors []vec.Access
	Rows    []attentionRow
}

type attentionRow struct {
	Factor vec.Access
	Sums   []vec.Store
}

// addRows gives each of some rows its factor, a pitch after the one before, and a place for each of its sums.
func (p *attentionProduct) addRows(rows int, factor vec.Pointer, pitch int, place func(row, vector int) vec.Access) {
	for r := range rows {
		row := attentionRow{Factor: vec.Access{At: factor.Add(symbolic.Const(r * pitch)), Type: tensor.Float32}}
		for v := range p.Vectors {
			row.Sums = append(row.Sums, place(r, v).Gets(fmt.Sprintf("s%d_%d", r, v)))
		}
		p.Rows = append(p.Rows, row)
	}
}

func (m machine) attentionParams(c *targets.Call, t attentionTile) attentionParams {
	op, y, keys := c.Op.(layers.Attention), c.Y(), c.In(1)
	r, k, end := vec.Variable("r"), vec.Variable("k"), vec.Variable("end")
	p := attentionParams{attentionTile: t, Columns: keys.Extent(2), End: keys.Extent(2), Last: end}
	head := p.Heads.Over(y, "i", 2, 3)
	sharing := c.X().Full[1] / keys.Full[1]
	group := head.With(1, y.Origin[1].Mod(sharing).Add(head[1]).Div(sharing))
	p.Group = group[0].Times(keys.Full[1]).Add(group[1])

	row := p.Tiles.Span("row", vec.Zero, y.Extent(2), t.Rows)
	if p.TileRows = symbolic.Const(t.Rows); !y.Extent(2).Mod(t.Rows).Is(0) {
		p.TileRows = symbolic.Min(p.TileRows, y.Extent(2).Sub(row))
	}
	if visible := row.Add(y.Origin[2]).Plus(op.Past + 1); op.Causal {
		p.End = symbolic.Min(symbolic.Max(visible.Add(p.TileRows).Plus(-1), vec.Zero), p.Columns)
		p.Last = symbolic.Min(visible.Add(r), end)
	}
	own := head.With(2, row.Add(r))
	if len(c.Inputs) > 3 {
		at := func(key symbolic.Int, count *symbolic.Int) vec.Access {
			return vec.Along(c.In(3), own.With(3, key), 3, count)
		}
		first, n := vec.Variable("first"), vec.Variable("n")
		p.Mask = &attentionMask{at(first, nil), at(end.Plus(-1), nil), at(k, nil), at(k, &n)}
	}

	depth := symbolic.Const(symbolic.CeilDiv(keys.Full[3], t.perFloat()))
	d := p.Depths.Span("d", vec.Zero, depth, m.Lanes)
	p.Query = t.along(c.X(), own, d)
	p.Scaled = vec.Pointer{Name: "queries", Offset: r.Times(t.Depth).Add(d)}
	p.Line = vec.Pointer{Name: "scores", Offset: r.Times(t.Pitch)}
	if t.Packs {
		m.packKeys(&p, d, depth)
	} else {
		p.KeyAt, p.Dots = symbolic.Min(k.Add(vec.Variable("i")), end.Plus(-1)), slices.Clone(p.Depths)
		p.Dots.Unroll(vec.Short)
	}
	if p.Key = t.along(keys, group.With(2, p.KeyAt), d); !t.Packs {
		p.KeyStart = vec.At(keys, group.With(2, p.KeyAt))
		p.Key[0].At = vec.Pointer{Name: "key", Offset: d.Times(p.Key[0].Stride)}
	}
	if t.packsValues {
		p.packValues(c.In(2), group)
	}
	p.ByValues = t.byValues(c, group, head.With(2, row))
	return p
}

// along is what fills the vector at a place in the room of a query or a key.
func (t attentionTile) along(o targets.Operand, index vec.Index, place symbolic.Int) (parts attentionVector) {
	for i := range t.perFloat() {
		at := place.Times(t.perFloat()).Plus(i * t.lanes)
		var count *symbolic.Int
		if depth := o.Full[3]; depth%(t.lanes*t.perFloat()) != 0 {
			left := symbolic.Min(symbolic.Const(t.lanes), symbolic.Const(depth).Sub(at))
			if i > 0 {
				left = symbolic.Max(left, vec.Zero)
			}
			count = vec.Partial(left, t.lanes)
		}
		parts = append(parts, vec.Along(o, index.With(3, at), 3, count))
	}
	return parts
}

// across is a vector of a row of the values or of the output.
func (t attentionTile) across(o targets.Operand, index vec.Index, vector int) vec.Access {
	at := symbolic.Const(vector * t.lanes)
	return vec.Along(o, index.With(3, at), 3, vec.Left(at, symbolic.Const(o.Full[3]), t.lanes))
}

// packedValue is where a vector of the values lies in their panels, for a key or a pair of keys.
func (t attentionTile) packedValue(key symbolic.Int, vector int) vec.Pointer {
	row := key.Plus(vector / t.valueVectors * t.Pitch / t.perFloat())
	return vec.Pointer{Name: "values", Offset: row.Times(t.valueVectors).Plus(vector % t.valueVectors).Times(t.lanes)}
}

func (p *attentionParams) packValues(values targets.Operand, group vec.Index) {
	n := p.perFloat()
	k := p.ValueRows.Span("k", vec.Zero, p.Columns.Plus(n-1).Div(n), 1)
	for v := range symbolic.CeilDiv(values.Full[3], p.lanes) {
		c := attentionCopy{To: p.packedValue(k, v)}
		for i := range n {
			c.From = append(c.From, p.across(values, group.With(2, k.Times(n).Plus(i)), v))
		}
		if !p.Columns.Mod(n).Is(0) {
			c.Inside.Require(k.Times(n).Plus(1), p.Columns)
		}
		p.ValueCopies = append(p.ValueCopies, c)
	}
}

// packKeys plans the transposition of the keys, in the loop over the depth d, and the product with their panels.
func (m machine) packKeys(p *attentionParams, d, depth symbolic.Int) {
	lane, panel := vec.Variable("i"), p.Panel()
	first := p.Squares.Span("k", vec.Zero, p.Columns.Plus(panel-1).Div(panel).Times(panel), m.Lanes)
	p.Squares, p.KeyAt = append(p.Squares, p.Depths...), first.Add(lane)
	line := first.Div(panel).Times(p.Depth).Add(d).Add(lane)
	p.Transposed = vec.Pointer{Name: "panels", Offset: line.Times(panel).Add(first.Mod(panel))}

	p.ByKeys.Pairs = p.Pairs
	k, step := vec.Variable("k"), p.ByKeys.Steps.Span("d", vec.Zero, depth, 1)
	for v := range p.KeyVectors {
		at := vec.Pointer{Name: "panels", Offset: k.Times(p.Depth).Add(step.Times(panel)).Plus(v * m.Lanes)}
		p.ByKeys.Vectors = append(p.ByKeys.Vectors, vec.Floats(at))
	}
	p.ByKeys.addRows(p.Rows, vec.Pointer{Name: "queries", Offset: step}, p.Depth, func(r, v int) vec.Access {
		return vec.Floats(vec.Pointer{Name: "scores", Offset: k.Plus(r*p.Pitch + v*m.Lanes)})
	})
}

// byValues plans the products of a tile's powers with a group's values, a few vectors of each at a time.
func (t attentionTile) byValues(c *targets.Call, group, tile vec.Index) (products []attentionProduct) {
	vectors, n := symbolic.CeilDiv(c.Y().Full[3], t.lanes), t.perFloat()
	for first := 0; first < vectors; first += t.valueVectors {
		p := attentionProduct{Pairs: t.Pairs}
		k := p.Steps.Span("k", vec.Variable("first").Div(n), vec.Variable("end").Plus(n-1).Div(n), 1)
		for v := first; v < min(first+t.valueVectors, vectors); v++ {
			if t.packsValues {
				p.Vectors = append(p.Vectors, vec.Floats(t.packedValue(k, v)))
			} else {
				p.Vectors = append(p.Vectors, t.across(c.In(2), group.With(2, k), v))
			}
		}
		p.addRows(t.Rows, vec.Pointer{Name: "scores", Offset: k}, t.Pitch, func(r, v int) vec.Access {
			return t.across(c.Y(), tile.With(2, tile[2].Plus(r)), first+v)
		})
		products = append(products, p)
	}
	return products
}
