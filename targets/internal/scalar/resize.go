package scalar

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// Bilinear is the plan of an Interpolate or a QInterpolate of at most two taps on two axes; see bilinear.c.tmpl. For a
// strip of an output row, two input rows are blended into the scratch, and then two columns of that for each pixel.
type Bilinear struct {
	// Requant is nil for floats.
	Requant   *layers.Requant
	InputZero int
	// Shift, if set, is all that the requantisation scales by. Its ties go to even.
	Shift int
	// Averages says that each result is a mean of inputs, with weights that add up to 1 << Shift. No zero point or
	// limit then matters, and the sums fit 16 bits.
	Averages bool
	// RowTaps is 0 if only the columns are resized.
	RowTaps, ColumnTaps int
	// Strip is the most pixels that are computed at once. A blended column takes Pitch bytes.
	Strip, Pitch int

	rows, columns resizedAxis
	channelAxis   int

	// The rest is that of a box. Each round of the Loops is a row of Pixels. Column Origin of the input is at Input.
	Loops                       targets.Loops
	Input, Output, Row          string
	Pixels, Origin              symbolic.Int
	Channels                    int
	RowPitch, InPitch, OutPitch int
	// Aligned says that every pixel begins at a word.
	Aligned bool
}

type resizedAxis struct {
	layers.Runs
	axis int
}

// pair has the weights of a position.
func (a resizedAxis) pair(i int) (pair [2]float64) {
	copy(pair[:], a.Weights[i*a.Length:][:a.Length])
	return pair
}

// gain is the greatest sum of the magnitudes of a position's weights.
func (a resizedAxis) gain() float64 {
	gain := 1.0
	for i := range a.Starts {
		gain = max(gain, math.Abs(a.pair(i)[0])+math.Abs(a.pair(i)[1]))
	}
	return gain
}

// reduced takes out the factors of two that whole weights share. It is ok if each position's are then a mean's, and
// add up to the gain.
func (a resizedAxis) reduced() (_ resizedAxis, twos int, ok bool) {
	if a.Length == 0 {
		return a, 0, true
	}
	all := uint(1 << 30)
	for _, weight := range a.Weights {
		all |= uint(int(weight))
	}
	twos, a.Weights = bits.TrailingZeros(all), slices.Clone(a.Weights)
	for i := range a.Weights {
		a.Weights[i] = math.Ldexp(a.Weights[i], -twos)
	}
	gain := a.gain()
	for i := range a.Starts {
		if pair := a.pair(i); pair[0]+pair[1] != gain {
			return a, twos, false
		}
	}
	return a, twos, true
}

// strip is the most consecutive positions that never read more than so many inputs.
func (a resizedAxis) strip(inputs int) int {
	strip, end := len(a.Starts), 0
	for i, start := range a.Starts {
		for end < len(a.Starts) && a.Starts[end]+a.Length-start <= inputs {
			end++
		}
		if end < len(a.Starts) {
			strip = min(strip, end-i)
		}
	}
	return strip
}

// table has three words for each position: its first in the whole input, and two weights.
func (a resizedAxis) table(name string, isFloat bool) targets.Packed {
	var w gemm.Writer
	for i, start := range a.Starts {
		pair := a.pair(i)
		if w.Words(start); isFloat {
			w.Floats(tensor.Float32, pair[:]...)
		} else {
			w.Words(int(pair[0]), int(pair[1]))
		}
	}
	return targets.Packed{Name: name, Data: w.Rows(tensor.Int32, len(a.Starts)), Reach: layers.Follow(a.axis)}
}

// ParseBilinear serves bilinear.c.tmpl, which has two 16-bit sums in a word.
func ParseBilinear(l *layers.Layer, plan *targets.Plan) error {
	b, err := NewBilinear(l, plan, 4, 4)
	plan.Params = func(call *targets.Call) any { return b.On(call) }
	return err
}

// NewBilinear plans for a kernel that blends so many bytes of sums at once. It Averages only a multiple of some
// channels.
func NewBilinear(l *layers.Layer, plan *targets.Plan, vectorBytes, multiple int) (Bilinear, error) {
	b, shape := Bilinear{channelAxis: -1}, l.Outputs[0].Shape
	var axes []layers.Runs
	switch op := l.Op.(type) {
	case layers.Interpolate:
		axes = op.Axes
	case layers.QInterpolate:
		axes, b.Requant, b.InputZero = op.Axes, &op.Requant, op.InputZero
	}
	for axis, runs := range axes {
		switch {
		case runs.Length > 2 || runs.Length > 0 && b.rows.Length > 0:
			return b, errors.New("it is neither linear nor bilinear")
		case runs.Length > 0:
			b.rows, b.columns = b.columns, resizedAxis{runs, axis}
		case shape[axis] > 1 && (b.channelAxis < 0 || shape[axis] >= shape[b.channelAxis]):
			b.channelAxis = axis
		}
	}
	if b.columns.Length == 0 || shape.Size() == 0 {
		return b, errors.New("it resizes nothing")
	}
	if b.Channels, b.RowTaps, b.ColumnTaps = 1, b.rows.Length, b.columns.Length; b.channelAxis >= 0 {
		b.Channels = shape[b.channelAxis]
		layout := targets.ContiguousAlong(len(shape), b.channelAxis)
		plan.In[0], plan.Out[0] = layout, layout
		plan.Splits[b.channelAxis] = targets.Split{Static: true, Granule: multiple}
	}
	if b.Requant != nil {
		b.simplifyScaling(b.Channels%multiple == 0)
	}
	b.complete(l.Inputs[0].Shape[b.columns.axis], vectorBytes, plan)
	return b, nil
}

