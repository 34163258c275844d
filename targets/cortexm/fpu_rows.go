package cortexm

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// fpuQuantize is the plan of fpu_quantize.c.tmpl.
type fpuQuantize struct {
	rows
	// Steps computes what is rounded, and Zero is added to that.
	Steps layers.Program
	Zero  int
	// Divisor, if set, divides the result of the Steps first.
	Divisor *tensor.Scalar
}

// parseQuantize takes the element-wise programs that end as a Quantize does, by rounding, adding and saturating.
func parseQuantize(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	refusal, at, zero := errors.New("it does not end by quantising"), len(program)-1, 0.0
	if program[at].Op != layers.Cast {
		return refusal
	}
	if at = program[at].Args[0]; program[at].Op == layers.Add && program[program[at].Args[1]].Op == layers.Const {
		at, zero = program[at].Args[0], program[program[at].Args[1]].Value.Float()
	}
	if round := program[at]; round.Op != layers.Round || round.Type != tensor.Float32 || round.Args[0] != at-1 ||
		zero != float64(int16(zero)) {
		return refusal
	}
	steps, divisor := withoutDivision(program[:at])
	plan.Params = func(call *targets.Call) any { return fpuQuantize{scalarRows(call.Flat()), steps, int(zero), divisor} }
	return nil
}

// withoutDivision takes off the end of a program a division by a constant whose reciprocal is a normal float.
func withoutDivision(p layers.Program) (layers.Program, *tensor.Scalar) {
	last := len(p) - 1
	if last < 2 || p[last].Op != layers.Div {
		return p, nil
	}
	dividend, divisor := p[last].Args[0], p[last].Args[1]
	if p[divisor].Op != layers.Const || !(math.Abs(math.Log2(p[divisor].Value.Float())) < 100) ||
		dividend != last-2 || divisor != last-1 {
		return p, nil
	}
	return p[:dividend+1], &p[divisor].Value
}

// parseDequantize takes the element-wise programs that are short enough to unroll: a Dequantize, and what is linear.
func parseDequantize(l *layers.Layer, plan *targets.Plan) error {
	linear := []layers.ScalarOp{layers.Arg, layers.Const, layers.Cast, layers.Add, layers.Sub, layers.Mul}
	for _, step := range l.Op.(layers.Elementwise).Program {
		if !slices.Contains(linear, step.Op) {
			return errors.New("it does more than scale and shift")
		}
	}
	return parseScalarRows(l, plan)
}
