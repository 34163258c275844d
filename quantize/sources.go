package quantize

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// source is a cause of noise: the grid of some tensors, or the rounding of one step's weights.
type source struct {
	// key is the same for a source that adds the same noise in another candidate.
	key, description string
	tensors          []string
	weights          *onnx.Node
	isWide           bool
	// steps are the integer ones that it touches.
	steps []*step
	// remedy removes its noise, or is nil if nothing may.
	remedy *raise
}

// raise gives more bits to a part of the model.
type raise struct {
	// wide has the tensors that become int16, and released the inputs and outputs that stay float.
	wide, released []string
	float          []*onnx.Node
}

// sources lists them in three runs, each in the order of the model: int8 grids, weights, and int16 grids.
func (c *candidate) sources() [3][]*source {
	var runs [3][]*source
	touching := map[string][]*step{}
	for _, s := range c.steps {
		for _, name := range slices.Concat(s.operands, s.results, []string{s.source}) {
			if s.isInteger {
				touching[name] = append(touching[name], s)
			}
		}
		if s.roundsWeights() {
			runs[1] = append(runs[1], &source{
				key: fmt.Sprintf("%p", s.Node), description: "the weights of " + label(s.Node), weights: s.Node,
				steps: []*step{s}, remedy: &raise{float: []*onnx.Node{s.Node}},
			})
		}
	}
	for _, family := range c.families() {
		element := c.grids[family[0]].element
		s := &source{
			key: fmt.Sprint(element, strings.Join(family, "\x00")), tensors: family, isWide: element == tensor.Int16,
			description: fmt.Sprintf("the %v scale of %q", element, family[0]), remedy: &raise{},
		}
		for _, name := range family {
			for _, step := range touching[name] {
				if !slices.Contains(s.steps, step) {
					s.steps, s.remedy.float = append(s.steps, step), append(s.remedy.float, step.Node)
				}
			}
		}
		ports := slices.DeleteFunc(slices.Clone(family), func(name string) bool { return !c.isIntegerPort(name) })
		if i := slices.IndexFunc(ports, c.mustBePort); i >= 0 {
			s.description, s.remedy = fmt.Sprintf("the one %v scale that --integer-io gives %q", element, ports[i]), nil
		} else if len(ports) > 0 {
			s.remedy = &raise{released: ports}
		} else if !s.isWide {
			s.remedy = &raise{wide: family}
		}
		if s.isWide {
			runs[2] = append(runs[2], s)
		} else {
			runs[0] = append(runs[0], s)
		}
	}
	return runs
}

func selectionOf(sources []*source) selection {
	chosen := selection{map[string]bool{}, map[*onnx.Node]bool{}}
	for _, s := range sources {
		for _, name := range s.tensors {
			chosen.tensors[name] = true
		}
		if s.weights != nil {
			chosen.weights[s.weights] = true
		}
	}
	return chosen
}

// noise has a figure for each target.
type noise []float64

func (n noise) add(other noise, factor float64) {
	for i, v := range other {
		n[i] += factor * v
	}
}

// prober finds what each source does to the outputs, by running the model with that rounding and no other. Small errors
// add up, so the figures serve for any combination.
type prober struct {
	*judge
	// numbers are those of the clips that it runs, and frames bounds their length.
	numbers []int
	frames  int
	// budget is the runs that are left.
	budget int
	// weigh sums the scores of a target.
	weigh  func(target int, frames []Noise) float64
	noises map[string]noise
	// isGuess marks the sources that have only an equal share of what some did together.
	isGuess map[string]bool
}

// group is sources that have been run together.
type group struct {
	sources []*source
	noise   noise
}

// probe measures the sources that are new. It starts from a few groups, and halves those that hurt the most until the
// runs are spent. Urgency says how much each target matters.
func (p *prober) probe(ctx context.Context, c *candidate, runs [3][]*source, urgency noise) error {
	const firstGroups, leastRuns = 6, 8
	var pending, groups []*group
	total := make(noise, len(p.targets))
	for _, sources := range runs {
		var unknown []*source
		for _, s := range sources {
			if p.noises[s.key] == nil || p.isGuess[s.key] && p.budget > leastRuns {
				unknown = append(unknown, s)
			} else {
				total.add(p.noises[s.key], 1)
			}
		}
		size := len(unknown)
		if size > 0 && !unknown[0].isWide { // int16 rarely matters
			size = (size + firstGroups - 1) / firstGroups
		}
		for some := range slices.Chunk(unknown, max(size, 1)) {
			pending = append(pending, &group{sources: some})
		}
	}
	if pending == nil {
		return nil
	}
	exact, err := p.exactTraces(ctx, c)
	for allowed := max(p.budget*3/4, len(pending)+leastRuns); len(pending) > 0 && err == nil; {
		c.Progress(fmt.Sprintf("finding the layers that hurt the outputs: at most %d more runs", allowed))
		err = p.run(ctx, c, pending, exact)
		allowed, p.budget = allowed-len(pending), p.budget-len(pending)
		for _, g := range pending {
			total.add(g.noise, 1)
		}
		groups, pending = append(groups, pending...), nil
		if i := worstGroup(groups, total, urgency); i >= 0 && allowed > 1 {
			sources := groups[i].sources
			total.add(groups[i].noise, -1)
			groups = slices.Delete(groups, i, i+1)
			pending = []*group{{sources: sources[:len(sources)/2]}, {sources: sources[len(sources)/2:]}}
		}
	}
	for _, g := range groups {
		for _, s := range g.sources {
			p.noises[s.key], p.isGuess[s.key] = make(noise, len(total)), len(g.sources) > 1
			p.noises[s.key].add(g.noise, 1/float64(len(g.sources)))
		}
	}
	return err
}

// worstGroup returns -1 if no group of several sources has enough of the allowed noise to be worth halving.
func worstGroup(groups []*group, total, urgency noise) int {
	found, worst := -1, 0.03
	for i, g := range groups {
		for target, v := range g.noise {
			if harm := urgency[target] * v / total[target]; len(g.sources) > 1 && urgency[target] > 1 && harm > worst {
				found, worst = i, harm
			}
		}
	}
	return found
}

// exactTraces runs the float model, so that the other runs need compute only what follows their first rounding.
func (p *prober) exactTraces(ctx context.Context, c *candidate) ([][]*trace, error) {
	traces := make([][]*trace, len(p.numbers))
	return traces, forEach(ctx, tensor.RowMajor(len(traces)), func(i int) (func(), error) {
		exact, clip := c.sim.playback(nil, selection{}), p.clips[p.numbers[i]]
		clip.frames = clip.frames[:min(len(clip.frames), p.frames)]
		exact.visit = func(_ int, t *trace) error {
			traces[i] = append(traces[i], t)
			return nil
		}
		return func() {}, c.sim.play(ctx, clip, exact)
	})
}

func (p *prober) run(ctx context.Context, c *candidate, groups []*group, exact [][]*trace) error {
	results := make([]scores, len(groups))
	for i := range results {
		results[i] = p.newScores()
	}
	err := forEach(ctx, tensor.RowMajor(len(groups)*len(exact)), func(job int) (func(), error) {
		i, k := job/len(exact), job%len(exact)
		rounded := c.sim.playback(c, selectionOf(groups[i].sources))
		rounded.earlier = exact[k]
		return func() {}, p.score(ctx, c.sim.runner, p.numbers[k], p.frames, rounded, results[i])
	})
	for i, g := range groups {
		for target, frames := range results[i] {
			g.noise = append(g.noise, p.weigh(target, frames))
		}
	}
	return err
}
