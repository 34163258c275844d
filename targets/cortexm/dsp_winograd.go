package cortexm

import (
	"errors"
	"iter"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// winograd computes several rows of a convolution at once from their values at a few points: 0, 1, -1 and infinity,
// or those and 2 and -2. Six points give four rows of a window of three, with half of the multiplications. Along the
// columns the window slides as it is. All transforms are in integers, and the result is exact.
type winograd struct {
	slider
	points int
}

const (
	// mostWinogradDepth keeps eight times a sum within 32 bits.
	mostWinogradDepth = 4096
	// The transformed weights must save so many cycles for each byte of flash that they add.
	leastCyclesPerByte = 4
	// gatheredCyclesPerMAC is what asymmetric weights take otherwise.
	gatheredCyclesPerMAC = 1.4
)

func parseDSPWinograd(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseIntegerConv(l)
	if err != nil {
		return err
	}
	rows, columns := c.axes()
	if rows.Taps < 2 || rows.Taps > 5 || c.columnAxis() != 1 || latticeOf(rows, true).step > 1 || c.Inputs < 4 ||
		!latticeOf(columns, false).isCompact() {
		return errors.New("it needs a compact window of 2 to 5 rows, a stride of 1 between them, and 4 channels")
	} else if c.Depth() > mostWinogradDepth {
		return errors.New("its scaled sums could overflow 32 bits")
	}
	var best *winograd
	for _, points := range []int{4, 6} {
		for _, tile := range [][2]int{{2, 3}, {1, 4}, {1, 5}} {
			if points > rows.Taps {
				w := &winograd{c.slider(tile[0], tile[1], unshared), points}
				if w.choose(w); best == nil || w.price < best.price {
					best = w
				}
			}
		}
	}
	cycles := gatheredCyclesPerMAC * float64(l.Outputs[0].Shape.Size()*c.Depth())
	price, added := cycles, float64(c.Channels()*(2*best.points*c.Depth()/rows.Taps-c.Depth()))
	if direct := newSlideConv(c); direct != nil {
		cycles, price = direct.whole.cycles, direct.price
	}
	if best.price > 0.95*price || cycles-best.whole.cycles < leastCyclesPerByte*added {
		return errors.New("it would save too few cycles for its memory")
	}
	panels := splitPanels(c.Product, best.tile.Channels, plan)
	best.complete(plan)
	plan.Splits[2].Granule = best.height() * best.rows.phases
	plan.Pack = func() ([]targets.Packed, error) { return best.pack(panels) }
	plan.Params = func(call *targets.Call) any { return best.describe(call) }
	return nil
}

// height is the rows that are computed at once.
func (w *winograd) height() int   { return w.points - w.rows.taps + 1 }
func (w *winograd) rowWords() int { return gemm.CeilDiv(w.Inputs, 2) }

func (w *winograd) routine(tile slideTile, b slideBlock) slideRoutine {
	return slideRoutine{
		slideTile: tile, walk: alongPixels, slideList: slideList{Selects: true},
		Words: w.rowWords(), WordPitch: 4 * w.columns.span(b.pixels), unrolled: b.unrolled,
		pixelPitch: 4 * w.points, channelPitch: 4 * w.points * b.pixels,
	}
}

// The scratch has a list of the points, the transformed inputs, and a panel's products as [channel][pixel][point].
func (w *winograd) listWords() int { return slideList{Selects: true}.words(w.points) }

func (w *winograd) wideWords(b slideBlock) int {
	return w.points * w.rowWords() * w.columns.span(b.pixels)
}

func (w *winograd) scratchOf(b slideBlock) int {
	return 4 * (w.listWords() + w.wideWords(b) + w.tile.Channels*b.pixels*w.points)
}

func (w *winograd) blocks(box slideBox, tile slideTile) iter.Seq[slideBlock] {
	efforts := w.routine(tile, slideBlock{}).efforts(box)
	return func(yield func(slideBlock) bool) {
		for _, pixels := range w.blockSizes(slideBox{rows: 1, columns: box.columns}) {
			b := slideBlock{lines: w.height(), pixels: pixels}
			for _, b.unrolled = range w.routine(tile, b).unrollings(efforts.main) {
				if b.effort = w.estimate(box, b, efforts); !yield(b) {
					return
				}
			}
		}
	}
}

func (w *winograd) estimate(box slideBox, b slideBlock, efforts slideEfforts) effort {
	const finishCode, perResult = 170, 7.5
	r := w.routine(w.tile, b)
	down, along := w.countBlocks(box, b)
	points, strips := float64(w.points), float64(along)
	main, rest := efforts.costs(r, box, 1)
	tiles, rests := float64(box.columns/r.Pixels), float64(min(box.columns%r.Pixels, 1))
	fetches, code := tiles+rests, main.bytes+finishCode+slidePanelCode
	if r.WeightBytes() <= dataCacheBytes {
		fetches = strips + rests
	}
	panel := points*(tiles*main.cycles+rests*rest.cycles+fetches*stallPerWord*float64(r.WeightBytes()/4)) +
		(strips+rests)*(slideCallCycles+points*(slideLineCycles+4)) + strips*slideCallCycles*float64(r.Channels) +
		(strips-1)*refetching(code) + refetching(code+rest.bytes)
	columns := float64(w.columns.span(box.columns) + (along-1)*(w.columns.span(1)-w.columns.step))
	transforms := columns*points*(float64(w.rowWords())*(w.wideningCycles()+points)+5) +
		strips*(40*points+refetching(code+rest.bytes+slideBlockCode+200))
	results := float64(box.rows*box.columns*box.channels) * (perResult + float64(w.scaling.resultInstructions()))
	return effort{float64(box.repeats) * (float64(down)*(w.panelsOf(box)*panel+transforms) + results), code + rest.bytes}
}

// transform gives a column's weights at a point. They are scaled, so that the result is 2 or 24 times the sum.
func (w *winograd) transform(point int, weight func(row int) int) (value int) {
	scales, places := []int{2, 1, 1, 2}, []int{0, 1, -1}
	if w.points == 6 {
		scales, places = []int{6, -4, -4, 1, 1, 24}, []int{0, 1, -1, 2, -2}
	}
	if point == len(places) {
		return scales[point] * weight(w.rows.taps-1)
	}
	for row := w.rows.taps - 1; row >= 0; row-- {
		value = value*places[point] + weight(row)
	}
	return scales[point] * value
}

// pack writes a panel as [point][word][tap][channel], and then each channel's bias and multiplier.
func (w *winograd) pack(cut gemm.Panels) ([]targets.Packed, error) {
	filters, err := w.Filters(-w.InputZero)
	if err != nil {
		return nil, err
	}
	var out gemm.Writer
	panels, words, taps := gemm.Fill(cut, filters), widenedOrder(0, w.Inputs, 1), w.tile.tapOrder()
	length := w.points*w.routine(w.tile, w.whole).WeightBytes() + 8*w.tile.Channels
	for i, panel := range panels {
		panel = withoutSpareLanes(panel)
		for point := range w.points {
			for _, word := range words {
				for _, tap := range taps {
					for _, f := range panel {
						out.Halves(w.transformed(f, point, tap, word[0]), w.transformed(f, point, tap, word[1]))
					}
				}
			}
		}
		for _, f := range panel {
			out.Words(f.Bias, w.scaling.multiplier(f))
		}
		out.Zeros((i+1)*length - len(out))
	}
	return packedPanels(out, len(panels), cut.Reach(), nil), nil
}

// transformed is 0 for the input channel -1.
func (w *winograd) transformed(f gemm.Filter, point, tap, input int) int {
	if input < 0 {
		return 0
	}
	return w.transform(point, func(row int) int { return f.Centered((row*w.columns.taps+tap)*w.Inputs + input) })
}
