package cortexm

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// smallPool is the plan of a MaxPool of int8 whose windows are small and never meet the padding, on both instruction
// sets. Each round of the Rows is so many Pixels.
type smallPool struct {
	thumb
	scheduler
	Rows          targets.Loops
	Input, Output string
	Pixels        symbolic.Int
	Channels      int
	// Taps has the offset of each, and Step that of the next window.
	Taps           []int
	Step, OutPitch int
}

func parseSmallPool(l *layers.Layer, plan *targets.Plan) error {
	const mostTaps = 9
	w, x, y := l.Op.(layers.MaxPool).Window, l.Inputs[0], l.Outputs[0]
	for axis, stride := range w.Strides {
		if w.Before[axis] != 0 || (y.Shape[2+axis]-1)*stride+w.Span(axis) > x.Shape[2+axis] {
			return errors.New("its windows meet the padding")
		}
	}
	if w.Kernel.Size() > mostTaps || y.Shape.Size() == 0 || y.Shape[1]%4 != 0 || x.IsDynamic() {
		return errors.New("it needs at most 9 taps, a fixed shape and a multiple of 4 channels")
	}
	plan.Splits[1], plan.Overread = targets.Split{Static: true, Granule: 4}, vectorBytes-1
	plan.Params = func(call *targets.Call) any {
		x, y := call.X(), call.Y()
		p := smallPool{
			scheduler: scheduler{vectors(0, 4)}, Rows: y.Loops("i").Except(1, -1), Pixels: y.Extent(-1),
			Channels: y.Extent(1).High(), Step: w.Strides[len(w.Strides)-1] * x.Stride(-1), OutPitch: y.Stride(-1),
		}
		corner := slices.Clone(p.Rows.Index)
		for axis, stride := range w.Strides {
			corner[2+axis] = scaled(corner[2+axis], stride)
		}
		p.Input, p.Output = pointer(x, corner), pointer(y, p.Rows.Index)
		for _, tap := range w.Kernel.Indices() {
			offset := 0
			for axis, at := range tap {
				offset += at * w.Dilations[axis] * x.Stride(2+axis)
			}
			p.Taps = append(p.Taps, offset)
		}
		return p
	}
	return nil
}

// Pointers has a register for each tap.
func (p smallPool) Pointers() registers { return consecutive("r", 3, len(p.Taps)) }

// Vectors are the whole ones of a pixel, and Tail is the bytes after them.
func (p smallPool) Vectors() unrolling { return unroll(p.Channels/vectorBytes, 2, 1) }
func (p smallPool) Tail() int          { return p.Channels % vectorBytes }

// Skip is what remains of a pitch after the whole vectors.
func (p smallPool) Skip(pitch int) int { return pitch - p.Channels + p.Tail() }
