package cortexm

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// floatGemm is the plan of a routine that multiplies. It takes rows of Depth floats of 32 bits, and panels that hold
// Lanes biases and then Lanes weights for each step.
type floatGemm struct {
	thumb
	floatFormat
	Routine                string
	Depth, Channels, Lanes int
	// HalfWeights have 16 bits. If there are eight, the two vectors' are interleaved.
	HalfWeights bool
	// Packed, if set, describes the panels instead.
	Packed *packedFormat
	// InPitch and OutPitch are the bytes from one row to the next.
	InPitch, OutPitch int
	// tiles are the numbers of rows that are computed at once, each for as long as that many are left.
	tiles []int
}

// newGemm is the part of a routine that packing needs.
func (u floatUnit) newGemm(p gemm.Product) (floatGemm, error) {
	format, err := formatOf(p)
	return floatGemm{
		floatFormat: format, Routine: u.gemm, Depth: p.Depth(), Lanes: u.lanes(p.Outputs, u.mostLanes),
		HalfWeights: format.Half,
	}, err
}

func (g floatGemm) pack(p gemm.Product, withBias bool) ([]targets.Packed, error) {
	panels, t := p.Panels(g.Lanes), tensor.Float32
	if g.HalfWeights {
		t = tensor.Float16
	}
	filters, err := floatFilters(p, t, withBias)
	if err != nil {
		return nil, err
	}
	var w gemm.Writer
	for _, panel := range gemm.Fill(panels, filters) {
		if w.Fields(panel, gemm.Bias); g.HalfWeights && g.Lanes == floatLanes {
			panel = tensor.Permute(panel, []int{0, 4, 1, 5, 2, 6, 3, 7})
		}
		gemm.Layout{NR: g.Lanes, KR: 1, Bits: t.Bits()}.Append(&w, panel)
	}
	return packedPanels(w, panels.Count(), panels.Reach(), nil), nil
}

// tileRows is the most rows of a tile. Zero points of packed weights take the registers of one.
func (u floatUnit) tileRows(call *targets.Call) int {
	if f, ok := call.Packed["weights"].Format.(*packedFormat); ok && f.ZeroType != 0 {
		return u.pixels - 1
	}
	return u.pixels
}

// fit completes a routine for one box, whose pitches are in elements.
func (u floatUnit) fit(g floatGemm, call *targets.Call, rows symbolic.Int, channels, inPitch, outPitch int) floatGemm {
	g.Channels, g.InPitch, g.OutPitch = channels, 4*inPitch, g.Size()*outPitch
	g.Packed, _ = call.Packed["weights"].Format.(*packedFormat)
	most := u.tileRows(call)
	if rows.High() >= most {
		g.tiles = append(g.tiles, most)
	}
	if rest := rows.High() % most; u.wholeRest && rows.IsConst() && rest > 0 {
		g.tiles = append(g.tiles, rest)
	} else if most > 1 && (!rows.IsConst() || rows.High()%most != 0) {
		g.tiles = append(g.tiles, 1)
	}
	return g
}

// Tail is the channels of a last panel that is not whole.
func (g floatGemm) Tail() int { return g.Channels % g.Lanes }

func (g floatGemm) Unrolling() unrolling { return unroll(g.Depth, 15, 8) }

// floatTile is one loop of a routine, over so many Rows at a time. Unit begins the names of its templates.
type floatTile struct {
	floatGemm
	Rows int
	Unit string
}

// InStep and OutStep lead from one tile to the next.
func (t floatTile) InStep() int  { return t.Rows * t.InPitch }
func (t floatTile) OutStep() int { return t.Rows * t.OutPitch }

// Totals is where the stack has a row's sums of the packed blocks so far. The count of those left lies before them.
func (t floatTile) Totals(row int) int { return 8 + 4*floatLanes*row }
func (t floatTile) FrameBytes() int    { return t.Totals(t.Rows) }

// rowLoad fetches the elements of a batch of steps from one row.
type rowLoad struct {
	Pointer string
	To      registers
}

// rowLoads gives each row two of the registers, though a single row may take more.
func (t floatTile) rowLoads(elements registers, batch int) []rowLoad {
	loads := make([]rowLoad, t.Rows)
	for row := range loads {
		loads[row] = rowLoad{register("r", 7+row), elements[2*row:][:batch]}
	}
	return loads
}
