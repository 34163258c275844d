package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// span bounds the elements of a channel, for any input of the model. A float channel is either unbounded or constant.
// Constant floats are NaN where something infinite or NaN went into them, at the same places in each channel of a value.
type span struct{ least, most float64 }

func exactly(v float64) span { return span{v, v} }

func anyOf(t tensor.Type) span {
	if t.IsInteger() {
		return span{float64(t.Min()), float64(t.Max())}
	}
	return span{math.Inf(-1), math.Inf(1)}
}

func (s span) isConstant() bool     { return s.most-s.least == 0 }
func (s span) hull(other span) span { return span{min(s.least, other.least), max(s.most, other.most)} }
func (s span) plus(other span) span { return span{s.least + other.least, s.most + other.most} }

func (s span) times(factor float64) span {
	return exactly(s.least * factor).hull(exactly(s.most * factor))
}

func mapSpans(spans []span, f func(span) span) []span {
	mapped := make([]span, len(spans))
	for i, s := range spans {
		mapped[i] = f(s)
	}
	return mapped
}

// requantizedSpan relies on rounding being monotonic.
func requantizedSpan(r layers.Requant, sum span, multiplier int) span {
	if sum.least < math.MinInt32 || sum.most > math.MaxInt32 {
		sum = anyOf(tensor.Int32)
	}
	return span{float64(r.Apply(int32(sum.least), multiplier)), float64(r.Apply(int32(sum.most), multiplier))}
}

// alwaysMeetsInput is true only if no window can lie wholly in the padding.
func alwaysMeetsInput(w layers.Window) bool {
	for axis, extent := range w.Kernel {
		if w.IsPadded(axis) && (w.Dilations[axis] > 1 || max(w.Before[axis], w.After[axis]) >= extent) {
			return false
		}
	}
	return true
}

func maxPoolSpan(op layers.MaxPool, x *layers.Value) func(span) span {
	return func(s span) span {
		if alwaysMeetsInput(op.Window) {
			return s
		}
		return anyOf(x.Type)
	}
}

// zeroSpan is for layers that, if keepsZero is set, make zeros of zeros.
func zeroSpan(x *layers.Value, keepsZero bool) func(span) span {
	return func(s span) span {
		if keepsZero && s == exactly(0) {
			return s
		}
		return anyOf(x.Type)
	}
}

func averageSpan(op layers.QAveragePool, x, y *layers.Value) func(span) span {
	divisors := op.Divisors(x.Shape, y.Shape)
	addsPads := op.CountPads && op.HasPadding()
	return func(s span) span {
		if s = s.plus(exactly(float64(-op.InputZero))); addsPads {
			s = s.hull(exactly(0))
		}
		bounds := requantizedSpan(op.Requant, s.times(float64(divisors[0])), 0)
		for i, divisor := range divisors {
			bounds = bounds.hull(requantizedSpan(op.Requant, s.times(float64(divisor)), i))
		}
		return bounds
	}
}

func lookupSpan(table *tensor.Tensor) func(span) span {
	entries := table.Floats()
	return func(s span) span {
		if table.Type.Bits() > 32 {
			return anyOf(table.Type)
		}
		bounds := exactly(entries[byte(int(s.least))])
		for i := int(s.least); i <= int(s.most); i++ {
			bounds = bounds.hull(exactly(entries[byte(i)]))
		}
		return bounds
	}
}

// constantSpans bounds each channel of a constant that has them on the given axis, or broadcasts over them.
func (a *channelAnalysis) constantSpans(v *layers.Value, axis int, like *channels) []span {
	spans, data := slices.Repeat([]span{{math.Inf(1), math.Inf(-1)}}, len(like.spans)), a.b.Data(v)
	extent, stride := 1, 1
	if axis >= 0 {
		extent, stride = v.Shape[axis], v.Shape[axis+1:].Size()
	}
	for i := range data.Size() {
		channel := like.at(i / stride % extent)
		spans[channel] = spans[channel].hull(exactly(data.Float(i)))
	}
	if extent == 1 {
		return slices.Repeat(spans[:1], len(spans))
	}
	return spans
}

func (a *channelAnalysis) pointwiseSpans(l *layers.Layer, like *channels) []span {
	y := l.Outputs[0]
	spans := slices.Repeat([]span{anyOf(y.Type)}, len(like.spans))
	var bound func(in []span) span
	switch op := l.Op.(type) {
	case layers.QAdd:
		bound = func(in []span) span {
			sum := in[0].times(float64(op.Multipliers[0])).plus(in[1].times(float64(op.Multipliers[1])))
			sum = sum.plus(exactly(float64(op.Offset())))
			return span{float64(op.Round(int64(sum.least))), float64(op.Round(int64(sum.most)))}
		}
	case layers.QMul:
		bound = func(in []span) span {
			left, right := in[0].plus(exactly(float64(-op.Zeros[0]))), in[1].plus(exactly(float64(-op.Zeros[1])))
			return requantizedSpan(op.Requant, left.times(right.least).hull(left.times(right.most)), 0)
		}
	case layers.Elementwise:
		if !slices.ContainsFunc(like.spans, span.isConstant) {
			return spans
		}
		bound = programSpan(op.Program, l)
	}
	operands, in := make([][]span, len(l.Inputs)), make([]span, len(l.Inputs))
	for i, v := range l.Inputs {
		if v.IsConstant() {
			operands[i] = a.constantSpans(v, like.axis+v.Rank()-y.Rank(), like)
		} else {
			operands[i] = a.tracked[v].spans
		}
	}
	for channel := range spans {
		for i := range in {
			in[i] = operands[i][channel]
		}
		spans[channel] = bound(in)
	}
	return spans
}

// programSpan evaluates a program on constant channels. The result is constant only if every NaN comes through.
func programSpan(p layers.Program, l *layers.Layer) func([]span) span {
	const mostInputs = 4
	f, unknown := p.Func(), anyOf(l.Outputs[0].Type)
	isTooWide := func(v *layers.Value) bool { return v.Type.IsInteger() && v.Type.Bits() > 32 }
	if len(l.Inputs) > mostInputs || slices.ContainsFunc(slices.Concat(l.Inputs, l.Outputs), isTooWide) {
		return func([]span) span { return unknown }
	}
	elements := make([]tensor.Scalar, len(l.Inputs))
	// Each bit of poisoned stands for an input that is NaN, if it can be.
	evaluate := func(in []span, poisoned int) (result float64, readsNaN bool) {
		for i, v := range l.Inputs {
			elements[i] = tensor.FloatScalar(v.Type, in[i].least)
			if poisoned>>i&1 != 0 && v.Type.IsFloat() && !v.IsConstant() {
				elements[i], readsNaN = tensor.FloatScalar(v.Type, math.NaN()), true
			}
		}
		return f(elements...).Float(), readsNaN
	}
	return func(in []span) span {
		if slices.ContainsFunc(in, func(s span) bool { return !s.isConstant() }) {
			return unknown
		}
		for poisoned := range 1 << len(in) {
			if result, readsNaN := evaluate(in, poisoned); readsNaN && !math.IsNaN(result) {
				return unknown
			}
		}
		if result, _ := evaluate(in, 0); exactly(result).isConstant() {
			return exactly(result)
		}
		return unknown
	}
}
