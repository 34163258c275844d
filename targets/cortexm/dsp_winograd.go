package cortexm

import (
	"errors"
	"iter"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// winograd computes several rows of a convolution at once from their values at a few points: 0, 1, -1 and infinity,
// or those and 2 and -2. Six points give four rows of a window of three, with half of the multiplications. Along the
// columns the window slides as it is. All transforms are in integers, and the result is exact.
type winograd struct {
	slider
	points int
	// isStored says that the weights lie transformed in the flash, of which they take up to six times as much.
	// Otherwise a panel's are transformed into the scratch for each block, which makes larger blocks pay.
	isStored bool
}

const (
	// mostWinogradDepth keeps twelve times a sum within 32 bits.
	mostWinogradDepth = 2700
	// leastWinogradSaving is the cycles that pay for the longer code.
	leastWinogradSaving = 20_000
	// Stored weights must save so many cycles for each byte of flash that they add.
	leastCyclesPerByte = 4
	// gatheredCyclesPerMAC is what asymmetric weights take otherwise.
	gatheredCyclesPerMAC = 1.4
)

func (like winograd) parse(l *layers.Layer, plan *targets.Plan) error {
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
				w := &winograd{c.slider(tile[0], tile[1], unshared), points, like.isStored}
				if w.choose(w); best == nil || w.price < best.price {
					best = w
				}
			}
		}
	}
	cycles := gatheredCyclesPerMAC * float64(l.Outputs[0].Shape.Size()*c.Depth())
	price, least := cycles, float64(leastWinogradSaving)
	if like.isStored {
		least = leastCyclesPerByte * float64(c.Channels()*(2*best.points*c.Depth()/rows.Taps-c.Depth()))
	}
	if direct := newSlideConv(c); direct != nil {
		cycles, price = direct.whole.cycles, direct.price
	}
	if best.price > 0.95*price || cycles-best.whole.cycles < least {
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
func (w *winograd) rowWords() int { return symbolic.CeilDiv(w.Inputs, 2) }

func (w *winograd) routine(tile slideTile, b slideBlock) slideRoutine {
	return slideRoutine{
		slideTile: tile, walk: alongPixels, slideList: slideList{Selects: true},
		Words: w.rowWords(), WordPitch: 4 * w.columns.span(b.pixels), unrolled: b.unrolled,
		pixelPitch: 4 * w.points, channelPitch: 4 * w.points * b.pixels,
	}
}

// The scratch has a list of the points, the transformed inputs, a panel's products as [channel][pixel][point], and unless
// they are stored its transformed weights as [point][word][tap][channel].
func (w *winograd) listWords() int { return slideList{Selects: true}.words(w.points) }

func (w *winograd) wideWords(b slideBlock) int {
	return w.points * w.rowWords() * w.columns.span(b.pixels)
}

func (w *winograd) productWords(b slideBlock) int { return w.tile.Channels * b.pixels * w.points }

// pairs counts the words of some channels' weights at one point.
func (w *winograd) pairs(channels int) int { return w.rowWords() * w.columns.taps * channels }

func (w *winograd) scratchOf(b slideBlock) int {
	words := w.listWords() + w.wideWords(b) + w.productWords(b)
	if !w.isStored {
		words += w.points * w.pairs(w.tile.Channels)
	}
	return 4 * words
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
	const finishCode, transformCode, perResult = 170, 170, 7.5
	r := w.routine(w.tile, b)
	down, along := w.countBlocks(box, b)
	points, strips := float64(w.points), float64(along)
	main, rest := efforts.costs(r, box, 1)
	tiles, rests := float64(box.columns/r.Pixels), float64(min(box.columns%r.Pixels, 1))
	code, pairs := main.bytes+finishCode+slidePanelCode, float64(w.pairs(w.tile.Channels))
	weights := (tiles + rests) * points * pairs * stallPerWord
	if !w.isStored {
		code, weights = code+transformCode, strips*(pairs*(float64(w.rows.taps)*(2.5+stallPerWord/2)+2*points-2)+12)
	} else if r.WeightBytes() <= dataCacheBytes {
		weights = (strips + rests) * points * pairs * stallPerWord
	}
	panel := points*(tiles*main.cycles+rests*rest.cycles) + weights +
		(strips+rests)*(slideCallCycles+points*(slideLineCycles+4)) + strips*slideCallCycles*float64(r.Channels) +
		(strips-1)*refetching(code) + refetching(code+rest.bytes)
	columns := float64(w.columns.span(box.columns) + (along-1)*(w.columns.span(1)-w.columns.step))
	transforms := columns*points*(float64(w.rowWords())*(w.wideningCycles()+points)+5) +
		strips*(40*points+refetching(code+rest.bytes+slideBlockCode+200))
	results := float64(box.rows*box.columns*box.channels) * (perResult + float64(w.scaling.resultInstructions()))
	return effort{float64(box.repeats) * (float64(down)*(w.panelsOf(box)*panel+transforms) + results), code + rest.bytes}
}

// pack writes a panel as each channel's bias and multiplier, and then its weights.
func (w *winograd) pack(cut gemm.Panels) ([]targets.Packed, error) {
	filters, err := w.Filters(-w.InputZero)
	if err != nil {
		return nil, err
	}
	var out gemm.Writer
	panels, words, taps := gemm.Fill(cut, filters), widenedOrder(0, w.Inputs, 1), w.tile.tapOrder()
	length, write := 2+w.rows.taps*symbolic.CeilDiv(w.pairs(w.tile.Channels), 2), w.writeRows
	if w.isStored {
		length, write = w.points*w.pairs(w.tile.Channels), w.writeTransformed
	}
	for i, panel := range panels {
		panel = withoutSpareLanes(panel)
		for _, f := range panel {
			out.Words(f.Bias, w.scaling.multiplier(f))
		}
		write(&out, panel, func(pair, half, row int) int {
			f, tap, word := panel[pair%len(panel)], taps[pair/len(panel)%len(taps)], pair/len(panel)/len(taps)
			if word == len(words) || words[word][half] < 0 {
				return 0
			}
			return f.Centered((row*len(taps)+tap)*w.Inputs + words[word][half])
		})
		out.Zeros((i+1)*4*(2*w.tile.Channels+length) - len(out))
	}
	return packedPanels(out, len(panels), cut.Reach(), nil), nil
}

// writeRows writes two negated zero points, and then words with two pairs each, in their even and in their odd bytes.
// The words of the window's rows follow one another.
func (w *winograd) writeRows(out *gemm.Writer, panel []gemm.Filter, weight func(pair, half, row int) int) {
	even, odd := panel[0].Zero, panel[len(panel)-1].Zero
	out.Halves(-even, -even, -odd, -odd)
	for pair := 0; pair < w.pairs(len(panel)); pair += 2 {
		for row := range w.rows.taps {
			for half := range 2 {
				out.Bytes(weight(pair, half, row)+even, weight(pair+1, half, row)+odd)
			}
		}
	}
}

// writeTransformed takes the rows of a weight as the coefficients of a polynomial, and writes its value at each point.
func (w *winograd) writeTransformed(out *gemm.Writer, panel []gemm.Filter, weight func(pair, half, row int) int) {
	for point := range w.points {
		for at := range 2 * w.pairs(len(panel)) {
			value := weight(at/2, at%2, w.rows.taps-1)
			for row := w.rows.taps - 2; row >= 0 && point < w.points-1; row-- {
				value = value*[]int{0, 1, -1, 2, -2}[point] + weight(at/2, at%2, row)
			}
			out.Halves(value)
		}
	}
}
