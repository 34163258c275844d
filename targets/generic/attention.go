package generic

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/rowwise"
	"github.com/smelt/smelt/tensor"
)

// attention is what attention.c.tmpl and qattention.c.tmpl see.
type attention struct {
	Rows    targets.Loops
	Columns columns
	// Head is the batch and the head of the keys and values that a row meets.
	Head []string
	// A score has Depth products, in so many Parts.
	Depth, Parts int
	// Holds says that a query is short enough to stay in registers.
	Holds bool

	isDouble bool
}

// Times spells a product that is then added.
func (p attention) Times(a, b string) string {
	if p.isDouble {
		return a + " * " + b
	}
	return fmt.Sprintf("smelt_times(%s, %s)", a, b)
}

// partialSums is how many sums a dot product keeps, so that no addition waits for the one before.
func partialSums(length int) int {
	for _, parts := range []int{8, 4} {
		if length%parts == 0 {
			return parts
		}
	}
	return 1
}

// parseAttention asks for one row of scores as scratch, and for queries, keys and values whose rows are contiguous.
func parseAttention(l *layers.Layer, plan *targets.Plan) error {
	keys := l.Inputs[1]
	if keys.Shape.Size() == 0 {
		return errors.New("it has no keys")
	}
	for i := range 3 {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(4)}
	}
	score := keys.Type.Arithmetic()
	if score.IsInteger() {
		score = tensor.Int32
	}
	plan.Scratch = func(tensor.Shape) int { return score.Bytes(keys.Shape[2]) }
	plan.Params = func(c *targets.Call) any {
		const mostHeld = 16
		depth, width := keys.Shape[3], c.Y().Extent(3)
		p := attention{
			Columns: lastAxisOf(c), Rows: c.Y().Loops("i").Except(3), Depth: depth, Parts: partialSums(depth),
			Holds: depth <= mostHeld, isDouble: keys.Type == tensor.Float64,
		}
		if p.Holds {
			p.Parts = min(p.Parts, 4)
		}
		if width.IsConst() && width.Mod(mostHeld).Is(0) && score.IsFloat() {
			p.Columns = columnsOf(width, mostHeld)
		}
		p.Head, _ = rowwise.GroupOf(c, p.Rows)
		return p
	}
	return nil
}
