package simd

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/rowwise"
)

// integerVectors names the helpers of integer_transformer.h.
const integerVectors rowwise.Set = "vi"

// stagedPairs is what the templates of a QAttention need besides the rowwise.Attention.
type stagedPairs struct {
	// A query has so many Pairs. A tile of results is so many Vectors wide.
	Pairs, Vectors int
}

// parseQAttention stages everything as pairs of int16, with keys or columns of values across the lanes.
func (m machine) parseQAttention(l *layers.Layer, plan *targets.Plan) error {
	const mostRows, mostVectors = 4, 2
	q, v := l.Inputs[0].Shape, l.Inputs[2].Shape
	own := stagedPairs{symbolic.CeilDiv(q[3], 2), min(max(symbolic.CeilDiv(v[3], m.Lanes), 1), mostVectors)}
	s := rowwise.Staging{
		Set: integerVectors, Tile: min(q[2], mostRows, m.Registers/3), Own: own,
		Keys: symbolic.RoundUp(v[2], mostVectors*m.Lanes), Width: symbolic.RoundUp(v[3], own.Vectors*m.Lanes),
		QueryBytes: 4 * symbolic.RoundUp(own.Pairs, m.Lanes),
	}
	s.KeyBytes, s.ValueBytes = s.Keys*s.QueryBytes, 2*s.Keys*s.Width
	return s.Plan(l, plan)
}
