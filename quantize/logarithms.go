package quantize

import (
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
)

// isGuarded reports whether a step is a logarithm to which rounding could give a zero.
func (p *plan) isGuarded(s *step) bool {
	if p.operator(s.Node) != "Log" || !p.varies(s.Inputs[0]) || !p.isRounded[s.Inputs[0]] {
		return false
	}
	// The model's own floor or epsilon serves, unless it is rounded away.
	before := p.producers[s.Inputs[0]]
	return before == nil || before.isInteger || before.role != mapping && before.clamp == nil ||
		before.clamp == nil && !slices.Contains([]string{"Add", "Clip", "Max"}, before.OpType)
}

// observed lists the tensors whose values must be known: the quantised ones, and those that enter a logarithm.
func (p *plan) observed() []string {
	names := slices.Clone(p.quantized)
	for _, s := range p.steps {
		if p.isGuarded(s) && !slices.Contains(names, s.Inputs[0]) {
			names = append(names, s.Inputs[0])
		}
		if r := s.recurrence; r != nil && r.first != "" && !slices.Contains(names, r.first) {
			names = append(names, r.first)
		}
	}
	return names
}

// feedsLogarithm reports whether a tensor reaches one with no more than moves and functions between.
func (p *plan) feedsLogarithm(name string) bool {
	return slices.ContainsFunc(p.readers[name], func(n *onnx.Node) bool {
		s := p.stepOf[n]
		return n.OpType == "Log" || s != nil && (s.role == moving || s.role == mapping) && slices.ContainsFunc(s.results, p.feedsLogarithm)
	})
}

// chooseFloors gives a zero the mean logarithm of the values that became one. A tensor that is not always positive in
// the float model gets none.
func (c *candidate) chooseFloors() {
	const belowAll = 0x1p-10
	c.floors = map[string]float64{}
	for _, s := range c.steps {
		if !c.isGuarded(s) {
			continue
		}
		name := s.Inputs[0]
		h, half := c.seen.histograms[name], c.grids[name].scale/2
		bins := h.bins()
		if len(bins) == 0 || !(bins[0].value >= leastNormal && h.high <= math.MaxFloat32) {
			continue
		}
		var sum, count float64
		for _, b := range bins {
			if b.value < half {
				sum, count = sum+b.count*math.Log(b.value), count+b.count
			}
		}
		if c.floors[name] = max(half/2, bins[0].value*belowAll); count > 0 {
			c.floors[name] = math.Exp(sum / count)
		}
	}
}
