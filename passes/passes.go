// Package passes rewrites a graph from what the model says into what a target runs.
//
// This package is no stable API.
package passes

import (
	"fmt"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// Target is all that the passes know of a platform.
type Target interface {
	Bind(*layers.Layer) (*targets.Match, error)
	Rules() []layers.Rule
}

// context is what a pass has besides the graph.
type context struct {
	target  Target
	notices []string
	// onDecompose may be nil.
	onDecompose func(*layers.Layer)
}

type pass struct {
	name string
	run  func(*context, *layers.Graph) (*layers.Graph, error)
}

// apply verifies its result in every test, so that a pass which damages the graph is named at once.
func (p pass) apply(c *context, g *layers.Graph) (*layers.Graph, error) {
	g, err := p.run(c, g)
	if err != nil || !testing.Testing() {
		return g, err
	}
	if err := g.Verify(); err != nil {
		return nil, fmt.Errorf("internal error after the pass %s: %w", p.name, err)
	}
	return g, nil
}

// pipeline lists the passes in their order. Those before fold-flatten never consult the target, so that an integer
// model means the same bits everywhere.
var pipeline = []pass{
	{"simplify", simplify},
	{"dead-steps", forgetSteps},
	{"cse", eliminateCommonSubexpressions},
	{"fuse-heads", joinHeads},
	{"fold-batchnorm", absorb},
	{"lower-qdq", integerize},
	{"fuse-patterns", recognize},
	{"whole-numbers", lowerWholeNumbers},
	{"dead-channels", removeDeadChannels},
	{"fold-flatten", absorbFlattens},
	{"fuse-spectra", fuseSpectra},
	{"fuse-decoders", fuseDecoders},
	{"lower-assignments", lowerAssignments},
	{"legalize", legalize},
	{"fold-constants", fold},
	{"fuse-elementwise", fuse},
	{"split-reductions", divide},
	{"compact-outputs", compact},
	{"layout", layOut},
}

// orderings says which pass must precede which, and why. A test holds the pipeline to it.
var orderings = []struct{ before, after, why string }{
	{"simplify", "cse", "expressions that are spelled differently may become equal"},
	{"simplify", "dead-steps", "the last step is recognised only once the reshapes before it have cancelled"},
	{"cse", "fuse-heads", "heads are joined only if they read the very same values"},
	{"cse", "fold-batchnorm", "a product is changed only if nothing else reads it"},
	{"fold-batchnorm", "lower-qdq", "an integer layer is made from a product that has its bias and its BatchNorm"},
	{"cse", "fuse-patterns", "a normalisation is recognised by reading one value in several places"},
	{"lower-qdq", "fuse-patterns", "quantised products must not vanish into a float attention"},
	{"lower-qdq", "fold-flatten", "permuted weights must be the integers"},
	{"lower-qdq", "dead-channels", "integer layers must have their shifts before any channel goes"},
	{"dead-channels", "legalize", "kernels are chosen for the channels that stay"},
	{"fold-flatten", "legalize", "legalizing turns dense layers into convolutions"},
	{"fuse-spectra", "fuse-elementwise", "a square is recognised only as a layer of its own"},
	{"fuse-decoders", "legalize", "a decoder is recognised by the Dequantize before it"},
	{"fuse-patterns", "whole-numbers", "padding must be part of a window before its input is quantised"},
	{"lower-qdq", "legalize", "legalizing spells Quantize and Dequantize out in floats"},
	{"lower-qdq", "fold-constants", "folding turns quantised weights into floats"},
	{"legalize", "fuse-elementwise", "decompositions leave element-wise chains"},
	{"fold-constants", "fuse-elementwise", "a constant must not be fused into a loop that runs every time"},
	{"fuse-elementwise", "split-reductions", "whether a layer fits depends on the kernel that it gets in the end"},
	{"split-reductions", "compact-outputs", "dividing adds layers"},
	{"fuse-elementwise", "compact-outputs", "no layer may read what has been compacted"},
	{"compact-outputs", "layout", "compacting is a layer, which needs a place"},
	{"fuse-elementwise", "layout", "any rewrite forgets where values lie"},
}

// parsed is the name under which the graph is shown before any pass.
const parsed = "parse"

// Names lists the points after which the graph can be shown.
func Names() []string {
	names := []string{parsed}
	for _, p := range pipeline {
		names = append(names, p.name)
	}
	return names
}

// Run applies all passes. In the result every layer but the views has a binding, and every value has its Place.
// If show is not nil, it is given the graph's text at each of Names.
func Run(g *layers.Graph, target Target, show func(pass, graph string)) (*layers.Graph, []string, error) {
	return RunWatched(g, target, show, nil)
}

// RunWatched is Run, and gives onDecompose each layer that is decomposed because no binding accepts it.
func RunWatched(g *layers.Graph, target Target, show func(pass, graph string), onDecompose func(*layers.Layer),
) (*layers.Graph, []string, error) {
	c := &context{target: target, onDecompose: onDecompose}
	if show != nil {
		show(parsed, g.String())
	}
	for _, p := range pipeline {
		var err error
		if g, err = p.apply(c, g); err != nil {
			return nil, nil, err
		}
		if show != nil {
			show(p.name, g.String())
		}
	}
	return g, c.notices, nil
}

// Lower applies the passes that give a quantised model its integer layers. They need no target.
func Lower(g *layers.Graph) (_ *layers.Graph, err error) {
	for _, p := range pipeline {
		if g, err = p.apply(&context{}, g); err != nil || p.name == "lower-qdq" {
			break
		}
	}
	return g, err
}
