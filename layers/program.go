package layers

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/tensor"
)

// Program computes one element from one element of each input. Its last step is the result.
type Program []Step

// Step is one operation of a Program. Its result is rounded to its type.
type Step struct {
	Op   ScalarOp
	Type tensor.Type
	// Args number the earlier steps that are the operands.
	Args []int
	// Input is the input that an Arg reads, and Value is what a Const gives.
	Input int
	Value tensor.Scalar
}

// Type is the type of the result.
func (p Program) Type() tensor.Type { return p[len(p)-1].Type }

// Substitute returns p with each input i replaced by the program parts[i]. The parts share their inputs, which become
// those of the result. Equal steps are computed once.
func (p Program) Substitute(parts ...Program) Program {
	var result Program
	var insert func(from Program, expandArgs bool) int
	insert = func(from Program, expandArgs bool) int {
		moved := make([]int, len(from))
		for i, step := range from {
			if step.Op == Arg && expandArgs {
				moved[i] = insert(parts[step.Input], false)
				continue
			}
			step.Args = tensor.Permute(moved, step.Args)
			if moved[i] = slices.IndexFunc(result, step.equal); moved[i] < 0 {
				moved[i], result = len(result), append(result, step)
			}
		}
		return moved[len(from)-1]
	}
	last := insert(p, true)
	return result[:last+1]
}

func (s Step) equal(other Step) bool {
	return s.Op == other.Op && s.Type == other.Type && s.Input == other.Input && s.Value == other.Value &&
		slices.Equal(s.Args, other.Args)
}

// ArgProgram passes one input on.
func ArgProgram(input int, t tensor.Type) Program { return Program{{Op: Arg, Type: t, Input: input}} }

// ConstProgram gives a fixed value.
func ConstProgram(v tensor.Scalar) Program { return Program{{Op: Const, Type: v.Type, Value: v}} }

// Clamp reports the bounds of a program of one input that does nothing but limit it. The empty program has none.
func (p Program) Clamp() (low, high float64, ok bool) {
	low, high = math.Inf(-1), math.Inf(1)
	for _, step := range p {
		switch {
		case step.Op == Const, step.Op == Arg && step.Input == 0:
		case step.Op == Min || step.Op == Max:
			bound, other := p[step.Args[1]], p[step.Args[0]]
			if other.Op == Const {
				bound, other = other, bound
			}
			if bound.Op != Const || other.Op == Const || math.IsNaN(bound.Value.Float()) {
				return 0, 0, false
			}
			if limit := bound.Value.Float(); step.Op == Min {
				low, high = min(low, limit), min(high, limit)
			} else {
				low, high = max(low, limit), max(high, limit)
			}
		default:
			return 0, 0, false
		}
	}
	return low, high, true
}

func (p Program) check(inputs ...tensor.Type) error {
	if len(p) == 0 {
		return errors.New("the element-wise program is empty")
	}
	for i, step := range p {
		args := make([]tensor.Type, len(step.Args))
		for k, arg := range step.Args {
			if arg < 0 || arg >= i {
				return fmt.Errorf("step %d of an element-wise program reads step %d", i, arg)
			}
			args[k] = p[arg].Type
		}
		var valid bool
		switch step.Op {
		case Arg:
			valid = step.Input >= 0 && step.Input < len(inputs) && inputs[step.Input] == step.Type
		case Const:
			valid = step.Value.Type == step.Type
		case Cast:
			valid = len(args) == 1 && step.Type.IsValid()
		case Bitcast:
			valid = len(args) == 1 && args[0].Bits() == step.Type.Bits()
		default:
			t, err := step.Op.resultType(args...)
			if err != nil {
				return err
			}
			valid = t == step.Type
		}
		if !valid {
			return fmt.Errorf("%s of %v cannot give %v", step.Op, args, step.Type)
		}
	}
	return nil
}

// Instructions is roughly those that a scalar core takes for one element, beside storing it.
func (p Program) Instructions() (count int) {
	for _, step := range p {
		switch step.Op {
		case Const:
		case Arg, Add, Sub, Mul, Neg, Abs, Not, And, Or, Xor, ShiftLeft, ShiftRight, Bitcast:
			count++
		case Cast, Min, Max, Select, Less, LessEqual, Equal, Div, Round:
			count += 4
		default:
			count += 50
		}
	}
	return count
}

// Func returns the program as a Go function of the inputs' elements. The empty program passes its input on.
// The function is not safe for concurrent use.
func (p Program) Func() func(in ...tensor.Scalar) tensor.Scalar {
	if len(p) == 0 {
		return func(in ...tensor.Scalar) tensor.Scalar { return in[0] }
	}
	values := make([]tensor.Scalar, len(p))
	defs := make([]arithmetic, len(p))
	for i, step := range p {
		defs[i] = arithmetics[step.Op]
	}
	return func(in ...tensor.Scalar) tensor.Scalar {
		for i := range p {
			switch step := &p[i]; step.Op {
			case Arg:
				values[i] = in[step.Input]
			case Const:
				values[i] = step.Value
			case Cast:
				values[i] = values[step.Args[0]].Cast(step.Type)
			case Bitcast:
				values[i] = tensor.Scalar{Type: step.Type, Bits: values[step.Args[0]].Bits}
			case Select:
				values[i] = values[step.Args[2-min(values[step.Args[0]].Bits, 1)]]
			default:
				values[i] = defs[i].apply(step.Type, values[step.Args[0]], values[step.Args[len(step.Args)-1]])
			}
		}
		return values[len(p)-1]
	}
}

// String prints the program as a formula of a, b, c..., naming each step that is used twice.
func (p Program) String() string {
	uses := make([]int, len(p))
	for _, step := range p {
		for _, arg := range step.Args {
			uses[arg]++
		}
	}
	var shared strings.Builder
	texts := make([]string, len(p))
	for i, step := range p {
		args := strings.Join(tensor.Permute(texts, step.Args), ", ")
		switch step.Op {
		case Arg:
			texts[i] = string(rune('a' + step.Input%26))
		case Const:
			texts[i] = step.Value.String()
		case Cast:
			texts[i] = fmt.Sprintf("%v(%s)", step.Type, args)
		default:
			texts[i] = fmt.Sprintf("%s(%s)", step.Op, args)
		}
		if uses[i] > 1 && len(step.Args) > 0 {
			fmt.Fprintf(&shared, "t%d = %s; ", i, texts[i])
			texts[i] = fmt.Sprint("t", i)
		}
	}
	if len(p) > 0 {
		shared.WriteString(texts[len(p)-1])
	}
	return shared.String()
}
