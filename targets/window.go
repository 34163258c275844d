package targets

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/templates"
)

// Slide is what the templates "window bounds" and "transposed bounds" see: the window over X of the element of Y at
// Index.
type Slide struct {
	Window layers.Window
	X, Y   Operand
	Index  []string
}

// Slide places a window over the first input, for one element of the first output.
func (c *Call) Slide(w layers.Window, index []string) Slide { return Slide{w, c.X(), c.Y(), index} }

// Positions names the variables in which the template "taps open" has a tap's position on each spatial axis.
func (s Slide) Positions() []string { return s.variables("p") }

// Counters names those in which it has the tap's position in the kernel.
func (s Slide) Counters() []string { return s.variables("k") }

func (s Slide) variables(prefix string) (names []string) {
	for i := range s.Window.Kernel {
		names = append(names, fmt.Sprint(prefix, i+2))
	}
	return names
}

// Span is where a window meets one spatial Axis of an input's box. Start spells the position of its first tap.
type Span struct {
	Axis, Taps, Stride, Dilation int
	Start                        string
	// Extent is the box's. The window may overhang its start, or its end.
	Extent                       symbolic.Int
	OverhangsStart, OverhangsEnd bool
}

// Spans places a window over the operand, for the element of y at an index.
func (o Operand) Spans(w layers.Window, y Operand, index []string) []Span {
	spans := make([]Span, len(w.Kernel))
	for i, taps := range w.Kernel {
		axis := i + 2
		before, reach := o.Before[axis], (y.Shape[axis].High()-1)*w.Strides[i]+w.Span(i)
		spans[i] = Span{
			Axis: axis, Taps: taps, Stride: w.Strides[i], Dilation: w.Dilations[i], Extent: o.Shape[axis],
			Start:          templates.Plus(templates.Scaled(index[axis], w.Strides[i]), before.Times(-1)),
			OverhangsStart: !before.Is(0),
			OverhangsEnd:   w.IsPadded(i) && reach-before.Low() > o.Shape[axis].Low(),
		}
	}
	return spans
}

// TransposedSpans is Spans for a window that slides over y. Start then counts from the first tap of the operand's
// first element.
func (o Operand) TransposedSpans(w layers.Window, y Operand, index []string) []Span {
	spans := o.Spans(w, y, index)
	for i, s := range spans {
		shift := y.Origin[s.Axis].Plus(w.Before[i]).Sub(o.Origin[s.Axis].Times(s.Stride))
		spans[i].Start = templates.Plus(index[s.Axis], shift)
	}
	return spans
}

// LastStart is where the window of the box's last element starts, if it is transposed.
func (s Span) LastStart() symbolic.Int { return s.Extent.Plus(-1).Times(s.Stride) }
