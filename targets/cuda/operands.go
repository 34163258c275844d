package cuda

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// matrix is what the template makes a smelt_matrix of. Its expressions are of `batch`, `k` and the variable Line.
type matrix struct {
	targets.Operand
	Line, Offset string
	Width        int
	AlongDepth   bool
	// Positions declares what Offset and Inside use. Where Inside is not empty and is false, elements are Zero.
	Positions []string
	Inside    string
	Zero      int
}

// Element names the type of the elements in runtime/packs.h.
func (m matrix) Element() string {
	if m.Type == tensor.Int16 {
		return fmt.Sprintf("smelt_int16<%d>", m.Zero)
	}
	return fmt.Sprint("smelt_", m.Type)
}

// Parameters spells those of the function that finds an element.
func (m matrix) Parameters() string {
	return parameters(strings.Join(m.Positions, " ")+m.Offset, m.Line, "k")
}

// parameters declares some integers, and names only those that the code uses.
func parameters(code string, names ...string) string {
	used, declared := templates.Identifiers(code), slices.Repeat([]string{"int"}, len(names))
	for i, name := range names {
		if slices.Contains(used, name) {
			declared[i] += " " + name
		}
	}
	return strings.Join(declared, ", ")
}

// newMatrix reads an operand in the widest runs that it allows, and else in the direction of the lesser stride.
func newMatrix(o targets.Operand, batch, line, k counter) matrix {
	a := reach(o, batch, line, k)
	m := matrix{Operand: o, Line: line.name, Offset: a.Offset(), Width: a.widest(2), AlongDepth: true}
	across, along := line.innermost(), k.innermost()
	if across.extent > 1 && across.stride*across.stride < along.stride*along.stride {
		m.Width, m.AlongDepth = a.widest(1), false
	}
	return m
}

// limit shortens the runs that lie along the depth, and those across it.
func (m *matrix) limit(along, across int) {
	if !m.AlongDepth {
		along = across
	}
	m.Width = min(m.Width, along)
}

// matrixOf returns one operand of a matrix product, whose depth is one of its last two axes.
func (p *product) matrixOf(o targets.Operand, line string, parts []part, depthFromEnd int) matrix {
	y := p.Layer.Outputs[0].Shape
	axes := axesOf(o, y.With(len(y)-depthFromEnd, p.Depth()))
	return newMatrix(o, over("batch", p.batch, axes), over(line, parts, axes), count("k", axes[len(y)-depthFromEnd]))
}

func (p *product) right(w targets.Operand) matrix {
	if !p.IsConvolution() {
		return p.matrixOf(w, "column", p.column, 2)
	}
	axes := axesOf(w, w.Full)
	outputs := []axis{{}, axes[0]}
	return newMatrix(w, over("batch", p.batch, outputs), over("column", p.column, outputs),
		count("k", append(axes[2:], axes[1])...))
}

// left is, for a convolution, the matrix of its patches: tap by tap, and within a tap the group's channels.
func (p *product) left(x targets.Operand) matrix {
	if !p.IsConvolution() {
		return p.matrixOf(x, "row", p.row, 1)
	}
	f, y, axes := p.Filter, p.Layer.Outputs[0].Shape, axesOf(x, x.Full)
	channels := axis{p.Inputs, axes[1].stride}
	group := count("batch", axis{f.Groups, channels.extent * channels.stride})
	rows, taps := []axis{{y[0], axes[0].stride}}, []axis(nil)
	for i, extent := range y[2:] {
		a := gemm.Along(f.Window, i)
		a.InPitch = axes[i+2].stride
		rows, taps = append(rows, axis{extent, a.Step()}), append(taps, axis{a.Taps, a.TapPitch()})
	}
	m := newMatrix(x, group, count("row", rows...), count("k", append(taps, channels)...))
	m.Zero = p.InputZero
	p.pad(&m, group, channels)
	return m
}

// pad has a matrix of patches find each spatial position by itself, if a tap can miss the input.
func (p *product) pad(m *matrix, group counter, channels axis) {
	f, axes := p.Filter, axesOf(m.Operand, m.Full)
	rows, depths := p.Layer.Outputs[0].Shape.With(1, 1), append(slices.Clone(f.Kernel), channels.extent)
	var positions, tests, terms []string
	skipped := 0 // The operand of a transposed convolution begins after what the pads cut off.
	for i := range f.Kernel {
		s, stride := p.slide(i, countOnly("row", rows, i+2, 1), countOnly("k", depths, i, 1)), axes[i+2].stride
		if stride != 0 {
			terms, skipped = append(terms, templates.Scaled(s.Index, stride)), skipped+m.Origin[i+2].Low()*stride
		}
		if tests = append(tests, s.tests...); stride != 0 || len(s.tests) > 0 {
			positions = append(positions, s.Declaration)
		}
	}
	if len(tests) == 0 && !p.Transposed {
		return
	}
	first := sum(-skipped, group, countOnly("row", rows, 0, axes[0].stride),
		countOnly("k", depths, len(f.Kernel), channels.stride))
	m.Positions, m.Inside = positions, strings.Join(tests, " && ")
	m.Offset = templates.Plus(first, terms)
	// A run must be all padding or none, so it stays among the channels of one position.
	others := count("", slices.Concat(axes[:1], axes[2:], group.axes)...)
	m.Width = reach(m.Operand, others, count("", channels)).widest(1)
	m.AlongDepth = m.AlongDepth || m.Width > 1
}

// slide is where a tap meets the input on one spatial axis. It is inside if all tests hold.
type slide struct {
	Declaration, Index string
	tests              []string
}

func (p *product) slide(i int, position, tap counter) slide {
	f, in, out := p.Filter, p.Layer.Inputs[0].Shape[i+2], p.Layer.Outputs[0].Shape[i+2]
	name := fmt.Sprint("p", i+2)
	s := slide{Index: name}
	step, dilation, first, end := f.Strides[i], f.Dilations[i], -f.Before[i], in
	if p.Transposed {
		step, dilation, first, end = 1, -dilation, f.Before[i], (in-1)*step+1
	}
	s.Declaration = fmt.Sprintf("const int %s = %s;", name, sum(first, position.times(step), tap.times(dilation)))
	if span := (f.Kernel[i] - 1) * dilation; first+min(span, 0) < 0 || first+(out-1)*step+max(span, 0) >= end {
		s.tests = []string{fmt.Sprintf("(unsigned)%s < %du", name, end)}
	}
	if stride := f.Strides[i]; p.Transposed && stride > 1 {
		s.Index, s.tests = fmt.Sprint(name, " / ", stride), append(s.tests, fmt.Sprint(name, " % ", stride, " == 0"))
	}
	return s
}

func (c counter) times(factor int) counter {
	c.axes = slices.Clone(c.axes)
	for i := range c.axes {
		c.axes[i].stride *= factor
	}
	return c
}
