package layers

import "fmt"

// Rule replaces a layer. It gets the layer as it stood, whose values carry their old Uses, and its inputs as the
// rewrite has remade them. It returns a value for each output, or nil to keep the layer.
type Rule func(b *Builder, old *Layer, in []*Value) []*Value

// Rewrite builds a graph anew, layer by layer and through subgraphs, with a rule applied to each layer.
func Rewrite(g *Graph, rule Rule) (*Graph, error) {
	var b Builder
	inputs := b.InputsOf(g)
	var rewritten *Graph
	err := Try(func() { rewritten = b.Finish(b.replay(g, inputs, rule)...) })
	return rewritten, err
}

// InputsOf adds an input like each of another graph's.
func (b *Builder) InputsOf(g *Graph) []*Value {
	inputs := make([]*Value, len(g.Inputs))
	for i, v := range g.Inputs {
		inputs[i] = b.Input(v.Name, v.Type, v.Shape)
	}
	return inputs
}

// Inline adds the layers of a graph with the given inputs, and returns its outputs.
func (b *Builder) Inline(g *Graph, inputs ...*Value) []*Value { return b.replay(g, inputs, nil) }

func (b *Builder) replay(g *Graph, inputs []*Value, rule Rule) []*Value {
	defer func(nodes []string) { b.Nodes = nodes }(b.Nodes)
	remade := make(map[*Value]*Value, len(g.Layers))
	for i, v := range g.Inputs {
		remade[v] = inputs[i]
	}
	lookUp := func(old []*Value) []*Value {
		values := make([]*Value, len(old))
		for i, v := range old {
			if values[i] = remade[v]; values[i] == nil {
				values[i] = v // a literal
			}
		}
		return values
	}
	for _, l := range g.Layers {
		b.Nodes = l.Nodes
		if err := Try(func() {
			for i, v := range b.replayLayer(l, lookUp(l.Inputs), rule) {
				old := l.Outputs[i]
				if v.Type != old.Type || !v.Shape.Equal(old.Shape) {
					b.Failf("internal error: a rewrite turned %s into %s", old.Describe(), v.Describe())
				}
				if v.Name == "" {
					v.Name = old.Name
				}
				remade[old] = v
			}
		}); err != nil {
			b.Check(fmt.Errorf("%s: %w", l.Label(), err))
		}
	}
	return lookUp(g.Outputs)
}

func (b *Builder) replayLayer(l *Layer, in []*Value, rule Rule) []*Value {
	if rule == nil {
		return b.Layer(l.Op, in...)
	}
	if op, ok := l.Op.(Nested); ok {
		var subgraphs []*Graph
		for _, subgraph := range op.Subgraphs() {
			rewritten, err := Rewrite(subgraph, rule)
			b.Check(err)
			subgraphs = append(subgraphs, rewritten)
		}
		l = &Layer{op.WithSubgraphs(subgraphs), l.Inputs, l.Outputs, l.Nodes}
	}
	if out := rule(b, l, in); out != nil {
		return out
	}
	b.Nodes = l.Nodes
	return b.Layer(l.Op, in...)
}

// Iterations has how often each layer runs in one run of the graph. A loop that a condition ends counts once.
func (g *Graph) Iterations() map[*Layer]float64 {
	counts := map[*Layer]float64{}
	g.Walk(func(l *Layer) { counts[l] = 1 })
	g.Walk(func(l *Layer) {
		if op, ok := l.Op.(Loop); ok && !op.While {
			op.Body.Walk(func(inner *Layer) { counts[inner] = min(counts[inner]*float64(op.Count), 1<<48) })
		}
	})
	return counts
}

// TotalMACs has the MACs of each layer in all of its Iterations.
func (g *Graph) TotalMACs() map[*Layer]int {
	macs := map[*Layer]int{}
	for l, count := range g.Iterations() {
		macs[l] = int(min(float64(l.MACs())*count, 1<<48))
	}
	return macs
}

// Walk calls visit for each layer of a graph and of its subgraphs.
func (g *Graph) Walk(visit func(*Layer)) {
	for _, l := range g.Layers {
		visit(l)
		if op, ok := l.Op.(Nested); ok {
			for _, subgraph := range op.Subgraphs() {
				subgraph.Walk(visit)
			}
		}
	}
}
