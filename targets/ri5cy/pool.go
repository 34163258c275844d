package ri5cy

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// pool is what pool.c.tmpl sees. An average has the Divisors that its multipliers belong to.
type pool struct{ Divisors []int }

func parsePool(l *layers.Layer, plan *targets.Plan) error {
	x := l.Inputs[0]
	if x.Shape[1]%word != 0 || x.Length(1) != nil {
		return errors.New("its channels are no multiple of four")
	}
	var p pool
	if op, averages := l.Op.(layers.QAveragePool); averages {
		p.Divisors = op.Divisors(x.Shape, l.Outputs[0].Shape)
	}
	plan.In[0] = targets.Layout{Order: tensor.ChannelsLast(x.Rank()), Need: targets.Innermost}
	plan.Splits[1].Granule = word
	plan.Params = func(*targets.Call) any { return p }
	return nil
}
