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
	Query        vec.Access
	Scaled, Line vec.Pointer
	// Key is a vector of the key numbered KeyAt. Either the Squares are Transposed, or Dots leads along each key
	// from its KeyStart.
	Key                  vec.Access
	KeyAt                symbolic.Int
	Squares, Dots        vec.Nest
	Transposed, KeyStart vec.Pointer
	ByKeys               attentionProduct
	ByValues             []attentionProduct
}

// attentionMask is the mask of row r: at the First and the Last key of the range, and for whole or partial vectors.
type attentionMask struct{ First, Last, Scores, LastScores vec.Access }

// attentionProduct adds to the sums of each row, on each round of the Steps, the Vectors times that row's factor.
type attentionProduct struct {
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

	depth := symbolic.Const(keys.Full[3])
	d := p.Depths.Span("d", vec.Zero, depth, m.Lanes)
	p.Query = vec.Along(c.X(), own.With(3, d), 3, vec.Left(d, depth, m.Lanes))
	p.Scaled = vec.Pointer{Name: "queries", Offset: r.Times(t.Depth).Add(d)}
	p.Line = vec.Pointer{Name: "scores", Offset: r.Times(t.Pitch)}
	if t.Packs {
		m.packKeys(&p, d, depth)
	} else {
		p.KeyAt, p.Dots = symbolic.Min(k.Add(vec.Variable("i")), end.Plus(-1)), slices.Clone(p.Depths)
		p.Dots.Unroll(vec.Short)
	}
	p.Key = vec.Along(keys, group.With(2, p.KeyAt).With(3, d), 3, p.Query.Count)
	if !t.Packs {
		p.KeyStart, p.Key.At = vec.At(keys, group.With(2, p.KeyAt)), vec.Pointer{Name: "key", Offset: d.Times(p.Key.Stride)}
	}
	p.ByValues = m.byValues(c, t, group, head.With(2, row))
	return p
}

// packKeys plans the transposition of the keys, in the loop over the depth d, and the product with their panels.
func (m machine) packKeys(p *attentionParams, d, depth symbolic.Int) {
	lane, panel := vec.Variable("i"), p.Panel()
	first := p.Squares.Span("k", vec.Zero, p.Columns.Plus(panel-1).Div(panel).Times(panel), m.Lanes)
	p.Squares, p.KeyAt = append(p.Squares, p.Depths...), first.Add(lane)
	line := first.Div(panel).Times(p.Depth).Add(d).Add(lane)
	p.Transposed = vec.Pointer{Name: "panels", Offset: line.Times(panel).Add(first.Mod(panel))}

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
func (m machine) byValues(c *targets.Call, t attentionTile, group, tile vec.Index) (products []attentionProduct) {
	width := c.Y().Full[3]
	for first := 0; first < width; first += t.valueVectors * m.Lanes {
		along := func(o targets.Operand, index vec.Index, v int) vec.Access {
			at := symbolic.Const(first + v*m.Lanes)
			return vec.Along(o, index.With(3, at), 3, vec.Left(at, symbolic.Const(width), m.Lanes))
		}
		var p attentionProduct
		k := p.Steps.Span("k", vec.Variable("first"), vec.Variable("end"), 1)
		for v := 0; v < t.valueVectors && first+v*m.Lanes < width; v++ {
			p.Vectors = append(p.Vectors, along(c.In(2), group.With(2, k), v))
		}
		p.addRows(t.Rows, vec.Pointer{Name: "scores", Offset: k}, t.Pitch, func(r, v int) vec.Access {
			return along(c.Y(), tile.With(2, tile[2].Plus(r)), v)
		})
		products = append(products, p)
	}
	return products
}
