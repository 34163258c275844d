package floats

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// product is a convolution or a matrix product, seen as pixels that each multiply a row of the first input by columns
// of weights.
type product struct {
	Machine
	layer *layers.Layer
	// axes are those of the output but the columns. Tiles cover the last two, the height and the width.
	axes []pixelAxis
	// columnAxis is the output's, and channelAxis the first input's.
	columnAxis, channelAxis int
	// weightChannels is an axis of the weights.
	weightChannels int
	// channels and columns are those of one group.
	groups, channels, columns int
	// packed weights are constants, and the same for all pixels.
	packed bool
	// mayFold promises that the channels of a row are neighbours.
	mayFold bool
	// paired, unless it is 0, is the channels that a group has before they become pairs of bfloat16.
	paired int

	packing
	// staged rows are copied to the scratch with their padding, as float32.
	staged bool
	room   shape
	// copiesPanels gathers a panel of weights that are not packed in the scratch.
	copiesPanels bool
}

// pixelAxis is an axis of the output along which the weights' columns stay the same.
type pixelAxis struct {
	// output and input number it, and so do the weights' kernel or batch axis. -1 stands for none.
	output, input, kernel, batch int
	extent, stride, dilation     int
	// phases take turns along the output. Only a transposed convolution has more than one.
	phases []phase
	padded bool
}

// phase is what every so-manyth position of an axis reads.
type phase struct {
	// taps are positions in the kernel, in the order of the input. The first lies lead after the footprint's start.
	taps []int
	lead int
}

// plainAxis is an axis with no window.
func plainAxis(output, input, extent int) pixelAxis {
	return pixelAxis{
		output: output, input: input, kernel: -1, batch: -1, extent: extent, stride: 1, dilation: 1,
		phases: []phase{{taps: []int{0}}},
	}
}

// window is how the pixels of a phase with so many taps read the input.
func (a pixelAxis) window(taps int) gemm.Axis {
	return gemm.Axis{Taps: taps, Stride: a.stride, Dilation: a.dilation, Padded: a.padded}
}

func (a pixelAxis) mostTaps() int {
	return len(slices.MaxFunc(a.phases, func(p, q phase) int { return len(p.taps) - len(q.taps) }).taps)
}

// tapsBefore counts the taps of the phases before one.
func (a pixelAxis) tapsBefore(phase int) (count int) {
	for _, p := range a.phases[:phase] {
		count += len(p.taps)
	}
	return count
}

// pixels is the most positions that one phase has in an extent.
func (a pixelAxis) pixels(extent int) int { return symbolic.CeilDiv(extent, len(a.phases)) }

// checkProduct refuses what no kernel of products takes.
func checkProduct(l *layers.Layer) error {
	if l.Inputs[0].Shape.Size() == 0 || l.Inputs[1].Shape.Size() == 0 || l.Outputs[0].Shape.Size() == 0 {
		return errors.New("it is empty")
	}
	if err := vec.CheckProgram(gemm.Of(l).Epilogue().Program); err != nil {
		return fmt.Errorf("its epilogue does not suit vectors: %w", err)
	}
	return nil
}

// arrange puts last the axes that tiles can cover, of which there are then two at least.
func (p *product) arrange() {
	var outer, inner []pixelAxis
	for _, a := range p.axes {
		if a.extent > 1 && a.batch < 0 {
			inner = append(inner, a)
		} else {
			outer = append(outer, a)
		}
	}
	for len(inner) < 2 {
		inner = slices.Insert(inner, 0, plainAxis(-1, -1, 1))
	}
	p.axes = append(outer, inner...)
}

// isPointwise reports whether each pixel reads just one row.
func (p *product) isPointwise() bool {
	return !slices.ContainsFunc(p.axes, func(a pixelAxis) bool {
		return a.padded || len(a.phases) > 1 || a.mostTaps() != 1
	})
}

// weightType is that of an element of a panel.
func (p *product) weightType() tensor.Type {
	if p.paired > 0 {
		return pairType
	}
	return p.layer.Inputs[1].Type
}

