package xpulp

import (
	"bytes"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// convParams is what xpulp_conv.c.tmpl sees.
type convParams struct {
	gemm.Product
	Plane  gemm.Plane
	Panels gemm.Panels
	// Direct says that taps are read where they lie. A row of the Tile is then a tap, and otherwise a patch.
	Direct bool
	// Tile has a row for each pixel that is computed at once.
	Tile tile
	// HeadBytes and TailBytes come before and after the weights of a panel.
	HeadBytes, TailBytes int
}

// HasOneTile reports whether a loop over the tiles of pixels would have one round.
func (p convParams) HasOneTile() bool {
	rows, columns := p.Plane.Rows.Out, p.Plane.Columns.Out
	return rows.Low()*columns.Low() > 0 && rows.High()*columns.High() <= p.Tile.Rows
}

func parseConv(l *layers.Layer, plan *targets.Plan) error {
	product, x := gemm.Of(l), l.Inputs[0]
	if err := checkConv(product); err != nil {
		return err
	}
	layout := gemm.Layout{
		NR: word, KR: word, Bits: 8, Shift: gemm.Zero, Head: []gemm.Field{gemm.Bias}, Tail: product.Epilogue().Fields(),
	}
	if product.IsAsymmetric() {
		layout.Head = append(layout.Head, gemm.NegatedZero)
	}
	p := convParams{
		Product: product, Panels: product.Panels(word), Tile: tile{Words: symbolic.CeilDiv(product.Depth(), word)},
		HeadBytes: word * word * len(layout.Head), TailBytes: word * word * len(layout.Tail),
	}
	plan.Out[0].Order = tensor.ChannelsLast(x.Rank())
	perPixel := p.Tile.Bytes()
	if p.Inputs%word == 0 {
		plan.In[0] = targets.Layout{Order: tensor.ChannelsLast(x.Rank()), Need: targets.Innermost}
		if p.Direct = IsAligned(x, 1); p.Direct {
			p.Tile.Words, perPixel = p.Inputs/word, word*p.Taps
		}
	}
	reach := p.Panels.Split(plan)
	plan.Scratch = func(tile tensor.Shape) int { return min(tile[2:].Size(), word) * perPixel }
	plan.Params = func(c *targets.Call) any {
		params := p
		params.Plane = gemm.PlaneOf(p.Filter.Window, c.X(), c.Y())
		params.Tile.Rows = pixelsAtOnce(params.Plane.Rows.Out.High() * params.Plane.Columns.Out.High())
		return params
	}
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := p.Filters(0)
		if err != nil {
			return nil, err
		}
		padding := gemm.Writer(bytes.Repeat([]byte{byte(p.InputZero)}, symbolic.RoundUp(p.Inputs, word)))
		return []targets.Packed{
			{Name: "weights", Data: layout.Pack(tensor.Uint32, p.Panels, filters), Reach: reach},
			{Name: "padding", Data: padding.Rows(tensor.Uint32, 1)},
		}, nil
	}
	return nil
}

// pixelsAtOnce is the height of the tile with which so many pixels take the fewest loads and products.
func pixelsAtOnce(count int) int {
	cost := func(pixels int) int { return symbolic.CeilDiv(count, pixels) * (pixels + word + pixels*word) }
	best := 1
	for pixels := 2; pixels <= min(word, count); pixels++ {
		if cost(pixels) <= cost(best) {
			best = pixels
		}
	}
	return best
}
