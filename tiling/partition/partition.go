// Package partition gives the engines that take whole subgraphs their regions: the largest convex ones, of the layers
// that each accepts, that are within its limits.
//
// This package is no stable API.
package partition

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// Graph returns a copy of a laid-out graph in which each region is one layer, whose op is a *targets.Region. Their bodies
// have the graph's own layers and values, which stay as they are. If mostLayers is not 0, it is one more limit.
func Graph(g *layers.Graph, target *targets.Platform, mostLayers int) (*layers.Graph, error) {
	if !target.HasRegions() {
		return g, nil
	}
	p := &partitioner{
		target: target, mostLayers: mostLayers, claims: map[*layers.Layer]*claim{}, reads: map[*layers.Value]int{},
		twins: map[*layers.Value]*layers.Value{},
	}
	tasks := slices.DeleteFunc(slices.Clone(g.Layers), isView)
	for _, l := range tasks {
		if err := p.claim(l); err != nil {
			return nil, fmt.Errorf("%s: %w", l.Label(), err)
		}
		p.countReads(l.Inputs)
	}
	p.countReads(g.Outputs)
	p.result.Inputs = p.define(g.Inputs, nil)
	for _, run := range runs(tasks, p.engineOf) {
		if err := p.add(run); err != nil {
			return nil, err
		}
	}
	p.result.Outputs = p.twinsOf(g.Outputs)
	return &p.result, nil
}

// partitioner works on one graph, and not on those inside it.
type partitioner struct {
	target     *targets.Platform
	mostLayers int
	claims     map[*layers.Layer]*claim
	// reads counts the inputs of layers and the outputs of the graph that are a root value, or a view of it.
	reads map[*layers.Value]int

	result layers.Graph
	// twins has, for values of the graph, those of the result.
	twins map[*layers.Value]*layers.Value
}

func (p *partitioner) countReads(values []*layers.Value) {
	for _, v := range values {
		eachSource(v, func(root *layers.Value) { p.reads[root]++ })
	}
}

func isView(l *layers.Layer) bool {
	_, is := l.Op.(layers.View)
	return is
}

// engineOf is nil for a layer that a kernel of its own computes.
func (p *partitioner) engineOf(l *layers.Layer) *targets.Engine {
	if c := p.claims[l]; c != nil {
		return c.Engine
	}
	return nil
}

// add appends a run of one engine's layers to the result.
func (p *partitioner) add(run []*layers.Layer) error {
	for len(run) > 0 {
		if p.engineOf(run[0]) == nil {
			op, err := p.within(run[0].Op)
			if err != nil {
				return err
			}
			p.append(op, run[0].Inputs, run[0].Outputs, run[0].Nodes)
			run = run[1:]
			continue
		}
		region, err := p.firstRegion(run)
		if err != nil {
			return fmt.Errorf("the region that begins at %s: %w", run[0].Label(), err)
		}
		p.append(region, region.Body.Inputs, region.Body.Outputs, nodesOf(run[:len(region.Layers)]))
		run = run[len(region.Layers):]
	}
	return nil
}

// within returns an op whose subgraphs, if it has any, are partitioned.
func (p *partitioner) within(op layers.Op) (_ layers.Op, err error) {
	nested, ok := op.(layers.Nested)
	if !ok {
		return op, nil
	}
	subgraphs := slices.Clone(nested.Subgraphs())
	for i, g := range subgraphs {
		if subgraphs[i], err = Graph(g, p.target, p.mostLayers); err != nil {
			return nil, err
		}
	}
	return nested.WithSubgraphs(subgraphs), nil
}

func nodesOf(members []*layers.Layer) (nodes []string) {
	seen := map[string]bool{}
	for _, l := range members {
		for _, node := range l.Nodes {
			if !seen[node] {
				seen[node], nodes = true, append(nodes, node)
			}
		}
	}
	return nodes
}

// append adds a layer to the result, between the twins of values.
func (p *partitioner) append(op layers.Op, in, out []*layers.Value, nodes []string) {
	l := &layers.Layer{Op: op, Inputs: p.twinsOf(in), Nodes: nodes}
	l.Outputs = p.define(out, l)
	p.result.Layers = append(p.result.Layers, l)
}

// define makes the twins of some values.
func (p *partitioner) define(values []*layers.Value, producer *layers.Layer) []*layers.Value {
	for _, v := range values {
		p.twins[v] = new(*v)
	}
	twins := p.twinsOf(values)
	for _, twin := range twins {
		twin.Producer, twin.Lengths = producer, p.twinsOf(twin.Lengths)
	}
	return twins
}

// twinsOf adds the views that the values still lack. So the result has none that only regions read.
func (p *partitioner) twinsOf(values []*layers.Value) []*layers.Value {
	twins := slices.Clone(values)
	for i, v := range values {
		if v == nil || v.IsLiteral() {
			continue
		}
		if view := v.Producer; p.twins[v] == nil {
			p.append(view.Op, view.Inputs, view.Outputs, view.Nodes)
		}
		twins[i] = p.twins[v]
	}
	return twins
}

// Longest is the most layers that a region of a partitioned graph has.
func Longest(g *layers.Graph) (most int) {
	g.Walk(func(l *layers.Layer) {
		if r, ok := l.Op.(*targets.Region); ok {
			most = max(most, len(r.Layers))
		}
	})
	return most
}
