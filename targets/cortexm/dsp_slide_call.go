package cortexm

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// slideWalker is the plan of the templates in slide.tmpl, which walk a box in blocks. Its strings are C expressions.
type slideWalker struct {
	convCall
	Call *targets.Call
	// Each Phase of the rows is cut into Bands of lines, and the columns into Strips.
	Phase       loop
	Band, Strip tileLoop
	// Lines is how many the block has, Top and Left are its first position in the input, and Target its first result.
	Lines, Top, Left, Target string
	// The block reads WideRows by WideColumns positions, which lie a spacing apart.
	WideRows, WideColumns     string
	RowSpacing, ColumnSpacing int
	// Pitch is the words from one word of a column to the next, and LinePitch the results from one line to the next.
	Pitch, LinePitch int
	// Whole is the pixels of a line that fill tiles. WideOffset is where the widened inputs lie in the scratch, in words.
	Whole      string
	WideOffset int
	// wholes and rests say whether a line can have whole tiles, and how many pixels it can have left over.
	wholes bool
	rests  []int
}

func (s *slider) walker(call *targets.Call, b slideBlock) slideWalker {
	tile, rows, columns, lines, pixels := s.tile, s.rows, s.columns, b.lines, b.pixels
	w := slideWalker{convCall: s.describe(call, tile.Channels, tile.Pixels), Call: call}
	w.Phase = loopTo("phase", rows.phases)
	height, width := w.Rows.Out, w.Columns.Out
	if rows.phases > 1 {
		height = height.Sub(w.Phase.value()).Plus(rows.phases - 1).Div(rows.phases)
	}
	w.Band, w.Strip = inTiles("line", height, lines).countedBy("lines"), inTiles("col", width, pixels)
	row := sum(w.Phase, scaled(w.Band, rows.phases))
	w.Lines, w.Top, w.Left = w.Band.Count.String(), firstTap(w.Rows, row), firstTap(w.Columns, w.Strip.String())
	w.Target = sum("output", scaled(row, w.Rows.OutPitch), scaled(w.Strip, w.Columns.OutPitch))
	span := func(l lattice, count symbolic.Int) string { return count.Times(l.step).Plus(l.span(0)).String() }
	w.WideRows, w.WideColumns = span(rows, w.Band.Count), span(columns, w.Strip.Count)
	w.RowSpacing, w.ColumnSpacing = rows.spacing, columns.spacing
	w.Pitch, w.LinePitch = columns.span(pixels), rows.phases*w.Rows.OutPitch
	w.Whole, w.wholes = w.Strip.Count.Div(tile.Pixels).Times(tile.Pixels).String(), width.High() >= tile.Pixels
	for rest := 1; rest < min(tile.Pixels, width.High()+1); rest++ {
		if !width.IsConst() || rest == width.High()%tile.Pixels {
			w.rests = append(w.rests, rest)
		}
	}
	return w
}

// Pixel is the offset of the input in the `row` under the block's column j.
func (w slideWalker) Pixel() string {
	return sum(scaled("row", w.Rows.InPitch), scaled(sum("left", scaled("j", w.ColumnSpacing)), w.Columns.InPitch))
}

// slidePass applies some panels to a block. Its strings are C expressions.
type slidePass struct {
	Call *targets.Call
	// Each Panel lies at Filter, and has its results at Target. Stage, if set, first copies it.
	Panel          loop
	Filter, Target string
	Stage          *dspStage
	Wide           string
	// Main takes the whole tiles, and each of the Rests its number of the Count pixels that are left over, whose
	// results and inputs lie at RestTarget and RestWide.
	Main                        *slideRoutine
	Rests                       []slideRoutine
	Count, RestTarget, RestWide string
	// Guarded says that a line may have no whole tile.
	Guarded bool
}

// pass lacks the Panel and the Filter.
func (w slideWalker) pass(r slideRoutine, target, wide string) slidePass {
	p := slidePass{
		Call: w.Call, Target: target, Wide: wide, Count: w.Strip.Count.String() + " - whole",
		RestTarget: sum(target, scaled("whole", w.Columns.OutPitch)), RestWide: sum(wide, scaled("whole", r.stride)),
		Guarded: w.Strip.Count.Low() < r.Pixels,
	}
	if w.wholes {
		p.Main = &r
	}
	for _, rest := range w.rests {
		p.Rests = append(p.Rests, r.lesser(r.Channels, rest))
	}
	return p
}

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
	slideWalker
	Folded bool
	// Shift is added to each input, and Zero is the padding after that.
	Shift, Zero int
	// RowPitch is the words from one widened row to the next, and LineStep the rows from one line to the next.
	RowPitch, LineStep int
	RowWords           int
	// Pragma stands before the loop over a row. Quads and then the Tail widen a pixel, unless it is Folded in Batches.
	Pragma  string
	Quads   []slideQuads
	Tail    int
	Batches [][]foldedElement
	// Body is the words in the routines' loop, if they leave out the rows of padding.
	Body int
	// Across, if set, takes each tile through all whole panels. The Passes do the rest.
	Across       *slideRoutine
	Passes       []slidePass
	StagedOffset int
}

