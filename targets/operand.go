package targets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// Operand is the box of a tensor that a kernel reads or writes.
//
// Its methods take indices as C expressions, singly or in lists, counted from the box's origin. Indices align with
// the last axes, and axes of one element ignore theirs, so the indices of an output also serve an input that
// broadcasts to it.
type Operand struct {
	// Name is a C pointer to the first element of the box.
	Name string
	Type tensor.Type
	// Shape is the extent of the box, and Strides are in elements.
	Shape   []symbolic.Int
	Strides []int
	// Origin is where the box lies in the tensor, whose static shape is Full.
	Origin []symbolic.Int
	Full   tensor.Shape
	// Before counts the positions of the footprint that lie before the tensor's start: the padding on that side.
	Before []symbolic.Int
	// Offset is added to every index. It is 0 unless elements are narrower than a byte, where no pointer can reach them.
	Offset symbolic.Int
	// Align is a power of two that divides the address in Name for sure.
	Align int
	// Format is that of a Packed constant.
	Format any
}

// WithUnitAxes appends axes of one position.
func (o Operand) WithUnitAxes(count int) Operand {
	ones, zeros := slices.Repeat([]int{1}, count), make([]int, count)
	o.Full, o.Strides = slices.Concat(o.Full, ones), slices.Concat(o.Strides, zeros)
	o.Shape = slices.Concat(o.Shape, symbolic.Consts(ones))
	o.Origin, o.Before = slices.Concat(o.Origin, symbolic.Consts(zeros)), slices.Concat(o.Before, symbolic.Consts(zeros))
	return o
}

// Rank is the number of axes.
func (o Operand) Rank() int { return len(o.Shape) }

// Extent is the extent of the box on an axis. A negative axis counts from the end.
func (o Operand) Extent(axis int) symbolic.Int { return o.Shape[(axis+o.Rank())%o.Rank()] }

// Stride is the stride of an axis. A negative axis counts from the end.
func (o Operand) Stride(axis int) int { return o.Strides[(axis+o.Rank())%o.Rank()] }

// At spells the offset of an element from Name.
func (o Operand) At(indices ...any) (string, error) {
	list := templates.Texts(indices...)
	if len(list) < o.Rank() {
		return "", fmt.Errorf("%s has %d axes, but got %d indices", o.Name, o.Rank(), len(list))
	}
	list = list[len(list)-o.Rank():]
	var terms []string
	for _, axis := range o.Order() {
		if term := templates.Scaled(list[axis], o.Strides[axis]); term != "0" && o.Full[axis] != 1 {
			terms = append(terms, term)
		}
	}
	if !o.Offset.Is(0) || len(terms) == 0 {
		terms = append(terms, o.Offset.String())
	}
	return strings.Join(terms, " + "), nil
}

// Load spells the value of an element, in its arithmetic type.
func (o Operand) Load(indices ...any) (string, error) {
	at, err := o.At(indices...)
	if o.Type != o.Type.Arithmetic() {
		return fmt.Sprintf("smelt_load_%v(%s, %s)", o.Type, o.Name, at), err
	}
	return fmt.Sprintf("%s[%s]", o.Name, at), err
}

// Store spells the statement that sets an element to a value of its arithmetic type.
func (o Operand) Store(value any, indices ...any) (string, error) {
	at, err := o.At(indices...)
	if o.Type != o.Type.Arithmetic() {
		return fmt.Sprintf("smelt_store_%v(%s, %s, %v);", o.Type, o.Name, at, value), err
	}
	return fmt.Sprintf("%s[%s] = %v;", o.Name, at, value), err
}

// Absolute spells an index on one axis of the box as an index in the whole tensor. A negative axis counts from the end.
func (o Operand) Absolute(axis int, index any) string {
	return templates.Plus(index, o.Origin[(axis+o.Rank())%o.Rank()])
}

// Last is the index of the box's last element.
func (o Operand) Last() (index []symbolic.Int) {
	for _, extent := range o.Shape {
		index = append(index, extent.Plus(-1))
	}
	return index
}

// HasEnd spells the test that the box has the tensor's last element. It is 0 or 1 where that is known.
func (o Operand) HasEnd() string {
	var tests []string
	for axis, extent := range o.Shape {
		if end := extent.Add(o.Origin[axis]); !end.IsConst() {
			tests = append(tests, fmt.Sprint(end, " == ", o.Full[axis]))
		} else if !end.Is(o.Full[axis]) {
			return "0"
		}
	}
	return cmp.Or(strings.Join(tests, " && "), "1")
}

