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
	// Step is the layer's number among the deployment's Steps, or -1 if it has no kernel.
	Step int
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
	for _, step := range d.Steps {
		consider(step.Layer)
	}
	if len(explanations) == 0 {
		d.Graph.Walk(consider)
	}
	if number, err := strconv.Atoi(node); len(explanations) == 0 && err == nil && 0 <= number && number < len(d.Steps) {
		explanations = append(explanations, d.explain(d.Steps[number].Layer, false))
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

func (d *Deployment) explain(l *layers.Layer, decomposed bool) Explanation {
	number := slices.IndexFunc(d.Steps, func(s Step) bool { return s.Layer == l })
	e := Explanation{Layer: l, Step: number, Decomposed: decomposed}
	for _, engine := range d.Target.Engines {
		for _, binding := range engine.Bindings {
			if binding.Kind == l.Op.Kind() {
				chosen := number >= 0 && d.Steps[number].Engine == engine.Name && d.Steps[number].Kernel == binding.Name
				e.Verdicts = append(e.Verdicts, Verdict{engine.Name, binding.Name, chosen, binding.Check(l)})
			}
		}
	}
	return e
}
