package floats

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
)

// dotSweep is what float_dots.c.tmpl sees.
type dotSweep struct {
	// Loops lead to a Row, and to a vector of columns. Lane i has the Column that begins there.
	Loops       vec.Nest
	Row, Column vec.Pointer
	Pieces      []dotPiece
	Finish      finish
}

// dotPiece is a vector of the row and of column i, on each round of its Loops.
type dotPiece struct {
	Loops       vec.Nest
	Row, Column vec.Access
}

// parseDots takes a few rows times a transposed matrix that is no constant. Tiles would need a copy of that.
func (m Machine) parseDots(l *layers.Layer, plan *targets.Plan) error {
	const mostRows = 8
	a, b, y := l.Inputs[0], l.Inputs[1], l.Outputs[0]
	last, depth := b.Rank()-1, a.Shape[a.Rank()-1]
	rows := y.Shape.Size() * depth / max(b.Shape.Size(), 1)
	switch {
	case b.IsConstant() || !liesTransposed(b):
		return errors.New("its matrix is constant, or not transposed")
	case rows > mostRows || depth < m.Lanes || slices.ContainsFunc(l.Inputs, (*layers.Value).IsDynamic):
		return fmt.Errorf("it has over %d rows, short ones or run-time lengths", mostRows)
	}
	plan.In[0], plan.Out[0] = rowsDense(a), rowsDense(y)
	plan.In[1] = targets.ContiguousAlong(b.Rank(), last-1)
	plan.Splits[y.Rank()-1].Granule = m.Lanes
	keepStatic(l, plan)
	plan.Params = func(c *targets.Call) any { return m.dotSweep(c, l, depth) }
	return checkProduct(l)
}

// liesTransposed guesses before the graph is laid out. Afterwards it must go by the strides, since a copy may have been
// added for either guess.
func liesTransposed(matrix *layers.Value) bool {
	last := matrix.Rank() - 1
	if strides := matrix.Place.Strides; strides != nil {
		return strides[last-1] == 1 && slices.Min(strides) >= 0
	}
	transpose, ok := layers.ProducedBy[layers.Transpose](matrix)
	return ok && transpose.Perm[last-1] == last
}

func (m Machine) dotSweep(c *targets.Call, l *layers.Layer, depth int) (s dotSweep) {
	y, last := c.Y(), c.Y().Rank()-1
	index := make(vec.Index, y.Rank())
	for axis, extent := range y.Shape[:last] {
		if axis == last-1 { // The rows share the columns while those are in the cache.
			index[last] = s.Loops.Span("n", vec.Zero, y.Shape[last], m.Lanes)
		}
		index[axis] = s.Loops.Span(fmt.Sprint("i", axis), vec.Zero, extent, 1)
	}
	column := symbolic.Min(index[last].Add(symbolic.Var("i", 0, m.Lanes-1)), y.Shape[last].Plus(-1))
	s.Row = vec.At(c.X(), index.With(last, vec.Zero))
	s.Column = vec.At(c.In(1), index.With(-2, vec.Zero).With(last, column))
	for _, piece := range vec.Cover("k", symbolic.Const(depth), m.Lanes, m.Lanes) {
		at := func(name string, o targets.Operand) vec.Access {
			from := vec.Pointer{Name: name, Offset: piece.Start}
			return vec.Access{At: from, Type: o.Type, Stride: 1, Count: vec.Partial(piece.Count, m.Lanes)}
		}
		s.Pieces = append(s.Pieces, dotPiece{piece.Loops, at("row", c.X()), at("column", c.In(1))})
	}
	r := m.newResults(sidesOf(c, l), shape{1, 1}, nil, nil, m.Lanes)
	for axis, at := range index {
		r.sides = r.moved(at, r.on(axis))
	}
	if y.Shape[last].High()%m.Lanes != 0 {
		r.columns = new(y.Shape[last].Sub(index[last]))
	}
	s.Finish = m.finish(l, r, sumNames(1))
	return s
}
