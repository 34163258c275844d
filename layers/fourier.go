package layers

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Fourier is the discrete Fourier transform, with no scaling, of signals [..., length, parts] times a window [length].
// Real signals have one part and complex ones two. The output is the first bins: [..., Bins, 2].
type Fourier struct {
	Bins int
	// Inverse gives the exponent a positive sign.
	Inverse bool
}

func (Fourier) Kind() string      { return "Fourier" }
func (op Fourier) String() string { return when(op.Inverse, "inverse") }

func (op Fourier) Infer(in []*Value) ([]Info, error) {
	if err := checkCount(in, 2); err != nil {
		return nil, err
	}
	x, window, last := in[0], in[1], in[0].Rank()-1
	if !x.Type.IsFloat() || x.Type != x.Type.Arithmetic() || last < 1 || x.Shape[last] != 1 && x.Shape[last] != 2 {
		return nil, fmt.Errorf("%s is no signal: it must be floats whose last axis has one or two parts", x.Describe())
	}
	if length := x.Shape[last-1]; op.Bins < 1 || op.Bins > length || length > tensor.MaxElements/8 ||
		!window.Shape.Equal(tensor.Shape{length}) {
		return nil, fmt.Errorf("%s and the window %s cannot give %d bins", x.Describe(), window.Describe(), op.Bins)
	}
	return single(x.Type, x.Shape.With(last-1, op.Bins).With(last, 2)), checkSameType(in...)
}

// Footprint implements Local.
func (Fourier) Footprint(l *Layer) [][]Reach {
	rank := l.Inputs[0].Rank()
	return [][]Reach{wholeAlong(rank, rank-2, rank-1), {{}}}
}

// Roots lists the powers of the transform's root of unity. They are exactly symmetric, and exact on the axes, so that
// terms cancel where they should.
func (op Fourier) Roots(length int) []complex128 {
	roots := make([]complex128, length)
	for i := range roots {
		// In quarters of a step, the angle is so many right angles and a rest.
		quadrant, rest := 4*i/length, 4*i%length
		sine := func(quarters int) float64 { return math.Sin(math.Pi / 2 * float64(quarters) / float64(length)) }
		roots[i] = complex(sine(length-rest), sine(rest)) * []complex128{1, 1i, -1, -1i}[quadrant]
		if !op.Inverse {
			roots[i] = cmplx.Conj(roots[i])
		}
	}
	return roots
}

func (op Fourier) Eval(in, out []*tensor.Tensor) error {
	x, window, y := in[0].Floats(), in[1].Floats(), out[0]
	length, parts := len(window), in[0].Shape[len(y.Shape)-1]
	roots := op.Roots(length)
	for position := range y.Size() / 2 {
		signal, bin, sum := x[position/op.Bins*length*parts:], position%op.Bins, complex(0, 0)
		for i, weight := range window {
			sample := complex(signal[i*parts]*weight, 0)
			if parts == 2 {
				sample += complex(0, signal[2*i+1]*weight)
			}
			sum += sample * roots[i*bin%length]
		}
		y.SetFloat(2*position, real(sum))
		y.SetFloat(2*position+1, imag(sum))
	}
	return nil
}

// PowerSpectrum is the squared magnitudes of a Fourier, as [..., Bins, 1].
type PowerSpectrum struct{ Fourier }

func (PowerSpectrum) Kind() string { return "PowerSpectrum" }

func (op PowerSpectrum) Infer(in []*Value) ([]Info, error) {
	out, err := op.Fourier.Infer(in)
	if err != nil {
		return nil, err
	}
	return single(out[0].Type, out[0].Shape.With(in[0].Rank()-1, 1)), nil
}

func (op PowerSpectrum) Eval(in, out []*tensor.Tensor) error {
	y := out[0]
	parts := tensor.New(y.Type, y.Shape.With(len(y.Shape)-1, 2))
	err := op.Fourier.Eval(in, []*tensor.Tensor{parts})
	for i := range y.Size() {
		re, im := parts.Float(2*i), parts.Float(2*i+1)
		y.SetFloat(i, re*re+im*im)
	}
	return err
}

// Frames is the view that cuts one axis into frames, which may overlap. That axis numbers the frames, and a new one
// after it has their Length positions.
type Frames struct{ Axis, Length, Step int }

func (Frames) Kind() string      { return "Frames" }
func (op Frames) String() string { return fmt.Sprintf("axis=%d step=%d", op.Axis, op.Step) }

func (op Frames) Infer(in []*Value) ([]Info, error) {
	x := in[0]
	if err := checkAxis(x, op.Axis); err != nil {
		return nil, err
	}
	if op.Length < 1 || op.Length > x.Shape[op.Axis] || op.Step < 1 {
		return nil, fmt.Errorf("%s cannot be cut into frames of %d positions, %d apart",
			x.Describe(), op.Length, op.Step)
	}
	shape := x.Shape.With(op.Axis, (x.Shape[op.Axis]-op.Length)/op.Step+1)
	return single(x.Type, slices.Insert(shape, op.Axis+1, op.Length)), nil
}

func (op Frames) View(in tensor.View, out tensor.Shape) (tensor.View, bool) {
	strides := slices.Insert(slices.Clone(in.Strides), op.Axis, in.Strides[op.Axis]*min(op.Step, in.Shape[op.Axis]))
	return tensor.View{Shape: out, Strides: strides, Offset: in.Offset}, true
}
