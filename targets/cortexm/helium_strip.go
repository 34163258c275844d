package cortexm

import (
	"fmt"
	"strings"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// heliumStrip gathers the input under some neighbouring windows of a row, column by column. Their patches then overlap,
// so each input is copied once for a row and not once for each window. The zero heliumStrip gathers separate patches.
type heliumStrip struct {
	// Pixels is the most that a strip serves, and Pitch the bytes from one of its columns to the next.
	Pixels, Pitch int
	columns       gemm.Axis
	// columnBytes is what Pitch has of the input. The filters have zeros for any rest.
	columnBytes int
}

func (s heliumStrip) bytes() int { return (s.columns.Span(s.Pixels)-1)*s.Pitch + s.columnBytes }
func (s heliumStrip) depth() int { return (s.columns.Taps-1)*s.Pitch + s.columnBytes }

// bestStrip returns the strip that is fastest, if any beats separate patches. It takes about as much scratch.
func (h heliumConv) bestStrip() (best heliumStrip) {
	columns := gemm.Along(h.Filter.Window, h.columnAxis())
	if !h.isGemm8() || h.IsOnePixel() || columns.Dilation > 1 || columns.Taps <= columns.Stride {
		return best
	}
	least, columnBytes := h.rowCycles(best), h.Depth()/columns.Taps
	for _, pitch := range []int{columnBytes, symbolic.RoundUp(columnBytes, 4)} {
		room := max(h.tilePixels()*h.patchPitch(), 2*h.Depth()) / pitch
		s := heliumStrip{((room-columns.Taps)/columns.Stride + 1) / 2 * 2, pitch, columns, columnBytes}
		if s.Pixels < 2 {
			continue
		}
		if cycles := h.rowCycles(s); cycles < least {
			best, least = s, cycles
		}
	}
	return best
}

// rowCycles estimates those of a row of the output, for each group.
func (h heliumConv) rowCycles(s heliumStrip) float64 {
	const (
		perTile, perVector         = 105, 4.5
		perBorder, perBorderVector = 60, 8
		perChunk, perUnaligned     = 8, 0.75
	)
	axis, shape := h.columnAxis(), h.Layer.Outputs[0].Shape[2:]
	width, columns, passes := shape[axis], gemm.Along(h.Filter.Window, axis), symbolic.CeilDiv(h.Outputs, 4)
	rows, vectorsOf := h.Taps/columns.Taps, func(bytes int) int { return symbolic.CeilDiv(bytes, vectorBytes) }
	// copying has the cycles of a patch or a column, of which a share lies at the border.
	copying := func(vectors int, share float64) float64 {
		return (1-share)*perVector*float64(vectors) + share*float64(perBorder+perBorderVector*vectors)
	}
	if s.Pixels == 0 {
		vectors := rows * vectorsOf(columns.Taps*h.Inputs)
		if h.Groups > 1 {
			vectors = h.Taps * vectorsOf(h.Inputs)
		} else if rows == 1 && !h.Filter.HasPadding() { // the patches lie in place
			return 0
		}
		products := float64(passes * vectorsOf(h.Depth()) * perChunk)
		return float64(width) * (products + copying(vectors, h.borderShare()) + perTile/float64(h.tilePixels()))
	}
	tiles, products := symbolic.CeilDiv(width, s.Pixels), float64(passes*vectorsOf(s.depth()))
	if products *= perChunk; s.Pitch*columns.Stride%4 != 0 && vectorsOf(s.depth()) > 2 {
		products *= 1 + perUnaligned/perChunk
	}
	share, copied := 0.0, width*columns.Stride+tiles*columns.Halo()
	if len(shape) == 2 {
		share = h.borderShareAlong(1 - axis)
	}
	padding := float64(perBorder * (h.Filter.Before[axis] + h.Filter.After[axis]))
	return float64(symbolic.RoundUp(width, 2))*products + float64(copied)*copying(rows*vectorsOf(h.Inputs), share) +
		float64(tiles*perTile) + padding
}

// reorder puts a filter's weights in the order of the strip.
func (s heliumStrip) reorder(f gemm.Filter, inputs int) gemm.Filter {
	return f.Gather(s.depth(), func(k int) int {
		column, at := k/s.Pitch, k%s.Pitch
		if at >= s.columnBytes {
			return -1
		}
		return (at/inputs*s.columns.Taps+column)*inputs + at%inputs
	})
}

// stripWalk is the plan of the template "helium strips". Its strings are C expressions.
type stripWalk struct {
	heliumStrip
	Row  loop
	Tile tileLoop
	// The strip has the columns from Left on, and so many of them. Top is the first row under it.
	Top, Left, Columns string
	// Inside tests the column `left`, which lies at Source. Run is how many can be copied from there on.
	Inside, Source, Run string
	Output              string
}

func (s heliumStrip) walk(p gemm.Plane) *stripWalk {
	w := stripWalk{heliumStrip: s, Row: loopOver("row", p.Rows.Out), Tile: inTiles("done", p.Columns.Out, s.Pixels)}
	w.Top, w.Left = firstTap(p.Rows, w.Row.String()), firstTap(p.Columns, w.Tile.String())
	w.Columns = w.Tile.Count.Times(p.Columns.Stride).Plus(p.Columns.Halo()).String()
	w.Source = sum("input", "("+sum(scaled(w.Top, p.Rows.InPitch), scaled("left", p.Columns.InPitch))+")")
	w.Output = sum("output", scaled(w.Row, p.Rows.OutPitch), scaled(w.Tile, p.Columns.OutPitch))
	tests := []string{window{gemm.Plane{Rows: p.Rows, Columns: gemm.UnitAxis()}, w.Row.String(), "0"}.Inside()}
	if w.Run = "end - left"; p.Columns.Padded {
		tests, w.Run = append(tests, p.Columns.Holds("left")), fmt.Sprintf("smelt_min(end, %v) - left", p.Columns.In)
	}
	w.Inside = strings.TrimPrefix(strings.Join(tests, " && "), "1 && ")
	return &w
}
