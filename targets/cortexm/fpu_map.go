package cortexm

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

const mostBatchInstructions = 128

// fpuMap is the plan of fpu_map.c.tmpl. It takes a row in batches, so that their loads follow one another.
type fpuMap struct {
	rows
	Steps layers.Program
	// Rounds says that the result of the Steps is rounded, has a zero point added and is saturated. A Divisor, if it is
	// set, divides it first. That and the Zero are C expressions.
	Rounds        bool
	Divisor, Zero string
	// InFixedPoint says that the quotient is rounded by way of a number with 16 bits on either side of its point.
	InFixedPoint bool
	// IsDynamic says that the Divisor or the Zero is an input. Portable C takes those values that do not suit.
	IsDynamic bool
	// Saturates says that the result of the Steps is an integer, which is only saturated.
	Saturates bool
}

// parseQuantize takes the element-wise programs that end as a Quantize does, by rounding, adding and saturating.
func parseQuantize(l *layers.Layer, plan *targets.Plan) error {
	program, y := l.Op.(layers.Elementwise).Program, l.Outputs[0]
	refusal, last := errors.New("it does not end by quantising"), program[len(program)-1]
	if last.Op != layers.Cast {
		return refusal
	}
	p := fpuMap{Rounds: true, Zero: "0", InFixedPoint: y.Type.Bits() == 8}
	// scalar spells an operand that is an input of one element, or a constant that suits.
	scalar := func(step layers.Step, suits func(float64) bool) string {
		if step.Op == layers.Arg && l.Inputs[step.Input].Shape.Size() == 1 && p.InFixedPoint && y.Shape.Size() > 1 {
			p.IsDynamic = true
			return fmt.Sprintf("*x%s", strings.TrimPrefix(fmt.Sprint(step.Input), "0"))
		} else if step.Op == layers.Const && suits(step.Value.Float()) {
			return templates.Literal(step.Value)
		}
		return ""
	}
	round := program[last.Args[0]]
	if round.Op == layers.Add {
		isZeroPoint := func(v float64) bool {
			return v == math.Trunc(v) && v >= float64(y.Type.Min()) && v <= float64(y.Type.Max())
		}
		round, p.Zero = program[round.Args[0]], scalar(program[round.Args[1]], isZeroPoint)
	}
	if round.Op != layers.Round || round.Type != tensor.Float32 || p.Zero == "" {
		return refusal
	}
	at := round.Args[0]
	if quotient := program[at]; quotient.Op == layers.Div {
		hasNormalReciprocal := func(v float64) bool { return math.Abs(math.Log2(v)) < 100 }
		if p.Divisor = scalar(program[quotient.Args[1]], hasNormalReciprocal); p.Divisor != "" {
			at = quotient.Args[0]
		}
	}
	p.Steps, p.InFixedPoint = stepsFor(program, at), p.InFixedPoint && p.Divisor != ""
	plan.Params = func(call *targets.Call) any {
		p := p
		p.rows = scalarRows(call.Flat())
		return p
	}
	return nil
}

// stepsFor returns the part of a program that computes one of its steps.
func stepsFor(p layers.Program, result int) (needed layers.Program) {
	moved := map[int]int{}
	var add func(at int) int
	add = func(at int) int {
		if _, done := moved[at]; !done {
			step := p[at]
			step.Args = slices.Clone(step.Args)
			for i, arg := range step.Args {
				step.Args[i] = add(arg)
			}
			moved[at], needed = len(needed), append(needed, step)
		}
		return moved[at]
	}
	add(result)
	return needed
}

func parseFPUMap(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	if !slices.ContainsFunc(program, func(s layers.Step) bool { return s.Type == tensor.Float32 && len(s.Args) > 0 }) {
		return errors.New("it computes nothing in float32")
	}
	return planMap(withQuickGELU(program), plan)
}

// parseIntegerMap takes the programs that are short enough for batches.
func parseIntegerMap(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	if len(program[len(program)-1].Args) == 0 || 2*(1+program.Instructions()) > mostBatchInstructions {
		return errors.New("it is a copy, or too long for batches")
	}
	return planMap(program, plan)
}

func planMap(program layers.Program, plan *targets.Plan) error {
	steps, saturates := withoutSaturation(program)
	plan.Params = func(call *targets.Call) any {
		return fpuMap{rows: scalarRows(call.Flat()), Steps: steps, Saturates: saturates}
	}
	return nil
}

