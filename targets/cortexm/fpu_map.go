package cortexm

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// fpuMap is the plan of fpu_map.c.tmpl. It takes a row in batches, so that their loads follow one another.
type fpuMap struct {
	rows
	Steps layers.Program
	// Rounds says that the result of the Steps is rounded, has Zero added and is saturated.
	Rounds bool
	Zero   int
	// Divisor, if set, divides it first.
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
	plan.Params = func(call *targets.Call) any { return fpuMap{scalarRows(call.Flat()), steps, true, int(zero), divisor} }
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

func parseFPUMap(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	if !slices.ContainsFunc(program, func(s layers.Step) bool { return s.Type == tensor.Float32 && len(s.Args) > 0 }) {
		return errors.New("it computes nothing in float32")
	}
	plan.Params = func(call *targets.Call) any { return fpuMap{rows: scalarRows(call.Flat()), Steps: program} }
	return nil
}

// InFixedPoint says that the quotient is rounded by way of a number with 16 bits on either side of its point.
func (p fpuMap) InFixedPoint() bool {
	t := p.Flat.Y().Type
	return p.Divisor != nil && t.Bits() == 8 && p.Zero >= int(t.Min()) && p.Zero <= int(t.Max())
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
	const registers, mostInstructions, leastElements = 16, 128, 128
	instructions, loads := 1+p.Steps.Instructions(), 0
	for _, x := range p.Inputs() {
		if x.Pitch != 0 {
			loads += map[bool]int{true: 1, false: 2}[x.Type.IsFloat()]
		}
	}
	if p.Rounds {
		instructions += 10
	}
	most := min(8, registers/max(loads, 1), mostInstructions/instructions, p.Length().High())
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
