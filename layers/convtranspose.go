package layers

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// ConvTranspose is a transposed convolution of floats: its window slides over the output, and each element of the
// input is spread over the taps. The inputs are a Conv's, so the weights are [outputs, channels/Groups, kernel...].
// Before and After are cut off the output; negative ones add positions that get only the bias.
type ConvTranspose struct {
	Filter
	// Epilogue, if not empty, is applied to each output; see Joining.
	Epilogue Program
}

func (ConvTranspose) Kind() string      { return "ConvTranspose" }
func (op ConvTranspose) String() string { return Conv(op).String() }

func (op ConvTranspose) Infer(in []*Value) ([]Info, error) {
	return inferProduct(op.Epilogue, in, op.spreadShape)
}

func (op ConvTranspose) spreadShape(in []*Value) (tensor.Shape, error) {
	if err := cmp.Or(op.checkFloats(in), op.check(in[0])); err != nil {
		return nil, err
	}
	x := in[0]
	shape := tensor.Shape{x.Shape[0], in[1].Shape[0]}
	for axis, extent := range x.Shape[2:] {
		whole := (extent-1)*op.Strides[axis] + op.Span(axis)
		if whole > largestWindow || whole < op.Before[axis]+op.After[axis] || extent == 0 {
			return nil, fmt.Errorf("the window (%v) cannot spread %s", op.Window, x.Describe())
		}
		shape = append(shape, whole-op.Before[axis]-op.After[axis])
	}
	return shape, nil
}

// Footprint implements Local.
func (op ConvTranspose) Footprint(l *Layer) [][]Reach {
	footprint := op.Filter.Footprint(l)
	for axis, stride := range op.Strides {
		before := op.Before[axis]
		footprint[0][axis+2] = Reach{
			Axis: axis + 2, Scale: 1, First: before - op.Span(axis) + stride, Last: before, Divisor: stride, Block: 1,
		}
	}
	return footprint
}

func (op ConvTranspose) reductionLength(in []*Value) int {
	return max(in[1].Shape[1:].Size()/tensor.Shape(op.Strides).Size(), 1)
}

// Taps is Window.Taps for a window that slides over the output.
func (op ConvTranspose) Taps(space tensor.Shape, at []int) iter.Seq2[int, int] {
	return op.tapsAt(space, func(axis, offset int) int { return op.place(axis, at[axis], offset) })
}

func (op ConvTranspose) place(axis, at, offset int) int {
	spread := at + op.Before[axis] - offset*op.Dilations[axis]
	if spread%op.Strides[axis] != 0 {
		return -1
	}
	return spread / op.Strides[axis]
}

func (op ConvTranspose) Eval(in, out []*tensor.Tensor) error {
	evalConv(op, op.Epilogue, in, out[0])
	return nil
}

// Then implements Fusible.
func (op ConvTranspose) Then(p Program) Op {
	op.Epilogue = chain(op.Epilogue, p)
	return op
}

// Period is the least number of taps on a spatial axis that cover a whole number of strides.
func (w Window) Period(axis int) int {
	return w.Strides[axis] / symbolic.GCD(w.Strides[axis], w.Dilations[axis])
}
