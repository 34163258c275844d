package cortexm

import (
	"iter"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// planarDepthwise is a depthwise convolution of int8 with any window. Four channels of a block at a time are widened
// into a plane each, whose words pair two rows. A filter then slides over its plane, and stays in the data cache.
type planarDepthwise struct{ slider }

// newPlanarDepthwise returns nil if four channels at a time, where they lie, should be faster.
func newPlanarDepthwise(c integerConv) (best *planarDepthwise) {
	if _, columns := c.axes(); c.scaling.Size() > 1 || !latticeOf(columns, false).isCompact() {
		return nil
	}
	for _, pixels := range []int{4, 5} {
		d := &planarDepthwise{c.slider(1, pixels, unshared)}
		if d.choose(d); best == nil || d.price < best.price {
			best = d
		}
	}
	taps, y := float64(c.Taps), c.Layer.Outputs[0].Shape
	perLane := (2.25*taps+9)*(1+0.35*c.borderShare()) + (taps/2+2)*stallPerWord
	perPixel := perLane*float64(symbolic.RoundUp(c.Groups, dspLanes)*c.Outputs) + 6*taps*c.borderShare()
	if best.price > perPixel*float64(y[0]*y[2:].Size()) {
		return nil
	}
	return best
}

func (d *planarDepthwise) plan(plan *targets.Plan) {
	d.complete(plan)
	plan.Splits[1] = targets.Split{Granule: dspLanes * d.Outputs, Static: true}
	plan.Pack = d.pack
	plan.Params = func(call *targets.Call) any { return d.describe(call) }
}

// parities is 2 if a window may start in the second row of a pair, for which a filter is packed once more.
func (d *planarDepthwise) parities() int {
	if rows, _ := d.extents(d.Layer.Outputs[0].Shape); rows > d.rows.phases && d.rows.step%2 == 1 {
		return 2
	}
	return 1
}

func (d *planarDepthwise) words() int { return symbolic.CeilDiv(d.rows.taps+d.parities()-1, 2) }

// pairs is the rows of a plane under so many lines.
func (d *planarDepthwise) pairs(lines int) int { return (lines-1)*d.rows.step/2 + d.words() }

func (d *planarDepthwise) routine(b slideBlock) slideRoutine {
	return slideRoutine{
		slideTile: d.tile, scaling: &d.scaling, walk: alongPixels, slideList: slideList{Selects: true},
		Words: d.words(), WordPitch: 4 * d.columns.span(b.pixels), unrolled: b.unrolled,
	}
}

func (d *planarDepthwise) scratchOf(b slideBlock) int {
	return 4 * (d.routine(b).words(b.lines) + dspLanes*d.pairs(b.lines)*d.columns.span(b.pixels))
}

func (d *planarDepthwise) blocks(box slideBox, _ slideTile) iter.Seq[slideBlock] {
	efforts := d.routine(slideBlock{}).efforts(box)
	return func(yield func(slideBlock) bool) {
		for lines, pixels := range d.blockSizes(box) {
			b := slideBlock{lines: lines, pixels: pixels}
			for _, b.unrolled = range d.routine(b).unrollings(efforts.main) {
				if b.effort = d.estimate(box, b, efforts); !yield(b) {
					return
				}
			}
		}
	}
}

func (d *planarDepthwise) estimate(box slideBox, b slideBlock, efforts slideEfforts) effort {
	const perWidenedColumn, perWidenedRow, widenCode = 19, 45, 300
	r := d.routine(b)
	down, along := d.countBlocks(box, b)
	main, rest := efforts.costs(r, box, 1)
	tiles, rests := float64(box.columns/r.Pixels), float64(min(box.columns%r.Pixels, 1))
	strips, code := float64(along), main.bytes+slidePanelCode
	line := tiles*main.cycles + rests*rest.cycles + (strips+rests)*(slideLineCycles+4)
	fetch := stallPerWord * float64(d.parities()*r.PanelBytes()/4)
	if d.parities()*r.PanelBytes() > dataCacheBytes {
		line += (strips + rests) * stallPerWord * float64(r.PanelBytes()/4)
	}
	band := (strips+rests)*slideCallCycles + strips*fetch + (strips-1)*refetching(code) + refetching(code+rest.bytes)
	columns := float64(d.columns.span(box.columns) + (along-1)*(d.columns.span(1)-d.columns.step))
	pairs := float64(box.rows*d.rows.step)/2 + float64(down)*(float64(d.pairs(b.lines))-float64(b.lines*d.rows.step)/2)
	widening := pairs*(columns*perWidenedColumn+strips*perWidenedRow) +
		float64(down)*strips*refetching(code+rest.bytes+widenCode)
	channels := float64(box.repeats*box.channels) * (float64(box.rows)*line + float64(down)*band)
	return effort{channels + float64(symbolic.CeilDiv(box.repeats, dspLanes))*widening, code + rest.bytes}
}

func (d *planarDepthwise) pack() ([]targets.Packed, error) {
	filters, err := d.Filters(0)
	if err != nil {
		return nil, err
	}
	steps := make([][][2]int, d.parities())
	for parity := range steps {
		for word := range d.words() {
			for _, tap := range d.tile.tapOrder() {
				// Rows before or after the window are outside the filter, and so give 0.
				first := (2*word-parity)*d.columns.taps + tap
				steps[parity] = append(steps[parity], [2]int{first, first + d.columns.taps})
			}
		}
	}
	var w gemm.Writer
	for channel := range d.Channels() {
		for _, order := range steps {
			unshared.write(&w, []gemm.Filter{filters(channel)}, order, d.scaling)
		}
	}
	return packedPanels(w, d.Channels(), layers.Follow(1), nil), nil
}

// planarCall is the plan of the template "planar depthwise".
type planarCall struct {
	slideWalker
	// Pairs is the rows of a plane that the block needs, PlanePitch its words, and LineStep the rows from line to line.
	Pairs                string
	PlanePitch, LineStep int
	Zero                 int
	// The Pass takes each output of a Quad of inputs.
	Quad tileLoop
	Pass slidePass
}

// Template names the template that prints the plan.
func (planarCall) Template() string { return "planar depthwise" }

func (d *planarDepthwise) describe(call *targets.Call) planarCall {
	_, b := d.blockOf(call, d.tile)
	p := planarCall{slideWalker: d.walker(call, b), LineStep: d.rows.step, Zero: d.InputZero}
	p.Group, p.Filters = loopTo("group", 1), "weights"
	p.Input = sum("x", scaled(p.Batch.Index[0], call.X().Stride(0)))
	p.Output = sum("y", scaled(p.Batch.Index[0], call.Y().Stride(0)))
	r := d.routine(b)
	r.channelPitch, r.pixelPitch = 1, p.Columns.OutPitch
	p.WideOffset, p.PlanePitch = r.words(b.lines), d.pairs(b.lines)*p.Pitch
	p.Pairs = p.Band.Count.Plus(-1).Times(d.rows.step).Div(2).Plus(d.words()).String()
	p.Quad = inTiles("quad", call.Y().Extent(1).Div(d.Outputs), dspLanes).countedBy("inputs")
	c := loopOver("c", p.Quad.Count.Times(d.Outputs))
	channel := sum(scaled(p.Quad, d.Outputs), c)
	p.Pass = p.pass(r, sum("target", channel), sum("wide", scaled(c.value().Div(d.Outputs), p.PlanePitch)))
	p.Pass.Panel, p.Pass.Filter = c, sum("filters", scaled(channel, call.Packed["weights"].Stride(0)))
	return p
}
