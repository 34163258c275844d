package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

const (
	planarLanes = 4
	// mostPlanarTaps keeps the weights within the reach of a load's offset.
	mostPlanarTaps = 7 * vectorBytes
	// planarColumnBytes bounds the scratch: it is about what the columns of a tile take in each plane.
	planarColumnBytes = 128
)

// heliumPlanar is a depthwise QConv whose windows are large enough for dot products. Four channels at a time are each
// copied to a plane in which the input at x and y, padding included, lies at x * rows + y, if the window has so many
// rows. Each row thus replaces the oldest, and every window of the latest rows is contiguous.
type heliumPlanar struct {
	depthwise
	rows, columns gemm.Axis
	// tile is the most columns of the output for which the planes have room.
	tile int
}

func parseHeliumPlanar(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseIntegerConv(l)
	if err != nil {
		return err
	}
	p := heliumPlanar{depthwise: depthwise{conv: c.conv, scaling: c.scaling, lanes: planarLanes, abreast: 1}}
	p.rows, p.columns = c.axes()
	step := p.rows.Taps * p.columns.Stride
	switch {
	case c.Groups == 1 || c.Inputs > 1 || c.Outputs > mostDepthMultiplier:
		return errors.New("it is not depthwise")
	case c.Taps > mostPlanarTaps || step >= planarColumnBytes || p.rows.Dilation*p.columns.Dilation > 1:
		return errors.New("its window is dilated or too large")
	case c.IsAsymmetric():
		return errors.New("its weights are asymmetric")
	}
	shape := l.Outputs[0].Shape
	_, width := c.extents(shape)
	p.tile = symbolic.CeilDiv(width, symbolic.CeilDiv(width, planarColumnBytes/step))
	plan.OnlyTuned = shape.Size() == 0 || p.cycles() >= 0.95*p.laneCycles()
	plan.Splits[1], plan.Overread = targets.Split{Granule: planarLanes * c.Outputs, Static: true}, planarLanes-1
	plan.Scratch = func(tile tensor.Shape) int { return planarLanes*p.planeBytes(c.extents(tile)) + vectorBytes - 1 }
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := c.Filters(0)
		if err != nil {
			return nil, err
		}
		byColumns := heliumStrip{Pitch: p.rows.Taps, columns: p.columns, columnBytes: p.rows.Taps}
		reordered := func(channel int) gemm.Filter { return byColumns.reorder(filters(channel), 1) }
		return p.pack(reordered, planarLanes, gemm8Layout(c.scaling, false).Append), nil
	}
	plan.Params = p.params
	return nil
}

func (p heliumPlanar) chunks() int { return symbolic.CeilDiv(p.Taps, vectorBytes) }

// planeBytes is the size of a plane for a box of the output.
func (p heliumPlanar) planeBytes(rows, columns int) int {
	return symbolic.RoundUp((p.columns.Span(max(min(columns, p.tile), 1))-1)*p.rows.Taps+p.rows.Span(max(rows, 1)), 4)
}

// cycles and laneCycles estimate those of a pixel, here and with a channel in each lane.
func (p heliumPlanar) cycles() float64 {
	const perChunk, perPixel, perCall, perStaged, perStagedRow = 17, 8, 75, 5.5, 50
	rows, _ := p.extents(p.Layer.Outputs[0].Shape)
	staging := (perStaged*float64(p.columns.Span(p.tile)) + perStagedRow) * float64(p.rows.Span(rows)) / float64(rows)
	row := staging + float64(p.Outputs*(perCall+p.tile*(perChunk*p.chunks()+perPixel)))
	return float64(symbolic.CeilDiv(p.Groups, planarLanes)) * row / float64(p.tile)
}

func (p heliumPlanar) laneCycles() float64 {
	const perCall, perBorder = 40, 70
	d := p.depthwise
	d.lanes = vectorBytes
	perTap, perStep, abreast, taps := 8.0, 40.0, d.bestAbreast(), float64(d.Taps)
	if d.Groups*abreast <= vectorBytes/2 {
		perTap, perStep = 6, 25
	}
	if d.Groups%4 != 0 {
		perTap += 0.75
	}
	steps := func(n int) float64 { return float64(d.Outputs*symbolic.CeilDiv(n*d.Groups, vectorBytes)) / float64(n) }
	inside := steps(abreast) * (perTap*taps + perStep)
	border := steps(1)*((perTap+1.5)*taps+perStep) + float64(perBorder+6*d.Taps+perCall*d.Outputs)
	return inside + d.borderShare()*(border-inside)
}

