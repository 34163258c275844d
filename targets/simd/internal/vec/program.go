package vec

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Step declares a vector: a Load, a Constant, or a function of Args. Every value is a vector of floats: a byte is a
// whole number, a bool is 0 or 1, and an int32 keeps its bits.
type Step struct {
	Name     string
	Load     *Access
	Constant *tensor.Scalar
	// Function is one of the operations smelt_vf_NAME or, if it is InLibrary, of math.h.
	Function  string
	InLibrary bool
	Args      []string
}

// Computation is steps and the store of their result; see the template "vector compute".
type Computation struct {
	Steps  []Step
	Result Store
}

// Compute applies a program that CheckProgram accepts.
func Compute(p layers.Program, inputs []Access, y Access) Computation {
	var c Computation
	c.Result = y.Gets(c.run(p, func(input int) string { return c.load(inputs[input]) }))
	return c
}

// Finish is the epilogue of a float product. It adds any bias to the variable sum and, if there is a program, rounds
// that to a type and makes it the program's first input.
func Finish(bias *Access, t tensor.Type, p layers.Program, joined []Access, y Access) Computation {
	var c Computation
	sum := "sum"
	if bias != nil {
		sum = c.call("add", sum, c.load(*bias))
	}
	if len(p) > 0 {
		first := c.round(t, sum)
		sum = c.run(p, func(input int) string {
			if input == 0 {
				return first
			}
			return c.load(joined[input-1])
		})
	}
	c.Result = y.Gets(sum)
	return c
}

func (c *Computation) add(s Step) string {
	s.Name = fmt.Sprint("v", len(c.Steps))
	c.Steps = append(c.Steps, s)
	return s.Name
}

func (c *Computation) call(function string, args ...string) string {
	return c.add(Step{Function: function, Args: args})
}

func (c *Computation) load(a Access) string {
	value := c.add(Step{Load: &a})
	if a.Type == tensor.Bool {
		return c.call("of_bool", value)
	}
	return value
}

func (c *Computation) round(t tensor.Type, value string) string {
	if t.IsFloat() && t != tensor.Float32 {
		return c.call(fmt.Sprint("round_", t), value)
	}
	return value
}

func (c *Computation) run(p layers.Program, input func(int) string) string {
	p = fuseActivations(p)
	values := make([]string, len(p))
	for i, step := range p {
		switch step.Op {
		case layers.Arg:
			values[i] = input(step.Input)
		case layers.Const:
			values[i] = c.add(Step{Constant: &step.Value})
		default:
			values[i] = c.apply(p, step, tensor.Permute(values, step.Args))
		}
	}
	return values[len(p)-1]
}

var logic = map[layers.ScalarOp]string{
	"not": "not", "xor": "xor", "and": "at_most", "or": "at_least", "cast": "is_nonzero",
	"eq": "is_equal", "lt": "is_less", "le": "is_at_most",
}

func (c *Computation) apply(p layers.Program, step layers.Step, args []string) string {
	op, from := step.Op, p[step.Args[0]].Type
	switch {
	case op == layers.Select:
		return c.call("choose", args...)
	case step.Type == tensor.Int32 && from == tensor.Float32:
		zero := c.add(Step{Constant: &tensor.Scalar{Type: from}})
		return c.call("whole_int32", c.call("choose", c.call("is_equal", args[0], args[0]), args[0], zero))
	case step.Type == tensor.Int32 && from != tensor.Int32:
		return c.call("whole_int32", args...)
	case step.Type == tensor.Int32:
		return c.call(string(op)+"_int32", args...)
	case from == tensor.Int32:
		return c.call("of_int32", args...)
	case step.Type == tensor.Bool && logic[op] != "":
		return c.call(logic[op], args...)
	case op == layers.Min || op == layers.Max:
		return c.extreme(p, step, args)
	case op == layers.Cast && step.Type.IsInteger() && from.IsFloat():
		return c.call(fmt.Sprint("to_", step.Type), args...)
	case op == layers.Cast:
		return c.round(step.Type, args[0])
	case op == layers.Rem:
		op = "fmod"
	}
	return c.round(step.Type, c.add(Step{Function: string(op), InLibrary: CallsLibrary(step), Args: args}))
}

