package rvv

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// conv is a convolution or a dense layer, with the width of its panels chosen.
type conv struct{ product }

// convParams is what rvv_conv.c.tmpl sees. The nests lie in each other in this order.
type convParams struct {
	Images, Tiles, Panels, Depth vec.Nest
	// Patches is nil if the inputs are read where they lie.
	Patches *patches
	Sums    sums
	// Each round of the Depth has Steps, which read from Inputs on. Weights is the group that they load.
	Inputs  vec.Pointer
	Steps   []convStep
	Weights group
}

type convStep struct {
	Weights  vec.Pointer
	Products []convProduct
}

// convProduct adds the weights times the Input at an offset to a Sum.
type convProduct struct {
	Sum   string
	Input symbolic.Int
}

func parseConv(l *layers.Layer, plan *targets.Plan, sizes []int) error {
	p, err := newProduct(l, plan)
	if err != nil {
		return err
	}
	var candidates []conv
	for _, size := range sizes {
		c := conv{p.inGroupsOf(size)}
		// Groups with few outputs are merged, to fill a panel.
		for merged := 1; merged <= min(p.Groups, symbolic.CeilDiv(c.Words.Lanes, p.Outputs)); merged++ {
			if c.Product = p.MergeGroups(merged); p.Groups%merged == 0 && c.mostPixels() > 0 {
				candidates = append(candidates, c)
			}
		}
	}
	c, found := cheapest(candidates, func(c conv) int { return c.boxBeats(l.Outputs[0].Shape) })
	if !found {
		return errNoRoom
	}
	plan.In[0].Need = targets.Preferred
	reach := c.panels().Split(plan)
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := c.Filters(0)
		if err != nil {
			return nil, err
		}
		bits := filters.Bits(c.Channels())
		data := c.layout(bits).Pack(tensor.Int32, c.panels(), filters)
		return []targets.Packed{{Name: "panels", Data: data, Reach: reach, Format: bits}}, nil
	}
	plan.Cycles = func(box tensor.Shape) float64 { return float64(c.boxBeats(box)) }
	plan.Params = func(call *targets.Call) any { return c.params(call) }
	if c.hasPatches() {
		plan.Scratch = func(box tensor.Shape) int {
			return l.Inputs[0].Type.Bytes(min(c.mostPixels(), box[2:].Size()) * c.Depth())
		}
	}
	return nil
}

func (c conv) panels() gemm.Panels { return c.Panels(c.Words.Lanes) }
func (c conv) hasPatches() bool    { return c.Filter.HasPadding() }
func (c conv) mostPixels() int     { return c.product.mostPixels(c.Halves().size() + c.Bytes().size()) }

// unrolling is how many steps of a loop are spelled out, so that its counting costs little.
func (c conv) unrolling(steps, pixels int) int {
	const mostInstructions, perStep, perPixel = 48, 3, 2
	turns := min(max(mostInstructions/(perStep+perPixel*pixels), 1), steps)
	for steps%turns != 0 {
		turns--
	}
	return turns
}

// pixels is the tile that covers a run in the fewest beats, and those beats for one panel.
func (c conv) pixels(run int) (pixels, beats int) {
	cost := func(pixels int) int {
		const address, loop = 1, 2
		step := c.Bytes().size() + address + c.Halves().size() + pixels*(1+c.Words.size())
		tile := c.Depth()*step + c.Depth()/c.unrolling(c.Depth(), pixels)*loop + c.sumBeats(pixels)
		return symbolic.CeilDiv(run, pixels) * tile
	}
	pixels, _ = cheapest(countDown(min(c.mostPixels(), max(run, 1))), cost)
	return pixels, cost(pixels)
}

func (c conv) boxBeats(box tensor.Shape) int {
	images, rows, run := c.extents(box)
	if window := c.Filter.Window; c.hasPatches() || c.Taps == 1 && slices.Max(window.Strides) == 1 {
		rows, run = 1, rows*run
	}
	_, beats := c.pixels(run)
	beats *= symbolic.CeilDiv(min(box[1], c.Outputs), c.Words.Lanes)
	if c.hasPatches() {
		beats += run * c.patchBeats()
	}
	return images * rows * symbolic.CeilDiv(box[1], c.Outputs) * beats
}

