package cortexm

import (
	"iter"

	"github.com/smelt/smelt/symbolic"
)

func (b slideBlock) list() slideList { return slideList{Clips: b.clips} }

// words is the length of a list of so many lines.
func (l slideList) words(lines int) int { return lines*len(l.Fields()) + 1 }

// The scratch has the list of lines, the widened inputs, and any staged panel.
func (s *slideConv) wideWords(b slideBlock) int {
	return s.widenedRows(b.lines) * s.rowWords() * s.columns.span(b.pixels)
}

func (s *slideConv) scratchOf(b slideBlock) int {
	bytes := 4 * (b.list().words(b.lines) + s.wideWords(b))
	if b.staged {
		longest := s.tile
		longest.Stacking = stacked
		bytes += s.routine(longest, b).PanelBytes()
	}
	return bytes
}

// routine lacks the pitches of the output.
func (s *slideConv) routine(tile slideTile, b slideBlock) slideRoutine {
	return slideRoutine{
		slideTile: tile, scaling: &s.scaling, walk: b.walk, slideList: b.list(),
		Words: s.words(), WordPitch: 4 * s.columns.span(b.pixels), unrolled: b.unrolled,
	}
}

// blocks lists the ways to compute a box.
func (s *slideConv) blocks(box slideBox, tile slideTile) iter.Seq[slideBlock] {
	ways := []slideBlock{{walk: alongPanels}, {walk: alongPixels}, {walk: alongPixels, staged: true}}
	if rows, _ := s.axes(); rows.Padded && rows.Taps > 1 && !s.folded {
		clipped := slideBlock{walk: alongPixels, clips: true}
		ways = append(ways, clipped, slideBlock{walk: alongPixels, clips: true, staged: true})
	}
	model := s.model(box, tile)
	return func(yield func(slideBlock) bool) {
		for lines, pixels := range s.blockSizes(box) {
			for _, b := range ways {
				b.lines, b.pixels = lines, pixels
				for _, b.unrolled = range s.routine(tile, b).unrollings(model.main) {
					if b.effort = model.estimate(b); !yield(b) {
						return
					}
				}
			}
		}
	}
}

// slideModel estimates the cycles of a box, as the mean of the memories that stallPerWord stands for.
type slideModel struct {
	*slideConv
	box  slideBox
	tile slideTile
	slideEfforts
	// inside is the share of the window's rows that is not padding.
	inside float64
}

func (s *slideConv) model(box slideBox, tile slideTile) slideModel {
	m := slideModel{s, box, tile, s.routine(tile, slideBlock{}).efforts(box), 1}
	if rows, _ := s.axes(); rows.Padded && rows.Taps > 1 {
		axis := 1 - s.columnAxis()
		height := s.Layer.Outputs[0].Shape[axis+2]
		for _, padding := range []int{s.Filter.Before[axis], s.Filter.After[axis]} {
			for ; padding > 0; padding -= rows.Stride {
				m.inside -= float64(symbolic.CeilDiv(padding, rows.Dilation)) / float64(rows.Taps*height)
			}
		}
	}
	return m
}

// The code of the C loops around the routines, for each panel and for each block, and the cycles to stage a word.
const slidePanelCode, slideBlockCode, stagingCycles = 70, 420, 2.45 + stallPerWord

func (m slideModel) estimate(b slideBlock) effort {
	r, share := m.routine(m.tile, b), 1.0
	if b.clips {
		share = max(m.inside, 0.2)
	}
	rows, panelWords := float64(m.box.rows), float64(r.PanelBytes()/4)
	rowBlocks, columnBlocks := m.countBlocks(m.box, b)
	blocks, lines := float64(rowBlocks*columnBlocks), rows*float64(columnBlocks)
	tiles, rests := rows*float64(m.box.columns/m.tile.Pixels), rows*float64(min(m.box.columns%m.tile.Pixels, 1))
	panels, full := float64(symbolic.CeilDiv(m.box.channels, m.tile.Channels)), m.panelsOf(m.box)
	main, rest := m.costs(r, m.box, share)
	cycles, perLine := full*(tiles*main.cycles+rests*rest.cycles), float64(slideLineCycles+2*len(r.Fields())-6)
	cycles += panels * (rests*perLine + rests/float64(b.lines)*slideCallCycles)
	code, fetches := main.bytes+slidePanelCode, share*(tiles+rests)*stallPerWord
	if b.walk == alongPanels {
		cycles += tiles * (perLine + (slideCallCycles+refetching(code))/float64(b.lines))
		if full*panelWords*4 <= dataCacheBytes {
			fetches = blocks * stallPerWord
		}
	} else {
		if b.staged {
			code, fetches = code+50, blocks*(stagingCycles+26/panelWords)
		} else if panelWords*4 <= dataCacheBytes {
			fetches = blocks * stallPerWord
		}
		cycles += panels * (lines*perLine + blocks*slideCallCycles)
		cycles += panels * float64(rowBlocks) * (float64(columnBlocks-1)*refetching(code) + refetching(code+rest.bytes))
	}
	if code += rest.bytes + slideBlockCode; full < panels {
		code += main.bytes / 2
	}
	cycles += full*panelWords*fetches + blocks*(70+refetching(code)) + lines*perLine
	return effort{float64(m.box.repeats) * (cycles + m.widening(b, rowBlocks, columnBlocks)), code}
}

func (m slideModel) widening(b slideBlock, rowBlocks, columnBlocks int) float64 {
	perWord := m.wideningCycles()
	if m.folded {
		perWord = 4.6
	}
	rows := m.widenedRows(m.box.rows) + (rowBlocks-1)*(m.widenedRows(b.lines)*2-m.widenedRows(2*b.lines))
	columns := m.columns.span(m.box.columns) + (columnBlocks-1)*(m.columns.span(1)-m.columns.step)
	return float64(rows) * (float64(columns)*(float64(m.rowWords())*perWord+5) + 15*float64(columnBlocks))
}
