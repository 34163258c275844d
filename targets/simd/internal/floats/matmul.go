package floats

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

func rowsDense(v *layers.Value) targets.Layout {
	return targets.Layout{Order: tensor.RowMajor(v.Rank()), Need: targets.Innermost}
}

func (m Machine) parseMatMul(vectors int) targets.Parser {
	return func(l *layers.Layer, plan *targets.Plan) error {
		a, b, y := l.Inputs[0], l.Inputs[1], l.Outputs[0]
		if err := checkProduct(l); err != nil {
			return err
		}
		last := y.Rank() - 1
		p := &product{
			Machine: m, layer: l, columnAxis: last, channelAxis: a.Rank() - 1, weightChannels: b.Rank() - 2,
			groups: 1, channels: a.Shape[a.Rank()-1], columns: y.Shape[last],
			packed: b.IsConstant() && b.Shape[:b.Rank()-2].Size() == 1, mayFold: true,
		}
		for axis, extent := range y.Shape[:last] {
			pixels := plainAxis(axis, ownAxis(a, axis, y), extent)
			if axis < last-1 {
				pixels.batch = ownAxis(b, axis, y)
			}
			p.axes = append(p.axes, pixels)
		}
		plan.In[0], plan.Out[0] = rowsDense(a), rowsDense(y)
		if !p.packed {
			plan.In[1] = rowsDense(b)
		}
		for i := 2; i < len(l.Inputs); i++ {
			plan.In[i].Order = tensor.RowMajor(l.Inputs[i].Rank())
		}
		return p.plan(plan, vectors)
	}
}

// ownAxis is the axis of v that broadcasts to one of y, or -1 if v is the same all along it.
func ownAxis(v *layers.Value, axis int, y *layers.Value) int {
	if own := axis - y.Rank() + v.Rank(); own >= 0 && v.Shape[own] > 1 {
		return own
	}
	return -1
}
