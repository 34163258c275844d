// Package symbolic has integers that are either known at compile time or are C expressions.
//
// The extents, origins and paddings of a tile are such integers. Arithmetic on them folds whatever it can, using the
// range of each variable, so that a kernel sees a constant wherever the value cannot vary.
package symbolic

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Int is a constant plus a sum of scaled terms. The zero value is 0.
type Int struct {
	terms    []term // sorted by text
	constant int
}

type term struct {
	text      string // a C expression that binds as tightly as a name
	factor    int
	low, high int // the inclusive range of text's value
}

// Const returns a known integer.
func Const(value int) Int { return Int{constant: value} }

// Consts returns known integers.
func Consts(values []int) []Int {
	ints := make([]Int, len(values))
	for i, value := range values {
		ints[i] = Const(value)
	}
	return ints
}

// Var returns a C variable whose value lies between low and high, inclusive.
func Var(name string, low, high int) Int {
	if low == high {
		return Const(low)
	}
	return Int{terms: []term{{name, 1, low, high}}}
}

// IsConst reports whether the value is known.
func (a Int) IsConst() bool { return len(a.terms) == 0 }

// Is reports whether the value is known to be the given one.
func (a Int) Is(value int) bool { return a.IsConst() && a.constant == value }

// Low is the least that the value can be. For a constant it is the value.
func (a Int) Low() int { return -a.Times(-1).High() }

// High is the most that the value can be. For a constant it is the value.
func (a Int) High() int {
	high := a.constant
	for _, t := range a.terms {
		high += max(t.factor*t.low, t.factor*t.high)
	}
	return high
}

// Plus returns a + n.
func (a Int) Plus(n int) Int { return Int{a.terms, a.constant + n} }

// Times returns a * n.
func (a Int) Times(n int) Int {
	if n == 0 {
		return Int{}
	}
	product := Int{slices.Clone(a.terms), a.constant * n}
	for i := range product.terms {
		product.terms[i].factor *= n
	}
	return product
}

// Add returns a + b.
func (a Int) Add(b Int) Int {
	terms := slices.Clone(a.terms)
	for _, t := range b.terms {
		i, found := slices.BinarySearchFunc(terms, t, func(x, y term) int { return strings.Compare(x.text, y.text) })
		if !found {
			terms = slices.Insert(terms, i, t)
		} else if terms[i].factor += t.factor; terms[i].factor == 0 {
			terms = slices.Delete(terms, i, i+1)
		}
	}
	return Int{terms, a.constant + b.constant}
}

// Sub returns a - b.
func (a Int) Sub(b Int) Int { return a.Add(b.Times(-1)) }

// Div returns a / n rounded down, for a positive n.
func (a Int) Div(n int) Int {
	if !slices.ContainsFunc(a.terms, func(t term) bool { return t.factor%n != 0 }) {
		quotient := Int{slices.Clone(a.terms), FloorDiv(a.constant, n)}
		for i := range quotient.terms {
			quotient.terms[i].factor /= n
		}
		return quotient
	}
	if low := FloorDiv(a.Low(), n); low == FloorDiv(a.High(), n) {
		return Const(low)
	}
	// C rounds towards zero, so divide a value that is never negative.
	shift := min(0, FloorDiv(a.Low(), n))
	a = a.Plus(-shift * n)
	return Var(fmt.Sprintf("(%s / %d)", a.Factor(), n), a.Low()/n, a.High()/n).Plus(shift)
}

// Mod returns what Div leaves: a value from 0 to n-1.
func (a Int) Mod(n int) Int {
	a = Int{slices.DeleteFunc(slices.Clone(a.terms), func(t term) bool { return t.factor%n == 0 }), a.constant}
	if a = a.Plus(-FloorDiv(a.Low(), n) * n); a.High() < n {
		return a
	}
	return Var(fmt.Sprintf("(%s %% %d)", a.Factor(), n), 0, n-1)
}

// Min returns the lesser of a and b.
func Min(a, b Int) Int {
	switch difference := a.Sub(b); {
	case difference.High() <= 0:
		return a
	case difference.Low() >= 0:
		return b
	}
	return Var(fmt.Sprintf("smelt_min(%s, %s)", a, b), min(a.Low(), b.Low()), min(a.High(), b.High()))
}

// Max returns the greater of a and b.
func Max(a, b Int) Int {
	switch difference := a.Sub(b); {
	case difference.Low() >= 0:
		return a
	case difference.High() <= 0:
		return b
	}
	return Var(fmt.Sprintf("smelt_max(%s, %s)", a, b), max(a.Low(), b.Low()), max(a.High(), b.High()))
}

// Within returns a with its range narrowed to one that the caller knows to hold.
func (a Int) Within(low, high int) Int {
	if a.IsConst() || a.Low() >= low && a.High() <= high {
		return a
	}
	return Var(a.Factor(), max(low, a.Low()), min(high, a.High()))
}

// String returns the value as a C expression.
func (a Int) String() string {
	var text strings.Builder
	write := func(factor int, name string) {
		switch {
		case text.Len() > 0 && factor < 0:
			text.WriteString(" - ")
		case text.Len() > 0:
			text.WriteString(" + ")
		case factor < 0:
			text.WriteString("-")
		}
		switch size := strconv.Itoa(max(factor, -factor)); {
		case name == "":
			text.WriteString(size)
		case size == "1":
			text.WriteString(name)
		default:
			text.WriteString(name + " * " + size)
		}
	}
	for _, t := range a.terms {
		write(t.factor, t.text)
	}
	if a.constant != 0 || a.IsConst() {
		write(a.constant, "")
	}
	return text.String()
}

// NotNegative returns the C condition a >= 0, with the constant on the right.
func (a Int) NotNegative() string {
	varying := Int{terms: a.terms}
	if len(a.terms) > 0 && a.terms[0].factor < 0 {
		return fmt.Sprintf("%v <= %d", varying.Times(-1), a.constant)
	}
	return fmt.Sprintf("%v >= %d", varying, -a.constant)
}

// Factor is String in parentheses, unless the expression can do without them as an operand.
func (a Int) Factor() string {
	if a.IsConst() && a.constant >= 0 || len(a.terms) == 1 && a.terms[0].factor == 1 && a.constant == 0 {
		return a.String()
	}
	return "(" + a.String() + ")"
}
