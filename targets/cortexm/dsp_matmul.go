package cortexm

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// dspMatMul is the plan of dsp_matmul.c.tmpl. Its offsets count words.
type dspMatMul struct {
	product
	Blocks []dspBlock
	Row    tileLoop
	// First points to the tile's first row, and Others are the other two, which repeat one where they are lacking.
	First  string
	Others []string
	Widen  dspWiden
	// The scratch has the widened rows and then the panels.
	WideOffset, FiltersOffset, panelWords int
	// A panel has its biases at 0, its weights at 2, and then these.
	ZerosOffset, MultipliersOffset, AddendOffset int
	Addend                                       int
	// A column is packed in Quads of bytes, which lie QuadPitch apart, and then its Tail.
	Quads      loop
	QuadPitch  int
	Quad, Tail []byteMove
}

// dspBlock has, for the column j, the start of its Panel, and its Lane there.
type dspBlock struct {
	block
	Panel, Lane string
	Tile        dspTile
}

// Slot is the word of the panel that the column has in the pair at an offset.
func (b dspBlock) Slot(offset int) string { return sum(b.Lane, offset) }

// Bytes points to the column's first weight in the panel.
func (b dspBlock) Bytes() string { return sum("(int8_t *)(panel + 2)", b.Lane) }

type byteMove struct{ To, From int }

// columnMoves places up to four bytes of a column, which lie a pitch apart, where the steps want them.
func columnMoves(count, pitch int) []byteMove {
	moves := make([]byteMove, count)
	for i, step := range widenedOrder(0, count, 1) {
		for half, k := range step {
			if k >= 0 {
				moves[k] = byteMove{4*i + dspChannels*half, k * pitch}
			}
		}
	}
	return moves
}

func parseDSPMatMul(l *layers.Layer, plan *targets.Plan) error {
	m, err := parseProduct(l, plan)
	if err != nil {
		return err
	}
	steps := symbolic.CeilDiv(m.Depth, 2)
	p := dspMatMul{
		product: m, Widen: dspWiden{patch: patch{Rows: 1, Cols: 1, Segment: m.Depth}, Pixels: dspPixels, Size: 1},
		WideOffset: dspSumBytes / 4, FiltersOffset: dspSumBytes/4 + dspPixels*steps,
		ZerosOffset: dspChannels + steps, Addend: m.scaling.Addend(), Quads: loopTo("k", m.Depth/4),
	}
	if p.MultipliersOffset = p.ZerosOffset; m.ColumnZero != 0 {
		p.MultipliersOffset += dspChannels
	}
	p.AddendOffset = p.MultipliersOffset + dspChannels
	p.panelWords = p.AddendOffset + 1
	plan.Overread = 3
	plan.Scratch = func(tile tensor.Shape) int {
		return 4 * (p.FiltersOffset + p.width(tile[len(tile)-1])/dspChannels*p.panelWords)
	}
	plan.Params = p.params
	return nil
}

func (p dspMatMul) width(columns int) int { return blockWidth(columns, dspChannels, 4*p.panelWords) }

func (p dspMatMul) params(call *targets.Call) any {
	rows, rowPitch, pitch := call.Y().Extent(-2), call.X().Stride(-2), call.In(1).Stride(-2)
	p.QuadPitch, p.Quad, p.Tail = 4*pitch, columnMoves(4, pitch), columnMoves(p.Depth%4, pitch)
	p.product, p.Row = p.in(call), inTiles("row", rows, dspPixels)
	second := fmt.Sprint("(count > 1) * ", rowPitch)
	if p.Row.Count.IsConst() {
		second = scaled(min(p.Row.Count.High()-1, 1), rowPitch)
	}
	p.First = sum("input", scaled(p.Row, rowPitch))
	p.Others = []string{sum("first", second), sum("first", scaled(p.Row.Count.Plus(-1), rowPitch))}
	for _, b := range blocksOf(call, p.width(call.Y().Extent(-1).High())) {
		routine := dspGemm{
			scaling: p.scaling, Pixels: dspPixels, Channels: b.Width, OutPitch: call.Y().Stride(-2),
			Asymmetric: p.ColumnZero != 0, Steps: symbolic.CeilDiv(p.Depth, 2),
		}
		output := sum("output", scaled(p.Row, routine.OutPitch))
		tile := dspTile{call, routine.variants(rows), loopOver("pixel", p.Row.Count), output}
		own := dspBlock{block: b, Panel: "filters", Lane: "0", Tile: tile}
		if !b.Column.Once() {
			own.Panel, own.Lane = sum("filters", scaled("j >> 1", p.panelWords)), "(j & 1)"
		}
		p.Blocks = append(p.Blocks, own)
	}
	return p
}
