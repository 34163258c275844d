package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// ResizeNearest moves elements of any type by a table for each axis.
type ResizeNearest struct {
	// Sources has for each axis the input's position for each position of the output, or nil if the axis stays as it
	// is.
	Sources [][]int
}

func (ResizeNearest) Kind() string { return "ResizeNearest" }

func (op ResizeNearest) runs() []Runs {
	runs := make([]Runs, len(op.Sources))
	for axis, sources := range op.Sources {
		if sources != nil {
			runs[axis] = Runs{Starts: sources, Length: 1}
		}
	}
	return runs
}

func (op ResizeNearest) Infer(in []*Value) ([]Info, error) { return inferResize(op.runs(), in) }

// Footprint implements Local.
func (op ResizeNearest) Footprint(l *Layer) [][]Reach { return resizeFootprint(op.runs(), l) }

func (op ResizeNearest) Eval(in, out []*tensor.Tensor) error {
	runs := op.runs()
	for position, index := range out[0].Shape.Indices() {
		out[0].Set(position, in[0].At(firstSource(runs, in[0].Shape, index)))
	}
	return nil
}

// Runs resamples one axis: each position of the output is a weighted sum of Length neighbours in the input.
// The zero Runs leaves the axis as it is.
type Runs struct {
	// Starts has the first neighbour for each position, and Weights has Length weights for each.
	Starts  []int
	Length  int
	Weights []float64
}

// Interpolate resamples floats along any axes at once.
type Interpolate struct {
	// Axes has an entry for each axis.
	Axes []Runs
}

func (Interpolate) Kind() string      { return "Interpolate" }
func (op Interpolate) String() string { return fmt.Sprint("taps=", []int(op.Taps())) }

// Taps is how many neighbours are read on each axis.
func (op Interpolate) Taps() tensor.Shape {
	taps := make(tensor.Shape, len(op.Axes))
	for axis, runs := range op.Axes {
		taps[axis] = max(runs.Length, 1)
	}
	return taps
}

func (op Interpolate) Infer(in []*Value) ([]Info, error) {
	out, err := inferResize(op.Axes, in)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(op.Axes, func(r Runs) bool { return len(r.Weights) != len(r.Starts)*r.Length }) {
		return nil, fmt.Errorf("an interpolation of %s needs a weight for each tap", in[0].Describe())
	}
	if !in[0].Type.IsFloat() {
		return nil, fmt.Errorf("an interpolation takes floats, not %v", in[0].Type)
	}
	return out, nil
}

// Footprint implements Local.
func (op Interpolate) Footprint(l *Layer) [][]Reach { return resizeFootprint(op.Axes, l) }

func (op Interpolate) Eval(in, out []*tensor.Tensor) error {
	x, y, taps := in[0], out[0], op.Taps()
	for position, index := range y.Shape.Indices() {
		first, sum := firstSource(op.Axes, x.Shape, index), 0.0
		for _, tap := range taps.Indices() {
			term := x.Float(first + x.Shape.Position(tap))
			for axis, runs := range op.Axes {
				if runs.Length > 0 {
					term *= runs.Weights[index[axis]*runs.Length+tap[axis]]
				}
			}
			sum += term
		}
		y.SetFloat(position, sum)
	}
	return nil
}

func inferResize(axes []Runs, in []*Value) ([]Info, error) {
	if err := checkCount(in, 1); err != nil {
		return nil, err
	}
	x := in[0]
	if len(axes) != x.Rank() {
		return nil, fmt.Errorf("%d tables cannot resize %s", len(axes), x.Describe())
	}
	shape := slices.Clone(x.Shape)
	for axis, runs := range axes {
		if runs.Length <= 0 {
			continue
		}
		if slices.ContainsFunc(runs.Starts, func(at int) bool { return at < 0 || at > x.Shape[axis]-runs.Length }) {
			return nil, fmt.Errorf("a resize reads outside axis %d of %s", axis, x.Describe())
		}
		shape[axis] = len(runs.Starts)
	}
	return single(x.Type, shape), nil
}

// firstSource is the row-major position of the first element of the input that an output reads.
func firstSource(axes []Runs, in tensor.Shape, index []int) int {
	position := 0
	for axis, at := range index {
		if axes[axis].Length > 0 {
			at = axes[axis].Starts[at]
		}
		position = position*in[axis] + at
	}
	return position
}

func resizeFootprint(axes []Runs, l *Layer) [][]Reach {
	reaches := make([]Reach, len(axes))
	for axis, runs := range axes {
		reaches[axis] = runs.reach(axis, l.Inputs[0].Shape[axis])
	}
	return [][]Reach{reaches}
}

// reach is the narrowest band around all runs whose slope is the ratio of the extents.
func (r Runs) reach(axis, extent int) Reach {
	count := len(r.Starts)
	switch {
	case r.Length <= 0:
		return Follow(axis)
	case count == 0 || count*extent > tensor.MaxElements/4:
		return Reach{}
	}
	common := symbolic.GCD(extent, count)
	reach := Reach{
		Axis: axis, Scale: extent / common, Divisor: count / common, First: math.MaxInt, Last: math.MinInt, Block: 1,
	}
	for p, start := range r.Starts {
		reach.First = min(reach.First, (start+1)*reach.Divisor-1-p*reach.Scale)
		reach.Last = max(reach.Last, (start+r.Length-1)*reach.Divisor-p*reach.Scale)
	}
	return reach
}
