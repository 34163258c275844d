package simd

import (
	"math"

	"github.com/smelt/smelt/symbolic"
)

// qshape is the extents of a tile.
type qshape struct{ rows, columns, vectors int }

// qwork is what the time of a box depends on, besides the shape of its tiles.
type qwork struct {
	qshape
	// steps is how many words go into each sum.
	steps int
	// loads is the vectors that a tile loads for each word, and spare the registers that it needs besides its sums.
	loads func(qshape) float64
	spare func(qshape) int
}

// fastestTile tries every shape up to a limit that fits the registers and that is allowed.
func (m machine) fastestTile(w qwork, most qshape, allowed func(qshape) bool) qshape {
	best, least := qshape{1, 1, 1}, math.Inf(1)
	for vectors := 1; vectors <= min(most.vectors, w.vectors); vectors++ {
		for rows := 1; rows <= min(most.rows, w.rows); rows++ {
			for columns := 1; columns <= min(most.columns, w.columns); columns++ {
				tile := qshape{rows, columns, vectors}
				if rows*columns*vectors+w.spare(tile) > m.Registers || !allowed(tile) {
					continue
				}
				cycles := float64(w.vectors/vectors) * m.tileCycles(w, tile)
				if rest := w.vectors % vectors; rest > 0 {
					cycles += m.tileCycles(w, qshape{rows, columns, rest})
				}
				// Of tiles that are about as fast, the smaller makes less code.
				cycles *= float64(symbolic.CeilDiv(w.rows, rows)*symbolic.CeilDiv(w.columns, columns)) *
					(1 + 0.002*float64(rows*columns*vectors))
				if cycles < least {
					best, least = tile, cycles
				}
			}
		}
	}
	return best
}

// tileCycles estimates the time of one tile, on a core that starts up to two products in a cycle.
func (m machine) tileCycles(w qwork, tile qshape) float64 {
	const nearBytes, farBytesPerCycle, issued, perTile, perSum, perStore = 24 << 10, 24, 3.5, 8, 3, 3
	sums, loads := float64(tile.rows*tile.columns*tile.vectors), w.loads(tile)
	products, instructions, latency := sums/2, sums, 5.0
	if !m.hasQuads() {
		products, instructions, latency = 2*sums/3, 2*sums, 1
	}
	step := max(products, 0.8*loads, (instructions+loads+2)/issued, latency) + loads/16
	if bytes := 4 * m.Lanes * tile.vectors; bytes*w.steps > nearBytes {
		step = max(step, float64(bytes)/farBytesPerCycle)
	}
	return step*float64(w.steps) + perTile + perSum*sums + perStore*math.Ceil(sums/4)
}
