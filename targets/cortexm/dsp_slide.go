package cortexm

import (
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// slideConv is a convolution of int8 with symmetric weights, or such a dense layer of int16. The input under a block of
// outputs is widened once, with its padding, and each panel of filters then slides over it.
type slideConv struct {
	slider
	// folded pairs the elements of a column across the rows of the window, which fills the words where channels are
	// few and odd. The rows then count as one.
	folded bool
}

// newSlideConv chooses the tile and the folding, or returns nil for a layer that the kernel does not take.
func newSlideConv(c integerConv) (best *slideConv) {
	const mostFolded = 64
	rows, columns := c.axes()
	if c.scaling.Size() > 1 && !c.isDense() || c.IsAsymmetric() || !latticeOf(columns, false).isCompact() {
		return nil
	}
	tiles := [][2]int{{2, 3}, {4, 2}}
	if c.IsOnePixel() {
		tiles = [][2]int{{4, 1}, {6, 1}, {8, 1}}
	} else if c.Outputs == 1 {
		tiles = [][2]int{{1, 5}}
	}
	for _, size := range tiles {
		for _, folded := range []bool{false, true} {
			if folded && (c.Inputs%2 == 0 || rows.Taps == 1 || rows.Taps*c.Inputs > mostFolded) {
				continue
			}
			s := &slideConv{c.slider(size[0], size[1], stackedWithBias), folded}
			if s.choose(s); best == nil || s.price < best.price {
				best = s
			}
		}
	}
	return best
}

func (s *slideConv) plan(plan *targets.Plan) {
	panels := splitPanels(s.Product, s.tile.Channels, plan)
	s.complete(plan)
	plan.Pack = func() ([]targets.Packed, error) { return s.pack(panels) }
	plan.Params = func(call *targets.Call) any { return s.describe(call) }
}

// rowWords is the words of one widened row in a column, and words those under one tap of the columns.
func (s *slideConv) rowWords() int {
	if s.folded {
		return symbolic.CeilDiv(s.rows.taps*s.Inputs, 2)
	}
	return symbolic.CeilDiv(s.Inputs, 2)
}

func (s *slideConv) words() int { return s.widenedRows(1) * s.rowWords() }

func (s *slideConv) widenedRows(lines int) int {
	if s.folded {
		return lines
	}
	return s.rows.span(lines)
}

// inputShift is what widening adds to each input. Where it makes the padding 0, rows of padding can be left out.
func (s *slideConv) inputShift() int {
	if s.folded || s.inputSize() > 1 {
		return 0
	}
	return -s.InputZero
}

// order lists which two of a filter's weights each step takes, or -1 for none.
func (s *slideConv) order() (steps [][2]int) {
	// Words have elements of a column of the window, counted by row and then by channel.
	var words [][2]int
	if s.folded {
		words = widenedOrder(0, s.rows.taps*s.Inputs, 2)
	}
	for row := 0; !s.folded && row < s.rows.taps; row++ {
		words = append(words, widenedOrder(row*s.Inputs, s.Inputs, s.inputSize())...)
	}
	for _, word := range words {
		for _, tap := range s.tile.tapOrder() {
			step := word
			for i, k := range word {
				if k >= 0 {
					step[i] = (k/s.Inputs*s.columns.taps+tap)*s.Inputs + k%s.Inputs
				}
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// stackingOf finds the cheapest stacking in which no weight and no accumulator overflows.
func (s *slideConv) stackingOf(panels [][]gemm.Filter) stacking {
	const limit = 1 << 23 // the second channel's accumulator has 24 bits
	best, least, greatest := stacked, -128+s.inputShift(), 127+s.inputShift()
	if s.inputSize() > 1 {
		return interleaved
	} else if s.scaling.takesTimesByte() {
		best = stackedWithBias
	}
	for _, panel := range panels {
		for pair := range slices.Chunk(panel[:len(panel)&^1], 2) {
			low, high := 0, 0
			for k, second := range pair[1].Weights {
				if 256*second+pair[0].Weights[k] < -1<<15 {
					return interleaved
				}
				low, high = low+min(least*second, greatest*second), high+max(least*second, greatest*second)
			}
			if max(-low, high) >= limit {
				return interleaved
			} else if max(-low-pair[1].Bias, high+pair[1].Bias) >= limit {
				best = stacked
			}
		}
	}
	return best
}

func (s *slideConv) pack(cut gemm.Panels) ([]targets.Packed, error) {
	filters, err := s.Filters(s.inputShift())
	if err != nil {
		return nil, err
	}
	panels, steps := gemm.Fill(cut, filters), s.order()
	tile := s.tile
	tile.Stacking = s.stackingOf(panels)
	length := s.routine(tile, slideBlock{}).PanelBytes()
	var w gemm.Writer
	for i, panel := range panels {
		tile.Stacking.write(&w, withoutSpareLanes(panel), steps, s.scaling)
		w.Zeros((i+1)*length - len(w))
	}
	return packedPanels(w, len(panels), cut.Reach(), tile), nil
}

func withoutSpareLanes(panel []gemm.Filter) []gemm.Filter {
	return slices.DeleteFunc(panel, func(f gemm.Filter) bool { return f.Weights == nil })
}

// write packs a panel as dsp_slide.S.tmpl reads it.
func (how stacking) write(w *gemm.Writer, panel []gemm.Filter, steps [][2]int, s scaling) {
	share := 2
	if how == unshared {
		share = 1
	}
	for channel, f := range panel {
		switch {
		case channel%2 == 0 || how < stacked:
			w.Words(f.Bias)
		case how == stacked:
			w.Words(panel[channel-1].Bias)
		default:
			w.Words(256*f.Bias + panel[channel-1].Bias)
		}
	}
	for _, step := range steps {
		for pair := range slices.Chunk(panel, share) {
			for _, k := range step {
				switch first := pair[0].Centered(k); {
				case len(pair) == 1:
					w.Halves(first)
				case how == interleaved:
					w.Bytes(first, pair[1].Centered(k))
				default:
					w.Halves(256*pair[1].Centered(k) + first)
				}
			}
		}
	}
	w.Fields(panel, s.multiplier)
	if w.Words(s.Addend()); how == stackedWithBias && len(panel) > 1 {
		w.Words(s.timesByte().Addend())
	}
	for channel := 1; how == stacked && channel < len(panel); channel += 2 {
		w.Words(panel[channel].Bias)
	}
}
