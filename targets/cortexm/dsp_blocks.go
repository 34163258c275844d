package cortexm

import (
	"iter"
	"slices"
	"sync"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// lattice is the positions on an axis that are widened. They lie a spacing apart, and a window moves by step of them.
// Its taps lie a dilation of them apart. Outputs share a lattice if they are a multiple of phases apart.
type lattice struct{ taps, spacing, step, dilation, phases int }

// latticeOf keeps the outputs together, unless it is asked for adjacent taps.
func latticeOf(a gemm.Axis, adjacent bool) lattice {
	if a.Taps == 1 {
		return lattice{1, a.Stride, 1, 1, 1}
	}
	common := a.Stride
	for a.Stride%common != 0 || a.Dilation%common != 0 {
		common--
	}
	if adjacent {
		return lattice{a.Taps, a.Dilation, a.Stride / common, 1, a.Dilation / common}
	}
	return lattice{a.Taps, common, a.Stride / common, a.Dilation / common, 1}
}

// span is the positions under so many outputs.
func (l lattice) span(outputs int) int { return (outputs-1)*l.step + (l.taps-1)*l.dilation + 1 }

// isCompact reports whether a routine can unroll the taps, and few positions lie idle between them.
func (l lattice) isCompact() bool { return l.taps <= 16 && l.dilation <= 4 && l.step <= 4 }

// slider is a layer whose input is widened a block at a time, for dsp_slide.S.tmpl. It chooses the blocks by their
// estimated cycles.
type slider struct {
	integerConv
	tile          slideTile
	rows, columns lattice
	method        slideMethod
	// whole is the best way to compute the whole layer, and price its cycles with a charge for its scratch.
	whole slideBlock
	price float64
	// estimates has the cycles of each slideBox that has been asked for.
	estimates *sync.Map
}

// slideMethod is an algorithm for a slider.
type slideMethod interface {
	// blocks lists the ways to compute a box, of which the first takes the least scratch.
	blocks(slideBox, slideTile) iter.Seq[slideBlock]
	scratchOf(slideBlock) int
}

// slideBlock is a way to compute a box: in blocks of so many lines of so many pixels.
type slideBlock struct {
	lines, pixels int
	// walk is alongPixels where a panel serves the whole block, from the data cache or once it is staged in scratch.
	walk          slideWalk
	staged, clips bool
	unrolled      int
	// effort has the estimated cycles of the box, and the bytes of code.
	effort
}

// weight charges a cycle for each byte of code, so that small layers are not unrolled in vain.
func (e effort) weight() float64 { return e.cycles + e.bytes }

// slideBox is the extents of a box, with its rows joined where they can be. It repeats for each group and image.
type slideBox struct{ rows, columns, channels, repeats int }

func (c integerConv) slider(channels, pixels int, how stacking) slider {
	rows, columns := c.axes()
	s := slider{integerConv: c, rows: latticeOf(rows, true), columns: latticeOf(columns, false)}
	s.tile = slideTile{channels, pixels, how, s.columns.taps, s.columns.dilation, s.columns.step}
	return s
}

// tensorBytes is the size of a box and of the input that it reads.
func (c conv) tensorBytes(box tensor.Shape) int {
	pixels := box[2:].Size()
	return pixels*box[1] + pixels*tensor.Shape(c.Filter.Strides).Size()*c.Groups*c.Inputs
}

// charge is the factor on the cycles of a method that takes some scratch: as much as the layer's tensors must save
// six tenths. Small tensors count as larger, since other layers then decide the RAM.
func (c conv) charge(scratch int) float64 {
	const share, otherBytes = 0.6, 12 << 10
	return 1 + share*float64(scratch)/float64(c.tensorBytes(c.Layer.Outputs[0].Shape)+otherBytes)
}

// choose finds the best way to compute the whole layer.
func (s *slider) choose(method slideMethod) {
	s.method, s.estimates = method, &sync.Map{}
	for b := range method.blocks(s.boxOf(s.Layer.Outputs[0].Shape), s.tile) {
		if price := b.weight() * s.charge(method.scratchOf(b)); s.price == 0 || price < s.price {
			s.whole, s.price = b, price
		}
	}
}

// best finds the fastest way to compute a box within the scratch that its shape has.
func (s *slider) best(box slideBox, shape tensor.Shape, tile slideTile) (best slideBlock) {
	limit := s.scratch(shape)
	for b := range s.method.blocks(box, tile) {
		if best.lines == 0 || b.weight() < best.weight() && s.method.scratchOf(b) <= limit {
			best = b
		}
	}
	return best
}

func (s *slider) boxOf(shape tensor.Shape) slideBox {
	rows, columns := s.extents(shape)
	if s.Taps == 1 && !s.Filter.HasPadding() && slices.Max(s.Filter.Strides) == 1 {
		rows, columns = 1, rows*columns
	}
	return slideBox{rows, columns, min(shape[1], s.Outputs), shape[0] * symbolic.CeilDiv(shape[1], s.Outputs)}
}

// blockOf is best for a call.
func (s *slider) blockOf(call *targets.Call, tile slideTile) (slideBox, slideBlock) {
	shape := call.Y().Bounds()
	box, plane := s.boxOf(shape), s.plane(call)
	box.rows, box.columns = max(plane.Rows.Out.High(), 1), max(plane.Columns.Out.High(), 1)
	return box, s.best(box, shape, tile)
}

// scratch grows with the box, up to what the whole layer takes.
func (s *slider) scratch(shape tensor.Shape) int {
	box, b := s.boxOf(shape), s.whole
	b.lines, b.pixels = min(b.lines, symbolic.CeilDiv(box.rows, s.rows.phases)), min(b.pixels, box.columns)
	least := s.method.scratchOf(slideBlock{lines: 1, pixels: min(s.tile.Pixels, box.rows*box.columns)})
	// Small tiles are chosen where RAM is short, and so get little more than they need.
	const smallTile = 1024
	bytes := s.tensorBytes(shape)
	return max(min(s.method.scratchOf(b), least+max(bytes/8, bytes-smallTile)&^3), least)
}

func (s *slider) cycles(shape tensor.Shape) float64 {
	box := s.boxOf(shape)
	cycles, known := s.estimates.Load(box)
	if !known {
		cycles = s.best(box, shape, s.tile).cycles
		s.estimates.Store(box, cycles)
	}
	return cycles.(float64)
}

func (s *slider) complete(plan *targets.Plan) {
	plan.Overread, plan.Scratch, plan.Cycles = 3, s.scratch, s.cycles
}

// evenParts lists lengths into which an extent can be cut evenly, each a multiple of a granule or the whole.
func evenParts(extent, granule int) []int {
	var sizes []int
	for _, most := range []int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64} {
		parts := symbolic.CeilDiv(extent, most*granule)
		sizes = append(sizes, min(symbolic.RoundUp(symbolic.CeilDiv(extent, parts), granule), extent))
	}
	return slices.Compact(sizes)
}

