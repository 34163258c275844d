package quantize

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// precision is what a step computes in.
type precision int

const (
	inInt8 precision = iota
	inInt16
	inFloat
)

// cycles estimates, for each precision, what a MAC or an element of a result takes on a microcontroller. The figures
// lie between those of Cortex-M4 and M55. A float MAC also stands for its four times larger weight.
var cycles = map[role][3]float64{
	multiplying: {1, 1.6, 6},
	moving:      {0.5, 1, 2},
	mapping:     {3, 25, 20},
	combining:   {5, 8, 8},
	floating:    {20, 20, 20},
	embedding:   {3, 3, 3},
}

// conversionCycles is the same for an element that changes its type.
const conversionCycles = 6

// Costs says which layers have more bits than was asked for, and what that costs.
type Costs struct {
	Raised []Raised
	// Slowdown estimates the ratio of the cycles to those with nothing raised.
	Slowdown float64
	// Int8MACs, Int16MACs and FloatMACs are those of one run.
	Int8MACs, Int16MACs, FloatMACs float64
}

// Raised is a layer that computes in a wider type.
type Raised struct {
	Node, Operator string
	Type           tensor.Type
	MACs           float64
}

func (s *step) precision(isWide func(string) bool) precision {
	switch {
	case !s.isInteger:
		return inFloat
	case !s.touches(isWide), s.role == mapping && !isWide(s.source):
		return inInt8
	case s.role == multiplying && s.product == nil && s.recurrence == nil, s.OpType == "Softmax":
		return inFloat
	}
	return inInt16
}

// runs is how often a step runs for one sample, which in a loop is more than once.
func (c *candidate) runs(s *step) float64 {
	if c.owners[c.homes[s.Node]] == nil {
		return 1
	}
	for _, name := range slices.Concat(s.results, s.operands) {
		if h := c.seen.histograms[name]; h != nil {
			return float64(h.tensors) / float64(countFrames(c.seen.clips))
		}
	}
	return 1
}

// cost is that of a step in a precision, with the conversions that it needs.
func (c *candidate) cost(s *step, p precision, isWide func(string) bool) (total float64) {
	if s.role == multiplying || c.macs[s.Node] > 0 {
		total = c.macs[s.Node] * cycles[multiplying][p]
	}
	for _, name := range slices.Concat(s.operands, s.results) {
		size := 0.0
		if v := c.tensors[name]; v != nil && !c.isInsideTable(name) {
			size = float64(v.Shape.Size())
		}
		if slices.Contains(s.results, name) {
			total += size * cycles[s.role][p]
		}
		if c.isQuantized[name] && (p == inFloat || p == inInt16 && s.needsOneType() && !isWide(name)) {
			total += size * conversionCycles
		}
	}
	return total * c.runs(s)
}

func (c *candidate) totalCost() (total float64) {
	for _, s := range c.steps {
		total += c.cost(s, s.precision(c.isWide), c.isWide)
	}
	return total
}

func (c *candidate) costsBeside(first *candidate) Costs {
	costs := Costs{Slowdown: c.totalCost() / max(first.totalCost(), 1)}
	for i, s := range c.steps {
		p, macs := s.precision(c.isWide), c.macs[s.Node]*c.runs(s)
		*[]*float64{&costs.Int8MACs, &costs.Int16MACs, &costs.FloatMACs}[p] += macs
		if p > first.steps[i].precision(first.isWide) && s.role != moving {
			wide := []tensor.Type{tensor.Int8, tensor.Int16, tensor.Float32}[p]
			costs.Raised = append(costs.Raised, Raised{s.Label(), s.OpType, wide, macs})
		}
	}
	return costs
}

// macsOf counts those of a layer, but not of its subgraphs.
func macsOf(l *layers.Layer) float64 {
	if _, ok := l.Op.(layers.Recurrent); ok {
		return float64(l.Inputs[0].Shape[:2].Size()) * float64(l.Inputs[1].Shape.Size()+l.Inputs[2].Shape.Size())
	}
	return float64(l.MACs())
}

// workOf estimates the Go evaluation of a graph, in MACs or about nanoseconds. Budgets are in these units and not in
// time, so that the result is the same on every machine.
func workOf(g *layers.Graph) float64 {
	const perLayer, perElement, usualRounds = 1500, 4, 16
	work := float64(perLayer)
	for _, l := range g.Layers {
		if l.Outputs[0].IsConstant() {
			continue
		}
		work += perLayer + macsOf(l)
		for _, v := range slices.Concat(l.Inputs, l.Outputs) {
			work += perElement * float64(v.Shape.Size())
		}
		switch op := l.Op.(type) {
		case layers.Recurrent:
			work += perElement*macsOf(l) + 30*perLayer*float64(l.Inputs[0].Shape[0])
		case layers.If:
			work += max(workOf(op.Then), workOf(op.Else))
		case layers.Loop:
			rounds := op.Count
			if op.While {
				rounds = usualRounds
			}
			work += float64(rounds) * workOf(op.Body)
		}
	}
	return work
}

// prices tells what remedies cost, beside those that have been paid for.
type prices struct {
	*candidate
	widened map[string]bool
	floated map[*step]bool
	// products counts those that are still in integers. Where some have weights, only those count.
	products   int
	hasWeights bool
	total      float64
}

func newPrices(c *candidate) *prices {
	p := &prices{candidate: c, widened: map[string]bool{}, floated: map[*step]bool{}, total: c.totalCost()}
	p.hasWeights = slices.ContainsFunc(c.steps, func(s *step) bool { return s.isInteger && s.roundsWeights() })
	p.products = p.countProducts(c.steps)
	return p
}

func (p *prices) countProducts(steps []*step) (count int) {
	for _, s := range steps {
		if s.isInteger && s.role == multiplying && !p.floated[s] && (s.roundsWeights() || !p.hasWeights) {
			count++
		}
	}
	return count
}

// allows is false where there is no remedy, or it would leave nothing to call a quantised model.
func (p *prices) allows(x *source) bool {
	return x.remedy != nil && (x.remedy.float == nil || p.countProducts(x.steps) < p.products)
}

func (p *prices) of(x *source) float64 {
	if x.remedy.released != nil { // The user has asked for integers, so this is the last resort.
		return p.total
	}
	before := func(name string) bool { return p.widened[name] || p.isWide(name) }
	after := func(name string) bool { return before(name) || slices.Contains(x.remedy.wide, name) }
	price := 0.0
	for _, s := range x.steps {
		next := inFloat
		if x.remedy.float == nil {
			next = s.precision(after)
		}
		if !p.floated[s] {
			price += p.cost(s, next, after) - p.cost(s, s.precision(before), before)
		}
	}
	// Each raise also takes memory and code.
	return max(price, 0) + p.total/2000 + 1
}

func (p *prices) pay(x *source) {
	for _, name := range x.remedy.wide {
		p.widened[name] = true
	}
	if x.remedy.float != nil {
		p.products -= p.countProducts(x.steps)
		for _, s := range x.steps {
			p.floated[s] = true
		}
	}
}
