package cortexm

import (
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// depthwise3x3 is a depthwise convolution of int8 that keeps one channel's nine weights in registers. It reads each
// column of the input once for each row of the output, adds it to up to three accumulators, and needs no scratch.
type depthwise3x3 struct{ integerConv }

// panelWords3x3 is five words of weights, the multiplier and the bias.
const panelWords3x3 = 7

// isDepthwise3x3 also needs rows of a fixed length, since the code has their padding built in.
func (c integerConv) isDepthwise3x3() bool {
	const mostDilation, mostPadding = 4, 8
	w := c.Filter.Window
	return c.scaling.Size() == 1 && w.Kernel.Equal(tensor.Shape{3, 3}) && c.Layer.Inputs[0].Length(3) == nil &&
		w.Dilations[1] <= mostDilation && max(w.Before[1], w.After[1]) <= mostPadding
}

func (d depthwise3x3) plan(plan *targets.Plan) {
	plan.Splits[1] = targets.Split{Granule: d.Outputs, Static: true}
	plan.Splits[3].Granule = d.Layer.Outputs[0].Shape[3]
	plan.Overread, plan.Scratch = 0, nil
	plan.Pack, plan.Cycles = d.pack, d.cycles
	plan.Params = func(call *targets.Call) any { return d.describe(call) }
}

// cycles estimates those of a box. Each channel's weights are loaded once for the inner rows, and for each other one.
func (d depthwise3x3) cycles(box tensor.Shape) float64 {
	const perColumn, perOutput, perRow, perLoad = 5, 8, 8, 36
	columns := latticeOf(gemm.Along(d.Filter.Window, 1), true)
	row := box[3]*(perColumn*min(columns.step, 3)+perOutput+d.scaling.resultInstructions()) + perRow*columns.phases
	return float64(box[0] * box[1] * (box[2]*row + perLoad))
}

// hasShortAddend says that the addend fits beside the last weight.
func (s scaling) hasShortAddend() bool {
	return s.Addend() >= math.MinInt16 && s.Addend() <= math.MaxInt16
}

func (d depthwise3x3) pack() ([]targets.Packed, error) {
	filters, err := d.Filters(0)
	if err != nil {
		return nil, err
	}
	var w gemm.Writer
	for channel := range d.Channels() {
		f := filters(channel)
		for _, tap := range []int{0, 3, 1, 4, 2, 5, 6, 7, 8} {
			w.Halves(f.Centered(tap))
		}
		w.Halves(d.scaling.Addend())
		w.Words(d.scaling.multiplier(f), f.Bias)
	}
	return packedPanels(w, d.Channels(), layers.Follow(1), nil), nil
}

// call3x3 is the plan of the template "depthwise 3x3". Its strings are C expressions.
type call3x3 struct {
	gemm.Plane
	Batch  targets.Loops
	Filter loop
	// Input points to the batch. Output and Filters point to the Filter's first result in the `row`, and to its weights.
	Top, Input, Output, Filters string
	// Routines has one for each way in which the window's rows can overlap the padding.
	Routines []routine3x3
}

// Template names the template that prints the plan.
func (call3x3) Template() string { return "depthwise 3x3" }

// InputOf points to the first row that a routine reads.
func (p call3x3) InputOf(r routine3x3) string {
	if r.Mask == 0 {
		return p.Input
	}
	return sum(p.Input, scaled(sum("top", bits.TrailingZeros(uint(r.Mask))*p.Rows.Dilation), p.Rows.InPitch))
}

const allRows = 0b111

// rowMasks lists which rows of the window lie inside the input, for any row of the layer's output.
func (d depthwise3x3) rowMasks() (masks []int) {
	w, height := d.Filter.Window, d.Layer.Inputs[0].Shape[2]
	if d.Layer.Inputs[0].Length(2) != nil && w.IsPadded(0) {
		return []int{0b000, 0b001, 0b010, 0b011, 0b100, 0b110, allRows}
	}
	for row := range d.Layer.Outputs[0].Shape[2] {
		mask := 0
		for tap := range 3 {
			if at := row*w.Strides[0] - w.Before[0] + tap*w.Dilations[0]; at >= 0 && at < height {
				mask |= 1 << tap
			}
		}
		if !slices.Contains(masks, mask) {
			masks = append(masks, mask)
		}
	}
	slices.Sort(masks)
	return masks
}

func (d depthwise3x3) describe(call *targets.Call) call3x3 {
	x, y := call.X(), call.Y()
	p := call3x3{
		Plane: gemm.PlaneOf(d.Filter.Window, x, y).Tight(), Batch: y.Loops("n").Only(0), Filter: loopTo("m", d.Outputs),
	}
	p.Top, p.Input = firstTap(p.Rows, "row"), sum("x", scaled(p.Batch.Index[0], x.Stride(0)))
	p.Output = sum("y", scaled(p.Batch.Index[0], y.Stride(0)), scaled("row", p.Rows.OutPitch), p.Filter)
	p.Filters = sum("weights", scaled(p.Filter, panelWords3x3))
	masks := []int{allRows}
	if p.Rows.Padded {
		masks = d.rowMasks()
	}
	for _, mask := range masks {
		p.Routines = append(p.Routines, routine3x3{
			scaling: d.scaling, plane: p.Plane, Mask: mask, zero: d.InputZero,
			Channels: y.Extent(1).High() / d.Outputs, Spread: d.Outputs,
		})
	}
	return p
}
