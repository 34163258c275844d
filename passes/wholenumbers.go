package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// lowerWholeNumbers computes in narrow integers what a model keeps in floats or in int64, where that is exact. DORY,
// NEMO and QuantLab export their quantised networks so.
func lowerWholeNumbers(_ *context, g *layers.Graph) (*layers.Graph, error) {
	known := intervals{}
	return rewrite(g, known.sumWholeNumbers, narrowRescaling)
}

// interval bounds the elements of a value, of which none is NaN. The zero interval says that nothing is known.
type interval struct {
	low, high      float64
	isKnown, whole bool
}

func (i interval) reach() float64 { return max(-i.low, i.high) }

func spanOf(whole bool, values ...float64) interval {
	i := interval{slices.Min(values), slices.Max(values), true, whole}
	if !(i.reach() < 1e30) {
		return interval{}
	}
	return i
}

func isWhole(v float64) bool { return v == math.Trunc(v) }

// intervals remembers those that have been found.
type intervals map[*layers.Value]interval

func (known intervals) of(b *layers.Builder, v *layers.Value) interval {
	i, ok := known[v]
	if !ok {
		i = known.find(b, v)
		known[v] = i
	}
	return i
}

func (known intervals) find(b *layers.Builder, v *layers.Value) interval {
	switch {
	case v.Shape.Size() == 0:
		return interval{}
	case v.IsConstant():
		values := b.Data(v).Floats()
		return spanOf(!slices.ContainsFunc(values, func(v float64) bool { return !isWhole(v) }), values...)
	case v.Type.IsInteger():
		return spanOf(true, float64(v.Type.Min()), float64(v.Type.Max()))
	case v.Type != tensor.Float32 || v.Producer == nil:
		return interval{}
	}
	switch in := v.Producer.Inputs; op := v.Producer.Op.(type) {
	case layers.View:
		return known.of(b, in[0])
	case layers.MaxPool:
		if slices.Max(slices.Concat(op.Before, op.After)) == 0 && !op.Ceil { // or a window could be empty
			return known.of(b, in[0])
		}
	case layers.Concat, layers.Pad:
		all := known.of(b, in[0])
		for _, x := range in[1:] {
			all = combined(layers.Select, all, known.of(b, x))
		}
		return all
	case layers.Elementwise:
		return known.ofProgram(b, op.Program, in)
	}
	return interval{}
}

func (known intervals) ofProgram(b *layers.Builder, p layers.Program, in []*layers.Value) interval {
	steps := make([]interval, len(p))
	for at, step := range p {
		switch {
		case step.Op == layers.Arg:
			if steps[at] = known.of(b, in[step.Input]); !steps[at].isKnown {
				return interval{}
			}
		case step.Op == layers.Const:
			steps[at] = spanOf(isWhole(step.Value.Float()), step.Value.Float())
		case step.Op == layers.Select:
			steps[at] = combined(step.Op, steps[step.Args[1]], steps[step.Args[2]])
		case step.Type == tensor.Float32:
			steps[at] = combined(step.Op, steps[step.Args[0]], steps[step.Args[len(step.Args)-1]])
		}
	}
	return steps[len(p)-1]
}

// combined bounds a step of float32. Rounding keeps the order of numbers, and whole ones whole.
func combined(op layers.ScalarOp, x, y interval) interval {
	if !x.isKnown || !y.isKnown {
		return interval{}
	}
	ends := func(whole bool, f func(x, y float64) float64) interval {
		rounded := func(x, y float64) float64 { return float64(float32(f(x, y))) }
		return spanOf(whole, rounded(x.low, y.low), rounded(x.low, y.high), rounded(x.high, y.low), rounded(x.high, y.high))
	}
	switch whole := x.whole && y.whole; op {
	case layers.Select: // either of the two
		return spanOf(whole, x.low, x.high, y.low, y.high)
	case layers.Cast:
		return ends(whole, func(x, _ float64) float64 { return x })
	case layers.Floor, layers.Ceil, layers.Round:
		return spanOf(true, math.Floor(x.low), math.Ceil(x.high))
	case layers.Add:
		return ends(whole, func(x, y float64) float64 { return x + y })
	case layers.Sub:
		return ends(whole, func(x, y float64) float64 { return x - y })
	case layers.Mul:
		return ends(whole, func(x, y float64) float64 { return x * y })
	case layers.Min:
		return ends(whole, math.Min)
	case layers.Max:
		return ends(whole, math.Max)
	case layers.Div:
		if y.low > 0 {
			return ends(false, func(x, y float64) float64 { return x / y })
		}
	}
	return interval{}
}

