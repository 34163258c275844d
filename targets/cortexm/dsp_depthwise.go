package cortexm

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

const dspLanes = 4

// parseDSPDepthwise computes four channels at once, two taps to an SMLAD.
func parseDSPDepthwise(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseIntegerConv(l)
	if err != nil {
		return err
	}
	unit := depthwiseUnit{"dsp_depthwise.S.tmpl", 4099 - 4*c.scaling.Size(), newDSPDepthwise}
	d, err := c.asDepthwise(plan, unit, dspLanes)
	if err != nil {
		return err
	} else if c.isDepthwise3x3() {
		depthwise3x3{c}.plan(plan)
		return nil
	} else if planar := newPlanarDepthwise(c); planar != nil {
		planar.plan(plan)
		return nil
	}
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := c.Filters(0)
		if err != nil {
			return nil, err
		}
		return d.pack(filters, dspLanes, d.packDSP), nil
	}
	return nil
}

// Template names the template that prints the plan.
func (depthwiseCall) Template() string { return "depthwise.c.tmpl" }

func (d *depthwise) packDSP(w *gemm.Writer, panel []gemm.Filter) {
	w.Fields(panel, gemm.Bias)
	tap := 0
	for ; tap+1 < d.Taps; tap += 2 {
		for _, f := range panel {
			w.Halves(f.Centered(tap), f.Centered(tap+1))
		}
	}
	if tap < d.Taps {
		w.Halves(panel[0].Centered(tap), panel[2].Centered(tap), panel[1].Centered(tap), panel[3].Centered(tap))
	}
	w.Fields(panel, d.scaling.multiplier)
	w.Words(d.scaling.Addend())
}

// dspDepthwise is the plan of dsp_depthwise.S.tmpl.
type dspDepthwise struct {
	depthwiseRoutine
	scaling
}

func newDSPDepthwise(d *depthwise, r depthwiseRoutine) any { return dspDepthwise{r, d.scaling} }

// Results has the sum of each lane, and its multiplier.
func (d dspDepthwise) Results() []dspRequantize {
	results := make([]dspRequantize, dspLanes)
	for lane := range results {
		results[lane] = d.onDSP(register("r", 8+lane), register("r", 4+lane), "r12", "r2")
	}
	return results
}

// OutputBytes is the distance from a pixel's first result to the end of its last.
func (d dspDepthwise) OutputBytes() int { return d.Channels * d.ResultPitch() }

// InputBytes is the size of a pixel's channels, in whole steps.
func (d dspDepthwise) InputBytes() int { return symbolic.RoundUp(d.Channels, d.Lanes) * d.Size() }
