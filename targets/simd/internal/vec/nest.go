// Package vec has the typed parts from which the vector layer's parsers build plans: loop nests, accesses to memory and
// element-wise steps. The templates in kernels/vector/parts.tmpl print them.
package vec

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// Zero is where most loops start.
var Zero symbolic.Int

// Level is one level of a Nest: a loop, a guard or a named value.
type Level struct {
	// Counter, if set, goes From one position To another.
	Counter  string
	From, To symbolic.Int
	Step     int
	// Unroll is the most rounds that the compiler is asked to spell out: 0, Short or Tile.
	Unroll int
	// Name, if set, stands for the Value. With neither a Counter nor a Name, what follows runs if the Value is positive.
	Name  string
	Value symbolic.Int
}

// The degrees of unrolling.
const (
	Short = 16
	Tile  = 32
)

// Nest is levels, the outermost first. It has no loop of one round, and no name for a constant.
type Nest []Level

// HasScope reports whether all that the nest declares, and all that it encloses, lies in a block.
func (n Nest) HasScope() bool { return len(n) > 0 && n[0].Name == "" }

// Span adds a loop, unless it would run just once, and returns its counter.
func (n *Nest) Span(name string, from, to symbolic.Int, step int) symbolic.Int {
	if length := to.Sub(from); length.Low() > 0 && length.High() <= step {
		return from
	}
	*n = append(*n, Level{Counter: name, From: from, To: to, Step: step})
	return symbolic.Var(name, from.Low(), max(to.High()-1, from.Low()+1))
}

// Count adds a loop from 0 to rounds-1.
func (n *Nest) Count(name string, rounds int) symbolic.Int {
	return n.Span(name, Zero, symbolic.Const(rounds), 1)
}

// Clamped adds a loop whose counter is held down to a last position. A piece that would overhang an axis thus moves
// back and computes some results again, so that the remainder needs no code of its own.
func (n *Nest) Clamped(name string, from, to symbolic.Int, step int, last symbolic.Int) symbolic.Int {
	return n.Let(name, symbolic.Min(n.Span("next_"+name, from, to, step), last))
}

// Pieces adds a loop over pieces of one size on an axis of some extent, and returns where each starts.
func (n *Nest) Pieces(name string, from, to symbolic.Int, size, extent int) symbolic.Int {
	if extent%size == 0 {
		return n.Span(name, from, to, size)
	}
	return n.Clamped(name, from, to, size, symbolic.Const(extent-size))
}

// Let names a value that varies. The kernel must use the result.
func (n *Nest) Let(name string, value symbolic.Int) symbolic.Int {
	if value.Low() == value.High() {
		return symbolic.Const(value.Low())
	}
	*n = append(*n, Level{Name: name, Value: value})
	return symbolic.Var(name, value.Low(), value.High())
}

// Guard skips what follows unless a count is positive.
func (n *Nest) Guard(count symbolic.Int) {
	if count.Low() <= 0 {
		*n = append(*n, Level{Value: count})
	}
}

// Unroll asks for all loops so far to be unrolled.
func (n Nest) Unroll(rounds int) {
	for i := range n {
		n[i].Unroll = rounds
	}
}

// Over adds loops over a box in the order of memory, but for some axes. A negative axis counts from the end.
func (n *Nest) Over(o targets.Operand, prefix string, except ...int) Index {
	index := make(Index, o.Rank())
	for _, axis := range o.Order() {
		if !slices.Contains(except, axis) && !slices.Contains(except, axis-o.Rank()) {
			index[axis] = n.Span(fmt.Sprint(prefix, axis), Zero, o.Shape[axis], 1)
		}
	}
	return index
}

// Variable is a position that a template declares itself.
func Variable(name string) symbolic.Int { return symbolic.Var(name, 0, math.MaxInt32) }

// Piece is a stretch of an axis: on each round of its Loops, Count positions from Start on.
type Piece struct {
	Loops        Nest
	Start, Count symbolic.Int
}

// Cover cuts an axis into whole pieces of a size and the rest. If that is not constant, it goes restSize at a time.
func Cover(name string, extent symbolic.Int, size, restSize int) []Piece {
	var pieces []Piece
	rest := extent.Mod(size)
	if extent.High() >= size {
		whole, end := Piece{Count: symbolic.Const(size)}, extent.Plus(1-size)
		if rest.IsConst() {
			end = extent.Sub(rest)
		}
		whole.Start = whole.Loops.Span(name, Zero, end, size)
		pieces = append(pieces, whole)
	}
	last := Piece{Start: extent.Sub(rest), Count: rest}
	switch {
	case rest.Is(0) && len(pieces) > 0:
		return pieces
	case rest.IsConst() || restSize == size:
		last.Loops.Guard(rest)
	default:
		last.Start = last.Loops.Span(name, last.Start, extent, restSize)
		last.Count = symbolic.Min(symbolic.Const(restSize), extent.Sub(last.Start))
	}
	return append(pieces, last)
}

// EvenPart is the least size that cuts a positive extent into as few parts as a given size does.
func EvenPart(extent, most int) int { return symbolic.CeilDiv(extent, symbolic.CeilDiv(extent, most)) }

// Product multiplies two extents.
func Product(a, b symbolic.Int) symbolic.Int {
	switch {
	case a.IsConst():
		return b.Times(a.High())
	case b.IsConst():
		return a.Times(b.High())
	}
	low := max(a.Low(), 0) * max(b.Low(), 0)
	return symbolic.Var(fmt.Sprintf("(%s * %s)", a.Factor(), b.Factor()), low, a.High()*b.High())
}
