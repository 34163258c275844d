package cortexm

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// floatConvCall is the plan of float_conv.c.tmpl.
type floatConvCall struct {
	convCall
	// Direct says that patches are multiplied where they lie. Otherwise they are gathered, a tile at a time.
	Direct bool
	Gemm   floatGemm
}

func (u floatUnit) parseConv(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseConv(l)
	if err != nil {
		return err
	}
	// A taller tile gathers more patches, which must stay small beside the tensors.
	if y := l.Outputs[0].Shape; 64*c.Depth() <= max(l.Inputs[0].Shape.Size()+y.Size(), 8<<10) {
		u = u.forRows(y[len(y)-1])
	}
	routine, err := u.newGemm(c.Product)
	u.planConv(c, routine, plan)
	plan.Pack = func() ([]targets.Packed, error) { return routine.pack(c.Product, true) }
	return err
}

// planConv plans all but the packing.
func (u floatUnit) planConv(c conv, routine floatGemm, plan *targets.Plan) {
	pixels := min(u.pixels, c.Layer.Outputs[0].Shape[2:].Size())
	splitPanels(c.Product, routine.Lanes, plan)
	plan.Scratch = func(tensor.Shape) int { return 4 * pixels * c.Depth() }
	plan.Params = func(call *targets.Call) any {
		p := floatConvCall{convCall: c.describe(call, routine.Lanes, max(min(pixels, u.tileRows(call)), 1))}
		length, pitch := p.RunLength(), c.Depth()
		if p.Direct = p.liesInPlace() && !routine.Half; p.Direct {
			length, pitch = p.Columns.Out, p.Columns.Step()
		}
		p.Gemm = u.fit(routine, call, length, p.Outputs, pitch, p.Columns.OutPitch)
		return p
	}
}

// segmentWalk takes each segment of the `pixels` patches that are gathered.
type segmentWalk struct {
	Pixel, Row, Column loop
	To, From           string
}

func (p floatConvCall) Segments() segmentWalk {
	pixel := loopOver("pixel", symbolic.Var("pixels", 1, p.Tile.Count.High()))
	i, j := loopTo("i", p.Patch.Rows), loopTo("j", p.Patch.Cols)
	number := sum(scaled(sum(scaled(pixel, p.Patch.Rows), i), p.Patch.Cols), j)
	return segmentWalk{
		pixel, i, j, sum("patch", scaled(number, p.Patch.Segment)),
		sum("corner", scaled(pixel, p.Columns.Step()), scaled(i, p.Patch.RowPitch), scaled(j, p.Patch.ColPitch)),
	}
}

func (u floatUnit) newDepthwise(l *layers.Layer, plan *targets.Plan) (*depthwise, error) {
	c, err := parseConv(l)
	if err != nil {
		return nil, err
	}
	d := &depthwise{conv: c, unit: u.depthwise, lanes: u.lanes(c.Groups, u.depthwiseLanes)}
	if d.floats, err = formatOf(c.Product); err != nil {
		return nil, err
	}
	d.unit.reach *= d.floats.Size()
	return d, d.plan(plan)
}

// parseDepthwise keeps the weights in 32 bits, even if they or the tensors have 16: they are few.
func (u floatUnit) parseDepthwise(l *layers.Layer, plan *targets.Plan) error {
	d, err := u.newDepthwise(l, plan)
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := floatFilters(d.Product, tensor.Float32, true)
		if err != nil {
			return nil, err
		}
		return d.pack(filters, d.lanes, func(w *gemm.Writer, panel []gemm.Filter) {
			gemm.Layout{NR: d.lanes, KR: 1, Bits: 32, Head: []gemm.Field{gemm.Bias}}.Append(w, panel)
			if d.Outputs > 1 && u.vector > 1 { // the offsets at which the results are scattered
				w.Words(0, d.Outputs, 2*d.Outputs, 3*d.Outputs)
			}
		}), nil
	}
	return err
}