func (p *product) problem() problem {
	h, w := p.axes[len(p.axes)-2], p.axes[len(p.axes)-1]
	q := problem{
		height: h.pixels(h.extent), width: w.pixels(w.extent), columns: p.columns, channels: p.channels, taps: 1,
		widthTaps: w.mostTaps(), stride: w.stride, dilation: w.dilation, across: p.groups * p.channels * w.stride,
		pairs: p.paired > 0,
	}
	for _, a := range p.axes {
		q.taps *= a.mostTaps()
	}
	if q.stride == 1 && p.isPointwise() { // The pixels will most likely form one line.
		q.height, q.width = 1, q.height*q.width
	}
	return q
}

// choose sets the packing, with panels of a number of vectors unless that is 0, and returns the cycles of the tiles.
func (p *product) choose(vectors int) (cycles float64) {
	p.arrange()
	p.staged = p.layer.Inputs[0].Type != tensor.Float32 || p.paired > 0 ||
		slices.ContainsFunc(p.axes, func(a pixelAxis) bool { return a.padded })
	q := p.problem()
	if p.AnyRows && p.packed && !gemm.Of(p.layer).IsConvolution() {
		const usualRows = 48
		q.height, q.width = 1, usualRows
	}
	p.packing, cycles = p.choosePacking(q, func(k packing) bool {
		return (vectors == 0 || k.vectors == vectors) && (k.fold == 1 || p.mayFold && p.packed)
	})
	return cycles
}

// cycles estimates the whole layer.
func (p *product) cycles() float64 {
	cycles, q, w := p.choose(0), p.problem(), p.layer.Inputs[1]
	cycles *= float64(p.layer.Outputs[0].Shape.Size()) / float64(q.height*q.width*q.columns)
	return max(cycles, FetchCycles(w.Type.Bytes(w.Shape.Size())))
}

// plan chooses as choose does, and says what the kernel needs.
func (p *product) plan(plan *targets.Plan, vectors int) error {
	p.usePairs()
	cost, q := p.choose(vectors), p.problem()
	if math.IsInf(cost, 0) {
		return fmt.Errorf("its columns do not suit panels of %d vectors", vectors)
	}
	t, _ := p.chooseTile(q, p.packing, shape{q.height, q.width})
	p.room = p.blockRoom(q)
	p.room = shape{symbolic.RoundUp(p.room.height, t.height), symbolic.RoundUp(p.room.width, t.width)}
	const leastTiles = 4
	p.copiesPanels = !p.packed && q.taps == 1 && p.columns > p.panelColumns() &&
		q.height*q.width >= leastTiles*t.height*t.width

	p.split(plan)
	if p.staged || p.copiesPanels {
		plan.Scratch = func(box tensor.Shape) int { return (p.copyFloats() + p.stageFloats(box)) * floatBytes }
	}
	if p.packed {
		plan.Pack = p.pack
	}
	plan.Params = func(c *targets.Call) any { return p.sweeps(c) }
	return nil
}

func (p *product) blockRoom(q problem) shape {
	bytes := p.weightType().Bytes(q.taps * p.channels * p.columns * p.groups)
	q.channels *= p.groups
	if !p.packed {
		bytes = max(bytes, farBytes+1) // Each block copies the panels anew.
	}
	return p.Machine.blockRoom(q, bytes, p.groups == 1 && p.columns <= p.panelColumns())
}

func (p *product) panelColumns() int { return p.vectors * p.Lanes / p.fold }

// copyFloats is the room for a copied panel, at the start of the scratch.
func (p *product) copyFloats() int {
	if !p.copiesPanels {
		return 0
	}
	return p.channels * p.panelColumns()
}

func (p *product) split(plan *targets.Plan) {
	for _, a := range p.axes {
		if a.output >= 0 {
			plan.Splits[a.output].Granule = len(a.phases)
		}
	}
	gemm.Of(p.layer).Panels(p.panelColumns()).Split(plan)
	keepStatic(p.layer, plan)
}

// keepStatic gives every box constant extents. An axis whose length depends on the data stays whole, so that a tile may
// run past that length, within the bound.
func keepStatic(l *layers.Layer, plan *targets.Plan) {
	y := l.Outputs[0]
	for axis := range plan.Splits {
		if plan.Splits[axis].Static = y.Length(axis) == nil; !plan.Splits[axis].Static {
			plan.Splits[axis].Granule = y.Shape[axis]
		}
	}
}
