package cortexm

import (
	"iter"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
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
	r.dualIssue = w.Call.DualIssue
	p := slidePass{
		Call: w.Call, Target: target, Wide: wide, Count: w.Strip.Count.String() + " - whole",
		RestTarget: sum(target, scaled("whole", r.pixelPitch)), RestWide: sum(wide, scaled("whole", r.stride)),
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

// slideRows is the plan of the template "widen row", which fills the row i of a block.
type slideRows struct {
	slideWalker
	// Inside tests that the row is read, and Fills says that some columns or rows may not be, and are set to 0.
	Inside string
	Fills  bool
	// Shift is added to each input. A row has RowWords in each column, and RowPitch in all.
	Shift, RowWords, RowPitch int
	// Pragma stands before the loop over a row. Quads and then the Tail widen the channels of a pixel.
	Pragma string
	Quads  []slideQuads
	Tail   int
}

func (s *slider) widening(w slideWalker, offset int) slideRows {
	const mostQuads = 4
	p := slideRows{slideWalker: w, Inside: w.Rows.Holds("row"), Fills: w.Padded(), Shift: -s.InputZero}
	p.WideOffset, p.RowWords = offset, symbolic.CeilDiv(s.Inputs, 2)
	p.RowPitch = p.RowWords * p.Pitch
	quads := (s.Inputs + 1) / 4 // three channels are read as four
	for _, l := range columnLoops(quads, mostQuads) {
		if l.counter = "quad"; quads <= 4*mostQuads {
			l = l.unrolled()
		}
		p.Quads = append(p.Quads, slideQuads{l, l.step, scaled(l, 2*p.Pitch)})
	}
	if p.Tail = max(s.Inputs-4*quads, 0); !p.Columns.Padded && s.Inputs <= 2*mostQuads {
		p.Pragma = `_Pragma("GCC unroll 2") `
	}
	return p
}

// wideningCycles is for each word.
func (s *slider) wideningCycles() float64 {
	if s.Inputs%4 != 0 { // the loads are unaligned
		return 3.3
	}
	return 2.7
}

// panelLoops yields a loop over the whole panels of some channels and one over the last, with their routines.
func (r slideRoutine) panelLoops(channels int) iter.Seq2[loop, slideRoutine] {
	return func(yield func(loop, slideRoutine) bool) {
		whole := channels / r.Channels
		l := loop{counter: "panel", step: 1, end: symbolic.Const(whole), scoped: true}
		if whole > 0 && !yield(l, r) {
			return
		}
		if l.first, l.end = whole, symbolic.Const(whole+1); channels%r.Channels > 0 {
			yield(l, r.lesser(channels%r.Channels, r.Pixels))
		}
	}
}

// slideQuads widens Count fours of channels in each round of a loop, whose counter is the first. They go to a Word.
type slideQuads struct {
	loop
	Count int
	Word  string
}
