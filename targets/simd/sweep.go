package simd

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// piece is a nest of C loops whose innermost step is one vector of a box.
type piece struct {
	Open, Close string
	// Index is the first lane's, and Axis the one along which the lanes run, counted from the end.
	Index []string
	Axis  int
	// Count is how many lanes lie in the box, or "" for all.
	Count string
}

// pieces covers an axis of some loops with whole vectors, and then with the rest.
func (m machine) pieces(loops targets.Loops, axis int, extent symbolic.Int) []piece {
	whole := piece{Index: loops.With(axis, "k"), Axis: axis - len(loops.Index), Close: "}"}
	rest := whole
	whole.Open = fmt.Sprintf("for (int k = 0; k + SMELT_LANES <= %v; k += SMELT_LANES) {", extent)
	var all []piece
	if extent.High() >= m.Lanes {
		all = append(all, whole)
	}
	switch left := extent.Mod(m.Lanes); {
	case left.Is(0) && len(all) > 0:
		return all
	case left.IsConst():
		rest.Open, rest.Count = fmt.Sprintf("{\nconst int k = %v;\n(void)k;", extent.Sub(left)), left.String()
	default:
		rest.Open = fmt.Sprintf("if (%v > 0) {\nconst int rest = %[1]v, k = %v - rest;\n(void)k;", left, extent)
		rest.Count = "rest"
	}
	return append(all, rest)
}

// within puts loops around the pieces.
func within(loops targets.Loops, pieces []piece) []piece {
	pieces = slices.Clone(pieces)
	pieces[0].Open = loops.Open() + pieces[0].Open
	pieces[len(pieces)-1].Close += "\n" + loops.Close()
	return pieces
}

// sweep visits the elements that are folded into one result, or into one vector of results.
type sweep struct {
	// Result is the loops around the sweep, and the place of its results.
	Result piece
	Pieces []piece
	// Across tells that each lane has a result of its own. Otherwise the lanes are folded in the end.
	Across bool
	// Long tells that there are too many steps to sum in one float.
	Long bool
}

// longestSum is how many vectors are added one by one before their rounding errors call for a fresh total.
const longestSum = 128

// sweeps plans folds over some axes of the first input. Vectors run along its innermost axis, if that is long enough.
func (m machine) sweeps(c *targets.Call, axes []int) []sweep {
	x := c.X()
	axis := m.vectorAxis(x, axes)
	outer, inner := c.Y().Loops("i").Except(axes, axis), x.Loops("j").Only(axes).Except(axis)
	steps := 1
	for _, folded := range axes {
		steps *= x.Shape[folded].High()
	}
	if slices.Contains(axes, axis) {
		steps = steps / max(x.Shape[axis].High(), 1) * (x.Shape[axis].High()/m.Lanes + 1)
		return []sweep{{
			Result: piece{Open: outer.Open(), Close: outer.Close(), Index: outer.Index},
			Pieces: within(inner, m.pieces(outer.Nest(inner), axis, x.Shape[axis])), Long: steps > 2*longestSum,
		}}
	}
	var all []sweep
	for _, result := range within(outer, m.pieces(outer, axis, c.Y().Shape[axis])) {
		each := result
		each.Open, each.Close, each.Index = inner.Open()+"{", "}\n"+inner.Close(), outer.Nest(inner).With(axis, "k")
		all = append(all, sweep{Result: result, Pieces: []piece{each}, Across: true, Long: steps > 2*longestSum})
	}
	return all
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
		cost := float64((n+m.Lanes-1)/m.Lanes) / float64(n)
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
