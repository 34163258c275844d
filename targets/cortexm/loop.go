package cortexm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/smelt/smelt/symbolic"
)

// loop is a counted loop of C. It prints as its counter, unless it has one round: it is then left out, and prints as
// its only value.
type loop struct {
	counter     string
	first, step int
	end         symbolic.Int
	// pragma stands before the loop.
	pragma string
	// scoped keeps the braces of a loop that is left out.
	scoped bool
}

func loopOver(counter string, end symbolic.Int) loop {
	return loop{counter: counter, step: 1, end: end}
}

func loopTo(counter string, end int) loop { return loopOver(counter, symbolic.Const(end)) }

// columnLoops take columns by a width, and then the rest at once. They may declare the same names.
func columnLoops(columns, width int) []loop {
	whole := columns / width * width
	loops := []loop{
		{counter: "n", step: width, end: symbolic.Const(whole), scoped: true},
		{counter: "n", first: whole, step: columns - whole, end: symbolic.Const(columns), scoped: true},
	}
	return slices.DeleteFunc(loops, func(l loop) bool { return l.end.Is(l.first) })
}

func (l loop) unrolled() loop {
	l.pragma = "SMELT_UNROLL "
	return l
}

// value is the counter of a loop that counts from 0 in ones.
func (l loop) value() symbolic.Int { return symbolic.Var(l.counter, 0, l.end.High()-1) }

// Once says that the loop is left out.
func (l loop) Once() bool {
	return l.end.IsConst() && l.first < l.end.High() && l.end.High() <= l.first+l.step
}

func (l loop) String() string {
	if l.Once() {
		return strconv.Itoa(l.first)
	}
	return l.counter
}

func (l loop) Open() string {
	switch {
	case l.Once() && l.scoped:
		return "{"
	case l.Once():
		return ""
	}
	next := l.counter + "++"
	if l.step > 1 {
		next = fmt.Sprintf("%s += %d", l.counter, l.step)
	}
	return fmt.Sprintf("%sfor (int %s = %d; %[2]s < %[4]v; %s) {", l.pragma, l.counter, l.first, l.end, next)
}

func (l loop) Close() string {
	if l.Open() == "" {
		return ""
	}
	return "}"
}

// tileLoop takes a length in tiles, of which the last may be shorter.
type tileLoop struct {
	loop
	// Count is the length of the tile. Unless it is a constant, Open declares it.
	Count symbolic.Int
}

func inTiles(counter string, length symbolic.Int, size int) tileLoop {
	l := tileLoop{loop{counter: counter, step: size, end: length}, symbolic.Var("count", 1, size)}
	if l.Once() {
		l.Count = length
	} else if length.IsConst() && length.High()%size == 0 {
		l.Count = symbolic.Const(size)
	}
	return l
}

// countedBy names the variable that has the length of a tile.
func (l tileLoop) countedBy(name string) tileLoop {
	if !l.Count.IsConst() {
		l.Count = symbolic.Var(name, 1, l.step)
	}
	return l
}

func (l tileLoop) Open() string {
	if l.Count.IsConst() {
		return l.loop.Open()
	}
	return fmt.Sprintf("%s\nconst int %v = smelt_min(%v - %s, %d);", l.loop.Open(), l.Count, l.end, l.counter, l.step)
}