// extreme takes the cheaper form of min or max where one operand is known to be no NaN.
func (c *Computation) extreme(p layers.Program, step layers.Step, args []string) string {
	bounded := map[layers.ScalarOp]string{layers.Min: "at_most", layers.Max: "at_least"}[step.Op]
	for _, i := range []int{1, 0} {
		if bound := p[step.Args[i]]; bound.Op == layers.Const && !math.IsNaN(bound.Value.Float()) {
			return c.call(bounded, args[1-i], args[i])
		}
	}
	return c.call(string(step.Op), args...)
}

// CallsLibrary reports whether a step goes through the C library, a lane at a time.
func CallsLibrary(step layers.Step) bool {
	return slices.Contains([]layers.ScalarOp{
		layers.Tan, layers.Asin, layers.Acos, layers.Atan, layers.Sinh, layers.Cosh, layers.Asinh, layers.Acosh, layers.Atanh,
		layers.Rem, layers.Pow,
	}, step.Op)
}

// isLaneFloat reports whether a type is a float that vectors load and store.
func isLaneFloat(t tensor.Type) bool {
	return t == tensor.Float32 || t == tensor.Float16 || t == tensor.BFloat16
}

func isByteType(t tensor.Type) bool { return t == tensor.Int8 || t == tensor.Uint8 }

// takesInt32 allows what corrects and scales the sums of an integer product, and what requantises in fixed point.
func takesInt32(p layers.Program, step layers.Step) bool {
	switch step.Op {
	case layers.Arg, layers.Const, layers.Add, layers.Sub, layers.Mul, layers.And, layers.Min, layers.Max:
		return true
	case layers.Cast:
		return step.Type == tensor.Float32 || isByteType(step.Type) && castsInRange(p, step)
	}
	return within(p, step, layers.ShiftRight, 0, 31)
}

// within reports whether a step applies an operation to a constant that lies in a range.
func within(p layers.Program, s layers.Step, op layers.ScalarOp, least, most float64) bool {
	return s.Op == op && p[s.Args[1]].Op == layers.Const &&
		least <= p[s.Args[1]].Value.Float() && p[s.Args[1]].Value.Float() <= most
}

// castsInRange reports whether the operand of a cast has just been clamped to numbers that its type holds.
func castsInRange(p layers.Program, cast layers.Step) bool {
	upper, least, most := p[cast.Args[0]], float64(cast.Type.Min()), float64(cast.Type.Max())
	return within(p, upper, layers.Min, least, most) && within(p, p[upper.Args[0]], layers.Max, least, most)
}

// CheckProgram refuses a program that lanes of floats cannot compute exactly.
func CheckProgram(p layers.Program) error {
	if len(p) > 0 && p.Type() == tensor.Int32 {
		return errors.New("its result is int32")
	}
	for _, step := range p {
		from := step.Type
		if len(step.Args) > 0 {
			from = p[step.Args[0]].Type
		}
		isByte := isByteType(step.Type)
		fits := isLaneFloat(step.Type) || step.Type == tensor.Bool
		switch {
		case from == tensor.Int32:
			fits = takesInt32(p, step)
		case step.Type == tensor.Int32:
			fits = step.Op == layers.Cast && (isByteType(from) || from == tensor.Float32 && castsInRange(p, step))
		case step.Op == layers.Bitcast:
			fits = false
		case isByte && step.Op == layers.Cast:
			fits = from.IsFloat() || from == tensor.Bool
		case isByte:
			fits = slices.Contains([]layers.ScalarOp{layers.Arg, layers.Const, layers.Select, layers.Min, layers.Max}, step.Op)
		}
		if !fits {
			return fmt.Errorf("it has a step %s of %v to %v", step.Op, from, step.Type)
		}
	}
	return nil
}
