package quantize

import (
	"encoding/binary"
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
	// flatBelow and flatAbove say that its readers make nothing of what lies beyond an end.
	flatBelow, flatAbove bool
}

// gridOf covers a range that holds 0. A grid of 16 bits is symmetric, as other runtimes' kernels need it to be.
func gridOf(t tensor.Type, low, high float64) grid {
	if high-low < leastScale {
		low, high = -1, 1
	}
	if t == tensor.Int16 {
		return grid{element: t, scale: float64(float32(max(-low, high) / math.MaxInt16))}
	}
	scale := float64(float32((high - low) / math.MaxUint8))
	return grid{element: t, scale: scale, zero: min(math.MinInt8-int(math.Round(low/scale)), math.MaxInt8)}
}

// quantize is ONNX's QuantizeLinear.
func (g grid) quantize(v float64) float64 {
	q := math.RoundToEven(float64(float32(v)/float32(g.scale))) + float64(g.zero)
	limit := float64(int(1) << (g.element.Bits() - 1))
	return min(max(q, -limit), limit-1)
}

// round returns the values of the grid that are nearest to some floats.
func (g grid) round(x *tensor.Tensor) *tensor.Tensor {
	y, scale := tensor.New(tensor.Float32, x.Shape), float32(g.scale)
	least, most := g.ends()
	for at := 0; at < len(x.Data); at += 4 {
		steps := math.RoundToEven(float64(math.Float32frombits(binary.LittleEndian.Uint32(x.Data[at:])) / scale))
		if !(steps >= least) {
			steps = least
		} else if steps > most {
			steps = most
		}
		binary.LittleEndian.PutUint32(y.Data[at:], math.Float32bits(float32(steps)*scale))
	}
	return y
}

// ends are in steps from the zero point.
func (g grid) ends() (least, most float64) {
	return float64(int(g.element.Min()) - g.zero), float64(int(g.element.Max()) - g.zero)
}

// unsaturated moves the values that lie beyond a flat end onto it.
func (g grid) unsaturated(values []float64) []float64 {
	least, most := g.ends()
	for i, v := range values {
		if g.flatBelow && v < least*g.scale {
			values[i] = least * g.scale
		} else if g.flatAbove && v > most*g.scale {
			values[i] = most * g.scale
		}
	}
	return values
}

// widened is a grid of int16 that has all the values of this one.
func (g grid) widened() grid {
	if g.element == tensor.Int16 {
		return g
	}
	return grid{element: tensor.Int16, scale: g.scale / 128}
}

// chooseGrids gives each quantised tensor its grid. Those between which elements only move share one.
func (c *candidate) chooseGrids() error {
	c.grids = map[string]grid{}
	for _, family := range c.families() {
		origins, element := slices.DeleteFunc(slices.Clone(family), c.isMoved), c.Activations
		if slices.ContainsFunc(family, func(name string) bool { return c.wide[name] }) {
			element = tensor.Int16
		}
		g, isScaled := c.scaledGrid(origins, c.grids)
		if !isScaled || g.element != element {
			var low, high float64
			var flat [2]bool
			for _, name := range origins {
				r, err := c.rangeOf(name, element)
				if err != nil {
					return err
				}
				low, high, flat = min(low, r.low), max(high, r.high), r.flat
			}
			g = gridOf(element, low, high)
			g.flatBelow, g.flatAbove = flat[0], flat[1]
		}
		for _, name := range family {
			c.grids[name] = g
		}
	}
	return nil
}