// Bits is the operand as unsigned integers of the same width, for kernels that only move elements.
func (o Operand) Bits() Operand {
	if o.Type != o.Type.Arithmetic() {
		o.Type = map[int]tensor.Type{2: tensor.Uint2, 4: tensor.Uint4, 8: tensor.Uint8, 16: tensor.Uint16}[o.Type.Bits()]
	}
	return o
}

// Bounds is the greatest shape that the box can have.
func (o Operand) Bounds() tensor.Shape {
	shape := make(tensor.Shape, o.Rank())
	for axis, extent := range o.Shape {
		shape[axis] = extent.High()
	}
	return shape
}

// Order lists the axes from the greatest stride to the least.
func (o Operand) Order() tensor.Order { return tensor.View{Shape: o.Full, Strides: o.Strides}.Order() }

// Loops returns loops over the box, in the order of memory, with counters named prefix0, prefix1...
func (o Operand) Loops(prefix string) Loops {
	return Loops{order: o.Order(), extents: o.Shape}.named(prefix)
}

// RowMajorLoops is Loops in the order of the axes, for a kernel to which the order of the elements matters.
func (o Operand) RowMajorLoops(prefix string) Loops {
	return Loops{order: tensor.RowMajor(o.Rank()), extents: o.Shape}.named(prefix)
}

// Loops is a nest of C loops, one for each axis that has more than one position.
type Loops struct {
	// Index has a C expression for each axis: its counter, or 0.
	Index []string

	order   []int
	extents []symbolic.Int
}

func (l Loops) named(prefix string) Loops {
	l.Index = make([]string, len(l.extents))
	for axis, extent := range l.extents {
		if l.Index[axis] = fmt.Sprint(prefix, axis); extent.Is(1) {
			l.Index[axis] = "0"
		}
	}
	return l
}

// Except leaves out the loops of some axes, given singly or in lists. Their index is 0.
func (l Loops) Except(axes ...any) Loops { return l.keep(axes, false) }

// Only leaves out the loops of all other axes. Their index is 0.
func (l Loops) Only(axes ...any) Loops { return l.keep(axes, true) }

func (l Loops) keep(axes []any, listed bool) Loops {
	list := templates.Texts(axes...)
	l.Index = slices.Clone(l.Index)
	for axis := range l.Index {
		fromEnd := axis - len(l.Index)
		if (slices.Contains(list, fmt.Sprint(axis)) || slices.Contains(list, fmt.Sprint(fromEnd))) != listed {
			l.Index[axis] = "0"
		}
	}
	return l
}

// With returns Index with another expression on one axis. A negative axis counts from the end.
func (l Loops) With(axis int, index any) []string {
	changed := slices.Clone(l.Index)
	changed[(axis+len(changed))%len(changed)] = fmt.Sprint(index)
	return changed
}

// Join returns Index with the counters of another nest, which runs inside this one, on the axes that it loops over.
func (l Loops) Join(inner Loops) []string {
	joined := slices.Clone(l.Index)
	for axis, index := range inner.Index {
		if index != "0" {
			joined[axis] = index
		}
	}
	return joined
}

// Nest is Join for further use: the result has the joined Index, but is not to be opened.
func (l Loops) Nest(inner Loops) Loops { return Loops{Index: l.Join(inner)} }

// Set is With for further use: the result has the changed Index, but is not to be opened.
func (l Loops) Set(axis int, index any) Loops { return Loops{Index: l.With(axis, index)} }

// Open spells the heads of the loops.
func (l Loops) Open() string {
	var text strings.Builder
	for _, axis := range l.order {
		if i := l.Index[axis]; i != "0" {
			fmt.Fprintf(&text, "for (int %s = 0; %s < %v; %s++) {\n", i, i, l.extents[axis], i)
		}
	}
	return text.String()
}

// Close spells the ends of the loops.
func (l Loops) Close() string { return strings.Repeat("}\n", strings.Count(l.Open(), "\n")) }

// OperandName is a kernel's name for the input or the output of a number: x, x1, x2...
func OperandName(prefix string, i int) string {
	if i == 0 {
		return prefix
	}
	return fmt.Sprint(prefix, i)
}
