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
	// mostDepthwiseTaps bounds the code of a routine, which is unrolled over the taps.
	mostDepthwiseTaps = 256
	// mostDepthMultiplier keeps the offsets of a vector's results within a byte.
	mostDepthMultiplier = 16
	// mostUnrolledTaps is the largest window for which loops in C are unrolled.
	mostUnrolledTaps = 9
)

// depthwiseUnit is an instruction set's routine. Its loads reach at most `reach` bytes from their pointer.
type depthwiseUnit struct {
	template string
	reach    int
	// plan makes what the template sees.
	plan func(*depthwise, depthwiseRoutine) any
}

// depthwise is one layer whose groups have one input each, for any type and instruction set.
type depthwise struct {
	conv
	unit depthwiseUnit
	// lanes is the most channels that the routine computes at once. Packing may halve it.
	lanes int
	// abreast is how many neighbouring pixels are computed as one with all of their channels, to fill the lanes.
	abreast int
	// tabulates says that Helium fills the tables of large windows.
	tabulates bool
	scaling   scaling
	floats    floatFormat
}

// depthwiseFormat is what packing decides.
type depthwiseFormat struct {
	lanes int
	// hasZeros is set for quantised weights of a float layer that have zero points.
	hasZeros bool
}

func (c integerConv) asDepthwise(plan *targets.Plan, unit depthwiseUnit, lanes int) (*depthwise, error) {
	if c.Exact {
		return nil, errors.New("its sums could overflow 32 bits")
	}
	d := &depthwise{conv: c.conv, unit: unit, lanes: lanes, scaling: c.scaling}
	return d, d.plan(plan)
}

func (d *depthwise) plan(plan *targets.Plan) error {
	switch {
	case d.Groups == 1 || d.Inputs > 1 || d.Outputs > mostDepthMultiplier:
		return errors.New("it is not depthwise")
	case d.Taps > mostDepthwiseTaps:
		return errors.New("its window is too large to unroll")
	}
	t := d.Layer.Inputs[0].Type
	plan.Splits[1] = targets.Split{Granule: d.lanes * d.Outputs, Static: true}
	if d.abreast = d.bestAbreast(); d.abreast > 1 {
		plan.Splits[1].Granule = d.Groups
	}
	plan.Overread = t.Bytes(d.lanes - 1)
	plan.Params = func(call *targets.Call) any { return d.describe(call) }
	plan.Scratch = func(tile tensor.Shape) int { return 4*d.Taps + t.Bytes(symbolic.RoundUp(tile[1]/d.Outputs, d.lanes)) }
	return nil
}

// bestAbreast weighs the lanes that are left idle against the flash that repeated filters take.
func (d *depthwise) bestAbreast() int {
	const mostLanes, mostPixels = 128, 8
	axis, best := d.columnAxis(), 1
	if d.Outputs > 1 || d.Filter.Strides[axis] > 1 {
		return best
	}
	inside := d.Layer.Outputs[0].Shape[axis+2] - d.Filter.Before[axis] - d.Filter.After[axis]
	panels := func(n int) int {
		return inside/n*symbolic.CeilDiv(n*d.Groups, d.lanes) + inside%n*symbolic.CeilDiv(d.Groups, d.lanes)
	}
	for n := 2; n <= min(mostPixels, mostLanes/d.Groups, inside); n++ {
		if 100*panels(n) < 88*panels(best) {
			best = n
		}
	}
	return best
}

// pack writes a panel for each `lanes` inputs, and for each of the filters that an input has.
func (d *depthwise) pack(filters gemm.Filters, lanes int, write func(*gemm.Writer, []gemm.Filter)) []targets.Packed {
	var w gemm.Writer
	inputs := gemm.Panels{Width: lanes, Runs: 1, Run: d.abreast * d.Groups}
	for _, channels := range inputs.Channels() {
		for m := range d.Outputs {
			panel := make([]gemm.Filter, lanes)
			for lane, input := range channels {
				if input >= 0 {
					panel[lane] = filters(input%d.Groups*d.Outputs + m)
				}
			}
			write(&w, panel)
		}
	}
	reach := layers.Grouped(1, lanes*d.Outputs, d.Outputs)
	if d.abreast > 1 {
		reach = layers.Reach{}
	}
	return packedPanels(w, inputs.Count()*d.Outputs, reach, depthwiseFormat{lanes: lanes})
}