// heliumPlanarCall is the plan of helium_planar.c.tmpl. Its strings are C expressions.
type heliumPlanarCall struct {
	gemm.Plane
	Batch targets.Loops
	// Each Tile of columns has its first input at Left, and Span of them. Four takes the channels; Lanes are left.
	Tile              tileLoop
	Four, Row, Filter loop
	Left, Span, Lanes string
	// Needed is the rows of the input up to the last under the Row. Input points to the columns inside the row `top`.
	Needed, Top, Input      string
	Window, Filters, Output string
	Stage                   heliumPlanarStage
	Routine                 heliumPlanarRoutine
}

// heliumPlanarStage is the plan of helium_planes.S.tmpl.
type heliumPlanarStage struct {
	thumb
	ZeroByte, PlaneBytes, InPitch, ColumnBytes int
}

// heliumPlanarRoutine is the plan of helium_planar.S.tmpl. The first Kept weights stay in registers.
type heliumPlanarRoutine struct {
	thumb
	heliumScaling
	scheduler
	PlaneBytes, Step, Spread, OutPitch int
	Kept, Products                     []heliumPlanarProduct
	Bias, Multipliers                  string
}

// heliumPlanarProduct adds that of a chunk of a plane and its Weights to a Sum.
type heliumPlanarProduct struct {
	Mnemonic, Sum, Input string
	// Weights is a register, which is loaded from an Address unless it is kept.
	Weights, Address string
}

func (p heliumPlanar) params(call *targets.Call) any {
	x, y := call.X(), call.Y()
	plane := gemm.PlaneAlong(p.Filter.Window, x, y, p.columnAxis())
	c := heliumPlanarCall{
		Plane: plane, Batch: y.Loops("n").Only(0), Row: loopOver("row", plane.Rows.Out), Filter: loopTo("m", p.Outputs),
	}
	channels := y.Extent(1).High() / p.Outputs
	c.Tile, c.Four = inTiles("done", plane.Columns.Out, p.tile), loopTo("four", symbolic.CeilDiv(channels, planarLanes))
	c.Left, c.Lanes = firstTap(plane.Columns, c.Tile.String()), sum(scaled(c.Four, -planarLanes), channels)
	c.Span = c.Tile.Count.Times(p.columns.Stride).Plus(p.columns.Halo()).String()
	c.Needed, c.Window = sum(scaled(c.Row, p.rows.Stride), p.rows.Taps), sum("planes", scaled(c.Row, p.rows.Stride))
	c.Top = firstTap(gemm.Axis{Stride: 1, Before: plane.Rows.Before}, "staged")
	c.Input = sum("x", scaled(c.Batch.Index[0], x.Stride(0)), scaled(c.Four, planarLanes),
		scaled("top", plane.Rows.InPitch), scaled("left + before", plane.Columns.InPitch))
	c.Filters = sum("weights", scaled(sum(scaled(c.Four, p.Outputs), c.Filter), call.Packed["weights"].Stride(0)))
	c.Output = sum("y", scaled(c.Batch.Index[0], y.Stride(0)), scaled(c.Four, planarLanes*p.Outputs), c.Filter,
		scaled(c.Row, plane.Rows.OutPitch), scaled(c.Tile, plane.Columns.OutPitch))
	bytes := p.planeBytes(plane.Rows.Out.High(), plane.Columns.Out.High())
	c.Stage = heliumPlanarStage{
		ZeroByte: int(uint8(p.InputZero)), PlaneBytes: bytes, InPitch: plane.Columns.InPitch, ColumnBytes: p.rows.Taps,
	}
	c.Routine = p.routine(bytes, plane.Columns.OutPitch)
	return c
}

func (p heliumPlanar) routine(planeBytes, outPitch int) heliumPlanarRoutine {
	const kept = 3
	constants := planarLanes * p.chunks() * vectorBytes
	r := heliumPlanarRoutine{
		heliumScaling: heliumScaling{p.scaling}, scheduler: schedulerFrom(kept), PlaneBytes: planeBytes,
		Step: p.rows.Taps * p.columns.Stride, Spread: p.Outputs, OutPitch: outPitch,
		Bias: address("r1", constants), Multipliers: address("r1", constants+vectorBytes),
	}
	if r.Spread > 1 { // one more has the offsets of the results
		r.scheduler = schedulerFrom(kept + 1)
	}
	for i := range planarLanes * p.chunks() {
		chunk, plane := i/planarLanes, register("r", 8+i%planarLanes)
		product := heliumPlanarProduct{
			Mnemonic: "vmladava.s8", Sum: heliumSums[i%planarLanes], Input: address(plane, chunk*vectorBytes),
			Weights: "%weights", Address: address("r1", i*vectorBytes),
		}
		if chunk == 0 {
			product.Mnemonic, product.Input = "vmladav.s8", address(plane, r.Step)+"!"
		}
		if i < kept {
			product.Weights = register("q", i)
			r.Kept = append(r.Kept, product)
			product.Address = ""
		}
		r.Products = append(r.Products, product)
	}
	return r
}
