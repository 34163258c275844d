package quantize

import (
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// Method is a way to choose the range of an activation.
type Method string

// The methods.
const (
	MinMax     Method = "minmax"
	Percentile Method = "percentile"
	LeastError Method = "mse"
)

// Methods lists the methods.
func Methods() []Method { return []Method{MinMax, Percentile, LeastError} }

const (
	// leastScale keeps the product of two scales a normal float32.
	leastScale = 1e-18
	// headroom spends one of 16 bits on values beyond those of the samples, since to clip those would lose far more.
	headroom = 2
)

// grid is the values that a quantised tensor can have: (q - zero) * scale. The scale is a float32.
type grid struct {
	element tensor.Type
	scale   float64
	zero    int
}

// gridOf covers a range that holds 0. A grid of 16 bits is symmetric, as other runtimes' kernels need it to be.
func gridOf(t tensor.Type, low, high float64) grid {
	if high-low < leastScale {
		low, high = -1, 1
	}
	if t == tensor.Int16 {
		return grid{t, float64(float32(max(-low, high) / math.MaxInt16)), 0}
	}
	scale := float64(float32((high - low) / math.MaxUint8))
	return grid{t, scale, min(math.MinInt8-int(math.Round(low/scale)), math.MaxInt8)}
}

// quantize is ONNX's QuantizeLinear.
func (g grid) quantize(v float64) float64 {
	q := math.RoundToEven(float64(float32(v)/float32(g.scale))) + float64(g.zero)
	limit := float64(int(1) << (g.element.Bits() - 1))
	return min(max(q, -limit), limit-1)
}

// round returns the values of the grid that are nearest to some floats.
func (g grid) round(x *tensor.Tensor) []float64 {
	rounded := x.Floats()
	for i, v := range rounded {
		rounded[i] = float64(float32((g.quantize(v) - float64(g.zero)) * g.scale))
	}
	return rounded
}

// chooseGrids gives each quantised tensor its grid. Those between which elements only move share one.
func (c *calibration) chooseGrids() (map[string]grid, error) {
	grids := map[string]grid{}
	for _, family := range c.families() {
		origins := slices.DeleteFunc(slices.Clone(family), c.isMoved)
		g, isScaled := c.scaledGrid(origins, grids)
		if !isScaled {
			var low, high float64
			for _, name := range origins {
				least, most, err := c.rangeOf(name)
				if err != nil {
					return nil, err
				}
				low, high = min(low, least), max(high, most)
			}
			g = gridOf(c.Activations, low, high)
		}
		for _, name := range family {
			grids[name] = g
		}
	}
	return grids, nil
}

// families groups the quantised tensors that moves join, in the order of their first members.
func (p *plan) families() [][]string {
	joined := map[string][]string{}
	for _, s := range p.steps {
		for _, name := range slices.Concat(s.operands, s.results) {
			if s.isInteger && s.role == moving {
				joined[name], joined[s.results[0]] = append(joined[name], s.results[0]), append(joined[s.results[0]], name)
			}
		}
	}
	var families [][]string
	seen := map[string]bool{}
	for _, first := range p.quantized {
		var family []string
		for pending := []string{first}; len(pending) > 0; pending = pending[1:] {
			if name := pending[0]; !seen[name] {
				seen[name], family, pending = true, append(family, name), append(pending, joined[name]...)
			}
		}
		if family != nil {
			families = append(families, family)
		}
	}
	return families
}

// scaledGrid finds the grid of a tensor that is another times a positive number. The integers then stay the same.
func (p *plan) scaledGrid(origins []string, grids map[string]grid) (grid, bool) {
	s := p.producers[origins[0]]
	if len(origins) > 1 || !isInteger(s) || s.role != mapping || s.OpType != "Mul" && s.OpType != "Div" ||
		len(s.operands) != 1 {
		return grid{}, false
	}
	g, ok := grids[s.operands[0]]
	number := p.known(s.Inputs[1-slices.Index(s.Inputs, s.operands[0])]).Float(0)
	if s.OpType == "Div" {
		number = 1 / number
	}
	g.scale = float64(float32(g.scale * number))
	return g, ok && g.scale >= leastScale && g.scale <= math.MaxFloat32
}

func (c *calibration) rangeOf(name string) (low, high float64, err error) {
	h, s := *c.histograms[name], c.producers[name]
	isTail := s != nil && s.isTail
	if isTail && (s.OpType == "Softmax" || s.OpType == "Sigmoid") {
		return 0, 1, nil // The samples need not have a confident answer among them.
	}
	if c.Activations == tensor.Int16 && !c.fixed[name] && c.Ranges == MinMax {
		h.low, h.high = h.low*headroom, h.high*headroom
	}
	if h.low, h.high, err = c.unsaturated(name, h.low, h.high); err != nil {
		return 0, 0, err
	}
	switch {
	// The greatest of a classifier's logits are rare, and the very ones that matter.
	case isTail || c.fixed[name] || c.Ranges == MinMax:
		low, high = h.low, h.high
	case c.Ranges == Percentile:
		low, high = h.percentile(c.Percentile)
	default:
		low, high = h.leastError(c.Activations)
	}
	return low, high, nil
}

// unsaturated narrows the range of a tensor that only functions read, by the ends on which they are flat: a hard-swish
// makes nothing of what lies below -3.
func (p *plan) unsaturated(source string, low, high float64) (float64, float64, error) {
	const points = 1024
	if p.isOutput[source] || p.fixed[source] || p.leavesTable(source, source) || len(p.readingSteps(source)) == 0 {
		return low, high, nil
	}
	x := tensor.New(tensor.Float32, tensor.Shape{points})
	for i := range points {
		x.SetFloat(i, low+(high-low)*float64(i)/(points-1))
	}
	curves, err := p.functionsOf(source, x)
	if err != nil {
		return 0, 0, err
	}
	first, last := points-1, 0
	for _, curve := range curves {
		y := curve.Floats()
		tolerance := math.Ldexp(slices.Max(y)-slices.Min(y), -p.Activations.Bits()-2)
		flatFor := func() int {
			return max(slices.IndexFunc(y, func(v float64) bool { return !(math.Abs(v-y[0]) <= tolerance) })-1, 0)
		}
		first = min(first, flatFor())
		slices.Reverse(y)
		last = max(last, points-1-flatFor())
	}
	return min(x.Float(first), 0), max(x.Float(last), 0), nil
}

// functionsOf evaluates each table that is made of a source.
func (p *plan) functionsOf(source string, x *tensor.Tensor) ([]*tensor.Tensor, error) {
	var nodes []*onnx.Node
	var results []string
	given := values{source: x}
	for _, s := range p.steps {
		if !s.isInteger || s.role != mapping || s.source != source {
			continue
		}
		for _, name := range s.Inputs {
			if number := p.known(name); number != nil {
				given[name] = number.Reshaped(tensor.Shape{})
			}
		}
		if nodes = append(nodes, s.Node); !p.isInsideTable(s.results[0]) {
			results = append(results, s.results[0])
		}
	}
	return evaluate(p.model, nodes, given, results...)
}
