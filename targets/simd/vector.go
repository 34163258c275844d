package simd

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/generic"
	"github.com/smelt/smelt/tensor"
)

// parseFold serves the layers that combine the elements along some axes.
func (m machine) parseFold(l *layers.Layer, plan *targets.Plan) error {
	var axes []int
	switch op := l.Op.(type) {
	case layers.Softmax:
		axes = []int{op.Axis}
	case layers.LayerNorm:
		axes = op.Axes
	case layers.RMSNorm:
		axes = op.Axes
	case layers.Reduce:
		if axes = op.Axes; op.Op == layers.Mul {
			return errors.New("it multiplies")
		}
	}
	if size := l.Inputs[0].Shape.Size(); size < m.Lanes/2 {
		return fmt.Errorf("it has only %d elements", size)
	}
	for _, axis := range axes {
		plan.Splits[axis].Granule = l.Outputs[0].Shape[axis]
	}
	plan.Params = func(c *targets.Call) any { return m.sweeps(c, axes) }
	return nil
}

// parseFourier plans as the generic kernel does, with scratch for a signal in each lane.
func (m machine) parseFourier(l *layers.Layer, plan *targets.Plan) error {
	const leastSignals, longest = 3, 4096
	x := l.Inputs[0].Shape
	if len(x) < 3 || x[len(x)-3] < leastSignals || x[len(x)-2] > longest {
		return fmt.Errorf("it has fewer than %d signals in a row, or they are longer than %d", leastSignals, longest)
	}
	err := generic.Family.Parsers["fourier"](l, plan)
	each := plan.Scratch
	plan.Scratch = func(box tensor.Shape) int { return m.Lanes * each(box) }
	plan.Splits[len(x)-2].Granule = l.Outputs[0].Shape[len(x)-2]
	return err
}