// withoutSaturation takes off the end of a program a clamp of int32 to int8, which SSAT does at once.
func withoutSaturation(p layers.Program) (layers.Program, bool) {
	at := len(p) - 1
	limits := func(op layers.ScalarOp, bound int64) bool {
		at = p[at].Args[0]
		return p[at].Op == op && p[p[at].Args[1]].Op == layers.Const &&
			p[p[at].Args[1]].Value == tensor.IntScalar(tensor.Int32, bound)
	}
	if p[at].Op == layers.Cast && p[at].Type == tensor.Int8 && limits(layers.Min, 127) && limits(layers.Max, -128) {
		return stepsFor(p, p[at].Args[0]), true
	}
	return p, false
}

// withQuickGELU multiplies where only an erf reads a quotient by the root of 2. VDIV takes 14 cycles.
func withQuickGELU(p layers.Program) layers.Program {
	readers := make([]int, len(p))
	for _, step := range p {
		for _, arg := range step.Args {
			readers[arg]++
		}
	}
	p = slices.Clone(p)
	for _, step := range p {
		if step.Op != layers.Erf || p[step.Args[0]].Op != layers.Div {
			continue
		}
		quotient, divisor := step.Args[0], p[step.Args[0]].Args[1]
		if readers[quotient]+readers[divisor] == 2 && p[divisor].Value == tensor.FloatScalar(tensor.Float32, math.Sqrt2) {
			p[quotient].Op, p[divisor].Value = layers.Mul, tensor.FloatScalar(tensor.Float32, 1/math.Sqrt2)
		}
	}
	return p
}

// mapInput is an input with its Pitch along a row, which is 0 if it stays the same.
type mapInput struct {
	Index, Pitch int
	Type         tensor.Type
}

func (p fpuMap) Inputs() (inputs []mapInput) {
	for i, x := range p.Flat.Inputs {
		if slices.ContainsFunc(p.Steps, func(s layers.Step) bool { return s.Op == layers.Arg && s.Input == i }) {
			inputs = append(inputs, mapInput{i, p.strides()[i], x.Type})
		}
	}
	return inputs
}

// mapSpan is a part of a row, which a Loop takes Size elements at a time.
type mapSpan struct {
	Loop string
	Size int
}

// Spans are the whole batches of a row, and then its other elements.
func (p fpuMap) Spans() (spans []mapSpan) {
	length, size := p.Length(), p.batch()
	whole := length.Div(size).Times(size)
	add := func(first, end symbolic.Int, size int) {
		if !end.IsConst() || !first.Is(end.High()) {
			spans = append(spans, mapSpan{fmt.Sprintf("for (int k = %v; k < %v; k += %d) {", first, end, size), size})
		}
	}
	add(symbolic.Const(0), whole, size)
	if size > 1 {
		add(whole, length, 1)
	}
	return spans
}

// batch is as many elements as the registers hold and the instruction cache has room for, or a few less if that leaves
// none over. A small layer is not worth the flash.
func (p fpuMap) batch() int {
	const registers, leastElements = 16, 128
	instructions, loads := 1+p.Steps.Instructions(), 0
	for _, x := range p.Inputs() {
		if x.Pitch != 0 {
			loads += map[bool]int{true: 1, false: 2}[x.Type.IsFloat()]
		}
	}
	if p.Rounds {
		instructions += 10
	}
	most := min(8, registers/max(loads, 1), mostBatchInstructions/instructions, p.Length().High())
	if most < 2 || p.Flat.Y().Full.Size() < leastElements {
		return 1
	}
	for size := most; size > most/2 && p.Length().IsConst(); size-- {
		if p.Length().High()%size == 0 {
			return size
		}
	}
	return most
}

// Element spells element j of the batch at k, in a row with a pitch.
func (fpuMap) Element(pitch int) string { return templates.Scaled("k + j", pitch) }

func (p fpuMap) OutPitch() int { return p.Flat.Y().Stride(p.axis) }

// Batched runs the steps on element j of a batch.
func (p fpuMap) Batched() program {
	args := make([]string, len(p.Flat.Inputs))
	for _, x := range p.Inputs() {
		if args[x.Index] = fmt.Sprint("a", x.Index); x.Pitch != 0 {
			args[x.Index] += "[j]"
		}
	}
	return program{p.Steps, args}
}
