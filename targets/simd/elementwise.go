package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
)

// vectorRows computes each row of a box a vector at a time; see the template "vector rows".
type vectorRows struct {
	Rows   vec.Nest
	Pieces []rowPiece
}

type rowPiece struct {
	Loops vec.Nest
	vec.Computation
}

func (m machine) parseElementwise(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	switch {
	case len(program) == 1:
		return errors.New("it only copies")
	case l.Outputs[0].Shape.Size() < m.Lanes:
		return errors.New("it has less than a vector")
	case slices.ContainsFunc(program, vec.CallsLibrary):
		return errors.New("it calls the C library for each element")
	}
	plan.Params = func(c *targets.Call) any { return m.vectorRows(c.Flat(), program) }
	return vec.CheckProgram(program)
}

func (m machine) vectorRows(flat *targets.Call, program layers.Program) *vectorRows {
	r, y := &vectorRows{}, flat.Y()
	row := r.Rows.Over(y, "i", -1)
	for _, piece := range vec.Cover("k", y.Extent(-1), m.Lanes, m.Lanes) {
		index, count := row.With(-1, piece.Start), vec.Partial(piece.Count, m.Lanes)
		computation := vec.Compute(program, along(flat.Inputs, index, -1, count), vec.Along(y, index, -1, count))
		r.Pieces = append(r.Pieces, rowPiece{piece.Loops, computation})
	}
	return r
}

// along is vec.Along for several operands.
func along(operands []targets.Operand, index vec.Index, axis int, count *symbolic.Int) (vectors []vec.Access) {
	for _, o := range operands {
		vectors = append(vectors, vec.Along(o, index, axis, count))
	}
	return vectors
}
