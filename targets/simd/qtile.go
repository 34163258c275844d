package simd

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// qloop is one of the loops in which a tile is summed. Each step moves on by so many bytes of staged inputs.
type qloop struct {
	Counter      string
	Count, Bytes int
	// Weights is by how many words the weights move on.
	Weights int
}

// qsum is a vector of sums.
type qsum struct {
	Name string
	// Vector numbers its channels within the panel.
	Vector int
}

// qproduct adds to a sum the inputs at so many bytes from a step's first, times one of the step's vectors of weights.
type qproduct struct {
	Sum            string
	Input, Weights int
}

// qstore is up to four sums that are stored together.
type qstore struct {
	Sums []qsum
	Runs []qrun
}

// qrun is results that are adjacent both in a store and in the output.
type qrun struct{ At, First, Count int }

// qpanel is a loop over the channels from First to End, Step at a time, with the tile that it sums for each.
type qpanel struct {
	First, End, Step, Vectors int
	// Weights has the place of each vector of weights that one step loads.
	Weights []int
	Sums    []qsum
	// Products are those of one step, in an order in which each input is loaded once.
	Products []qproduct
	Stores   []qstore
}

// qtiler arranges the sums of a tile.
type qtiler struct {
	qgrid
	lanes int
	// channels is how many of a group the box has, and together how many vectors make one store.
	channels, together int
	// input and weights give the places that a sum reads.
	input   func(row, column, vector int) int
	weights func(row, vector int) int
	// inner, if it has a count, is a loop that each step spells out.
	inner qloop
}

// panels cuts the channels into panels of so many vectors, and a last one with the rest.
func (t qtiler) panels(vectors int) []qpanel {
	step := vectors * t.lanes
	full := t.channels / step * step
	var panels []qpanel
	if full > 0 {
		panels = append(panels, t.panel(0, full, step))
	}
	if full < t.channels {
		panels = append(panels, t.panel(full, t.channels, t.channels-full))
	}
	return panels
}

func (t qtiler) panel(first, end, channels int) qpanel {
	p := qpanel{First: first, End: end, Step: channels, Vectors: qdivideUp(channels, t.lanes)}
	for pixel := range t.Rows.Tile * t.Columns.Tile {
		row, column := pixel/t.Columns.Tile, pixel%t.Columns.Tile
		for v := range p.Vectors {
			sum := qsum{fmt.Sprintf("s%d_%d", pixel, v), v}
			for i := range max(t.inner.Count, 1) {
				p.multiply(sum, t.input(row, column, v)+i*t.inner.Bytes, t.weights(row, v)+i*t.inner.Weights)
			}
			if len(p.Sums)%t.together == 0 {
				p.Stores = append(p.Stores, qstore{})
			}
			store, used := &p.Stores[len(p.Stores)-1], min(t.lanes, channels-v*t.lanes)
			for f := range t.fold {
				at := row*t.Rows.YStride + column*t.Columns.YStride + f*t.Columns.YStride/t.fold + v*t.lanes
				store.add(qrun{at, len(store.Sums)*t.lanes + f*used, used})
			}
			p.Sums, store.Sums = append(p.Sums, sum), append(store.Sums, sum)
		}
	}
	slices.SortStableFunc(p.Products, func(a, b qproduct) int { return a.Input - b.Input })
	return p
}

func (p *qpanel) multiply(sum qsum, input, weights int) {
	if !slices.Contains(p.Weights, weights) {
		p.Weights = append(p.Weights, weights)
	}
	p.Products = append(p.Products, qproduct{sum.Name, input, slices.Index(p.Weights, weights)})
}

func (s *qstore) add(run qrun) {
	if n := len(s.Runs); n > 0 {
		if last := &s.Runs[n-1]; last.At+last.Count == run.At && last.First+last.Count == run.First {
			last.Count += run.Count
			return
		}
	}
	s.Runs = append(s.Runs, run)
}

// storedTogether is how many vectors of sums make one store.
func storedTogether(r *layers.Requant) int {
	if r == nil || r.Type != tensor.Int8 {
		return 1
	}
	return 4
}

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
				cycles *= float64(qdivideUp(w.rows, rows)*qdivideUp(w.columns, columns)) *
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
