package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// mostJointTaps is how many neighbours one layer may read for an output. Past that, axes are resized one by one.
const mostJointTaps = 16

// interpolate is Resize in its linear and cubic modes. Integers are rounded.
func (n *node) interpolate(x *layers.Value, stretches []stretch, cubic bool) *layers.Value {
	y := x
	if !x.Type.IsFloat() {
		y = n.exactFloats(x)
	}
	var ops []layers.Interpolate
	for _, s := range stretches {
		sources, weights := n.neighbours(s, cubic)
		if !sources.IsConstant() || s.size != nil {
			y = n.weighNeighbours(n.wide(y), sources, weights, s.axis)
			continue
		}
		runs := packRuns(n.Data(sources), n.Data(weights).Floats(), s.from)
		if runs.Length == 1 && slices.Equal(runs.Starts, tensor.RowMajor(s.from)) {
			continue
		}
		if len(ops) == 0 || ops[len(ops)-1].Taps().Size()*runs.Length > mostJointTaps {
			ops = append(ops, layers.Interpolate{Axes: make([]layers.Runs, x.Rank())})
		}
		ops[len(ops)-1].Axes[s.axis] = runs
	}
	if len(ops) > 1 {
		y = n.wide(y)
	}
	for _, op := range ops {
		y = n.One(op, y)
	}
	if !x.Type.IsFloat() {
		y = n.Apply(layers.Round, y)
	}
	return n.Cast(y, x.Type)
}

// neighbours returns the indices and the weights, both [positions, taps], of what each position of the output reads.
func (n *node) neighbours(s stretch, cubic bool) (sources, weights *layers.Value) {
	at := n.Reshape(n.resizeCoordinates(s), s.to, 1)
	if at.IsConstant() {
		at = n.Cast(at, tensor.Float64)
	}
	radius, squeeze := 1.0, 1.0
	if cubic {
		radius = 2
	}
	if n.flag("antialias", false) {
		squeeze = min(float64(s.scale), 1)
	}
	reach := int(math.Ceil(radius / squeeze))
	taps := n.Add(n.Apply(layers.Floor, at), n.Sub(n.positions(at.Type, 2*reach), layers.Like(at, float64(reach-1))))
	distance := n.Clamp(n.Mul(n.Apply(layers.Abs, n.Sub(taps, at)), layers.Like(at, squeeze)), 0, radius)
	if weights = n.Sub(layers.Like(at, 1), distance); cubic {
		weights = n.cubicWeight(distance, n.float("cubic_coeff_a", -0.75))
	}
	if n.flag("exclude_outside", false) {
		inside := n.Apply(layers.Equal, taps, n.onInput(taps, s))
		weights = n.Apply(layers.Select, inside, weights, layers.Like(at, 0))
	}
	return n.Cast(n.onInput(taps, s), tensor.Int32), n.Div(weights, n.Reduce(layers.Add, weights, 1))
}

// cubicWeight is Keys's kernel at distances from 0 to 2, factored so that it is exactly 0 at 1 and at 2.
func (n *node) cubicWeight(d *layers.Value, a float64) *layers.Value {
	one := layers.Like(d, 1)
	fromTwo := n.Sub(d, layers.Like(d, 2))
	near := n.Sub(n.Mul(d, n.Sub(n.scaled(d, a+2), one)), one)
	far := n.scaled(n.Mul(fromTwo, fromTwo), a)
	return n.Mul(n.Sub(d, one), n.Apply(layers.Select, n.Apply(layers.Less, d, one), near, far))
}

// weighNeighbours resamples an axis by neighbours that are known only at run time.
func (n *node) weighNeighbours(x, sources, weights *layers.Value, axis int) *layers.Value {
	terms := n.Mul(n.Gather(x, sources, axis), n.alignedAt(n.Cast(weights, x.Type), axis, x.Rank()+1))
	return n.withoutAxes(n.Reduce(layers.Add, terms, axis+1), axis+1)
}

// packRuns turns rising indices, which repeat at the ends of the axis, into the shortest runs that hold their weights.
func packRuns(indices *tensor.Tensor, weights []float64, extent int) layers.Runs {
	sources, taps := indices.Ints(), indices.Shape[1]
	runs := layers.Runs{Starts: slices.Repeat([]int{extent}, indices.Shape[0]), Length: 1}
	for i, source := range sources {
		if start := &runs.Starts[i/taps]; weights[i] != 0 {
			*start = min(*start, source)
			runs.Length = max(runs.Length, source-*start+1)
		}
	}
	runs.Weights = make([]float64, len(runs.Starts)*runs.Length)
	for i, source := range sources {
		start := &runs.Starts[i/taps]
		if *start = min(*start, extent-runs.Length); weights[i] != 0 {
			runs.Weights[i/taps*runs.Length+source-*start] += weights[i]
		}
	}
	return runs
}

// exactFloats turns integers into the cheapest floats that hold them.
func (n *node) exactFloats(x *layers.Value) *layers.Value {
	if x.Type.Bits() <= 16 {
		return n.Cast(x, tensor.Float32)
	}
	return n.real(x)
}
