package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// interval holds every element of a value, except NaN. Intervals give run-time lengths their bounds.
type interval struct{ low, high float64 }

func point(v float64) interval { return interval{v, v} }

// anyOf is the interval of a value of which only the type is known.
func anyOf(t tensor.Type) interval {
	if t == tensor.Bool {
		return interval{0, 1}
	}
	return interval{math.Inf(-1), math.Inf(1)}
}

func spanning(values ...float64) interval { return interval{slices.Min(values), slices.Max(values)} }

func (a interval) join(b interval) interval { return interval{min(a.low, b.low), max(a.high, b.high)} }

// as returns what becomes of exact results in a type, which rounds them or may wrap.
func (a interval) as(t tensor.Type) interval {
	const exact = 1 << 53
	rounded := interval{tensor.FloatScalar(t, a.low).Float(), tensor.FloatScalar(t, a.high).Float()}
	switch {
	case math.IsNaN(a.low + a.high + rounded.low + rounded.high):
		return anyOf(t)
	case t.IsFloat():
		return rounded
	case a.low < max(float64(t.Min()), -exact) || a.high > min(float64(t.Max()), exact):
		return anyOf(t)
	}
	return rounded
}

// rangeOf returns an interval that holds every element of a value.
func (s *scope) rangeOf(v *layers.Value) interval {
	if bound, isLength := s.lengths[v]; isLength {
		return interval{0, float64(bound)}
	}
	known, ok := s.ranges[v]
	if !ok {
		known = s.inferRange(v)
		s.ranges[v] = known
	}
	return known
}

func (s *scope) inferRange(v *layers.Value) interval {
	const mostRead = 1 << 16
	if v.IsConstant() && v.Shape.Size() > 0 && v.Shape.Size() <= mostRead {
		return spanning(s.Data(v).Floats()...)
	}
	if v.Producer == nil {
		if outer := s.captured(v); outer != nil {
			return s.rangeOf(outer)
		}
		return anyOf(v.Type)
	}
	in := v.Producer.Inputs
	switch op := v.Producer.Op.(type) {
	case layers.Unlimit:
	case layers.View, layers.Gather, layers.GatherElements:
		return s.rangeOf(in[0])
	case layers.Require:
		return s.rangeOf(in[1])
	case layers.Concat:
		all := s.rangeOf(in[0])
		for _, x := range in[1:] {
			all = all.join(s.rangeOf(x))
		}
		return all
	case layers.Iota:
		return interval{0, float64(v.Shape[0])}
	case layers.ArgReduce, layers.Sort, layers.NonZero:
		return interval{0, float64(in[0].Shape.Size())}
	case layers.Reduce:
		x, count := s.rangeOf(in[0]), float64(in[0].Shape.Size()/max(v.Shape.Size(), 1))
		if op.Op == layers.Add {
			return spanning(0, x.low*count, x.high*count).as(v.Type)
		}
		if op.Op != layers.Mul {
			// With no elements the result is the identity, which is as far out as the type goes.
			if count == 0 || in[0].IsDynamic() {
				x = x.join(point(op.Identity(v.Type).Float()))
			}
			return x
		}
	case layers.Elementwise:
		steps := make([]interval, len(op.Program))
		for i, step := range op.Program {
			switch step.Op {
			case layers.Arg:
				steps[i] = s.rangeOf(in[step.Input])
			case layers.Const:
				steps[i] = point(step.Value.Float())
			default:
				steps[i] = stepRange(step, op.Program[step.Args[0]].Type, tensor.Permute(steps, step.Args))
			}
		}
		return steps[len(steps)-1]
	}
	return anyOf(v.Type)
}

// stepRange returns the interval of a step whose first operand has the given type.
func stepRange(step layers.Step, operand tensor.Type, args []interval) interval {
	a, b, t := args[0], args[len(args)-1], step.Type
	truth := func(always, never bool) interval {
		switch {
		case always && !operand.IsFloat():
			return point(1)
		case never && !operand.IsFloat():
			return point(0)
		}
		return interval{0, 1}
	}
	switch step.Op {
	case layers.Less:
		return truth(a.high < b.low, a.low >= b.high)
	case layers.LessEqual:
		return truth(a.high <= b.low, a.low > b.high)
	case layers.Equal:
		return truth(false, a.high < b.low || b.high < a.low)
	case layers.Select:
		return args[1].join(args[2])
	case layers.Min:
		return interval{min(a.low, b.low), min(a.high, b.high)}
	case layers.Max:
		return interval{max(a.low, b.low), max(a.high, b.high)}
	case layers.Cast:
		if t != tensor.Bool {
			return a.as(t)
		}
	case layers.Neg:
		return interval{-a.high, -a.low}.as(t)
	case layers.Floor, layers.Ceil, layers.Round:
		return interval{math.Floor(a.low), math.Ceil(a.high)}
	case layers.Add:
		return interval{a.low + b.low, a.high + b.high}.as(t)
	case layers.Sub:
		return interval{a.low - b.high, a.high - b.low}.as(t)
	case layers.Mul:
		return spanning(a.low*b.low, a.low*b.high, a.high*b.low, a.high*b.high).as(t)
	case layers.Div:
		if b.low > 0 || b.high < 0 {
			return spanning(a.low/b.low, a.low/b.high, a.high/b.low, a.high/b.high).as(t)
		}
		if t.IsInteger() && a.low >= 0 && b.low >= 0 {
			return interval{0, a.high}
		}
	case layers.Rem:
		if t.IsInteger() && a.low >= 0 {
			return interval{0, min(a.high, max(b.high, -b.low))}
		}
	}
	return anyOf(t)
}