// mostUnrolled keeps the offsets of a loop within the reach of a load.
func mostUnrolled(wordPitch int) int { return 4096 / wordPitch }

// blockSizes lists the lines and the pixels that a block may have, from the least.
func (s *slider) blockSizes(box slideBox) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for _, lines := range evenParts(symbolic.CeilDiv(box.rows, s.rows.phases), 1) {
			for _, pixels := range evenParts(box.columns, s.tile.Pixels) {
				if mostUnrolled(4*s.columns.span(pixels)) >= 2 && !yield(lines, pixels) {
					return
				}
			}
		}
	}
}

// countBlocks is how many there are down the rows and along the columns.
func (s *slider) countBlocks(box slideBox, b slideBlock) (down, along int) {
	for phase := range min(s.rows.phases, box.rows) {
		down += symbolic.CeilDiv(symbolic.CeilDiv(box.rows-phase, s.rows.phases), b.lines)
	}
	return down, symbolic.CeilDiv(box.columns, b.pixels)
}

// unrollings lists the words that may be unrolled: as many as fill the cache, and fewer.
func (r slideRoutine) unrollings(e slideEffort) (list []int) {
	for _, bytes := range []float64{720, 600, 480, 340, 220} {
		list = append(list, max(min(int(bytes/e.word.bytes), mostUnrolled(r.WordPitch), r.Words), 1))
	}
	return slices.Compact(list)
}

// lesser is the routine for the pixels or the channels that are left over, which is unrolled less.
func (r slideRoutine) lesser(channels, pixels int) slideRoutine {
	if r.Channels = channels; pixels < r.Pixels {
		r.Pixels, r.walk = pixels, oneTile
		if !r.Clips { // one list of lines serves all routines
			r.unrolled = min(r.unrolled, max(r.unrolled/2, 2))
		}
	}
	return r
}

// slideEfforts has that of a whole tile, and that of the pixels that are left over in a line of a box.
type slideEfforts struct{ main, rest slideEffort }

func (r slideRoutine) efforts(box slideBox) slideEfforts {
	r.WordPitch = 4 * r.columns(r.Pixels)
	e := slideEfforts{main: r.effort()}
	if rest := box.columns % r.Pixels; rest > 0 {
		e.rest = r.lesser(r.Channels, rest).effort()
	}
	return e
}

func (e slideEfforts) costs(r slideRoutine, box slideBox, share float64) (main, rest effort) {
	if pixels := box.columns % r.Pixels; pixels > 0 {
		rest = r.lesser(r.Channels, pixels).cost(e.rest, share)
	}
	return r.cost(e.main, share), rest
}

// panelsOf counts a last panel that is not whole by its channels, which cost a little more each.
func (s *slider) panelsOf(box slideBox) float64 {
	return 0.8*float64(box.channels)/float64(s.tile.Channels) + 0.2*float64(symbolic.CeilDiv(box.channels, s.tile.Channels))
}
