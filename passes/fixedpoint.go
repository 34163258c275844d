package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// linear computes sums of quantised tensors and of products, with any constant factors and terms, in fixed point.
func (f *former) linear(x *layers.Value, to affine) (*layers.Value, error) {
	t := linearTracer{
		Builder: f.Builder,
		budget:  16,
		passes:  func(*layers.Value) bool { return true },
		leaf:    f.integerTerm,
	}
	sum := t.scaled(t.trace(x), layers.Div, layers.Scalar(tensor.Float64, to.scale))
	reach, inputReach, stray := 0.0, 0.0, 0.0
	for _, part := range sum.terms {
		if !part.x.Type.IsInteger() {
			return nil, errNoPattern
		}
		most, scale := max(part.most, 1), largest(f.Builder, part.scale)
		reach, inputReach, stray = reach+most*scale, inputReach+most, stray+part.stray*scale
	}
	for _, l := range t.layers {
		f.Absorb(l)
	}
	// An offset that saturates the result whatever the terms are, such as that of a mask, may as well be smaller.
	limit := reach + float64(to.reach()) + 1
	offset := f.Clamp(sum.offset, -limit, limit)
	toEven := slices.ContainsFunc(sum.terms, f.hasTies)
	if !toEven {
		offset = f.Add(offset, layers.Like(offset, float64(to.Zero)+0.5))
	}
	// Sums get all the fraction bits that fit. Those must keep the multipliers' error below a sixteenth of a step, and
	// 32 bits serve only if they do far better.
	wide, wholeBits := tensor.Int32, math.Ceil(math.Log2(reach+largest(f.Builder, offset)+2))
	leastShift := math.Log2(inputReach) + 3
	if 30-wholeBits < leastShift+5 {
		wide = tensor.Int64
	}
	shift := min(float64(wide.Bits()-2)-wholeBits, 48)
	if len(sum.terms) == 0 || !(shift >= leastShift && stray <= 0.25) {
		return nil, errTooCoarse
	}
	fixed := func(v *layers.Value) *layers.Value {
		return f.Cast(f.Apply(layers.Round, f.Mul(v, layers.Like(v, math.Exp2(shift)))), wide)
	}
	total := fixed(offset)
	for _, part := range sum.terms {
		total = f.Add(f.Mul(f.Cast(part.x, wide), fixed(part.scale)), total)
	}
	constant := func(v float64) *layers.Value { return layers.Scalar(wide, v) }
	steps := f.Apply(layers.ShiftRight, total, constant(shift))
	if toEven {
		total = f.Add(f.Add(total, f.Apply(layers.And, steps, constant(1))), constant(math.Exp2(shift-1)-1))
		steps = f.Add(f.Apply(layers.ShiftRight, total, constant(shift)), constant(float64(to.Zero)))
	}
	return f.Cast(f.Clamp(steps, float64(to.Min), float64(to.Max)), to.Type), nil
}

// hasTies reports whether one of a term's scales has so few digits that its products often lie halfway between steps.
func (f *former) hasTies(part term) bool {
	return slices.ContainsFunc(f.Data(part.scale).Floats(), func(scale float64) bool {
		fraction, _ := math.Frexp(scale)
		return scale != 0 && math.Mod(math.Ldexp(fraction, 12), 1) == 0
	})
}

// integerTerm explains a float value as integers times a scale, plus an offset.
func (f *former) integerTerm(v *layers.Value) (linear, bool) {
	if x, ok := dequantized(f.Builder, v); ok {
		scale := layers.Scalar(tensor.Float64, x.scale)
		part := term{x: x.Value, scale: scale, most: -float64(x.Value.Type.Min())}
		return linear{[]term{part}, layers.Like(scale, -float64(x.Zero)*x.scale)}, true
	}
	defer func(nodes []string) { f.Nodes = nodes }(f.Nodes)
	if _, ok := productOf(v); ok {
		f.Nodes = v.Producer.Nodes
		sums, err := integerSums(f.Builder, v)
		return sums, err == nil
	}
	if sum, ok := f.rectifier(v); ok {
		return sum, true
	}
	part, ok := f.tabulatedTerm(v)
	return linear{[]term{part}, layers.Scalar(tensor.Float64, 0)}, ok
}

// tabulatedTerm explains a function of one tensor of bytes that is not quantised itself, a sum of such a function over
// some axes, or its product with a quantised tensor.
func (f *former) tabulatedTerm(v *layers.Value) (term, bool) {
	if part, ok := f.wideTable(v, 1); ok {
		return part, true
	}
	if op, ok := layers.ProducedBy[layers.Reduce](v); ok && op.Op == layers.Add {
		x := v.Producer.Inputs[0]
		part, ok := f.wideTable(x, tensor.Permute(x.Shape, op.Axes).Size())
		if f.Nodes = v.Producer.Nodes; ok {
			part.x = f.One(op, part.x)
		}
		return part, ok
	}
	for gate, other := range eitherOrder(operandsOf(v, layers.Mul)) {
		x, isQuantized := dequantized(f.Builder, other)
		if part, ok := f.wideTable(gate, x.reach()); isQuantized && ok {
			f.Nodes = v.Producer.Nodes
			part.x = f.Mul(part.x, f.Sub(f.Cast(x.Value, tensor.Int32), layers.Like(part.x, float64(x.Zero))))
			part.scale = f.Mul(part.scale, layers.Like(part.scale, x.scale))
			return part, true
		}
	}
	return term{}, false
}

// wideTable looks a function of one tensor of bytes up in int32. The term's bounds are those of the result times a
// weight, and the table has all the bits that this leaves.
func (f *former) wideTable(v *layers.Value, weight int) (term, bool) {
	const most = 1 << 30
	fn := f.functionOf(v)
	if fn.source == nil || !isByte(fn.source.Type) || weight == 0 || weight > mostSummed {
		return term{}, false
	}
	f.Nodes = nil
	f.absorb(fn)
	entries := vector(tensor.Float64, fn.at(allBytes(fn.source.Type)))
	unit := largest(f.Builder, entries) / float64(most/weight)
	if !(unit > 0 && unit < math.MaxFloat32) {
		return term{}, false
	}
	table := f.Cast(f.Apply(layers.Round, f.Div(entries, layers.Like(entries, unit))), tensor.Int32)
	return term{f.One(layers.Lookup{}, fn.source, table), layers.Like(entries, unit), most, float64(weight) / 2}, true
}