// sumWholeNumbers matches a product of at most 256 whole numbers with weights that are bytes times a factor for each
// channel, as after a BatchNorm has been folded in.
func (known intervals) sumWholeNumbers(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	const leastDepth, mostDepth = 16, 1 << 15
	y := old.Outputs[0]
	p, ok := layers.ProductOf(old)
	if !ok || p.Quantized || p.IsPacked() || p.Transposed || len(p.Epilogue) > 0 || y.Type != tensor.Float32 ||
		in[1].Type != y.Type || y.IsConstant() || y.IsDynamic() || y.Shape.Size() == 0 || !in[1].IsConstant() ||
		!p.IsConvolution() && in[1].Rank() != 2 {
		return nil
	}
	channels := in[1].Shape[p.WeightAxis]
	depth, x := in[1].Shape.Size()/channels, known.of(b, in[0])
	if !x.whole || max(x.high, 0)-min(x.low, 0) > math.MaxUint8 || depth < leastDepth || depth > mostDepth {
		return nil
	}
	weights, factors := inBytes(b.Data(in[1]), p.WeightAxis)
	if weights == nil {
		return nil
	}
	products := layers.Products{InputZero: math.MinInt8 - int(min(x.low, 0)), WeightZeros: make([]int, channels)}
	return attempt(y, func() *layers.Value {
		q := b.One(layers.Quantize{}, in[0], layers.Like(y, 1), layers.Scalar(tensor.Int8, float64(products.InputZero)))
		w, zeros, bias := layers.NewLiteral(weights), vector(tensor.Int32, make([]float64, channels)), in[2]
		var sums *layers.Value
		if p.IsConvolution() {
			sums, bias = b.One(layers.QConv{Filter: p.Filter, Products: products}, q, w, zeros), along(b, bias, 1, y.Rank())
		} else {
			rows := b.Reshape(q, q.Shape.Size()/depth, depth)
			sums = b.Reshape(b.One(layers.QDense{Products: products}, rows, w, zeros), y.Shape...)
		}
		return b.Add(b.Mul(b.Cast(sums, y.Type), along(b, vector(y.Type, factors), p.ChannelAxis, y.Rank())), bias)
	})
}

// inBytes divides the weights at each position of an axis by their greatest common divisor. It returns nil unless they
// are whole numbers that then fit int8.
func inBytes(w *tensor.Tensor, axis int) (bytes *tensor.Tensor, factors []float64) {
	values, stride := w.Floats(), w.Shape[axis+1:].Size()
	factors = make([]float64, w.Shape[axis])
	for i, v := range values {
		if !isWhole(v) || math.Abs(v) > 1<<24 {
			return nil, nil
		}
		for factor := &factors[i/stride%len(factors)]; v != 0; {
			*factor, v = math.Abs(v), math.Mod(*factor, v)
		}
	}
	for i := range values {
		if values[i] /= max(factors[i/stride%len(factors)], 1); values[i] < math.MinInt8 || values[i] > math.MaxInt8 {
			return nil, nil
		}
	}
	return tensor.FromFloats(tensor.Int8, w.Shape, values...), factors
}

// narrowRescaling matches clip(float(int64(x) * m / 2^n), low, high) for a low of at least 0. Once x is limited to what
// is not clipped, its product fits 32 bits.
func narrowRescaling(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	// second returns the first operand of a step whose second is a number, and that number.
	second := func(operands []*layers.Value) (*layers.Value, float64) {
		if len(operands) == 2 {
			if n, ok := number(b, operands[1]); ok {
				return operands[0], n
			}
		}
		return nil, math.NaN()
	}
	castFrom := func(v *layers.Value, t tensor.Type) *layers.Value {
		if from := operandsOf(v, layers.Cast); from != nil && from[0].Type == t {
			return from[0]
		}
		return nil
	}
	y := old.Outputs[0]
	op, operands := singleStep(old.Op, in)
	if op != layers.Min || y.Type != tensor.Float32 || y.IsConstant() {
		return nil
	}
	floored, high := second(operands)
	floats, low := second(operandsOf(floored, layers.Max))
	product, divisor := second(operandsOf(castFrom(floats, tensor.Int64), layers.Div))
	wide, multiplier := second(operandsOf(product, layers.Mul))
	x, shift := castFrom(wide, tensor.Float32), math.Log2(divisor)
	limit := math.Ceil(math.Ceil(high) * divisor / multiplier)
	if rounded := float32(limit); float64(rounded) < limit {
		limit = float64(math.Nextafter32(rounded, math.MaxFloat32))
	} else {
		limit = float64(rounded)
	}
	if x == nil || !(low >= 0 && high >= low && multiplier > 0 && shift >= 1 && shift < 32 && isWhole(shift) &&
		limit < 1<<31 && multiplier < 1<<31 && limit*multiplier < 1<<32) {
		return nil
	}
	return attempt(y, func() *layers.Value {
		for _, v := range []*layers.Value{floored, floats, product, wide} {
			b.Absorb(v.Producer)
		}
		constant := func(v float64) *layers.Value { return layers.Scalar(tensor.Int32, v) }
		steps := b.Mul(b.Cast(b.Clamp(x, 0, limit), tensor.Int32), constant(multiplier))
		steps = b.Apply(layers.And, b.Apply(layers.ShiftRight, steps, constant(shift)), constant(math.Exp2(32-shift)-1))
		return b.Clamp(b.Cast(steps, y.Type), low, high)
	})
}
