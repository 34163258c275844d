package tiling

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Gauge is a platform with a scratchpad. It tells, before a graph is laid out, which layers can be tiled through that.
type Gauge struct {
	*targets.Platform
	scratchpad targets.Memory
	known      map[string]bool
}

// NewGauge returns the gauge of a platform's scratchpad.
func NewGauge(target *targets.Platform, scratchpad targets.Memory) *Gauge {
	return &Gauge{target, scratchpad, map[string]bool{}}
}

// Fits reports whether a layer's least tile does, with a little to spare for what the real layout may add to it.
func (g *Gauge) Fits(l *layers.Layer) bool {
	key := fmt.Sprint(l.Op.Kind(), l.Op, l.Nodes)
	for _, v := range l.Inputs {
		key += fmt.Sprint(v.Describe(), v.IsConstant())
	}
	if _, ok := g.known[key]; !ok {
		size := int(g.scratchpad.Size)
		g.known[key] = g.leastNeed(l) <= size-size/16
	}
	return g.known[key]
}

// leastNeed is 0 for a layer that fails for another reason, which scheduling will give.
func (g *Gauge) leastNeed(l *layers.Layer) int {
	laidOut := *l
	match, err := g.Bind(l)
	if err != nil || match.Engine.Regions != nil {
		return 0
	}
	for _, v := range l.Inputs {
		// A twin cannot be evaluated for packing, but it has the data that its original has by then.
		if match.Plan.Pack != nil && v.IsConstant() {
			if _, err := v.Evaluate(); err != nil {
				return 0
			}
		}
	}
	laidOut.Inputs, laidOut.Outputs = asWished(l.Inputs, match.Plan.In), asWished(l.Outputs, match.Plan.Out)
	if match, err = g.Bind(&laidOut); err != nil {
		return 0
	}
	s := newScheduler(g.Platform, Options{Scratchpad: g.scratchpad})
	j, err := s.newJob(&laidOut, match)
	if err != nil {
		return 0
	}
	y := laidOut.Outputs[0]
	whole := box{make([]symbolic.Int, y.Rank()), j.extents(y)}
	w := j.newWork(whole)
	if need := w.need(w.leastTile()); need <= int(g.scratchpad.Size)/2 {
		return need // whichever operands the kernel uses
	}
	call, err := j.call(whole)
	if err != nil {
		return 0
	}
	return s.works[call].need(w.leastTile())
}

// asWished returns twins of values that lie as a kernel would have them.
func asWished(values []*layers.Value, layouts []targets.Layout) []*layers.Value {
	twins := slices.Clone(values)
	for i, v := range values {
		twin := *v
		if twin.Place = tensor.Contiguous(v.Shape); len(layouts[i].Order) > 0 {
			twin.Place = tensor.Dense(v.Shape, layouts[i].Order)
		}
		twins[i] = &twin
	}
	return twins
}
