package simd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
)

// foldParams is what the kernels of Reduce, Softmax and the norms see.
type foldParams struct {
	Outer  vec.Nest
	Sweeps []sweep
	// Channels, if set, takes the place of both.
	Channels *channelNorm
}

// sweep visits the elements that are folded into one Result on each round of its Loops: the Pieces, on each round of
// the Inner loops.
type sweep struct {
	Loops, Inner vec.Nest
	Pieces       []sweepPiece
	Result       vec.Access
	// Across tells that each lane has a result of its own. Otherwise the lanes are folded in the end.
	Across bool
	steps  int
}

// sweepPiece has the same vector of each operand. The Parameters are a norm's scale and bias.
type sweepPiece struct {
	Loops      vec.Nest
	X, Y       vec.Access
	Parameters []vec.Access
}

// fold is what the template "vector fold" sees.
type fold struct {
	sweep
	Name, Op, Term string
	// Keeps stores the terms in the output.
	Keeps bool
	// Restart, if set, is how many vectors are added one by one before their rounding errors call for a fresh total.
	Restart int
}

// Fold combines a term of each vector into a variable.
func (s sweep) Fold(name string, op layers.ScalarOp, term string) fold {
	const longestSum = 128
	f := fold{sweep: s, Name: name, Op: string(op), Term: term}
	if op == layers.Add && s.steps > 2*longestSum {
		f.Restart = longestSum
	}
	return f
}

// Keep sets Keeps.
func (f fold) Keep(keeps bool) fold {
	f.Keeps = keeps
	return f
}

// parseFold serves the layers that combine the elements along some axes.
func (m machine) parseFold(l *layers.Layer, plan *targets.Plan) error {
	var axes []int
	switch op := l.Op.(type) {
	case layers.Softmax:
		axes = []int{op.Axis}
	case layers.LayerNorm:
		axes = op.Axes
	case layers.RMSNorm:
		axes = op.Axes
	case layers.Reduce:
		if axes = op.Axes; op.Op == layers.Mul {
			return errors.New("it multiplies")
		}
	}
	if size := l.Inputs[0].Shape.Size(); size < m.Lanes/2 {
		return fmt.Errorf("it has only %d elements", size)
	}
	for _, axis := range axes {
		plan.Splits[axis].Granule = l.Outputs[0].Shape[axis]
	}
	plan.Params = func(c *targets.Call) any { return m.sweeps(c, axes) }
	return nil
}

// sweeps plans folds over some axes of the first input. Vectors run along its innermost axis, if that is long enough.
func (m machine) sweeps(c *targets.Call, axes []int) (p foldParams) {
	x, y := c.X(), c.Y()
	axis := m.vectorAxis(x, axes)
	outer, unfolded := p.Outer.Over(y, "i", append([]int{axis}, axes...)...), []int{axis}
	s := sweep{Across: !slices.Contains(axes, axis), steps: 1}
	for i, extent := range x.Shape {
		switch {
		case !slices.Contains(axes, i):
			unfolded = append(unfolded, i)
		case i == axis:
			s.steps *= extent.High()/m.Lanes + 1
		default:
			s.steps *= extent.High()
		}
	}
	index := s.Inner.Over(x, "j", unfolded...)
	for i := range index {
		index[i] = index[i].Add(outer[i])
	}
	s.Result = vec.Access{At: vec.At(y, outer), Type: y.Type, Count: new(symbolic.Const(1))}
	extent := x.Shape[axis]
	if s.Across {
		extent = y.Shape[axis]
	}
	for _, piece := range vec.Cover("k", extent, m.Lanes, m.Lanes) {
		at, count := index.With(axis, piece.Start), vec.Partial(piece.Count, m.Lanes)
		in := along(c.Inputs, at, axis, count)
		each := sweepPiece{X: in[0], Y: vec.Along(y, at, axis, count), Parameters: in[1:]}
		if s.Across {
			s.Loops, s.Pieces, s.Result = piece.Loops, []sweepPiece{each}, each.Y
			p.Sweeps = append(p.Sweeps, s)
		} else {
			each.Loops = piece.Loops
			s.Pieces = append(s.Pieces, each)
			p.Sweeps = []sweep{s}
		}
	}
	return p
}

// vectorAxis returns the axis that takes the fewest steps, where a gathered vector costs a step for each lane.
func (m machine) vectorAxis(x targets.Operand, folded []int) int {
	const toFoldLanes = 8
	best, least, results := 0, 0.0, 1.0
	for _, axis := range folded {
		results /= float64(max(x.Shape[axis].High(), 1))
	}
	for axis, extent := range x.Shape {
		n := max(extent.High(), 1)
		cost := float64(symbolic.CeilDiv(n, m.Lanes)) / float64(n)
		if x.Strides[axis] != 1 {
			cost++
		}
		if slices.Contains(folded, axis) {
			cost += toFoldLanes * results
		}
		if axis == 0 || cost <= least {
			best, least = axis, cost
		}
	}
	return best
}
