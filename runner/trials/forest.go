package trials

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Forests makes plain trees, or trees that share decisions. Their thresholds are features, among which are NaN, the
// infinities and both zeros.
func Forests(g *Gen) []*layers.Value {
	if g.OneIn(4) {
		return BatchedForests(g)
	}
	return forest(g, Pick(g, 1, 8, g.Between(2, 70)), Pick(g, 1, 4, 150), Pick(g, 1, 8, g.Between(2, 20), g.Between(2, 20)),
		Pick(g, 0, 5, 5, 40, 40, 400))
}

// BatchedForests have many rows and many small trees, so that a feature meets hundreds of thresholds.
func BatchedForests(g *Gen) []*layers.Value {
	return forest(g, g.Between(250, 520), g.Between(1, 4), g.Between(30, 50), Pick(g, 5, 40, 40, 60))
}

// forest has trees of up to so many decisions.
func forest(g *Gen, rows, features, trees, largest int) []*layers.Value {
	element := Pick(g, tensor.Float32, tensor.Float32, tensor.Float64)
	leaves, width := Pick(g, 3, 200, 3000), Pick(g, 1, 1, 2, 3)
	op := layers.Forest{
		Leaves: g.Random(element, tensor.Shape{leaves, width}), Targets: width + g.IntN(3),
		Op: Pick(g, layers.Add, layers.Add, layers.Min, layers.Max),
	}
	x := g.Random(element, tensor.Shape{rows, features})
	for _, edge := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1)} {
		for range x.Size()/16 + 1 {
			x.SetFloat(g.IntN(x.Size()), edge)
		}
	}
	missing, shared := g.OneIn(2), g.OneIn(3)
	var grow func(decisions int) int
	grow = func(decisions int) int {
		if decisions == 0 {
			if shared && len(op.Decisions) > 0 && g.OneIn(2) {
				return g.IntN(len(op.Decisions))
			}
			return ^g.IntN(leaves)
		}
		below := g.IntN(decisions)
		d := layers.Decision{
			Feature: g.IntN(features), Threshold: x.Float(g.IntN(x.Size())), MissingLow: missing && g.OneIn(2),
			Low: grow(below), High: grow(decisions - 1 - below),
		}
		op.Decisions = append(op.Decisions, d)
		return len(op.Decisions) - 1
	}
	for range trees {
		op.Trees = append(op.Trees, layers.Tree{Root: grow(g.Between(0, largest)), Target: g.Between(0, op.Targets-width)})
	}
	return g.Layer(op, g.Feed(x))
}