// slideQuads widens Count fours of channels in each round of a loop, whose counter is the first of them.
type slideQuads struct {
	loop
	Count int
}

// foldedElement goes From an offset in the input To a halfword of the column.
type foldedElement struct{ From, To int }

// Template names the template that prints the plan.
func (slideCall) Template() string { return "slide conv" }

// Stages says that panels are copied to the scratch.
func (p slideCall) Stages() bool { return len(p.Passes) > 0 && p.Passes[0].Stage != nil }

// QuadWords is where the first word of some quads goes in a column.
func (p slideCall) QuadWords(q slideQuads) string { return scaled(q, 2*p.Pitch) }

// TileWide and TileTarget are where a walk across the panels has the inputs and the results of the tile at `pixel`.
func (p slideCall) TileWide() string { return sum("wide", scaled("pixel", p.Across.stride)) }
func (p slideCall) TileTarget() string {
	return sum("target", scaled("pixel", p.Columns.OutPitch))
}

func (s *slideConv) describe(call *targets.Call) slideCall {
	weights := call.Packed["weights"]
	tile := weights.Format.(slideTile)
	box, b := s.blockOf(call, tile)
	p := slideCall{
		slideWalker: s.walker(call, b), Folded: s.folded,
		Shift: s.inputShift(), Zero: s.InputZero + s.inputShift(), LineStep: s.rows.step, RowWords: s.rowWords(),
	}
	p.WideOffset, p.RowPitch = b.list().words(b.lines), s.rowWords()*p.Pitch
	p.StagedOffset = p.WideOffset + s.wideWords(b)
	s.describeWidening(&p)

	r := s.routine(tile, b)
	r.channelPitch, r.pixelPitch, r.panels = 1, p.Columns.OutPitch, box.channels/tile.Channels
	if _, body, _ := r.cut(); b.clips {
		p.Body = body
	}
	if r.walk == alongPanels && r.panels > 0 && p.wholes {
		p.Across = new(r)
	}
	r.walk = alongPixels
	add := func(r slideRoutine, panel loop) {
		pass := p.pass(r, sum("target", scaled(panel, tile.Channels)), "wide")
		if pass.Panel, pass.Filter = panel, sum("filters", scaled(panel, weights.Stride(0))); b.staged {
			pass.Stage = newDSPStage(r.panelBytes() / 4)
		}
		if p.Across != nil && r.Channels == tile.Channels {
			pass.Main = nil
		}
		if pass.Main != nil || pass.Rests != nil {
			p.Passes = append(p.Passes, pass)
		}
	}
	if r.panels > 0 {
		add(r, loop{counter: "panel", step: 1, end: symbolic.Const(r.panels), scoped: true})
	}
	if rest := box.channels % tile.Channels; rest > 0 {
		add(r.lesser(rest, r.Pixels), loop{counter: "panel", first: r.panels, step: 1, end: symbolic.Const(r.panels + 1), scoped: true})
	}
	return p
}

func (s *slideConv) describeWidening(p *slideCall) {
	const mostQuads, mostLoaded = 4, 9
	if s.folded {
		p.WideRows, p.RowSpacing, p.LineStep = p.Lines, s.rows.spacing*s.rows.step, 1
		k, elements := 0, s.rows.taps*s.Inputs
		for _, count := range batches(elements, gemm.CeilDiv(elements, gemm.CeilDiv(elements, mostLoaded))) {
			batch := make([]foldedElement, count)
			for i := range batch {
				batch[i], k = foldedElement{k/s.Inputs*p.Rows.TapPitch() + k%s.Inputs, k/2*2*p.Pitch + k%2}, k+1
			}
			p.Batches = append(p.Batches, batch)
		}
		return
	}
	quads := (s.Inputs + 1) / 4 // three channels are read as four
	for _, l := range columnLoops(quads, mostQuads) {
		if l.counter = "quad"; quads <= 4*mostQuads {
			l = l.unrolled()
		}
		p.Quads = append(p.Quads, slideQuads{l, l.step})
	}
	if p.Tail = max(s.Inputs-4*quads, 0); !p.Columns.Padded && s.Inputs <= 2*mostQuads {
		p.Pragma = `_Pragma("GCC unroll 2") `
	}
}
