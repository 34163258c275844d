package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/rowwise"
)

// wholeExtreme is the plan of extreme.c.tmpl, which finds the ranges of dynamic quantisation.
type wholeExtreme struct {
	rows
	Helpers rowwise.Set
}

func (p wholeExtreme) Step() int { return p.strides()[0] }

func extremeBy(helpers rowwise.Set) targets.Parser {
	const leastElements = 64
	return func(l *layers.Layer, plan *targets.Plan) error {
		op := l.Op.(layers.Reduce).Op
		if op != layers.Min && op != layers.Max || l.Outputs[0].Shape.Size() != 1 || l.Inputs[0].Shape.Size() < leastElements {
			return errors.New("it is not the least or the greatest of a whole tensor")
		}
		plan.Params = func(call *targets.Call) any {
			input := *call
			input.Outputs = call.Inputs
			return wholeExtreme{scalarRows(input.Flat()), helpers}
		}
		return nil
	}
}
