package cortexm

import (
	"fmt"

	"github.com/smelt/smelt/targets"
)

// winogradCall is the plan of dsp_winograd.c.tmpl.
type winogradCall struct {
	slideRows
	Points, ProductsOffset int
	Passes                 []winogradPass
	// Finishes has a routine for each number of lines that a block can have.
	Finishes []winogradFinish
}

// winogradPass multiplies by some panels. Each Channel of one then has its Products, its Constants and its Results.
type winogradPass struct {
	slidePass
	Channel                      loop
	Products, Constants, Results string
}

func (w *winograd) describe(call *targets.Call) winogradCall {
	box, b := w.blockOf(call, w.tile)
	p := winogradCall{slideRows: w.widening(w.walker(call, b), w.listWords()), Points: w.points}
	p.ProductsOffset, p.Fills = p.WideOffset+w.wideWords(b), true
	p.Inside = fmt.Sprintf("i < %s && %s", p.WideRows, p.Inside)
	for panel, r := range w.routine(w.tile, b).panelLoops(box.channels) {
		pass := winogradPass{slidePass: p.pass(r, "products", "wide"), Channel: loopTo("c", r.Channels)}
		pass.Panel, pass.Filter = panel, sum("filters", scaled(panel, call.Packed["weights"].Stride(0)))
		pass.Products = sum("products", scaled(pass.Channel, r.channelPitch))
		pass.Constants = sum(pass.Filter, scaled(pass.Channel, 2), w.points*r.WeightBytes()/4)
		pass.Results = sum("target", scaled(panel, w.tile.Channels), pass.Channel)
		p.Passes = append(p.Passes, pass)
	}
	for lines := 1; lines <= min(b.lines, box.rows); lines++ {
		if !p.Rows.Out.IsConst() || w.rows.phases > 1 || lines == b.lines || lines == box.rows%b.lines {
			p.Finishes = append(p.Finishes, winogradFinish{
				scaling: w.scaling, Points: w.points, Lines: lines, height: b.lines,
				linePitch: p.LinePitch, pixelPitch: p.Columns.OutPitch,
			})
		}
	}
	return p
}

// winogradFinish is the plan of dsp_winograd.S.tmpl, which stores the first Lines of a block's height.
type winogradFinish struct {
	thumb
	scaling
	Points, Lines, height int
	linePitch, pixelPitch int
}

// Products has a register for each point. Those of 1 and -1, and of 2 and -2, then get their sum and their difference.
func (f winogradFinish) Products() registers { return consecutive("r", 2, f.Points) }

// Inverse undoes a multiplication by 3 in 32 bits.
func (winogradFinish) Inverse() int { return -0x55555555 }

func (f winogradFinish) Result() dspRequantize { return f.onDSP("r2", "r9", "r10", "lr") }

// winogradLine adds some Terms to the First, and stores the result.
type winogradLine struct {
	First string
	Terms []string
	Store reach
}

// winogradColumn is the Lines of a pixel, after which the output moves by Step.
type winogradColumn struct {
	Lines []winogradLine
	Step  int
}

func (f winogradFinish) Column() (c winogradColumn) {
	var output cursor
	for i := range f.Lines {
		line := winogradLine{First: register("r", 3+i%2), Store: output.reach(i * f.linePitch)}
		if i == 0 {
			line.Terms = append(line.Terms, "r2")
		}
		if f.Points == 6 {
			line.Terms = append(line.Terms, fmt.Sprintf("%s, lsl #%d", register("r", 5+i%2), i))
		}
		if i == f.height-1 {
			line.Terms = append(line.Terms, f.Products().Last())
		}
		c.Lines = append(c.Lines, line)
	}
	c.Step = output.moveTo(f.pixelPitch)
	return c
}
