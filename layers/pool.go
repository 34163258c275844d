package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Pooling is what all pools share: a window that slides over each channel alone.
type Pooling struct{ Window }

// Footprint implements Local.
func (p Pooling) Footprint(*Layer) [][]Reach { return [][]Reach{p.reach(Follow(1))} }

func (p Pooling) infer(in []*Value, result tensor.Type) ([]Info, error) {
	if in[0].Rank() < 3 {
		return nil, fmt.Errorf("a pool needs batch, channel and spatial axes, but its input is %s", in[0].Describe())
	}
	shape, err := p.outputShape(in[0], in[0].Shape[1])
	return single(result, shape), err
}

// slide calls visit for each output with its spatial index and the elements of x under its window.
func (p Pooling) slide(x, y *tensor.Tensor, visit func(position int, at []int, window []tensor.Scalar)) {
	space := x.Shape[2:]
	var window []tensor.Scalar
	for position, index := range y.Shape.Indices() {
		window = window[:0]
		plane := (index[0]*x.Shape[1] + index[1]) * space.Size()
		for _, offset := range p.Taps(space, index[2:]) {
			window = append(window, x.At(plane+offset))
		}
		visit(position, index[2:], window)
	}
}

// MaxPool takes the greatest element under a window. Padding never wins.
type MaxPool struct{ Pooling }

func (MaxPool) Kind() string { return "MaxPool" }

func (op MaxPool) Infer(in []*Value) ([]Info, error) { return op.infer(in, in[0].Type) }

func (op MaxPool) Eval(in, out []*tensor.Tensor) error {
	t, greater := in[0].Type, arithmetics[Max]
	op.slide(in[0], out[0], func(position int, _ []int, window []tensor.Scalar) {
		best := tensor.FloatScalar(t, math.Inf(-1))
		for _, element := range window {
			best = greater.apply(t, best, element)
		}
		out[0].Set(position, best)
	})
	return nil
}

// ArgMaxPool finds the first of the greatest elements under a window, where NaN is greater than any number. It gives,
// as an int64, the sum of that element's spatial coordinates times Steps, or -1 if the window holds only padding.
type ArgMaxPool struct {
	Pooling
	Steps []int
}

func (ArgMaxPool) Kind() string { return "ArgMaxPool" }

func (op ArgMaxPool) Infer(in []*Value) ([]Info, error) {
	if len(op.Steps) != len(op.Kernel) {
		return nil, fmt.Errorf("%v are no steps for a kernel of shape %v", op.Steps, op.Kernel)
	}
	return op.infer(in, tensor.Int64)
}

func (op ArgMaxPool) Eval(in, out []*tensor.Tensor) error {
	x, space, less := in[0], in[0].Shape[2:], arithmetics[Less]
	numbers := make([]int, space.Size())
	for position, index := range space.Indices() {
		numbers[position] = tensor.View{Strides: op.Steps}.At(index)
	}
	for position, index := range out[0].Shape.Indices() {
		plane, found := (index[0]*x.Shape[1]+index[1])*space.Size(), -1
		var best tensor.Scalar
		for _, offset := range op.Taps(space, index[2:]) {
			element := x.At(plane + offset)
			if found < 0 || less.apply(tensor.Bool, best, element).Bits != 0 ||
				math.IsNaN(element.Float()) && !math.IsNaN(best.Float()) {
				best, found = element, numbers[offset]
			}
		}
		out[0].SetInt(position, int64(found))
	}
	return nil
}

// Averaging is what float and integer average pools share.
type Averaging struct {
	Pooling
	// CountPads makes padding count towards the divisor. An overhang past the padding never does.
	CountPads bool
}

func (a Averaging) String() string {
	return attributes(a.Window.String(), when(a.CountPads, "count-pads"))
}

func (a Averaging) divisor(space tensor.Shape, at []int) int {
	divisor := 1
	for axis, extent := range space {
		divisor *= a.countTaps(axis, extent, at[axis], a.CountPads)
	}
	return divisor
}

// Divisors lists, in rising order, the divisors that occur between the shapes of an input and of its output.
func (a Averaging) Divisors(in, out tensor.Shape) []int {
	divisors := []int{1}
	for axis, extent := range in[2:] {
		var counts, products []int
		for at := range out[2+axis] {
			counts = append(counts, a.countTaps(axis, extent, at, a.CountPads))
		}
		for _, count := range slices.Compact(counts) {
			for _, divisor := range divisors {
				products = append(products, count*divisor)
			}
		}
		slices.Sort(products)
		divisors = slices.Compact(products)
	}
	return divisors
}

// AveragePool takes the mean of the floats under a window.
type AveragePool struct{ Averaging }

func (AveragePool) Kind() string { return "AveragePool" }

func (op AveragePool) Infer(in []*Value) ([]Info, error) {
	if !in[0].Type.IsFloat() {
		return nil, fmt.Errorf("an average pool takes floats, not %v", in[0].Type)
	}
	return op.infer(in, in[0].Type)
}

func (op AveragePool) Eval(in, out []*tensor.Tensor) error {
	op.slide(in[0], out[0], func(position int, at []int, window []tensor.Scalar) {
		sum := 0.0
		for _, element := range window {
			sum += element.Float()
		}
		out[0].SetFloat(position, sum/float64(op.divisor(in[0].Shape[2:], at)))
	})
	return nil
}
