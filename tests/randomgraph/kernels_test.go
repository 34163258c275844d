package randomgraph

import (
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/targets"
)

// kernels has those of some targets, by engine and name, and whether a trial that passed has run each.
type kernels map[string]bool

func (k kernels) note(target *targets.Platform, steps []deployer.Step) {
	for _, engine := range target.Engines {
		for _, binding := range engine.Bindings {
			name := engine.Name + "/" + binding.Name
			k[name] = k[name] || slices.ContainsFunc(steps, func(step deployer.Step) bool {
				return step.Engine == engine.Name && step.Kernel == binding.Name
			})
		}
	}
}

// untried returns the matches whose kernels have not run.
func (k kernels) untried(matches []*targets.Match) []*targets.Match {
	return slices.DeleteFunc(slices.Clone(matches), func(m *targets.Match) bool { return k[m.Engine.Name+"/"+m.Binding.Name] })
}

// choose picks among the kernels that --autotune would try.
func (s setup) choose(l *layers.Layer, rivals []*targets.Match) *targets.Match {
	if untried := s.seen.untried(rivals); s.seen != nil && len(untried) > 0 {
		rivals = untried
	} else if !s.rivalsVary {
		return rivals[s.rival%len(rivals)]
	}
	return rivals[rand.New(rand.NewPCG(uint64(s.rival), uint64(l.Outputs[0].Shape.Size()))).IntN(len(rivals))]
}

// offersNoNewKernel reports whether the setup seeks kernels that have not run, and none of those takes a layer of g.
func (s setup) offersNoNewKernel(g *Graph) bool {
	if s.seen == nil {
		return false
	}
	file, _ := g.Runs()[0].Model()
	parsed, err := parser.Parse(file, parser.Options{})
	if err != nil {
		return false // The trial reports it.
	}
	graph, _, err := passes.Run(parsed.Graph, s.target, nil)
	if err != nil {
		return false
	}
	untried := 0
	graph.Walk(func(l *layers.Layer) {
		if first, err := s.target.Bind(l); err == nil {
			untried += len(s.seen.untried(s.target.Rivals(l, first)))
		}
	})
	return untried == 0
}
