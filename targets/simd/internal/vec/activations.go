package vec

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// The steps that stand for whole activations; vector_activations.h has them.
const (
	gate layers.ScalarOp = "gate"
	gelu layers.ScalarOp = "gelu"
)

// fuseActivations returns a program in which each GELU and each product with a sigmoid is one step.
func fuseActivations(p layers.Program) layers.Program {
	fused, changed := slices.Clone(p), false
	for i, step := range p {
		if step.Op != layers.Mul || step.Type != tensor.Float32 {
			continue
		}
		if x, ok := geluInput(p, i); ok {
			fused[i].Op, fused[i].Args, changed = gelu, []int{x}, true
		} else if sigmoid, other, ok := operand(p, i, layers.Mul, is(p, layers.Sigmoid)); ok {
			fused[i].Op, fused[i].Args, changed = gate, []int{other, p[sigmoid].Args[0]}, true
		}
	}
	if !changed {
		return p
	}
	return withoutDeadSteps(fused)
}

// geluInput finds the x of a step that multiplies x, 0.5 and 1 + erf(x / sqrt(2)), in any order.
func geluInput(p layers.Program, step int) (int, bool) {
	for i, pair := range p[step].Args {
		if p[pair].Op != layers.Mul {
			continue
		}
		factors := append([]int{p[step].Args[1-i]}, p[pair].Args...)
		for _, factor := range factors {
			x, ok := distributionInput(p, factor)
			if ok && slices.Contains(factors, x) && slices.ContainsFunc(factors, func(f int) bool {
				return f != x && isNear(p, 0.5)(f)
			}) {
				return x, true
			}
		}
	}
	return 0, false
}

// distributionInput finds the x of a step that is 1 + erf(x / sqrt(2)).
func distributionInput(p layers.Program, step int) (int, bool) {
	_, erf, ok := operand(p, step, layers.Add, isNear(p, 1))
	if !ok || p[erf].Op != layers.Erf {
		return 0, false
	}
	scaled := p[erf].Args[0]
	if s := p[scaled]; s.Op == layers.Div {
		return s.Args[0], isNear(p, math.Sqrt2)(s.Args[1])
	}
	_, x, ok := operand(p, scaled, layers.Mul, isNear(p, 1/math.Sqrt2))
	return x, ok
}

// operand finds the operand of a step with a commutative operation that passes a test, and the other one.
func operand(p layers.Program, step int, op layers.ScalarOp, test func(int) bool) (found, other int, ok bool) {
	args := p[step].Args
	if i := slices.IndexFunc(args, test); p[step].Op == op && i >= 0 {
		return args[i], args[1-i], true
	}
	return 0, 0, false
}

func is(p layers.Program, op layers.ScalarOp) func(int) bool {
	return func(step int) bool { return p[step].Op == op }
}

// isNear tests for the constant that a number rounds to.
func isNear(p layers.Program, number float64) func(int) bool {
	return func(step int) bool {
		return p[step].Op == layers.Const && p[step].Value == tensor.FloatScalar(tensor.Float32, number)
	}
}

func withoutDeadSteps(p layers.Program) (kept layers.Program) {
	live, moved := make([]bool, len(p)), make([]int, len(p))
	live[len(p)-1] = true
	for i, step := range slices.Backward(p) {
		for _, arg := range step.Args {
			live[arg] = live[arg] || live[i]
		}
	}
	for i, step := range p {
		if live[i] {
			step.Args = tensor.Permute(moved, step.Args)
			moved[i], kept = len(kept), append(kept, step)
		}
	}
	return kept
}
