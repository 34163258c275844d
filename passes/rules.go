package passes

import "github.com/smelt/smelt/layers"

// partRewriter gives a target's rules the layers into which others have decomposed, such as the QConv of a QDense. So a
// rule meets each kind that `inspect` shows, and no layer twice.
type partRewriter struct {
	rules []layers.Rule
	// parts are the layers of the current graph that the rules have yet to see.
	parts map[*layers.Layer]bool
	// rewritten has the nodes that each rule has changed in earlier rounds. It gets them no more, or it might undo a
	// decomposition for ever.
	rewritten map[ruleAtNode]bool
}

type ruleAtNode struct {
	rule int
	node string
}

func newPartRewriter(rules []layers.Rule) *partRewriter {
	return &partRewriter{rules, map[*layers.Layer]bool{}, map[ruleAtNode]bool{}}
}

// note makes parts of the layers that build adds.
func (p *partRewriter) note(b *layers.Builder, build func()) {
	for _, l := range b.Added(build) {
		p.parts[l] = true
	}
}

func (p *partRewriter) run(g *layers.Graph) (_ *layers.Graph, err error) {
	for i, rule := range p.rules {
		parts, changed := p.parts, []ruleAtNode{}
		p.parts = map[*layers.Layer]bool{}
		g, err = layers.Rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) (out []*layers.Value) {
			if !parts[old] {
				return nil
			}
			at := ruleAtNode{rule: i}
			if len(old.Nodes) > 0 {
				at.node = old.Nodes[0]
			}
			p.note(b, func() {
				if !p.rewritten[at] {
					out = rule(b, old, in)
				}
				if out != nil {
					changed = append(changed, at)
				} else {
					b.Nodes = old.Nodes
					out = b.Layer(old.Op, in...)
				}
			})
			return out
		})
		if err != nil {
			return nil, err
		}
		for _, at := range changed {
			p.rewritten[at] = true
		}
	}
	clear(p.parts)
	return g, nil
}
