package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// padding is a constant Pad of the spatial axes of x.
type padding struct {
	*layers.Layer
	x             *layers.Value
	before, after []int
	value         float64
}

// paddingOf also sees through a Transpose, as exporters of channels-last models leave one after the Pad.
func paddingOf(b *layers.Builder, v *layers.Value) (padding, bool) {
	perm := []int(tensor.RowMajor(v.Rank()))
	if op, ok := layers.ProducedBy[layers.Transpose](v); ok {
		v, perm = v.Producer.Inputs[0], op.Perm
	}
	op, ok := layers.ProducedBy[layers.Pad](v)
	if !ok {
		return padding{}, false
	}
	before, after := tensor.Permute(op.Before, perm), tensor.Permute(op.After, perm)
	value, ok := number(b, v.Producer.Inputs[1])
	ok = ok && slices.Max(slices.Concat(before[:2], after[:2])) == 0 && v.Producer.Inputs[0].Shape.Size() > 0
	return padding{v.Producer, b.Transpose(v.Producer.Inputs[0], perm...), before[2:], after[2:], value}, ok
}

// around returns a window with the padding added to its own.
func (p padding) around(w layers.Window) layers.Window {
	w.Before, w.After = slices.Clone(w.Before), slices.Clone(w.After)
	for axis := range w.Kernel {
		w.Before[axis] += p.before[axis]
		w.After[axis] += p.after[axis]
	}
	return w
}

// absorbPad leaves a Pad to the convolution or pool that reads it, if their padding means the same.
func absorbPad(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	if _, slides := old.Op.(interface{ Span(axis int) int }); !slides {
		return nil
	}
	p, ok := paddingOf(b, in[0])
	if !ok {
		return nil
	}
	var padded layers.Op
	switch op := old.Op.(type) {
	case layers.Conv:
		op.Window = p.around(op.Window)
		padded, ok = op, p.value == 0
	case layers.PackedConv:
		op.Window = p.around(op.Window)
		padded, ok = op, p.value == 0
	case layers.QConv:
		op.Window = p.around(op.Window)
		padded, ok = op, p.value == float64(op.InputZero)
	case layers.AveragePool:
		op.Averaging, ok = p.averaging(op.Averaging, 0)
		padded = op
	case layers.QAveragePool:
		op.Averaging, ok = p.averaging(op.Averaging, op.InputZero)
		padded = op
	case layers.MaxPool:
		op.Window = p.around(op.Window)
		padded, ok = op, !op.Ceil && p.neverWins(op.Window)
	}
	if !ok || padded == nil {
		return nil
	}
	b.Nodes = p.Nodes
	b.Absorb(old)
	return attempt(old.Outputs[0], func() *layers.Value { return b.One(padded, with(in, 0, p.x)...) })
}

// averaging counts the padding towards the divisor, so the pool's own must count too.
func (p padding) averaging(a layers.Averaging, zero int) (layers.Averaging, bool) {
	ok := p.value == float64(zero) && !a.Ceil && (a.CountPads || slices.Max(slices.Concat(a.Before, a.After)) == 0)
	a.Window, a.CountPads = p.around(a.Window), true
	return a, ok
}

// neverWins reports whether a maximum is the same without the padding, as it is for zeros around a ReLU's result.
func (p padding) neverWins(w layers.Window) bool {
	if p.value == tensor.FloatScalar(p.x.Type, math.Inf(-1)).Float() {
		return true
	}
	for axis, taps := range w.Kernel {
		if w.Dilations[axis] > 1 || max(w.Before[axis], w.After[axis]) >= taps {
			return false // a window may hold nothing but padding
		}
	}
	return p.value <= lowerBound(p.x.Root())
}

// lowerBound is a number that no element of v is below.
func lowerBound(v *layers.Value) float64 {
	if op, ok := layers.ProducedBy[layers.Elementwise](v); ok {
		if low, _, ok := op.Program.Clamp(); ok {
			return low
		}
	}
	if op, ok := layers.ProducedBy[layers.QConv](v); ok && op.Requant != nil {
		return float64(op.Requant.Min)
	}
	return math.Inf(-1)
}
