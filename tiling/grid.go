package tiling

import (
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// grid cuts a box into numbered cells of one shape, of which those at the far edges may be smaller.
// Tiles are such cells, and so are the shares of the cores.
type grid struct {
	box
	cell tensor.Shape
	// axes are those that are cut, from the one that changes least often.
	axes []int
}

func newGrid(b box, cell tensor.Shape, order []int) grid {
	whole := func(axis int) bool { return cell[axis] >= b.shape[axis].High() }
	return grid{b, cell, slices.DeleteFunc(slices.Clone(order), whole)}
}

// count is how many cells there are along the given axes together.
func (g grid) count(axes ...int) int {
	count := 1
	for _, axis := range axes {
		count *= symbolic.CeilDiv(g.shape[axis].High(), g.cell[axis])
	}
	return count
}

func (g grid) size() int { return g.count(g.axes...) }

// visitor returns the steps for one cell.
type visitor func(cell box) ([]schedule.Step, error)

// visit returns steps for the cell with a number, which do nothing if it is empty. Where the splits are static, the
// shorter cells get steps of their own.
func (s *scheduler) visit(g grid, number symbolic.Int, splits []targets.Split, body visitor) ([]schedule.Step, error) {
	define := &schedule.Define{}
	indices := make([]symbolic.Int, len(g.axes))
	for i, axis := range g.axes {
		indices[i] = number.Div(g.count(g.axes[i+1:]...)).Mod(g.count(axis))
		if len(g.axes) > 1 {
			name := s.variable("i")
			define.Ints = append(define.Ints, schedule.Int{Name: name, Value: indices[i]})
			indices[i] = symbolic.Var(name, indices[i].Low(), indices[i].High())
		}
	}
	var err error
	define.Body, err = g.descend(indices, splits, body)
	return []schedule.Step{define}, err
}

func (g grid) descend(indices []symbolic.Int, splits []targets.Split, body visitor) ([]schedule.Step, error) {
	if len(indices) == 0 {
		return body(g.box)
	}
	axis, index := g.axes[0], indices[0]
	step, extent, last := g.cell[axis], g.shape[axis], g.count(axis)-1
	// branch computes a cell if the test is not negative.
	branch := func(test, index, size symbolic.Int) ([]schedule.Step, error) {
		inner := grid{g.with(axis, g.origin[axis].Add(index.Times(step)), size), g.cell, g.axes[1:]}
		steps, err := inner.descend(indices[1:], splits, body)
		return guard(test, steps...), err
	}
	if splits == nil || !splits[axis].Static || extent.High()%step == 0 {
		left := extent.Sub(index.Times(step))
		return branch(left.Plus(-1), index, symbolic.Min(symbolic.Const(step), left).Within(1, step))
	}
	full, err := branch(symbolic.Const(last-1).Sub(index), index.Within(0, last-1), symbolic.Const(step))
	if err != nil {
		return nil, err
	}
	edge, err := branch(index.Plus(-last), symbolic.Const(last), symbolic.Const(extent.High()%step))
	return append(full, edge...), err
}

// guard runs steps only if a test is not negative.
func guard(test symbolic.Int, steps ...schedule.Step) []schedule.Step {
	switch {
	case test.High() < 0 || len(steps) == 0:
		return nil
	case test.Low() >= 0:
		return steps
	}
	return []schedule.Step{&schedule.When{Test: test, Body: steps}}
}

// cellSizes lists, from the greatest, the extents that cut an axis into at most so many even parts.
func cellSizes(extent, granule, mostParts int) []int {
	sizes := []int{extent}
	granules := symbolic.CeilDiv(extent, granule)
	for size := granules; size > 1; {
		parts := symbolic.CeilDiv(granules, size-1)
		if parts > mostParts {
			break
		}
		size = symbolic.CeilDiv(granules, parts)
		sizes = append(sizes, size*granule)
	}
	return sizes
}

// counter is a variable that goes from 0 to count-1.
func counter(name string, count int) symbolic.Int { return symbolic.Var(name, 0, count-1) }
