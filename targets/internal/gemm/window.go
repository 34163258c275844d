package gemm

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Axis is how a window slides along one spatial axis of a tile.
type Axis struct {
	Taps, Stride, Dilation int
	// Padded says that a tap may fall outside the input.
	Padded bool

	// The rest is set by Over. In and Out are the extents of the tiles, and Before is the padding before the input's.
	In, Out, Before symbolic.Int
	// InPitch and OutPitch are the elements from one position to the next.
	InPitch, OutPitch int
}

// UnitAxis stands for an axis that a layer lacks: it has one position and one tap.
func UnitAxis() Axis {
	return Axis{Taps: 1, Stride: 1, Dilation: 1, In: symbolic.Const(1), Out: symbolic.Const(1)}
}

// Along describes a window's spatial axis i, for any tile.
func Along(w layers.Window, i int) Axis {
	return Axis{Taps: w.Kernel[i], Stride: w.Strides[i], Dilation: w.Dilations[i], Padded: w.IsPadded(i)}
}

// Over places the window on one axis of a tile's operands. Spatial axis i is their axis i + 2.
func (a Axis) Over(x, y targets.Operand, axis int) Axis {
	a.In, a.Out, a.Before = x.Shape[axis], y.Shape[axis], x.Before[axis]
	a.InPitch, a.OutPitch = x.Strides[axis], y.Strides[axis]
	return a
}

// Tight clears Padded if every window of the tile is sure to lie inside the input.
func (a Axis) Tight() Axis {
	a.Padded = a.Padded && (!a.Before.Is(0) || a.Span(a.Out.High()) > a.In.Low())
	return a
}

// Span is the inputs, with padding, under so many adjacent outputs.
func (a Axis) Span(outputs int) int { return (outputs-1)*a.Stride + (a.Taps-1)*a.Dilation + 1 }

// Halo is how many more inputs there are under some outputs than Stride for each.
func (a Axis) Halo() int { return a.Span(1) - a.Stride }

// IsPlain reports whether each output reads just one input.
func (a Axis) IsPlain() bool { return a.Taps == 1 && !a.Padded }

// TapPitch is the elements from one tap to the next.
func (a Axis) TapPitch() int { return a.Dilation * a.InPitch }

// Step is the elements from one window to the next.
func (a Axis) Step() int { return a.Stride * a.InPitch }

// First is the first output whose window does not start in the padding.
func (a Axis) First() symbolic.Int { return a.Before.Plus(a.Stride - 1).Div(a.Stride) }

// End is the first output whose window ends past the input, or Out.
func (a Axis) End() symbolic.Int {
	if !a.Padded {
		return a.Out
	}
	return symbolic.Min(a.In.Add(a.Before).Plus(-a.Span(1)).Div(a.Stride).Plus(1), a.Out)
}

// AllBorder says that every window has a tap outside the input.
func (a Axis) AllBorder() bool { return a.Padded && a.First().Low() >= a.End().High() }

// Holds spells the test that a position lies inside the input.
func (a Axis) Holds(position string) string {
	switch {
	case !a.Padded:
		return "1"
	case a.In.Is(0):
		return "0"
	}
	return fmt.Sprintf("(unsigned)%s < (unsigned)%s", position, a.In.Factor())
}

// Folded is the one window that covers n adjacent outputs, which then count as one.
func (a Axis) Folded(n int) Axis {
	if n > 1 {
		a.Taps, a.Dilation, a.Stride = a.Span(n), 1, a.Stride*n
		a.Out, a.OutPitch = a.Out.Div(n), a.OutPitch*n
	}
	return a
}

// Plane is a window over one or two axes of a tile, always seen as two. Inner loops run along the Columns.
type Plane struct{ Rows, Columns Axis }

// RequirePlane refuses a window that is no Plane.
func RequirePlane(w layers.Window) error {
	if len(w.Kernel) > 2 {
		return errors.New("it has more than two spatial axes")
	}
	return nil
}

// PlaneOf takes the last spatial axis for the Columns.
func PlaneOf(w layers.Window, x, y targets.Operand) Plane {
	return PlaneAlong(w, x, y, len(w.Kernel)-1)
}

// PlaneAlong takes the given spatial axis for the Columns.
func PlaneAlong(w layers.Window, x, y targets.Operand, columns int) Plane {
	p := AnyPlane(w, columns)
	if p.Columns = p.Columns.Over(x, y, columns+2); len(w.Kernel) == 2 {
		p.Rows = p.Rows.Over(x, y, 3-columns)
	}
	return p
}

// AnyPlane is PlaneAlong for any tile.
func AnyPlane(w layers.Window, columns int) Plane {
	p := Plane{UnitAxis(), Along(w, columns)}
	if len(w.Kernel) == 2 {
		p.Rows = Along(w, 1-columns)
	}
	return p
}

// PlaneExtents counts the rows and the columns of a tile, whose columns lie along a spatial axis. Neither is 0.
func PlaneExtents(tile tensor.Shape, axis int) (rows, columns int) {
	if rows = 1; len(tile) == 4 {
		rows = tile[3-axis]
	}
	return max(rows, 1), max(tile[2+axis], 1)
}

// ColumnAxis is the last spatial axis, unless the input is one column of pixels, which is best walked as a row.
func ColumnAxis(w layers.Window, x tensor.Shape) int {
	last := len(w.Kernel) - 1
	if x[last+2] == 1 && w.Kernel[last] == 1 && w.Before[last]+w.After[last] == 0 {
		return 0
	}
	return last
}

// Tight is Axis.Tight on both axes.
func (p Plane) Tight() Plane { return Plane{p.Rows.Tight(), p.Columns.Tight()} }

// Padded says that a tap may fall outside the input.
func (p Plane) Padded() bool { return p.Rows.Padded || p.Columns.Padded }

// Taps is the size of the window.
func (p Plane) Taps() int { return p.Rows.Taps * p.Columns.Taps }

// Seamless says that each row of the output follows the last without a gap.
func (p Plane) Seamless() bool {
	return p.Columns.Out.IsConst() && p.Rows.OutPitch == p.Columns.Out.High()*p.Columns.OutPitch
}

// JoinRows walks all rows as one where nothing marks their ends.
func (p Plane) JoinRows() Plane {
	if width := p.Columns.Out.High(); !p.Padded() && p.Seamless() && p.Rows.Step() == width*p.Columns.Step() {
		p.Columns.Out, p.Rows.Out = p.Rows.Out.Times(width), symbolic.Const(1)
	}
	return p
}

// Runs counts the stretches of output pixels that lie at an even pitch.
func (p Plane) Runs() symbolic.Int {
	if p.Seamless() {
		return symbolic.Const(1)
	}
	return p.Rows.Out
}

// RunLength is the pixels in each of the Runs.
func (p Plane) RunLength() symbolic.Int {
	if p.Seamless() {
		return p.Rows.Out.Times(p.Columns.Out.High())
	}
	return p.Columns.Out
}

// TapOffsets lists the elements from a window's first tap to each, row by row.
func (p Plane) TapOffsets() []int {
	var offsets []int
	for row := range p.Rows.Taps {
		for column := range p.Columns.Taps {
			offsets = append(offsets, row*p.Rows.TapPitch()+column*p.Columns.TapPitch())
		}
	}
	return offsets
}