func (c conv) params(call *targets.Call) convParams {
	x, y, packed := call.X(), call.Y(), call.Packed["panels"]
	p, plane := convParams{Weights: c.Words.of(packed.Format.(int))}, c.plane(x, y)
	image, group, channels := p.Images.Span("image", vec.Zero, y.Extent(0), 1), vec.Zero, y.Extent(1)
	if c.panels().Grouped {
		group, channels = p.Images.Span("group", vec.Zero, channels.Div(c.Outputs), 1), symbolic.Const(c.Outputs)
	}
	from := vec.Pointer{Name: x.Name, Offset: image.Times(x.Stride(0)).Add(group.Times(c.Inputs * x.Stride(1)))}
	to := vec.Pointer{Name: y.Name, Offset: image.Times(y.Stride(0)).Add(group.Times(c.Outputs))}

	runs, run := plane.Runs(), plane.RunLength()
	if !c.hasPatches() {
		plane = plane.JoinRows()
		runs, run = plane.Rows.Out, plane.Columns.Out
	}
	line := p.Tiles.Span("line", vec.Zero, runs, 1)
	pixels, _ := c.pixels(run.High())
	tile := newSpan(&p.Tiles, run, pixels, !c.hasPatches())

	channel := p.Panels.Span("channel", vec.Zero, channels, c.Words.Lanes)
	row := group.Times(c.panels().PerRun()).Add(channel.Div(c.Words.Lanes))
	panel := vec.Pointer{Name: packed.Name, Offset: row.Times(packed.Stride(0))}
	p.Sums = c.newSums(panel, channel, channels, tile, to.Add(line.Times(plane.Rows.OutPitch)), plane.Columns.OutPitch)
	p.Sums.WeightBits = p.Weights.Bits

	offsets := make([]symbolic.Int, pixels)
	if c.hasPatches() {
		p.Patches, p.Inputs = c.newPatches(plane, tile, from, x.Stride(1)), vec.Pointer{Name: "patches"}
		for i := range offsets {
			offsets[i] = symbolic.Const(i * c.Depth())
		}
		c.addSteps(&p, offsets, []depthAxis{{c.Depth(), 1}})
		return p
	}
	p.Inputs = from.Add(line.Times(plane.Rows.Step())).Add(tile.first.Times(plane.Columns.Step()))
	for i := range offsets {
		if offsets[i] = symbolic.Const(i); i >= tile.surely() { // A pixel that does not exist reads the last that does.
			offsets[i] = symbolic.Min(offsets[i], run.Sub(tile.first).Plus(-1))
		}
		offsets[i] = offsets[i].Times(plane.Columns.Step())
	}
	c.addSteps(&p, offsets, c.window(plane, x.Stride(1)))
	return p
}

// depthAxis is a loop of the sum, with its stride in the inputs.
type depthAxis struct{ count, stride int }

// window lists the loops over a window's inputs in the order of the weights, as few as may be, and at least one.
func (c conv) window(plane gemm.Plane, channelStride int) []depthAxis {
	rows, columns := plane.Rows, plane.Columns
	joined := []depthAxis{{1, 1}}
	all := []depthAxis{{rows.Taps, rows.TapPitch()}, {columns.Taps, columns.TapPitch()}, {c.Inputs, channelStride}}
	for _, axis := range all {
		switch last := &joined[len(joined)-1]; {
		case axis.count == 1:
		case last.count == 1 || last.stride == axis.count*axis.stride:
			*last = depthAxis{last.count * axis.count, axis.stride}
		default:
			joined = append(joined, axis)
		}
	}
	return joined
}

// addSteps adds the loops over the depth, for pixels whose inputs begin at the offsets.
func (c conv) addSteps(p *convParams, offsets []symbolic.Int, depth []depthAxis) {
	inner := depth[len(depth)-1]
	turns := c.unrolling(inner.count, len(offsets))
	depth[len(depth)-1] = depthAxis{inner.count / turns, inner.stride * turns}
	var round symbolic.Int
	for i, axis := range depth {
		k := p.Depth.Count(fmt.Sprint("k", i), axis.count)
		p.Inputs, round = p.Inputs.Add(k.Times(axis.stride)), round.Times(axis.count).Add(k)
	}
	for turn := range turns {
		step := convStep{Weights: vec.Pointer{Name: "weights", Offset: round.Times(turns).Plus(turn).Times(c.Words.Lanes)}}
		for i, offset := range offsets {
			step.Products = append(step.Products, convProduct{sumName(i), offset.Plus(turn * inner.stride)})
		}
		p.Steps = append(p.Steps, step)
	}
}
