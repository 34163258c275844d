package layers

import (
	"fmt"
	"iter"

	"github.com/smelt/smelt/tensor"
)

// Filter is what all convolutions share. Their inputs are x [batch, channels, space...], weights
// [outputs, channels/Groups, kernel...] and a bias [outputs].
type Filter struct {
	Window
	Groups int
}

func (f Filter) String() string {
	return attributes(f.Window.String(), when(f.Groups > 1, "groups=%d", f.Groups))
}

func (f Filter) infer(in []*Value, result tensor.Type) ([]Info, error) {
	if err := f.checkOperands(in); err != nil {
		return nil, err
	}
	shape, err := f.outputShape(in[0], in[1].Shape[0])
	return single(result, shape), err
}

func (f Filter) checkOperands(in []*Value) error {
	x, w, bias := in[0], in[1], in[2]
	if x.Rank() < 3 || w.Rank() != x.Rank() || !w.Shape[2:].Equal(f.Kernel) {
		return fmt.Errorf("weights %s do not suit input %s and kernel %v", w.Describe(), x.Describe(), f.Kernel)
	}
	outputs := w.Shape[0]
	if f.Groups < 1 || f.Groups > tensor.MaxElements || outputs%f.Groups != 0 || w.Shape[1]*f.Groups != x.Shape[1] {
		return fmt.Errorf("weights %s in %d groups do not suit the channels of %s",
			w.Describe(), f.Groups, x.Describe())
	}
	if !bias.Shape.Equal(tensor.Shape{outputs}) {
		return fmt.Errorf("bias %s does not suit weights %s", bias.Describe(), w.Describe())
	}
	return nil
}

// Footprint implements Local.
func (f Filter) Footprint(l *Layer) [][]Reach {
	w := l.Inputs[1].Shape
	weights := make([]Reach, len(w))
	weights[0] = Follow(1)
	var channels Reach
	if f.Groups > 1 {
		channels = Grouped(1, w[0]/f.Groups, w[1])
	}
	return withJoined(l, f.reach(channels), weights, []Reach{Follow(1)})
}

func (Filter) reductionLength(in []*Value) int { return in[1].Shape[1:].Size() }

// convolution is a Filter, or an op with one that has its own way to meet the input.
type convolution interface {
	Taps(space tensor.Shape, at []int) iter.Seq2[int, int]
	place(axis, at, offset int) int
	groups() int
}

func (f Filter) groups() int { return f.Groups }

// Conv is a convolution of floats. If x is float32, the weights may be floats of 16 bits.
type Conv struct {
	Filter
	// Epilogue, if not empty, is applied to each output; see Joining.
	Epilogue Program
}

func (Conv) Kind() string      { return "Conv" }
func (op Conv) String() string { return attributes(op.Filter.String(), op.Epilogue.String()) }

func (op Conv) Infer(in []*Value) ([]Info, error) {
	return inferProduct(op.Epilogue, in, func(in []*Value) (tensor.Shape, error) {
		if err := op.checkFloats(in); err != nil {
			return nil, err
		}
		return op.outputShape(in[0], in[1].Shape[0])
	})
}

func (f Filter) checkFloats(in []*Value) error {
	if !in[0].Type.IsFloat() {
		return fmt.Errorf("a convolution takes floats, not %v", in[0].Type)
	}
	return f.checkOperands(in)
}

func (op Conv) Eval(in, out []*tensor.Tensor) error {
	evalConv(op, op.Epilogue, in, out[0])
	return nil
}

func evalConv(f convolution, epilogue Program, in []*tensor.Tensor, y *tensor.Tensor) {
	x, w, bias := in[0], in[1], in[2].Floats()
	evalProduct(epilogue, in, y, func(sums *tensor.Tensor) {
		convolve(f, x.Floats(), w.Floats(), x.Shape, w.Shape, y.Shape, func(at, channel int, sum float64) {
			sums.SetFloat(at, sum+bias[channel])
		})
	})
}

// Then implements Fusible.
func (op Conv) Then(p Program) Op {
	op.Epilogue = chain(op.Epilogue, p)
	return op
}
