package cuda

import (
	"fmt"

	"github.com/smelt/smelt/symbolic"
)

// below is a C variable from 0 to count-1. If count is 1 it is the constant 0, and drops out of sums.
func below(name string, count int) symbolic.Int { return symbolic.Var(name, 0, max(count-1, 0)) }

// loop is a C loop from 0. One of a single round has no head, and its index is 0.
type loop struct {
	name, pragma string
	End          symbolic.Int
	step         int
}

func rolled(name string, end symbolic.Int) loop { return loop{name: name, End: end, step: 1} }

func unrolled(name string, end int) loop { return loop{name, "SMELT_UNROLL ", symbolic.Const(end), 1} }

// by is the loop in longer steps.
func (l loop) by(step int) loop {
	l.step = step
	return l
}

// unrolledBy has the compiler unroll only so many rounds at a time.
func (l loop) unrolledBy(rounds int) loop {
	l.pragma = fmt.Sprintf("SMELT_UNROLL_BY(%d) ", rounds)
	return l
}

func (l loop) isSingle() bool { return l.End.Low() > 0 && l.End.High() <= l.step }

// Head spells what precedes the loop's body.
func (l loop) Head() string {
	if l.isSingle() {
		return ""
	}
	advance := l.name + "++"
	if l.step > 1 {
		advance = fmt.Sprint(l.name, " += ", l.step)
	}
	return fmt.Sprintf("%sfor (int %s = 0; %s < %v; %s) ", l.pragma, l.name, l.name, l.End, advance)
}

// Index is the loop's counter.
func (l loop) Index() symbolic.Int {
	if l.isSingle() {
		return symbolic.Const(0)
	}
	return below(l.name, max(l.End.High(), 2))
}

// Term spells the addition of the counter times a factor, if that can be other than 0.
func (l loop) Term(factor int) string {
	if l.isSingle() {
		return ""
	}
	return " + " + l.Index().Times(factor).String()
}

// share is the runs of a row that one member of a team takes. In each step, Counter is where a run begins.
type share struct {
	Steps   loop
	Counter string
	First   symbolic.Int
	// End spells the length of the row.
	End any
}

// newShare deals the runs of a row out to the members in turn.
func newShare(counter string, length, members, width int) share {
	steps := unrolled("step", symbolic.CeilDiv(length, members*width))
	return share{steps, counter, steps.Index().Times(members).Add(below("member", members)).Times(width), length}
}
