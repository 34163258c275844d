package cortexm

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// depthwiseRoutine is the part of a routine's plan that all instruction sets share. Its distances are in bytes.
type depthwiseRoutine struct {
	thumb
	Element         tensor.Type
	Channels, Lanes int
	// Spread is the depth multiplier: the results of one call lie that many elements apart, and FilterSkip is the
	// panels of the other calls.
	Spread, FilterSkip int
	// Indirect routines compute one pixel, from a table with a pointer for each tap. The others compute a run of
	// pixels whose windows are inside the input: after the Taps for some lanes, Rewind leads to the next lanes.
	Indirect bool
	Taps     []tap
	Rewind   int
	// InSkip and OutSkip lead from the end of a pixel's last lanes to the next pixel.
	InSkip, OutSkip int
}

// tap is loaded through the pointer at Slot of an indirect routine's table, or else by its reach.
type tap struct {
	reach
	Slot int
	// Integer routines pair the taps. A last one may be Alone.
	Second, Alone bool
}

// Tail is the channels of a last step that is not whole.
func (r depthwiseRoutine) Tail() int { return r.Channels % r.Lanes }

// InStep and OutStep lead from some lanes to the next, and ResultPitch from one lane's result to the next.
func (r depthwiseRoutine) InStep() int      { return r.Element.Bytes(r.Lanes) }
func (r depthwiseRoutine) OutStep() int     { return r.Lanes * r.ResultPitch() }
func (r depthwiseRoutine) ResultPitch() int { return r.Element.Bytes(r.Spread) }

// OutSkipFromTail is OutSkip for a pointer that has passed only the channels that exist.
func (r depthwiseRoutine) OutSkipFromTail() int {
	return r.OutSkip + (symbolic.RoundUp(r.Channels, r.Lanes)-r.Channels)*r.ResultPitch()
}

// depthwiseCall is the plan of depthwise.c.tmpl. Its strings are C expressions.
type depthwiseCall struct {
	window
	Batch       targets.Loops
	Row, Column loop
	// Filter takes each of those that a channel has, and Filters points to its panels.
	Filter  loop
	Filters string
	// Unpack, if set, says how the kernel first makes the panels.
	Unpack *unpacking
	// Input points to the batch, and Output to the pixel's results.
	Input, Output string
	Run           depthwiseRun
	Table         tapTable
	// Tabulate, if set, is a routine that fills the Table.
	Tabulate *heliumTable
	Padding  fill
	// Direct, Wide and Indirect are plans of the template Routine. Wide is Direct for Abreast pixels at once.
	Routine                string
	Direct, Wide, Indirect any
	Channels, Abreast      int
}

// depthwiseRun is some Pixels whose windows are inside the input.
type depthwiseRun struct{ Input, Output, Pixels string }

// tapTable fills the table of a window at the border. The tap in the Row and Column of the window has a Slot there, and
// lies at Y and X of the input, or at Offset.
type tapTable struct {
	Row, Column        loop
	Slot, Y, X, Offset string
}

func newTapTable(p gemm.Plane) tapTable {
	i, j := loopTo("i", p.Rows.Taps), loopTo("j", p.Columns.Taps)
	if p.Taps() <= mostUnrolledTaps {
		i, j = i.unrolled(), j.unrolled()
	}
	return tapTable{
		Row: i, Column: j, Slot: sum(scaled(i, p.Columns.Taps), j),
		Y: sum("top", scaled(i, p.Rows.Dilation)), X: sum("left", scaled(j, p.Columns.Dilation)),
		Offset: sum("corner", scaled(i, p.Rows.TapPitch()), scaled(j, p.Columns.TapPitch())),
	}
}

// BorderOutput points to the first result of the Filter for a pixel at the border.
func (p depthwiseCall) BorderOutput() string { return sum("output", p.Filter) }

func (d *depthwise) describe(call *targets.Call) depthwiseCall {
	x, y, plane := call.X(), call.Y(), d.plane(call)
	p := depthwiseCall{
		Batch: y.Loops("n").Only(0), Row: loopOver("row", plane.Rows.Out), Column: loopOver("col", plane.Columns.Out),
		Filter: loopTo("m", d.Outputs), Table: newTapTable(plane),
		Routine: d.unit.template, Channels: y.Extent(1).High() / d.Outputs,
	}
	p.window = window{plane, p.Row.String(), p.Column.String()}
	if d.tabulates && plane.Taps() > mostUnrolledTaps {
		p.Tabulate = &heliumTable{Plane: plane, size: x.Type.Bytes(1)}
	}
	p.Padding = fill{x.Type, "padding", d.InputZero, p.Channels}
	p.Filters = sum("weights", scaled(p.Filter, call.Packed["weights"].Stride(0)))
	p.Input = sum("x", scaled(p.Batch.Index[0], x.Stride(0)))
	rowOutput := sum("y", scaled(p.Batch.Index[0], y.Stride(0)), scaled(p.Row, plane.Rows.OutPitch))
	p.Output = sum(rowOutput, scaled(p.Column, plane.Columns.OutPitch))
	p.Run = depthwiseRun{
		sum(p.Input, scaled(p.Row, plane.Rows.Step())), sum(rowOutput, p.Filter), plane.Columns.Out.String(),
	}
	if plane.Padded() {
		p.Run = depthwiseRun{sum(p.Input, "corner"), p.BorderOutput(), "1"}
		if !p.Column.Once() {
			p.Run.Pixels = plane.Columns.End().String() + " - col"
		}
	}
	single := d.routine(call, plane, 1)
	p.Direct, single.Indirect = d.unit.plan(d, single), true
	p.Indirect = d.unit.plan(d, single)
	if plane.Columns.Step() == p.Channels && plane.Columns.OutPitch == p.Channels {
		p.Abreast, p.Wide = d.abreast, d.unit.plan(d, d.routine(call, plane, d.abreast))
	}
	return p
}

// routine computes so many pixels as one.
func (d *depthwise) routine(call *targets.Call, plane gemm.Plane, pixels int) depthwiseRoutine {
	weights, size := call.Packed["weights"], call.X().Type.Bytes(1)
	r := depthwiseRoutine{
		Element: call.X().Type, Channels: pixels * call.Y().Extent(1).High() / d.Outputs,
		Lanes: weights.Format.(depthwiseFormat).lanes, Spread: d.Outputs,
		FilterSkip: 4 * (d.Outputs - 1) * weights.Stride(0),
	}
	offsets := plane.TapOffsets()
	for i := range offsets {
		offsets[i] *= size
	}
	loads, moved := reaches(offsets, d.unit.reach)
	for i, load := range loads {
		r.Taps = append(r.Taps, tap{load, 4 * i, i%2 == 1, i%2 == 0 && i == len(loads)-1})
	}
	whole := symbolic.RoundUp(r.Channels, r.Lanes)
	r.Rewind, r.InSkip = r.InStep()-moved, size*(pixels*plane.Columns.Step()-whole)
	r.OutSkip = size * (pixels*plane.Columns.OutPitch - whole*d.Outputs)
	return r
}
