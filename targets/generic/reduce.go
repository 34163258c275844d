package generic

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// reduction is what reduce.c.tmpl sees. It has Columns if the fold has an axis Across.
type reduction struct {
	Fold    fold
	Columns columns
}

func parseReduce(l *layers.Layer, plan *targets.Plan) error {
	op := l.Op.(layers.Reduce)
	plan.Params = func(c *targets.Call) any {
		p := reduction{Fold: newFold(op.Op, c.X(), op.Axes, true)}
		if p.Fold.Across >= 0 {
			p.Columns = columnsOf(c.Y().Extent(p.Fold.Across), p.Fold.Lanes)
		}
		return p
	}
	return nil
}

// keepWhole forbids boxes that cut the axes, each part of which would repeat the work on all of it.
func keepWhole(l *layers.Layer, plan *targets.Plan, axes ...int) {
	for _, axis := range axes {
		plan.Splits[axis].Granule = l.Outputs[0].Shape[axis]
	}
}

func parseSoftmax(l *layers.Layer, plan *targets.Plan) error {
	axes := []int{l.Op.(layers.Softmax).Axis}
	keepWhole(l, plan, axes...)
	plan.Params = func(c *targets.Call) any {
		return struct{ Greatest, SumOfX, SumOfY fold }{
			newFold(layers.Max, c.X(), axes, false),
			newFold(layers.Add, c.X(), axes, false), newFold(layers.Add, c.Y(), axes, false),
		}
	}
	return nil
}

func parseNormalization(l *layers.Layer, plan *targets.Plan) error {
	var axes []int
	switch op := l.Op.(type) {
	case layers.LayerNorm:
		axes = op.Axes
	case layers.RMSNorm:
		axes = op.Axes
	}
	keepWhole(l, plan, axes...)
	plan.Params = func(c *targets.Call) any { return newFold(layers.Add, c.X(), axes, false) }
	return nil
}

func parseQNorm(l *layers.Layer, plan *targets.Plan) error {
	keepWhole(l, plan, l.Op.(layers.QNorm).Axes...)
	return nil
}

func parseCumulate(l *layers.Layer, plan *targets.Plan) error {
	keepWhole(l, plan, l.Op.(layers.Cumulate).Axis)
	return nil
}

func parseDeterminant(l *layers.Layer, plan *targets.Plan) error {
	size := l.Inputs[0].Shape[l.Inputs[0].Rank()-1]
	plan.Scratch = func(tensor.Shape) int { return tensor.Float64.Bytes(max(size*size, 1)) }
	return nil
}
