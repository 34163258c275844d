// Package rowwise plans the integer layers of transformers for every instruction set that has helpers for them. The
// templates qattention_tiles.c.tmpl and qnorm_runs.c.tmpl, of the generic engine, print the plans.
package rowwise

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// Set names an instruction set. It is part of the names of its helpers and of its templates.
type Set string

// Helper is the C name of one of the set's helpers.
func (s Set) Helper(name string) string { return fmt.Sprintf("smelt_%s_%s", s, name) }

// Template names one of the set's templates.
func (s Set) Template(name string) string { return fmt.Sprint(s, " ", name) }

// Staging is how an instruction set lays out the operands of a QAttention in its scratch.
type Staging struct {
	Set
	// Tile counts the rows that are multiplied at once.
	Tile int
	// Keys and Width are the lengths to which rows of scores and of results are padded.
	Keys, Width int
	// QueryBytes is the size of a staged query. KeyBytes and ValueBytes are those of all of a head's, in whole words.
	QueryBytes, KeyBytes, ValueBytes int
	// Own is what the set's templates need besides.
	Own any
}

// Attention is what qattention_tiles.c.tmpl sees.
type Attention struct {
	Staging
	// Heads take each head, and Group is the index of its keys and values. Those are staged if IsNewGroup, or always
	// if that is empty.
	Heads      targets.Loops
	Group      []string
	IsNewGroup string
	// These are offsets in the scratch, which begins with the keys.
	Values, Queries, Scores, Weights, Sums int
}

// GroupOf is the index of the keys and values that the head of a nest reads, and how many heads share them.
func GroupOf(c *targets.Call, heads targets.Loops) (group []string, sharing int) {
	group, sharing = slices.Clone(heads.Index[:2]), c.X().Full[1]/c.In(1).Full[1]
	if sharing > 1 {
		group[1] = fmt.Sprintf("(%s) / %d", templates.Plus(c.Y().Origin[1].Mod(sharing), group[1]), sharing)
	}
	return group, sharing
}

// Plan asks for contiguous rows, and for whole ones of the result.
func (s Staging) Plan(l *layers.Layer, plan *targets.Plan) error {
	keys, y := l.Inputs[1].Shape[2], l.Outputs[0]
	if mask := l.Inputs[len(l.Inputs)-1]; y.Shape.Size() == 0 || y.Length(3) != nil ||
		len(l.Inputs) == 4 && (mask.Rank() == 0 || mask.Shape[mask.Rank()-1] != keys) {
		return errors.New("its rows are empty or vary, or its mask is the same for all keys")
	}
	for i, v := range l.Inputs {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(v.Rank()), Need: targets.Innermost}
	}
	plan.Out[0], plan.Splits[3].Granule = plan.In[0], y.Shape[3]
	p := Attention{Staging: s, Values: s.KeyBytes}
	p.Queries = p.Values + s.ValueBytes
	p.Scores = p.Queries + s.Tile*s.QueryBytes
	p.Weights = p.Scores + 4*s.Tile*s.Keys
	p.Sums = p.Weights + 2*s.Tile*s.Keys
	plan.Scratch = func(tensor.Shape) int { return p.Sums + 4*s.Tile*s.Width }
	plan.Params = func(c *targets.Call) any {
		p := p
		p.Heads = c.Y().RowMajorLoops("i").Only(0, 1)
		group, sharing := GroupOf(c, p.Heads)
		p.Group = group
		if head := p.Heads.Index[1]; sharing > 1 && head != "0" {
			p.IsNewGroup = fmt.Sprintf("%s == 0 || (%s) %% %d == 0", head, c.Y().Absolute(1, head), sharing)
		}
		return p
	}
	return nil
}
