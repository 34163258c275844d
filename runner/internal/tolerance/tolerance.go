// Package tolerance tells the rounding of floats from faults, where a kernel is compared with the Go evaluation. No
// allowance is a fixed amount, so that small results are held as tightly as large ones.
package tolerance

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// precision is what rounding may do to a type of float.
type precision struct {
	// relative is the error of one result, which leaves room for a kernel's own exp or tanh.
	relative float64
	// nudge is a relative change of an input that is a little more than rounding.
	nudge float64
	// underflow is the error of a result that is too small to have all its bits.
	underflow float64
}

var precisions = map[tensor.Type]precision{
	tensor.Float64:  {1e-12, 0x1p-46, 0x1p-1021},
	tensor.Float32:  {3e-5, 0x1p-17, 0x1p-125},
	tensor.Float16:  {2e-3, 0x1p-10, 0x1p-24},
	tensor.BFloat16: {2e-2, 0x1p-7, 0x1p-125},
}

// Relative is the error that one result of a type may have. It is 0 for integers, and for floats of 8 bits or fewer.
func Relative(t tensor.Type) float64 { return precisions[t].relative }

// Allowance is how far an element may be from its evaluation: Absolute + Relative * |evaluation|.
type Allowance struct{ Relative, Absolute float64 }

// For returns the allowance for the result of an op, which may be nil. The extra relative error is that of long sums.
func For(op layers.Op, want *tensor.Tensor, extra float64) Allowance {
	if !want.Type.IsFloat() {
		return Allowance{}
	}
	own, scale := precisions[want.Type], min(Largest(want), 1)
	a := Allowance{own.relative + extra, own.underflow}
	switch _, isSoftmax := op.(layers.Softmax); {
	case isSoftmax: // nothing cancels, so the least probability is as exact as the greatest
	case cancelsInside(op):
		a.Absolute += a.Relative * max(scale, 0.01)
	default: // narrow floats are summed in float32, and rounded once
		a.Absolute += (Relative(want.Type.Arithmetic()) + extra) * scale
	}
	return a
}

// Largest is the greatest finite magnitude in a tensor.
func Largest(t *tensor.Tensor) float64 {
	largest := 0.0
	for i := range t.Size() {
		if size := math.Abs(t.Float(i)); size > largest && !math.IsInf(size, 0) {
			largest = size
		}
	}
	return largest
}

// cancelsInside reports whether an op adds something to a function whose last bits are the kernel's own, as the
// 1 + erf(x) of a GELU does. What is left has the error of a number near 1, which no nudge of x shows.
func cancelsInside(op layers.Op) bool {
	var program layers.Program
	switch op := op.(type) {
	case layers.Elementwise:
		program = op.Program
	case layers.Conv:
		program = op.Epilogue
	case layers.ConvTranspose:
		program = op.Epilogue
	case layers.MatMul:
		program = op.Epilogue
	case layers.PackedMatMul:
		program = op.Epilogue
	case layers.PackedConv:
		program = op.Epilogue
	case layers.PackedConvTranspose:
		program = op.Epilogue
	}
	nearOne := []layers.ScalarOp{layers.Exp, layers.Sigmoid, layers.Erf, layers.Tanh, layers.Sin, layers.Cos, layers.Pow}
	inexact := make([]bool, len(program))
	for i, step := range program {
		inherits := slices.ContainsFunc(step.Args, func(arg int) bool { return inexact[arg] })
		if inherits && (step.Op == layers.Add || step.Op == layers.Sub) {
			return true
		}
		inexact[i] = inherits || slices.Contains(nearOne, step.Op)
	}
	return false
}

// Admits reports whether an element is within the allowance. Any NaN serves for another.
func (a Allowance) Admits(got, want tensor.Scalar) bool {
	x, y := got.Float(), want.Float()
	switch {
	case got == want || math.IsNaN(x) && math.IsNaN(y):
		return true
	case !got.Type.IsFloat() && a == Allowance{} || math.IsInf(y, 0):
		return false
	}
	return math.Abs(x-y) <= a.Absolute+a.Relative*math.Abs(y)
}

// Nudged has the results of one evaluation after another, on inputs that were moved in their last bits.
type Nudged [][]*tensor.Tensor

// Nudge evaluates with the floats a little greater, a little less, and a few times at random.
func Nudge(in []*tensor.Tensor, evaluate func(...*tensor.Tensor) ([]*tensor.Tensor, error)) Nudged {
	results := Nudged{}
	if !slices.ContainsFunc(in, func(t *tensor.Tensor) bool { return t.Type.IsFloat() }) {
		return results
	}
	random := rand.New(rand.NewPCG(1, 2))
	either := func() float64 { return 2*random.Float64() - 1 }
	up, down := func() float64 { return 1 }, func() float64 { return -1 }
	for _, direction := range []func() float64{up, down, either, either, either, either} {
		nudged := slices.Clone(in)
		for k, t := range in {
			if nudge := precisions[t.Type].nudge; nudge > 0 {
				nudged[k] = tensor.New(t.Type, t.Shape)
				for i := range t.Size() {
					x := t.Float(i)
					nudged[k].SetFloat(i, x*(1+nudge*direction()*math.Copysign(1, x)))
				}
			}
		}
		if out, err := evaluate(nudged...); err == nil {
			results = append(results, out)
		}
	}
	return results
}

// Explains reports whether an element of an output strays only about as far as the nudged results do. That covers sums
// that cancel, and ties in rounding.
func (n Nudged) Explains(a Allowance, output, position int, got, want tensor.Scalar) bool {
	low, high := want.Float(), want.Float()
	for _, results := range n {
		if position >= results[output].Size() { // the nudge has changed a run-time length
			continue
		}
		other := results[output].At(position)
		if a.Admits(got, other) {
			return true
		}
		low, high = min(low, other.Float()), max(high, other.Float())
	}
	spread := high - low
	return want.Type.IsFloat() && !math.IsInf(spread, 0) && math.Abs(got.Float()-want.Float()) <= 2*spread
}
