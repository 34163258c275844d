package rvv

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// patches copies the window of each of a tile's Pixels to the scratch; see the template "rvv patches".
type patches struct {
	Type   tensor.Type
	Pixels vec.Nest
	// Counts has the variables row and column follow the pixels, through rows of some Width.
	Counts bool
	Width  symbolic.Int
	// A window that lies Inside the input is copied Whole. Any other takes the moves of the Border. Either may be nil.
	Inside vec.Inside
	Whole  *move
	Border []move
}

// move copies Count elements that lie a Stride apart on each round of its Loops. With no From, it fills with a Value.
type move struct {
	Loops         vec.Nest
	Group         group
	To, From      vec.Pointer
	Count         symbolic.Int
	Stride, Value int
}

// cover completes a move of some elements, in as few pieces as the longest group allows.
func (p product) cover(m move, count symbolic.Int) move {
	m.Group = groupFor(count.High(), p.input().Bits, p.Words.registerBits)
	if m.Count = count; count.High() > m.Group.Lanes {
		i := m.Loops.Span("i", vec.Zero, count, m.Group.Lanes)
		m.To, m.From, m.Count = m.To.Add(i), m.From.Add(i.Times(m.Stride)), symbolic.Const(m.Group.Lanes)
		if left := vec.Left(i, count, m.Group.Lanes); left != nil {
			m.Count = *left
		}
	}
	return m
}

func (c conv) patchBeats() int {
	const perPixel, perRow = 14, 3
	return perPixel + perRow*c.Taps/c.Filter.Kernel[c.along] + 2*c.input().Bits*c.Depth()/c.Words.registerBits
}

func (c conv) newPatches(plane gemm.Plane, tile span, from vec.Pointer, channelStride int) *patches {
	rows, columns := plane.Rows, plane.Columns
	p := &patches{Type: c.Layer.Inputs[0].Type, Width: columns.Out, Counts: rows.Out.High() > 1}
	count := symbolic.Const(tile.pixels)
	if tile.overhangs {
		count = symbolic.Min(count, tile.length.Sub(tile.first))
	}
	i := p.Pixels.Span("pixel", vec.Zero, count, 1)
	row, column := vec.Zero, tile.first.Add(i)
	if p.Counts {
		row, column = symbolic.Var("row", 0, rows.Out.High()-1), symbolic.Var("column", 0, max(columns.Out.High()-1, 1))
	}
	top, left := rows.Start(row), columns.Start(column)
	patch := vec.Pointer{Name: "patches", Offset: i.Times(c.Depth())}
	from = from.Add(top.Times(rows.InPitch)).Add(left.Times(columns.InPitch))

	// taps copies a rectangle of the window.
	taps := func(firstRow, endRow, firstColumn, endColumn symbolic.Int) move {
		m, count := move{Stride: channelStride}, symbolic.Const(c.Inputs)
		r, k := m.Loops.Span("r", firstRow, endRow, 1), firstColumn
		if c.Inputs == 1 {
			m.Stride = columns.TapPitch()
		}
		if columns.TapPitch() == c.Inputs*m.Stride {
			count = symbolic.Max(endColumn.Sub(firstColumn), vec.Zero).Times(c.Inputs).Within(0, columns.Taps*c.Inputs)
		} else {
			k = m.Loops.Span("k", firstColumn, endColumn, 1)
		}
		m.To = patch.Add(r.Times(columns.Taps).Add(k).Times(c.Inputs))
		m.From = from.Add(r.Times(rows.TapPitch())).Add(k.Times(columns.TapPitch()))
		return c.cover(m, count)
	}
	if !rows.AllBorder() && !columns.AllBorder() {
		p.Whole = new(taps(vec.Zero, symbolic.Const(rows.Taps), vec.Zero, symbolic.Const(columns.Taps)))
	}
	for _, side := range []struct {
		gemm.Axis
		start symbolic.Int
	}{{rows, top}, {columns, left}} {
		if side.Padded {
			starts := symbolic.Max(side.In.Plus(1-side.Span(1)), vec.Zero)
			p.Inside = append(p.Inside, vec.Position{At: side.start, Size: starts})
		}
	}
	if plane.Padded() {
		firstRow, endRow := rows.TapsInside(top)
		firstColumn, endColumn := columns.TapsInside(left)
		p.Border = []move{
			c.cover(move{To: patch, Value: c.InputZero}, symbolic.Const(c.Depth())),
			taps(firstRow, endRow, firstColumn, endColumn),
		}
	}
	return p
}
