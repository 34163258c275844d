package cortexm

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// vectorStep is a step of an element-wise program, with the vector registers of its result and its operands.
type vectorStep struct {
	layers.Step
	To, A, B string
	// Spare is overwritten by a division. Reciprocal has the bits of one over a constant divisor, and Divisor points
	// to one that is an input. With Parts, the Reciprocal and its Rest give a quotient that needs no correction.
	Spare, Divisor   string
	Reciprocal, Rest int
	Parts            bool
	// Hoisted steps are done before the loop: constants, and inputs that have one element for a whole row.
	Hoisted bool
	// Ordered says that B is a constant, and no NaN.
	Ordered bool
}

// heliumFloatMap is the plan of an element-wise program.
type heliumFloatMap struct {
	rows
	Row heliumRow
	// Steps is empty where the strides do not suit, or the registers are too few. Portable C then does it.
	Steps []vectorStep
	// Divisor, if set, is the input by which it divides. Portable C also does it where that is very large or small.
	Divisor string
	// Copies is how many vectors the main loop takes at once, if there is one.
	Copies int
	scheduler
}

// parseFloatMap takes the element-wise programs for which Helium has instructions. Those in float32 may begin and end
// with bytes or int16, so they include quantising and dequantising.
func parseFloatMap(l *layers.Layer, plan *targets.Plan) error {
	const mostInputs, shortestRow = 3, 4
	program, t := l.Op.(layers.Elementwise).Program, tensor.Float32
	if l.Outputs[0].Type == tensor.Float16 {
		t = tensor.Float16
	}
	for i, step := range program {
		if !isVectorStep(l, program, i, t) {
			return fmt.Errorf("it has a step %s of %v", step.Op, step.Type)
		}
	}
	if len(l.Inputs) > mostInputs {
		return errors.New("it has many inputs")
	}
	plan.Params = func(call *targets.Call) any {
		p := heliumFloatMap{rows: vectorRows(call.Flat())}
		if p.Row = p.onHelium(t.Bits(), t.Bits()); p.Row.Bits > 0 && p.Length().High() >= shortestRow {
			p.Steps = p.Row.assignVectors(program)
		}
		p.planLoops(call)
		return p
	}
	return nil
}

// planLoops unrolls short programs over long rows, since each step waits for the one before.
func (p *heliumFloatMap) planLoops(call *targets.Call) {
	const copies, leastLength, mostSteps = 4, 96, 8
	hoisted := 0
	for _, s := range p.Steps {
		if p.Row.Saves = p.Row.Saves || max(s.To, s.Spare) > "q3"; s.Hoisted {
			hoisted++
		} else if s.Divisor != "" {
			p.Divisor = call.In(p.Steps[s.Args[1]].Input).Name
		}
	}
	if p.Length().High() >= leastLength && len(p.Steps)-hoisted <= mostSteps {
		p.Copies, p.Row.Saves = copies, true
		p.scheduler = scheduler{vectors(hoisted, vectorRegisters-hoisted-len(p.Row.Strided()))}
	}
}

// MainLength is the elements of a round of the main loop.
func (p heliumFloatMap) MainLength() int { return p.Copies * 8 * vectorBytes / p.Row.Bits }

// Unassigned is the plan with names for the vectors that the scheduler is to assign.
func (p heliumFloatMap) Unassigned() heliumFloatMap {
	p.Steps = slices.Clone(p.Steps)
	for i := range p.Steps {
		if s := &p.Steps[i]; !s.Hoisted {
			if s.To, s.Spare = "%"+s.To, "%"+s.Spare; len(s.Args) > 0 {
				s.A, s.B = p.Steps[s.Args[0]].To, p.Steps[s.Args[len(s.Args)-1]].To
			}
		}
	}
	return p
}

func isVectorStep(l *layers.Layer, program layers.Program, i int, t tensor.Type) bool {
	step, isDivision := program[i], func(s layers.Step) bool { return s.Op == layers.Div }
	fits := func(u tensor.Type) bool {
		return u == t || t == tensor.Float32 && (u == tensor.Int8 || u == tensor.Uint8 || u == tensor.Int16)
	}
	switch step.Op {
	case layers.Arg:
		return fits(step.Type)
	case layers.Cast:
		from := program[step.Args[0]]
		return step.Type == t && from.Type != t && from.Op == layers.Arg ||
			from.Type == t && step.Type != t && fits(step.Type) && i == len(program)-1
	case layers.Div:
		// With no VDIV, a product with the reciprocal, corrected by its remainder, differs only by underflow.
		divisor := program[step.Args[1]]
		return step.Type == tensor.Float32 && t == step.Type && slices.IndexFunc(program, isDivision) == i &&
			(divisor.Op == layers.Const && math.Abs(math.Log2(math.Abs(divisor.Value.Float()))) < 60 ||
				divisor.Op == layers.Arg && l.Inputs[divisor.Input].Shape.Size() == 1)
	case layers.Const, layers.Add, layers.Sub, layers.Mul, layers.Min, layers.Max, layers.Neg, layers.Abs, layers.Round:
		return step.Type == t
	}
	return false
}

// assignVectors gives each step a register that is none of its operands', or returns nil if there are too few.
func (r heliumRow) assignVectors(program layers.Program) []vectorStep {
	free := vectors(0, 8-len(r.Strided()))
	steps, lastUse := make([]vectorStep, len(program)), make([]int, len(program))
	for i, step := range program {
		steps[i] = vectorStep{
			Step: step, Hoisted: step.Op == layers.Const || step.Op == layers.Arg && r.Inputs[step.Input].Pitch == 0,
		}
		for _, arg := range step.Args {
			lastUse[arg] = i
		}
	}
	for _, hoisted := range []bool{true, false} {
		for i := range steps {
			s := &steps[i]
			if s.Hoisted != hoisted {
				continue
			} else if len(free) == 0 || s.Op == layers.Div && len(free) == 1 {
				return nil
			}
			if s.To, free = free[0], free[1:]; len(s.Args) == 0 {
				continue
			}
			a, b := steps[s.Args[0]], steps[s.Args[len(s.Args)-1]]
			s.A, s.B, s.Ordered = a.To, b.To, b.Op == layers.Const && !math.IsNaN(b.Value.Float())
			if s.Op == layers.Div {
				s.Spare = free[0]
				s.divideBy(b.Step, r, roundedLimit(program, i))
			}
			for _, arg := range slices.Compact(slices.Clone(s.Args)) {
				if lastUse[arg] == i && !steps[arg].Hoisted {
					free = slices.Insert(free, 0, steps[arg].To)
				}
			}
		}
	}
	return steps
}

// divideBy plans a division. Its quotient matters only up to a limit and as the nearest integer, unless that is 0.
func (s *vectorStep) divideBy(divisor layers.Step, r heliumRow, limit int) {
	if divisor.Op == layers.Arg {
		s.Divisor = r.Inputs[divisor.Input].Pointer
		return
	}
	by := float32(divisor.Value.Float())
	high, low, exact := splitReciprocal(by, limit)
	if s.Parts = exact; !exact {
		high = 1 / by
	}
	s.Reciprocal, s.Rest = int(math.Float32bits(high)), int(math.Float32bits(low))
}

// Extreme is the plan of a step Min or Max.
func (p heliumFloatMap) Extreme(s vectorStep) extreme {
	return extreme{p.Row.Bits, s.To, s.B, s.Op == layers.Max, s.Ordered}
}

// Bits are those of a step Const.
func (s vectorStep) Bits() int { return int(s.Value.Bits) }
