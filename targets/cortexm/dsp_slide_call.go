package cortexm

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// dspStage is the plan of dsp_stage.S.tmpl, which copies Blocks of words and then the Rest.
type dspStage struct {
	thumb
	Block  registers
	Blocks unrolling
	Rest   []registers
}

func newDSPStage(words int) *dspStage {
	s := &dspStage{Block: append(consecutive("r", 2, 8), "r12")}
	s.Blocks = unroll(words/len(s.Block), 3, 3)
	for _, count := range batches(words-s.Blocks.Loops*s.Blocks.Body*len(s.Block), len(s.Block)) {
		s.Rest = append(s.Rest, s.Block[:count])
	}
	return s
}

// slideCall is the plan of the template "slide conv".
type slideCall struct {
	slideRows
	// Batches, if any, fold a column, in which Zero is the padding.
	Batches [][]foldedElement
	Zero    int
	// LineStep is the widened rows from one line to the next.
	LineStep int
	// Body is the words in the routines' loop, if they leave out the rows of padding.
	Body int
	// Across, if set, takes each tile through all whole panels. The Passes do the rest.
	Across       *slideRoutine
	Passes       []slidePass
	StagedOffset int
}

// foldedElement goes From an offset in the input To a halfword of the column.
type foldedElement struct{ From, To int }

// Template names the template that prints the plan.
func (slideCall) Template() string { return "slide conv" }

// Stages says that panels are copied to the scratch.
func (p slideCall) Stages() bool { return len(p.Passes) > 0 && p.Passes[0].Stage != nil }

// TileWide and TileTarget are where a walk across the panels has the inputs and the results of the tile at `pixel`.
func (p slideCall) TileWide() string { return sum("wide", scaled("pixel", p.Across.stride)) }
func (p slideCall) TileTarget() string {
	return sum("target", scaled("pixel", p.Columns.OutPitch))
}

func (s *slideConv) describe(call *targets.Call) slideCall {
	weights := call.Packed["weights"]
	tile := weights.Format.(slideTile)
	box, b := s.blockOf(call, tile)
	p := slideCall{slideRows: s.widening(s.walker(call, b), b.list().words(b.lines)), LineStep: s.rows.step}
	if p.StagedOffset = p.WideOffset + s.wideWords(b); s.folded {
		s.describeFolding(&p)
	}
	r := s.routine(tile, b)
	r.channelPitch, r.pixelPitch, r.panels = s.scaling.Size(), p.Columns.OutPitch, box.channels/tile.Channels
	if _, body, _ := r.cut(); b.clips {
		p.Body = body
	}
	if r.walk == alongPanels && r.panels > 0 && p.wholes {
		p.Across = new(r)
		p.Across.dualIssue = call.DualIssue
	}
	r.walk = alongPixels
	for panel, r := range r.panelLoops(box.channels) {
		pass := p.pass(r, sum("target", scaled(panel, tile.Channels)), "wide")
		if pass.Panel, pass.Filter = panel, sum("filters", scaled(panel, weights.Stride(0))); b.staged {
			pass.Stage = newDSPStage(r.PanelBytes() / 4)
		}
		if p.Across != nil && r.Channels == tile.Channels {
			pass.Main = nil
		}
		if pass.Main != nil || pass.Rests != nil {
			p.Passes = append(p.Passes, pass)
		}
	}
	return p
}

func (s *slideConv) describeFolding(p *slideCall) {
	const mostLoaded = 9
	p.WideRows, p.RowSpacing, p.LineStep = p.Lines, s.rows.spacing*s.rows.step, 1
	p.Zero, p.RowWords, p.RowPitch = s.InputZero, s.rowWords(), s.rowWords()*p.Pitch
	k, elements := 0, s.rows.taps*s.Inputs
	for _, count := range batches(elements, symbolic.CeilDiv(elements, symbolic.CeilDiv(elements, mostLoaded))) {
		batch := make([]foldedElement, count)
		for i := range batch {
			batch[i], k = foldedElement{k/s.Inputs*p.Rows.TapPitch() + k%s.Inputs, k/2*2*p.Pitch + k%2}, k+1
		}
		p.Batches = append(p.Batches, batch)
	}
}
