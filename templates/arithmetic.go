package templates

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Texts prints values, and the elements of those that are lists.
func Texts(values ...any) []string {
	var texts []string
	for _, v := range values {
		list := reflect.ValueOf(v)
		if list.Kind() != reflect.Slice {
			texts = append(texts, fmt.Sprint(v))
			continue
		}
		for i := range list.Len() {
			texts = append(texts, Texts(list.Index(i).Interface())...)
		}
	}
	return texts
}

// Plus spells the sum of integer terms, given singly or in lists, without those that are 0.
func Plus(terms ...any) string {
	var sum strings.Builder
	for _, term := range Texts(terms...) {
		switch {
		case term == "0":
		case sum.Len() == 0:
			sum.WriteString(term)
		case term[0] == '-':
			sum.WriteString(" - " + term[1:])
		default:
			sum.WriteString(" + " + term)
		}
	}
	if sum.Len() == 0 {
		return "0"
	}
	return sum.String()
}

// Rounded spells the quantisation of a fixed-point expression of 64 bits.
func Rounded(r layers.Rounding, value any) string {
	ties := "up"
	if r.TiesToEven {
		ties = "even"
	}
	return fmt.Sprintf("(%s)smelt_round_%s(%v, %d, %d, %d, %d)",
		ArithmeticType(r.Type), ties, value, r.Shift, r.Zero, r.Min, r.Max)
}

// requantized spells the result for a sum of 32 bits. It takes a layers.Requant with one multiplier, or a pointer to
// one, which is nil where the sum is the result.
func requantized(requant any, sum string) string {
	value := reflect.Indirect(reflect.ValueOf(requant))
	if !value.IsValid() {
		return sum
	}
	r := value.Interface().(layers.Requant)
	return Rounded(r.Rounding, fmt.Sprintf("(int64_t)%s * %d", sum, r.Multipliers[0]))
}

// narrowed rounds or wraps a value, which is in the arithmetic type of t, to t.
func narrowed(t tensor.Type, value any) string {
	if t == t.Arithmetic() {
		return fmt.Sprint(value)
	}
	return fmt.Sprintf("smelt_round_%v(%v)", t, value)
}

// mathSuffix ends the name of the function of math.h that suits a type, as in expf.
func mathSuffix(t tensor.Type) string {
	if t.Bits() == 64 {
		return ""
	}
	return "f"
}

var operators = map[layers.ScalarOp]string{
	"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^", "eq": "==", "lt": "<", "le": "<=",
}

// infix is C's operator for a layers.ScalarOp, or empty.
func infix(op any) string { return operators[layers.ScalarOp(fmt.Sprint(op))] }

// Operation is what the template "step" sees: Op on the variables A and B of type From, giving type To.
type Operation struct {
	Op       string
	From, To tensor.Type
	A, B     string
}

// operation combines two variables of one type.
func operation(op any, t tensor.Type, a, b string) Operation {
	return Operation{fmt.Sprint(op), t, t, a, b}
}

// stepOf is a step of a program that has one or two operands, which are named t0, t1...
func stepOf(p layers.Program, s layers.Step) Operation {
	a, b := s.Args[0], s.Args[len(s.Args)-1]
	return Operation{string(s.Op), p[a].Type, s.Type, fmt.Sprint("t", a), fmt.Sprint("t", b)}
}

// Application is what the template "program" sees: Program on the expressions Args.
type Application struct {
	Program layers.Program
	Args    []string
}

func applied(p layers.Program, args ...any) Application { return Application{p, Texts(args...)} }
