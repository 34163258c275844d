package cortexm

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// heliumResize is the plan of a QInterpolate of at most two taps on two axes. The lanes of a vector lie along another.
type heliumResize struct {
	thumb
	heliumScaling
	scheduler
	InputZero, Multiplier int
	// Shift, if set, is all that the requantisation does. The sums then fit lanes of 16 bits.
	Shift int
	// rows has no Length if only the columns are resized.
	rows, columns resizedAxis
	channelAxis   int

	// The rest is that of a box. Each round of the Loops is a row of Pixels, whose first input is in the column Origin.
	Loops                         targets.Loops
	Input, Output, RowWeights     string
	Pixels, Origin                symbolic.Int
	Channels, InPitch             int
	RowTap, ColumnTap, OutputSkip int
}

// resizedAxis has weights from which the factors of two that they share are taken out.
type resizedAxis struct {
	layers.Runs
	axis, twos int
}

func newResizedAxis(runs layers.Runs, axis int) resizedAxis {
	all := uint(1 << 30)
	for _, weight := range runs.Weights {
		all |= uint(int(weight))
	}
	return resizedAxis{runs, axis, bits.TrailingZeros(all)}
}

// table has the start and two weights for each position, and gain is the greatest sum of their magnitudes.
func (a resizedAxis) table(name string) (table targets.Packed, gain int) {
	var w gemm.Writer
	for i, start := range a.Starts {
		var pair [2]int
		for k := range a.Length {
			pair[k] = int(a.Weights[i*a.Length+k]) >> a.twos
		}
		w.Words(start, pair[0], pair[1])
		gain = max(gain, max(pair[0], -pair[0])+max(pair[1], -pair[1]))
	}
	return targets.Packed{Name: name, Data: w.Rows(tensor.Int32, len(a.Starts)), Reach: layers.Follow(a.axis)}, gain
}

func (r heliumResize) tables() (tables []targets.Packed, gain int) {
	columns, gain := r.columns.table("columns")
	if r.rows.Length == 0 {
		return []targets.Packed{columns}, gain
	}
	rows, rowGain := r.rows.table("rows")
	return []targets.Packed{rows, columns}, gain * rowGain
}

func parseHeliumResize(l *layers.Layer, plan *targets.Plan) error {
	op, shape := l.Op.(layers.QInterpolate), l.Outputs[0].Shape
	r := heliumResize{InputZero: op.InputZero, Multiplier: int(op.Requant.Multipliers[0]), channelAxis: -1}
	r.scheduler = schedulerFrom(1)
	for axis, runs := range op.Axes {
		switch {
		case runs.Length > 2 || runs.Length > 0 && r.rows.Length > 0:
			return errors.New("it is neither linear nor bilinear")
		case runs.Length > 0:
			r.rows, r.columns = r.columns, newResizedAxis(runs, axis)
		case shape[axis] > 1 && (r.channelAxis < 0 || shape[axis] >= shape[r.channelAxis]):
			r.channelAxis = axis
		}
	}
	if r.channelAxis < 0 || r.columns.Length == 0 || shape.Size() == 0 {
		return errors.New("it has no channels, or resizes nothing")
	}
	var err error
	if r.scaling, err = scalingOf(op.Requant); err != nil {
		return err
	}
	_, gain := r.tables()
	shift := op.Requant.Shift - bits.TrailingZeros(uint(r.Multiplier)) - r.rows.twos - r.columns.twos
	onlyShifts := r.TiesToEven && bits.OnesCount(uint(r.Multiplier)) == 1
	if onlyShifts && shift >= 1 && shift <= 8 && 255*gain+129<<shift < 1<<15 {
		r.Shift = shift
	} else {
		r.rows.twos, r.columns.twos = 0, 0
	}
	order := slices.DeleteFunc(tensor.RowMajor(len(shape)), func(axis int) bool { return axis == r.channelAxis })
	layout := targets.Layout{Order: append(order, r.channelAxis), Need: targets.Innermost}
	plan.In[0], plan.Out[0], plan.Splits[r.channelAxis].Static, plan.Overread = layout, layout, true, vectorBytes/2-1
	plan.Pack = func() ([]targets.Packed, error) {
		tables, _ := r.tables()
		return tables, nil
	}
	plan.Params = r.params
	return nil
}

func (r heliumResize) params(call *targets.Call) any {
	x, y, columns := call.X(), call.Y(), r.columns.axis
	r.Loops = y.Loops("i").Except(r.channelAxis, columns)
	r.Input, r.Output, r.RowWeights = pointer(x, r.Loops.Index), pointer(y, r.Loops.Index), "1, 0"
	if r.rows.Length > 0 {
		field := func(i int) string { return "rows[" + sum(scaled(r.Loops.Index[r.rows.axis], 3), i) + "]" }
		row := "(" + field(0) + " - " + x.Origin[r.rows.axis].Factor() + ")"
		r.Input, r.RowWeights = pointer(x, r.Loops.With(r.rows.axis, row)), field(1)+", "+field(2)
		r.RowTap = (r.rows.Length - 1) * x.Stride(r.rows.axis)
	}
	r.Pixels, r.Origin, r.Channels = y.Extent(columns), x.Origin[columns], y.Extent(r.channelAxis).High()
	r.InPitch, r.ColumnTap = x.Stride(columns), (r.columns.Length-1)*x.Stride(columns)
	r.OutputSkip = y.Stride(columns) - r.Channels + r.Tail()
	return r
}

// Bits is the width of the lanes.
func (r heliumResize) Bits() int {
	if r.Shift > 0 {
		return 16
	}
	return 32
}

func (r heliumResize) Lanes() int       { return 8 * vectorBytes / r.Bits() }
func (r heliumResize) Tail() int        { return r.Channels % r.Lanes() }
func (r heliumResize) Steps() unrolling { return unroll(r.Channels/r.Lanes(), 3, 2) }

// Addend is the zero point and, before a Shift, what turns its rounding of halves downwards.
func (r heliumResize) Addend() int {
	if r.Shift > 0 {
		return r.Zero<<r.Shift - 1
	}
	return r.Zero
}
