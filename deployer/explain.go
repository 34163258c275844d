package deployer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/layers"
)

// Explanation says how a layer came by its kernel, or why it has none.
type Explanation struct {
	Layer *layers.Layer
	// Step is the layer's number among the deployment's Steps, or -1 if it has no kernel. If that step is a region, Inner
	// is the layer's number there, and otherwise -1.
	Step, Inner int
	// Decomposed tells that it became simpler layers, for want of a binding.
	Decomposed bool
	// Verdicts has one for each binding of the layer's kind, in the order in which they are tried.
	Verdicts []Verdict
}

// Verdict is what one binding makes of a layer.
type Verdict struct {
	Engine, Kernel string
	Chosen         bool
	// Refusal is nil if the binding accepts the layer.
	Refusal error
}

// Explain compiles the model, and explains each layer of a node. If no node has that name, it may be a layer's number.
func (m *Model) Explain(node string, o Options) ([]Explanation, error) {
	var decomposed []*layers.Layer
	o.onDecompose = func(l *layers.Layer) { decomposed = append(decomposed, l) }
	d, err := m.Compile(o)
	if err != nil {
		return nil, err
	}
	var explanations []Explanation
	var similar []string
	seen := map[*layers.Layer]bool{}
	consider := func(l *layers.Layer) {
		if slices.Contains(l.Nodes, node) && !seen[l] {
			seen[l], explanations = true, append(explanations, d.explain(l, slices.Contains(decomposed, l)))
		}
		for _, name := range l.Nodes {
			if strings.Contains(strings.ToLower(name), strings.ToLower(node)) && !slices.Contains(similar, name) {
				similar = append(similar, name)
			}
		}
	}
	for _, l := range decomposed {
		consider(l)
	}
	for _, step := range d.Leaves() {
		consider(step.Layer)
	}
	if len(explanations) == 0 {
		d.Graph.Walk(consider)
	}
	if len(explanations) == 0 {
		for _, step := range d.numbered(node) {
			explanations = append(explanations, d.explain(step.Layer, false))
		}
	}
	if len(explanations) > 0 {
		return explanations, nil
	}
	const mostShown = 5
	advice := "'smelt inspect' lists the nodes of each layer"
	if len(similar) > 0 {
		advice = fmt.Sprintf("similar names are %q", similar[:min(len(similar), mostShown)])
	}
	return nil, fmt.Errorf("%s: no layer computes node %q: there is no such node, or it was optimised away; %s",
		m.path, node, advice)
}

// numbered returns the step that inspect numbers so, such as 3 or 3.1. A region stands for all of its layers.
func (d *Deployment) numbered(number string) []Step {
	steps := d.Steps
	for part := range strings.SplitSeq(number, ".") {
		i, err := strconv.Atoi(part)
		if err != nil || i < 0 || i >= len(steps) {
			return nil
		} else if steps[i].Inner == nil {
			return steps[i : i+1]
		}
		steps = steps[i].Inner
	}
	return steps
}

func (d *Deployment) explain(l *layers.Layer, decomposed bool) Explanation {
	e := Explanation{Layer: l, Decomposed: decomposed}
	var step Step
	if e.Step, e.Inner = d.Find(l); e.Inner >= 0 {
		step = d.Steps[e.Step].Inner[e.Inner]
	} else if e.Step >= 0 {
		step = d.Steps[e.Step]
	}
	for _, engine := range d.Target.Engines {
		for _, binding := range engine.Bindings {
			if binding.Kind == l.Op.Kind() {
				chosen := step.Engine == engine.Name && step.Kernel == binding.Name
				_, refusal := d.Target.Offer(engine, binding, l)
				e.Verdicts = append(e.Verdicts, Verdict{engine.Name, binding.Name, chosen, refusal})
			}
		}
	}
	return e
}
