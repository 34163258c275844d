package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/rowwise"
	"github.com/smelt/smelt/tensor"
)

// attentionLanes counts the queries of a tile.
const attentionLanes = 4

// floatAttention is the plan of float_attention.c.tmpl, and of the routine that mixes the values.
type floatAttention struct {
	thumb
	scheduler
	Helpers rowwise.Set
	// Score multiplies keys by a panel of queries. Mix names the other routine's template.
	Score floatGemm
	Mix   string
	// Sharing counts the heads of a group.
	Sharing, Width int
	// ValuePitch is in bytes.
	ValuePitch int
}

// Rows are the queries of fpu_mix.S.tmpl, whose weights are its elements.
func (floatAttention) Rows() []tallRow {
	rows := make([]tallRow, attentionLanes)
	for i := range rows {
		rows[i] = tallRow{Element: register("s", tallElements+i), Sums: singles(4*i, 4)}
		rows[i].Products = tallProductsOf(rows[i].Sums, rows[i].Element)
	}
	return rows
}

func parseFPUAttention(l *layers.Layer, plan *targets.Plan) error {
	return floatAttention{Helpers: "fpu", Mix: "fpu_mix.S.tmpl"}.parse(fpuTall, l, plan)
}

func parseHeliumFloatAttention(l *layers.Layer, plan *targets.Plan) error {
	p := floatAttention{Helpers: heliumSet, Mix: "helium_mix.S.tmpl", scheduler: schedulerFrom(attentionLanes)}
	return p.parse(heliumFloat, l, plan)
}

func (p floatAttention) parse(u floatUnit, l *layers.Layer, plan *targets.Plan) error {
	q, k, y := l.Inputs[0], l.Inputs[1], l.Outputs[0]
	p.Sharing, p.Width = q.Shape[1]/k.Shape[1], y.Shape[3]
	switch {
	case l.Op.(layers.Attention).Softcap != 0:
		return errors.New("it has a softcap")
	case k.Shape.Size() == 0 || p.Width == 0 || p.Width%4 != 0 || y.Length(1) != nil || y.Length(3) != nil:
		return errors.New("it has no keys, or the length of its values is no constant multiple of 4")
	case p.Sharing*q.Shape[2] < attentionLanes-1:
		return errors.New("too few queries share its keys")
	}
	for i := range 3 {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(4), Need: targets.Innermost}
	}
	plan.Out[0], plan.Splits[1].Granule, plan.Splits[3].Granule = plan.In[0], p.Sharing, p.Width
	plan.Scratch = func(tensor.Shape) int { return 4 * attentionLanes * (1 + k.Shape[3] + k.Shape[2]) }
	plan.Params = func(call *targets.Call) any {
		p := p
		p.ValuePitch = 4 * call.In(2).Stride(2)
		p.Score = floatGemm{
			Routine: u.gemm, Depth: k.Shape[3], Channels: attentionLanes, Lanes: attentionLanes,
			InPitch: 4 * call.In(1).Stride(2), OutPitch: 4 * attentionLanes, tiles: []int{u.pixels, 1},
		}
		return p
	}
	return nil
}