func (b *Bilinear) simplifyScaling(mayAverage bool) {
	r, multiplier := b.Requant, uint(b.Requant.Multipliers[0])
	shift := r.Shift - bits.TrailingZeros(multiplier)
	if !r.TiesToEven || bits.OnesCount(multiplier) != 1 || shift < 1 ||
		255*b.rows.gain()*b.columns.gain()+math.Ldexp(129, shift) > math.MaxInt32 {
		return
	}
	b.Shift = shift
	rows, rowTwos, rowsAverage := b.rows.reduced()
	columns, columnTwos, columnsAverage := b.columns.reduced()
	shift -= rowTwos + columnTwos
	if mayAverage && rowsAverage && columnsAverage && shift >= 1 && shift <= 8 && r.IsFull() && r.Zero == b.InputZero &&
		rows.gain()*columns.gain() == math.Ldexp(1, shift) {
		b.Averages, b.Shift, b.rows, b.columns = true, shift, rows, columns
	}
}

func (b *Bilinear) complete(width, vectorBytes int, plan *targets.Plan) {
	const usualScratch, leastColumns = 1024, 4
	b.Pitch = symbolic.RoundUp(b.Channels*b.SumBits()/8, vectorBytes)
	held := min(max(usualScratch/b.Pitch, leastColumns), width)
	if !slices.IsSorted(b.columns.Starts) || width > 2*len(b.columns.Starts) { // Columns would be blended in vain.
		b.Strip, held = 1, b.ColumnTaps
	} else {
		b.Strip = b.columns.strip(held)
	}
	plan.Scratch = func(tensor.Shape) int { return held * b.Pitch }
	plan.Pack = func() ([]targets.Packed, error) {
		tables := []targets.Packed{b.columns.table("columns", b.Requant == nil)}
		if b.RowTaps > 0 {
			tables = append(tables, b.rows.table("rows", b.Requant == nil))
		}
		return tables, nil
	}
}

// SumBits is the width of a blended element.
func (b Bilinear) SumBits() int {
	if b.Averages {
		return 16
	}
	return 32
}

// ZeroIsOdd says that ties go to odd averages, since it is their distances from the zero point that become even.
func (b Bilinear) ZeroIsOdd() bool { return b.Averages && b.InputZero%2 != 0 }

// On completes the plan for a box.
func (b Bilinear) On(call *targets.Call) Bilinear {
	x, y, columns := call.X(), call.Y(), b.columns.axis
	if b.Loops, b.Channels = y.Loops("i").Except(columns), 1; b.channelAxis >= 0 {
		b.Loops, b.Channels = b.Loops.Except(b.channelAxis), y.Extent(b.channelAxis).High()
	}
	source := b.Loops.Index
	if b.RowTaps > 0 {
		b.Row, b.RowPitch = templates.Plus("rows", templates.Scaled(source[b.rows.axis], 3)), x.Stride(b.rows.axis)
		source = b.Loops.With(b.rows.axis, fmt.Sprintf("(%s)", templates.Plus("row[0]", x.Origin[b.rows.axis].Times(-1))))
	}
	in, _ := x.At(source) // These fail only for too few indices.
	out, _ := y.At(b.Loops.Index)
	b.Input, b.Output = templates.Plus(x.Name, in), templates.Plus(y.Name, out)
	b.Pixels, b.Origin, b.InPitch, b.OutPitch = y.Extent(columns), x.Origin[columns], x.Stride(columns), y.Stride(columns)
	b.Aligned = min(x.Align, y.Align) >= 4
	for axis := range y.Rank() {
		for _, o := range []targets.Operand{x, y} {
			b.Aligned = b.Aligned && (axis == b.channelAxis || o.Full[axis] == 1 || o.Strides[axis]%4 == 0)
		}
	}
	return b
}

// Sum is the C type of a word of the scratch.
func (b Bilinear) Sum() string {
	switch {
	case b.Requant == nil:
		return "float"
	case b.Averages:
		return "uint32_t"
	}
	return "int32_t"
}

// Weight spells a word of a table as a Sum.
func (b Bilinear) Weight(word string) string {
	if b.Requant == nil {
		return "smelt_decode_float32((uint32_t)" + word + ")"
	}
	return "(" + b.Sum() + ")" + word
}

// Times spells a product of two Sums.
func (b Bilinear) Times(x, weight string) string {
	if b.Requant == nil {
		return "smelt_times(" + x + ", " + weight + ")"
	}
	return x + " * " + weight
}

// Group is the channels that scalar code takes at once.
func (b Bilinear) Group() int {
	group := 4
	for b.Channels%group != 0 {
		group--
	}
	return group
}

// Addend rounds halves upwards and adds the zero point, before a shift.
func (b Bilinear) Addend(shift int) int { return gemm.Addend(b.Requant.Zero, shift) }
