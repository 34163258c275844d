package scalar

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// Tile is the registers in which a scalar core sums an int8 convolution, with the template tiled_conv.c.tmpl.
//
// Inputs and weights are made unsigned, so that a product has 16 bits and one multiplication gives those of two pixels.
type Tile struct {
	// Routine names the template of the inner loop, which sees what Plan makes of a TileLoop, or else the TileLoop.
	Routine string
	Plan    func(TileLoop) any
	// Pairs of pixels are multiplied by Lanes channels. A layer with one pixel takes Single channels instead.
	Pairs, Lanes, Single int
}

// TileLoop describes a routine
//
//	void f(const uint16_t *inputs, const uint8_t *weights, uint32_t *sums, const uint16_t *end)
//
// For each of Depth steps there are Pixels inputs and Lanes weights; sums is [pixel][lane]. A loop takes Body steps at
// a time until inputs reaches end, and then Rest steps follow.
type TileLoop struct{ Depth, Pixels, Lanes, Body, Rest int }

// LoopInputs is how many inputs the loop reads.
func (l TileLoop) LoopInputs() int { return (l.Depth - l.Rest) * l.Pixels }

// unsignedShift makes an int8 unsigned.
const unsignedShift = 128

// tiledConv is what tiled_conv.c.tmpl sees.
type tiledConv struct {
	Conv
	Loop TileLoop
	// Routine is the template of the inner loop, and RoutinePlan what it sees.
	Routine     string
	RoutinePlan any
}

// Padding is the zero point of the unsigned inputs.
func (t tiledConv) Padding() int { return t.InputZero + unsignedShift }

// WeightZero is the zero point of the unsigned weights, unless ZerosVary: "zeros" is then packed.
func (t tiledConv) WeightZero() int { return t.WeightZeros[0] + unsignedShift }
func (t tiledConv) ZerosVary() bool { return slices.Min(t.WeightZeros) != slices.Max(t.WeightZeros) }

// PixelCount spells the number of pixels in the box.
func (t tiledConv) PixelCount() string {
	factors := []string{t.Slide.Y.Extent(0).Factor()}
	for _, extent := range t.Slide.Y.Shape[2:] {
		factors = append(factors, extent.Factor())
	}
	return strings.Join(factors, " * ")
}

// Overhangs spells the test that a window meets the padding. It is empty if none can.
func (t tiledConv) Overhangs() string {
	var tests []string
	for _, s := range t.Slide.X.Spans(t.Slide.Window, t.Slide.Y, t.Slide.Index) {
		if s.OverhangsStart {
			tests = append(tests, fmt.Sprintf("first%d > 0", s.Axis))
		}
		if s.OverhangsEnd {
			tests = append(tests, fmt.Sprintf("end%d < %d", s.Axis, s.Taps))
		}
	}
	return strings.Join(tests, " || ")
}

// Parse is the targets.Parser of a QConv.
func (t Tile) Parse(l *layers.Layer, plan *targets.Plan) error {
	p := gemm.Of(l)
	if err := p.RequireFilters(); err != nil {
		return err
	}
	loop := t.loop(p)
	c := tiledConv{Conv{Product: p, Panels: p.Panels(loop.Lanes)}, loop, t.Routine, loop}
	c.Panels.Split(plan)
	plan.Scratch = func(tensor.Shape) int { return tensor.Uint16.Bytes(loop.Pixels * loop.Depth) }
	plan.Pack = c.pack
	plan.Params = func(call *targets.Call) any {
		params := c
		if params.Conv = c.Over(call); t.Plan != nil {
			params.RoutinePlan = t.Plan(loop)
		}
		return params
	}
	return nil
}

// loop makes the panels of a group equally wide, as far as it can.
func (t Tile) loop(p gemm.Product) TileLoop {
	const body = 8
	loop := TileLoop{Depth: p.Depth(), Pixels: 2 * t.Pairs, Lanes: t.Lanes, Rest: p.Depth()}
	if p.IsOnePixel() {
		loop.Pixels, loop.Lanes = 1, t.Single
	}
	if loop.Depth > body {
		loop.Body, loop.Rest = body, loop.Depth%body
	}
	loop.Lanes = symbolic.CeilDiv(p.Outputs, symbolic.CeilDiv(p.Outputs, loop.Lanes))
	return loop
}

func (t tiledConv) pack() ([]targets.Packed, error) {
	packed, err := packLists(t.Product, unsignedShift)
	if err != nil {
		return nil, err
	}
	weights, err := t.Weights()
	if err != nil {
		return nil, err
	}
	if t.ZerosVary() {
		zeros := make([]int, t.Channels())
		for channel, zero := range t.WeightZeros {
			zeros[channel] = zero + unsignedShift
		}
		packed = append(packed, gemm.List("zeros", tensor.Uint8, zeros, layers.Follow(1)))
	}
	unsigned := func(f gemm.Filter) int { return f.Zero + unsignedShift }
	layout := gemm.Layout{NR: t.Loop.Lanes, KR: 1, Bits: 8, Shift: unsigned}
	data := layout.Pack(tensor.Uint8, t.Panels, weights)
	return append(packed, targets.Packed{Name: "weights", Data: data, Reach: t.Panels.Reach()}), nil
}