// families groups the quantised tensors that moves, a linear Resize or a state join, in the order of their first members.
func (p *plan) families() [][]string {
	joined := map[string][]string{}
	join := func(a, b string) { joined[a], joined[b] = append(joined[a], b), append(joined[b], a) }
	for _, s := range p.steps {
		for _, name := range slices.Concat(s.operands, s.results) {
			if s.isInteger && (s.role == moving || s.interpolates()) {
				join(name, s.results[0])
			}
		}
	}
	for _, name := range p.quantized {
		if next, isState := p.States[name]; isState && p.isQuantized[next] {
			join(name, next)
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

// interpolates reports whether a step is a linear Resize. Its results lie between its operands, and on their grid need
// no multiplier.
func (s *step) interpolates() bool {
	mode := s.Attribute("mode")
	return s.OpType == "Resize" && s.clamp == nil && mode != nil && mode.String == "linear"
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

// interval is the range of a tensor, and whether each end was cut where its readers are flat.
type interval struct {
	low, high float64
	flat      [2]bool
}

type rangeKey struct {
	name    string
	element tensor.Type
}

func (c *candidate) rangeOf(name string, element tensor.Type) (r interval, err error) {
	if r, ok := c.seen.ranges[rangeKey{name, element}]; ok {
		return r, nil
	}
	h, s, method := *c.seen.histograms[name], c.producers[name], c.Ranges
	isTail := s != nil && s.isTail
	if isTail && (s.OpType == "Softmax" || s.OpType == "Sigmoid") {
		return interval{high: 1}, nil // The samples need not have a confident answer among them.
	}
	if element != c.Activations {
		method = MinMax
	}
	if element == tensor.Int16 && !c.fixed[name] && method == MinMax {
		h.low, h.high = h.low*headroom, h.high*headroom
	}
	var room [2]float64
	// A Softmax saturates where its input is clipped.
	if element == tensor.Int8 && !c.fixed[name] && method == LeastError && c.operator(c.onlyReader(name)) != "Softmax" {
		room = [2]float64{h.room(0), h.room(1)}
		h.low, h.high = h.low-room[0], h.high+room[1]
	}
	if r, err = c.unsaturated(name, element, h); err != nil {
		return r, err
	}
	h.low, h.high = r.low, r.high
	switch {
	case c.fixed[name] || method == MinMax:
	case method == LeastError && c.feedsLogarithm(name):
		r.low, r.high = h.leastError(element, true)
	case isTail: // The greatest of a classifier's logits are rare, and the very ones that matter.
	case method == Percentile:
		r.low, r.high = h.percentile(c.Percentile)
	default:
		r.low, r.high = h.leastError(element, false)
		if room[0] > 0 {
			r.low = h.low
		}
		if room[1] > 0 {
			r.high = h.high
		}
	}
	r.flat = [2]bool{r.flat[0] && r.low == h.low, r.flat[1] && r.high == h.high}
	c.seen.ranges[rangeKey{name, element}] = r
	return r, nil
}

// unsaturated narrows the range of a tensor that only functions read, by the ends on which they are flat: a hard-swish
// makes nothing of what lies below -3, and a Sigmoid little of what lies beyond 7.
func (p *plan) unsaturated(source string, element tensor.Type, h histogram) (interval, error) {
	const points = 1024
	if p.isOutput[source] || p.fixed[source] || p.leavesFunction(source, source) || len(p.readingSteps(source)) == 0 ||
		p.feedsLogarithm(source) || h.low == h.high {
		return interval{low: h.low, high: h.high}, nil
	}
	x := tensor.New(tensor.Float32, tensor.Shape{points})
	for i := range points {
		x.SetFloat(i, h.low+(h.high-h.low)*float64(i)/(points-1))
	}
	curves, err := p.functionsOf(source, x)
	if err != nil {
		return interval{}, err
	}
	first, last, bins := points-1, 0, h.bins()
	for _, curve := range curves {
		y := curve.Floats()
		var squares, count float64
		for _, b := range bins {
			v := y[int((b.value-h.low)/(h.high-h.low)*(points-1))]
			squares, count = squares+b.count*v*v, count+b.count
		}
		// Where nearly all results are tiny, as a detector's scores are, the flat end is what there is to see.
		tolerance := math.Ldexp(min(slices.Max(y)-slices.Min(y), 32*math.Sqrt(squares/count)), -element.Bits()-2)
		flatFor := func() int {
			return max(slices.IndexFunc(y, func(v float64) bool { return !(math.Abs(v-y[0]) <= tolerance) })-1, 0)
		}
		first = min(first, flatFor())
		slices.Reverse(y)
		last = max(last, points-1-flatFor())
	}
	return interval{min(x.Float(first), 0), max(x.Float(last), 0), [2]bool{first > 0, last < points-1}}, nil
}

// leavesFunction reports whether a tensor is read by anything but the functions of a source, in integers or not.
func (p *plan) leavesFunction(name, source string) bool {
	return slices.ContainsFunc(p.readingSteps(name), func(r *step) bool {
		return r == nil || r.role != mapping || r.source != source
	})
}

// functionsOf evaluates each function of a source that anything else reads.
func (p *plan) functionsOf(source string, x *tensor.Tensor) ([]*tensor.Tensor, error) {
	var nodes []*onnx.Node
	var results []string
	given := values{source: x}
	for _, s := range p.steps {
		if s.role != mapping || s.source != source {
			continue
		}
		for _, name := range s.Inputs {
			if number := p.known(name); number != nil {
				given[name] = number.Reshaped(tensor.Shape{})
			}
		}
		if nodes = append(nodes, s.Node); p.isOutput[s.results[0]] || p.leavesFunction(s.results[0], source) {
			results = append(results, s.results[0])
		}
	}
	return evaluate(p.model, nodes, given, results...)
}
