package cuda

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// ordering is how the rows of one list compare, as the portable template "precedes" wants it.
type ordering struct {
	Type       tensor.Type
	Descending bool
	Columns    symbolic.Int
	// List is the index of the list among the rows, which have its keys on their last axis if they have several.
	List []string
	rows targets.Operand
}

// Key spells the column k of the row @.
func (o ordering) Key() (string, error) {
	if o.rows.Rank() == len(o.List)+1 {
		return o.rows.Load(o.List, "@")
	}
	if o.Columns.Is(1) {
		return o.rows.Load(o.List, "@", 0)
	}
	return o.rows.Load(o.List, "@", "k")
}

// comparison asks whether the row A comes before the row B.
type comparison struct {
	Order ordering
	A, B  string
}

// Compare takes the C expressions of two rows.
func (o ordering) Compare(a, b string) comparison { return comparison{o, a, b} }

// sorting has a place for each list of a Sort, or for each of its rows.
type sorting struct {
	places
	Order ordering
	Ranks loop
}

func newSorting(c *targets.Call, p places) sorting {
	op, x := c.Op.(layers.Sort), c.X()
	return sorting{
		places: p, Order: ordering{x.Type, op.Descending, x.Extent(-1), p.Index[:x.Rank()-2], x},
		Ranks: rolled("rank", symbolic.Min(symbolic.Const(op.Count), x.Extent(-2))),
	}
}

func lists(l *layers.Layer) (batch tensor.Shape, rows int) {
	shape := l.Inputs[0].Shape
	return shape[:len(shape)-2], shape[len(shape)-2]
}

func parseTopRows(l *layers.Layer, plan *targets.Plan) error {
	batch, rows := lists(l)
	if rows < usualBlock || l.Op.(layers.Sort).Count > rows/16 {
		return errors.New("it keeps too many of the rows")
	}
	cooperate(plan, func(c *targets.Call) sorting {
		p := numberInRows(batch)
		p.grid = grid{Blocks: p.Count, Threads: usualBlock}
		return newSorting(c, p)
	})
	return nil
}

func parseRanks(l *layers.Layer, plan *targets.Plan) error {
	const mostRows = 1 << 18
	batch, rows := lists(l)
	if rows > mostRows {
		return errors.New("its lists are too long to compare every row with every other")
	}
	cooperate(plan, func(c *targets.Call) sorting {
		return newSorting(c, numberInRows(append(slices.Clone(batch), rows)))
	})
	return nil
}

// suppression has one block go through the boxes of each batch and class in turn.
type suppression struct {
	grid
	Batches, Classes loop
	Order            ordering
}

func parseSuppression(_ *layers.Layer, plan *targets.Plan) error {
	cooperate(plan, func(c *targets.Call) suppression {
		scores := c.In(1)
		s := suppression{
			grid: oneBlock(c.X().Full).grid, Batches: rolled("n", scores.Extent(0)), Classes: rolled("c", scores.Extent(1)),
		}
		list := []string{s.Batches.Index().String(), s.Classes.Index().String()}
		s.Order = ordering{scores.Type, true, symbolic.Const(1), list, scores}
		return s
	})
	return nil
}
