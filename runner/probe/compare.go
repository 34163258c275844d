package probe

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/internal/tolerance"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Difference is a tensor that the target computes wrongly.
type Difference struct {
	// Layer is nil for an output of the model that is not what the layers computed.
	Layer  *layers.Layer
	Tensor string
	// Wrong counts those of Size elements that differ. It is 0 if the tensor is missing, or has another shape.
	Wrong, Size int
	// Index is that of the first such element.
	Index     []int
	Got, Want tensor.Scalar
	// Joined says that the layer is a region, each of whose own layers is right alone.
	Joined bool
}

// allowanceFor suits the result of an op, each of whose elements is a sum of so many terms.
func allowanceFor(op layers.Op, want *tensor.Tensor, terms int) tolerance.Allowance {
	// Real data is less tame than that of the kernel tests, and gets some room more.
	room, roundoff := 7e-5, 0x1p-24
	if want.Type == tensor.Float64 {
		room, roundoff = 9e-12, 0x1p-53
	}
	return tolerance.For(op, want, room+float64(terms)*roundoff/2)
}

func compareOutput(name string, got, want *tensor.Tensor) *Difference {
	if !got.Shape.Equal(want.Shape) {
		return &Difference{Tensor: name, Size: want.Size()}
	}
	a := allowanceFor(nil, want, 0)
	return firstDifference(name, got, want, func(i int) bool { return a.Admits(got.At(i), want.At(i)) })
}

// compareLayer holds integer layers to every bit. One that computes in floats may also stray about as far as its own
// result does when the inputs move in their last bits: that covers sums that cancel, and ties in rounding.
// Any room is added to what it may be off, and what the layer's binding declares is allowed too.
func compareLayer(l *layers.Layer, declared targets.Accuracy, in, got, want []*tensor.Tensor, room float64) *Difference {
	var nudged tolerance.Nudged
	for k, v := range l.Outputs {
		work := l.MACs()
		for _, t := range in {
			work = max(work, t.Size())
		}
		a := allowanceFor(l.Op, want[k], work/max(want[k].Size(), 1))
		if a.Absolute += room; roundsUnseenFloats(l) {
			a.Absolute = 1
		}
		difference := firstDifference(v.Name, got[k], want[k], func(i int) bool {
			if x, y := got[k].At(i), want[k].At(i); a.Admits(x, y) || tolerance.Allowance(declared.Tolerance).Admits(x, y) {
				return true
			} else if nudged == nil {
				nudged = tolerance.Nudge(in,
					func(moved ...*tensor.Tensor) ([]*tensor.Tensor, error) { return evaluate(l.Op, moved, want) })
			}
			return nudged.Explains(a, k, i, got[k].At(i), want[k].At(i))
		})
		if difference != nil {
			difference.Layer = l
			return difference
		}
	}
	return nil
}

// roundsUnseenFloats reports whether a layer goes from integers to integers by way of floats, which no nudge reaches.
func roundsUnseenFloats(l *layers.Layer) bool {
	op, ok := l.Op.(layers.Elementwise)
	return ok && l.Outputs[0].Type.IsInteger() &&
		slices.ContainsFunc(op.Program, func(s layers.Step) bool { return s.Type.IsFloat() }) &&
		!slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool { return v.Type.IsFloat() })
}

func firstDifference(name string, got, want *tensor.Tensor, isRight func(int) bool) *Difference {
	d, index := &Difference{Tensor: name, Size: want.Size()}, make([]int, len(want.Shape))
	for i := range want.Size() {
		if !isRight(i) {
			if d.Wrong++; d.Wrong == 1 {
				d.Index, d.Got, d.Want = slices.Clone(index), got.At(i), want.At(i)
			}
		}
		advance(index, want.Shape)
	}
	if d.Wrong == 0 {
		return nil
	}
	return d
}
