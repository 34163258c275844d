package floats

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// fetch prefetches, on each round of its Loops, the address some Bytes after one of a tile. It may lie past the tensor.
type fetch struct {
	Loops vec.Nest
	From  vec.Pointer
	Bytes symbolic.Int
}

// isFar reports whether a tensor is unlikely to be in the second cache.
func isFar(v *layers.Value) bool { return v.Type.Bytes(v.Shape.Size()) > farBytes }

// fetchSides brings in the output and the residuals of a later tile. They have only a few lines in each row, which the
// processor's own prefetchers miss.
func (s *sweeper) fetchSides(r results, columns, depth int) (fetches []fetch) {
	if !isFar(s.layer.Outputs[0]) {
		return nil
	}
	const multipliesAhead = 1024
	pixels := multipliesAhead / max(r.height*r.vectors*depth, 1) / r.width * r.width
	for i, side := range r.sides {
		if side.Stride != 1 || r.across[i] == 0 {
			continue
		}
		f, size := fetch{From: side.At}, side.Type.Bytes(1)
		row, pixel := f.Loops.Count("i", r.height), f.Loops.Count("j", r.width).Plus(pixels)
		// Where a panel begins within a line, the one before it has fetched that.
		line := f.Loops.Count("line", symbolic.CeilDiv(columns*size, vec.LineBytes))
		f.Loops.Unroll(vec.Tile)
		last := row.Times(r.down[i]).Add(pixel.Times(r.across[i])).Plus(columns - 1)
		f.Bytes = last.Times(size).Sub(line.Times(vec.LineBytes))
		fetches = append(fetches, f)
	}
	return fetches
}

// fetchRows has each of a few panels bring in a share of the rows that a tile reads in the next block. Otherwise the
// first panel waits for all of them.
func (s *sweeper) fetchRows(rows vec.Pointer, panel symbolic.Int, h, w block) []fetch {
	const mostLines = 32
	panels := symbolic.CeilDiv(s.columns, s.panelColumns())
	lines := symbolic.CeilDiv(w.tile*w.rows*floatBytes, panels*vec.LineBytes)
	if s.staged || !s.isPointwise() || s.groups > 1 || h.pixels > 1 || w.size == w.pixels || w.rows != s.channels ||
		panels == 1 || lines > mostLines || !isFar(s.layer.Inputs[0]) {
		return nil
	}
	f := fetch{From: rows}
	line := f.Loops.Count("line", lines)
	f.Loops.Unroll(vec.Tile)
	f.Bytes = panel.Times(lines).Add(line).Times(vec.LineBytes).Plus(tensor.Float32.Bytes(w.size * w.rows))
	return []fetch{f}
}
