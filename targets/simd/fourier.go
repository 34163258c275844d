package simd

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/generic"
	"github.com/smelt/smelt/tensor"
)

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
