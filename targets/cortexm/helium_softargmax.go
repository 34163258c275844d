package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
)

// heliumSoftArgMax is the plan of helium_soft_argmax.c.tmpl and of its routine, which takes a Count of rows.
type heliumSoftArgMax struct {
	thumb
	scheduler
	Loops         targets.Loops
	Input, Output string
	Count         symbolic.Int
	// Quads is the vectors of a row, whose greatest element is sought in parts of so many Bytes.
	Quads int
	Bytes []int
	// The pitches are in bytes.
	InPitch, OutPitch int
}

func parseHeliumSoftArgMax(l *layers.Layer, plan *targets.Plan) error {
	length := l.Inputs[0].Shape[l.Op.(layers.SoftArgMax).Axis]
	if length%4 != 0 {
		return errors.New("its length is no multiple of 4")
	}
	err := scalar.ParseSoftArgMax(l, plan)
	plan.Scratch, plan.Params = nil, func(call *targets.Call) any {
		x, y, axis := call.X(), call.Y(), 0
		for other, extent := range y.Shape {
			if extent.High() > y.Shape[axis].High() {
				axis = other
			}
		}
		p := heliumSoftArgMax{
			scheduler: schedulerFrom(1), Loops: y.Loops("i").Except(axis), Count: y.Shape[axis], Quads: length / 4,
			InPitch: x.Stride(axis), OutPitch: 4 * y.Stride(axis),
		}
		p.Input, p.Output = pointer(x, p.Loops.Index), pointer(y, p.Loops.Index)
		for size, rest := vectorBytes, length; rest > 0; size /= 2 {
			for ; rest >= size; rest -= size {
				p.Bytes = append(p.Bytes, size)
			}
		}
		return p
	}
	return err
}
