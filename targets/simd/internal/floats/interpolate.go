package floats

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/resample"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// interpolation is what float_interpolate.c.tmpl sees.
type interpolation struct {
	// Outer and Rows are the loops over all axes but the output's innermost.
	Outer, Rows vec.Nest
	// Lines is nil unless that axis is resized.
	Lines  *resizedLines
	Pieces []interpolatedPiece
}

// resizedLines keeps the last Count rows of the input in the scratch, resized and a Pitch apart. A row of the output
// reads those from First on. Each round of the Columns makes the element At of the one numbered `source`.
type resizedLines struct {
	Count, Pitch int
	First, At    symbolic.Int
	Columns      vec.Nest
	Sum          weightedSum
}

type interpolatedPiece struct {
	Loops  vec.Nest
	Sum    weightedSum
	Result vec.Store
}

// weightedSum adds up the Term times the product of the Weights, over the Taps.
type weightedSum struct {
	Taps    vec.Nest
	Weights []vec.Pointer
	Term    vec.Access
}

func (m Machine) parseInterpolate(l *layers.Layer, plan *targets.Plan) error {
	const mostTaps = 64 // They are unrolled.
	op, y := l.Op.(layers.Interpolate), l.Outputs[0].Shape
	switch {
	case y.Size() < m.Lanes:
		return errors.New("it has less than a vector")
	case op.Taps().Size() > mostTaps:
		return fmt.Errorf("it has more than %d taps", mostTaps)
	}
	plan.Pack = func() ([]targets.Packed, error) { return resample.Tables(op.Axes, tensor.Float32), nil }
	plan.Scratch = func(box tensor.Shape) int {
		longest := 0
		for axis, runs := range op.Axes {
			if runs.Length > 0 {
				longest = max(longest, box[axis])
			}
		}
		return slices.Max(op.Taps()) * (longest + m.Lanes) * floatBytes
	}
	plan.Params = func(c *targets.Call) any { return m.interpolate(c, op) }
	return nil
}

func (m Machine) interpolate(c *targets.Call, op layers.Interpolate) interpolation {
	y := c.Y()
	order := slices.DeleteFunc(y.Order(), func(axis int) bool { return y.Full[axis] == 1 })
	inner, row := order[len(order)-1], -1
	var p interpolation
	if op.Axes[inner].Length == 0 {
		index := p.Outer.Over(y, "i", inner)
		p.addPieces(m, y, index, inner, func(at symbolic.Int, count *symbolic.Int) weightedSum {
			var s weightedSum
			s.Term = vec.Along(c.X(), s.addTaps(c, op, index.With(inner, at), -1), inner, count)
			return s
		})
		return p
	}

	kept := []int{inner}
	for _, axis := range order[:len(order)-1] {
		if op.Axes[axis].Length > 0 {
			row, kept = axis, []int{inner, axis}
		}
	}
	index := p.Outer.Over(y, "i", kept...)
	lines, blend := &resizedLines{Count: 1, Pitch: y.Shape[inner].High() + m.Lanes}, weightedSum{}
	var slot symbolic.Int
	if row >= 0 {
		index[row] = p.Rows.Span("row", vec.Zero, y.Shape[row], 1)
		lines.Count, lines.First = op.Axes[row].Length, p.Rows.Let("first", firstSource(c, row, index[row]))
		slot = lines.First.Add(blend.addTap(c, op, row, index[row])).Mod(lines.Count)
	}
	lines.At = lines.Columns.Span("column", vec.Zero, y.Shape[inner], 1)
	source := lines.Sum.addTaps(c, op, index.With(inner, lines.At), row)
	lines.Sum.Term = vec.Access{At: vec.At(c.X(), source), Type: c.X().Type}
	p.Lines = lines
	p.addPieces(m, y, index, inner, func(at symbolic.Int, _ *symbolic.Int) weightedSum {
		blend.Term = vec.Floats(vec.Pointer{Name: "lines", Offset: slot.Times(lines.Pitch).Add(at)})
		return blend
	})
	return p
}

// addPieces covers a row of the output with vectors.
func (p *interpolation) addPieces(m Machine, y targets.Operand, index vec.Index, inner int,
	sum func(at symbolic.Int, count *symbolic.Int) weightedSum,
) {
	for _, piece := range vec.Cover("k", y.Shape[inner], m.Lanes, m.Lanes) {
		count := vec.Partial(piece.Count, m.Lanes)
		result := vec.Along(y, index.With(inner, piece.Start), inner, count).Gets("sum")
		p.Pieces = append(p.Pieces, interpolatedPiece{piece.Loops, sum(piece.Start, count), result})
	}
}

// addTaps adds the taps of each resized axis, and returns the input's index for one of the output. On the axis of the
// rows, which may be -1, that is the variable `source`.
func (s *weightedSum) addTaps(c *targets.Call, op layers.Interpolate, output vec.Index, row int) vec.Index {
	source := slices.Clone(output)
	for axis, runs := range op.Axes {
		if axis == row {
			source[axis] = vec.Variable("source")
		} else if runs.Length > 0 {
			source[axis] = firstSource(c, axis, output[axis]).Add(s.addTap(c, op, axis, output[axis]))
		}
	}
	return source
}

// addTap adds the loop over the taps of one axis at a position of the output, and returns its counter.
func (s *weightedSum) addTap(c *targets.Call, op layers.Interpolate, axis int, at symbolic.Int) symbolic.Int {
	tap := s.Taps.Count(fmt.Sprint("tap", axis), op.Axes[axis].Length)
	s.Taps.Unroll(vec.Short)
	s.Weights = append(s.Weights, vec.At(c.Packed[fmt.Sprint("weights", axis)], vec.Index{at, tap}))
	return tap
}

// firstSource is the first position in the input's box that a position of the output's reads.
func firstSource(c *targets.Call, axis int, at symbolic.Int) symbolic.Int {
	start := symbolic.Var(fmt.Sprintf("starts%d[%v]", axis, at), 0, c.X().Full[axis])
	return start.Sub(c.X().Origin[axis]).Within(0, c.X().Full[axis])
}
