package cuda

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// widestLoad is the most bytes that a thread moves with one instruction.
const widestLoad = 16

// axis is an axis of a tensor, or several that continue one another in memory.
type axis struct{ extent, stride int }

// counter is a C variable that counts through some axes, of which the last changes fastest.
type counter struct {
	name string
	axes []axis
}

func count(name string, axes ...axis) counter {
	c := counter{name: name}
	for _, a := range axes {
		switch last := len(c.axes) - 1; {
		case a.extent == 1:
		case last >= 0 && c.axes[last].stride == a.extent*a.stride:
			c.axes[last] = axis{c.axes[last].extent * a.extent, a.stride}
		default:
			c.axes = append(c.axes, a)
		}
	}
	return c
}

// countOnly gives the position on one axis of a shape, times a factor.
func countOnly(name string, shape []int, only, factor int) counter {
	axes := still(shape...)
	axes[only].stride = factor
	return count(name, axes...)
}

// still returns axes along which an operand stays where it is.
func still(extents ...int) []axis {
	axes := make([]axis, len(extents))
	for i, extent := range extents {
		axes[i].extent = extent
	}
	return axes
}

// axesOf returns the axes of an operand, stretched to a shape.
func axesOf(o targets.Operand, shape tensor.Shape) []axis {
	axes := still(shape...)
	for own, extent := range o.Full {
		if extent != 1 {
			axes[own+len(shape)-o.Rank()].stride = o.Strides[own]
		}
	}
	return axes
}

func (c counter) innermost() axis {
	if len(c.axes) == 0 {
		return axis{extent: 1}
	}
	return c.axes[len(c.axes)-1]
}

// sum spells the offset that counters and a constant make.
func sum(constant int, counters ...counter) string {
	var terms []string
	for _, c := range counters {
		for i, a := range c.axes {
			term, inner := c.name, 1
			for _, faster := range c.axes[i+1:] {
				inner *= faster.extent
			}
			if inner > 1 {
				term += fmt.Sprint(" / ", inner)
			}
			if i > 0 {
				term += fmt.Sprint(" % ", a.extent)
			}
			if a.stride != 1 {
				term += fmt.Sprint(" * ", a.stride)
			}
			if a.stride != 0 {
				terms = append(terms, term)
			}
		}
	}
	if constant != 0 || len(terms) == 0 {
		terms = append(terms, fmt.Sprint(constant))
	}
	return strings.ReplaceAll(strings.Join(terms, " + "), "+ -", "- ")
}

// access is how a kernel's counters find an element of an operand. The template "get run" reads Width elements
// along the last counter, and "put run" writes them.
type access struct {
	Operand  targets.Operand
	Width    int
	counters []counter
}

func reach(o targets.Operand, counters ...counter) *access { return &access{o, 1, counters} }

// Offset spells the element's distance from the operand's first.
func (a *access) Offset() string { return sum(0, a.counters...) }

// flat is the operand with one axis, which Offset indexes.
func (a *access) flat() targets.Operand { return array(a.Operand.Name, a.Operand.Type, 2) }

// Load spells the value of the element.
func (a *access) Load() (string, error) { return a.flat().Load(a.Offset()) }

// Store spells the statement that sets the element.
func (a *access) Store(value string) (string, error) { return a.flat().Store(value, a.Offset()) }

// Lanes is the loop over the elements of a run.
func (a *access) Lanes() loop { return unrolled("j", a.Width) }

// lane is the element that Lanes has reached, once the run is in the smelt_pack of that name.
func (a *access) lane(pack string) *access {
	return reach(array(pack+".at", a.Operand.Type, a.Width), count("j", axis{a.Width, 1}))
}

// Lane spells the value of that element.
func (a *access) Lane(pack string) (string, error) { return a.lane(pack).Load() }

// SetLane spells the statement that sets it.
func (a *access) SetLane(pack, value string) (string, error) { return a.lane(pack).Store(value) }

func array(name string, t tensor.Type, length int) targets.Operand {
	shape := tensor.Shape{length}
	return targets.Operand{Name: name, Type: t, Shape: symbolic.Consts(shape), Strides: []int{1}, Full: shape}
}

func (a *access) inner() axis { return a.counters[len(a.counters)-1].innermost() }

// Step is the distance between the elements of a run.
func (a *access) Step() int { return a.inner().stride }

// IsWide reports whether one instruction can move a run.
func (a *access) IsWide() bool { return a.Width <= a.widest(len(a.counters)-1) }

// widest is the longest run along a counter that is always aligned, and that one instruction can move.
func (a *access) widest(along int) int {
	inner, size := a.counters[along].innermost(), a.Operand.Type.Bytes(1)
	if inner.stride != 1 {
		return 1
	}
	all := inner.extent | max(min(widestLoad, a.Operand.Align)/size, 1)
	for i, c := range a.counters {
		for j, other := range c.axes {
			if i != along || j < len(c.axes)-1 {
				all |= other.stride
			}
		}
	}
	return lowestBit(all)
}

// inRuns gives accesses one width: at most the given one, and such that no run leaves an operand's innermost axis.
func inRuns(most int, accesses ...*access) int {
	for _, a := range accesses {
		most |= a.inner().extent | widestLoad/a.Operand.Type.Bytes(1)
	}
	for _, a := range accesses {
		a.Width = lowestBit(most)
	}
	return lowestBit(most)
}

func lowestBit(n int) int { return n & -n }

// powerOfTwo is the least one that is not below n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }
