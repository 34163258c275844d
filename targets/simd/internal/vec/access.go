package vec

import (
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Index is a position in a box. It aligns with the last axes, so that of an output serves an input that broadcasts.
type Index []symbolic.Int

// With returns the index with another position on one axis. A negative axis counts from the end.
func (i Index) With(axis int, at symbolic.Int) Index {
	i = slices.Clone(i)
	i[(axis+len(i))%len(i)] = at
	return i
}

// Texts is the index as the generic templates take it.
func (i Index) Texts() []string {
	texts := make([]string, len(i))
	for axis, at := range i {
		texts[axis] = at.String()
	}
	return texts
}

// Strides returns an operand's strides on the axes of an output of some rank, to which it broadcasts.
func Strides(o targets.Operand, rank int) []int {
	strides := make([]int, rank)
	for axis, stride := range o.Strides {
		if o.Full[axis] != 1 {
			strides[axis+rank-o.Rank()] = stride
		}
	}
	return strides
}

// Pointer is an address, in elements from a variable. It prints as an expression, as its Offset does.
type Pointer struct {
	Name   string
	Offset symbolic.Int
}

// At is the address of an element of a box.
func At(o targets.Operand, index Index) Pointer {
	p := Pointer{Name: o.Name}
	for axis, stride := range Strides(o, len(index)) {
		p.Offset = p.Offset.Add(index[axis].Times(stride))
	}
	return p
}

// Fixed is an address at a constant offset.
func Fixed(name string, offset int) Pointer { return Pointer{name, symbolic.Const(offset)} }

// Add moves a pointer on.
func (p Pointer) Add(elements symbolic.Int) Pointer { return Pointer{p.Name, p.Offset.Add(elements)} }

func (p Pointer) String() string {
	if p.Offset.Is(0) {
		return p.Name
	}
	return p.Name + " + " + p.Offset.Factor()
}

// Access is a vector in memory.
type Access struct {
	At   Pointer
	Type tensor.Type
	// Stride is the elements from one lane to the next.
	Stride int
	// Count is how many lanes there are, or nil for all.
	Count *symbolic.Int
}

// Along is the vector that runs along an axis of the index, from its element on. A negative axis counts from the end.
func Along(o targets.Operand, index Index, axis int, count *symbolic.Int) Access {
	return Access{At(o, index), o.Type, Strides(o, len(index))[(axis+len(index))%len(index)], count}
}

// Floats is a whole vector of adjacent float32.
func Floats(at Pointer) Access { return Access{At: at, Type: tensor.Float32, Stride: 1} }

// Partial is an Access's Count for so many elements in so many lanes.
func Partial(count symbolic.Int, lanes int) *symbolic.Int {
	if count.Is(lanes) {
		return nil
	}
	return &count
}

// Left is the Count of the vector at a multiple of the lanes, in a row of some length.
func Left(at, length symbolic.Int, lanes int) *symbolic.Int {
	if length.Mod(lanes).Is(0) {
		return nil
	}
	return Partial(symbolic.Min(symbolic.Const(lanes), length.Sub(at)), lanes)
}

// Store puts the variable Value in memory.
type Store struct {
	Access
	Value string
}

// Gets returns the store of a variable.
func (a Access) Gets(variable string) Store { return Store{a, variable} }

// Copy widens a run of floats of any type to float32; see the template "vector copy".
type Copy struct {
	Loops Nest
	// Whole is for the rounds that have at least a vector Left, and Part for the last. Either may be nil.
	Left        symbolic.Int
	Whole, Part *Access
	To          Pointer
}

// NewCopy copies so many elements.
func NewCopy(to, from Pointer, t tensor.Type, count symbolic.Int, lanes int) *Copy {
	c := &Copy{}
	i := c.Loops.Span("i", Zero, count, lanes)
	c.Left, c.To = count.Sub(i), to.Add(i)
	if count.High() >= lanes {
		c.Whole = &Access{from.Add(i), t, 1, nil}
	}
	if c.Whole == nil || !count.Mod(lanes).Is(0) {
		c.Part = &Access{from.Add(i), t, 1, &c.Left}
	}
	return c
}

// Position is a place on an axis of some Size.
type Position struct{ At, Size symbolic.Int }

// Inside is positions that must all lie on their axes; see the template "inside".
type Inside []Position

// Require adds a position, unless it is sure to lie on its axis.
func (in *Inside) Require(at, size symbolic.Int) {
	if at.Low() < 0 || size.Sub(at).Low() <= 0 {
		*in = append(*in, Position{at, size})
	}
}

// Run is so many elements from an address on.
type Run struct {
	At    Pointer
	Count symbolic.Int
}

// IsEmpty reports whether there are sure to be none.
func (r Run) IsEmpty() bool { return r.Count.Is(0) }

// Margins cuts a line of some length at two positions, each of which has so many elements and takes a pitch. It
// returns what lies before the first, the address of that, and what lies from the end on.
func Margins(line Pointer, first, end, length symbolic.Int, elements, pitch int) (Run, Pointer, Run) {
	return Run{line, first.Times(elements)}, line.Add(first.Times(pitch)),
		Run{line.Add(end.Times(pitch)), length.Sub(end).Times(elements)}
}

// Unpadded names the range of a line's positions that lie on an axis of some size, if the line starts at start on it.
func (n *Nest) Unpadded(start, length, size symbolic.Int) (first, end symbolic.Int) {
	within := func(at symbolic.Int) symbolic.Int { return symbolic.Min(symbolic.Max(at.Sub(start), Zero), length) }
	return n.Let("first", within(Zero)), n.Let("end", within(size))
}
