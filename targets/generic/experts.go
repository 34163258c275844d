package generic

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// experts is what expert_matmul.c.tmpl sees. A row of weights has Blocks of Block each, which are summed in Parts.
type experts struct {
	Scaled               bool
	Blocks, Block, Parts int
}

func parseExperts(l *layers.Layer, plan *targets.Plan) error {
	p := experts{Scaled: len(l.Inputs) > 3, Blocks: 1}
	if p.Scaled {
		p.Blocks = l.Inputs[3].Shape[2]
	}
	p.Block = l.Inputs[2].Shape[2] / max(p.Blocks, 1)
	p.Parts = partialSums(p.Block)
	plan.Params = func(*targets.Call) any { return p }
	return nil
}
