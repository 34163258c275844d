package quantize

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

const (
	// The frames on which a model is judged take about this much work, within these numbers of clips.
	judgingWork           = 3e9
	leastClips, mostClips = 8, 128
	// unlike is the ratio of magnitudes from which the parts of an output are judged apart.
	unlike = 4
)

// judge compares quantised models with the float one.
type judge struct {
	clips []clip
	// starts has the number of each clip's first frame among all.
	starts  []int
	targets []*target
	// wanted has the float model's tensors for each frame, and origins the number of the part that each element is from.
	wanted, origins []values
}

// target is a tensor that must keep its accuracy, or some parts of it.
type target struct {
	tensor string
	// parts is nil for the whole, and part names the first of them.
	parts map[int]bool
	part  string
}

func (t *target) String() string {
	if t.parts != nil {
		return fmt.Sprintf("the part %q of %q", t.part, t.tensor)
	}
	return fmt.Sprintf("%q", t.tensor)
}

// scores has the noise of each target in each frame.
type scores [][]Noise

func newJudge(ctx context.Context, g *graph, clips []clip) (*judge, error) {
	j, names, frames := &judge{clips: within(judgingWork, g.work, clips, leastClips, mostClips)}, g.judged(), 0
	for _, c := range j.clips {
		j.starts, frames = append(j.starts, frames), frames+len(c.frames)
	}
	j.wanted, j.origins = make([]values, frames), make([]values, frames)
	assemblies := map[string]*assembly{}
	for _, name := range names {
		assemblies[name] = g.assemblyOf(name)
	}
	err := forEach(ctx, tensor.RowMajor(len(j.clips)), func(i int) (func(), error) {
		return func() {}, g.floats.play(ctx, j.clips[i], playback{visit: func(frame int, t *trace) (err error) {
			wanted, origins := values{}, values{}
			j.wanted[j.starts[i]+frame], j.origins[j.starts[i]+frame] = wanted, origins
			for _, name := range names {
				if wanted[name] = t.tensor(name); len(assemblies[name].parts) > 1 && err == nil {
					origins[name], err = assemblies[name].origins(g.model, name, t)
				}
			}
			return err
		}})
	})
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		j.targets = slices.Concat(j.targets, []*target{{tensor: name}}, j.quietParts(name, assemblies[name].parts))
	}
	return j, nil
}

// within picks clips evenly, and shortens them, for about the given work.
func within(budget, workPerFrame float64, clips []clip, least, most int) (chosen []clip) {
	const leastFrames = 32
	frames := int(budget / workPerFrame)
	count := min(max(frames*len(clips)/countFrames(clips), least), most, len(clips))
	for i := range count {
		c := clips[i*len(clips)/count]
		c.frames = c.frames[:min(len(c.frames), max(frames/count, leastFrames))]
		chosen = append(chosen, c)
	}
	return chosen
}

// judged lists the outputs. For a label, or rows that are selected or sorted, it has the floats that they follow from:
// the least error may change a choice, and then says nothing of the layer that made it.
func (g *graph) judged() (names []string) {
	isChoice := map[string]bool{}
	for _, n := range g.nodes {
		chooses := slices.Contains([]string{"ArgMax", "ArgMin", "Hardmax", "NonMaxSuppression", "NonZero", "TopK", "Compress"}, n.OpType)
		follows := g.roles[n] != multiplying && slices.ContainsFunc(n.Inputs, func(x string) bool { return isChoice[x] })
		for _, y := range n.Outputs {
			isChoice[y] = g.tensors[y] != nil && !g.tensors[y].IsConstant() && (chooses || follows)
		}
	}
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		v, n := g.tensors[name], g.writers[name]
		if seen[name] || v != nil && v.IsConstant() {
			return
		}
		if seen[name] = true; v != nil && v.Type.IsFloat() && !isChoice[name] {
			names = append(names, name)
		} else if n != nil && n.OpType != "Shape" {
			for _, x := range n.Inputs {
				visit(x)
			}
		}
	}
	for _, v := range g.model.Graph.Outputs {
		visit(v.Name)
	}
	return names
}

// assembly is the nodes that join some parts into a tensor, and only rearrange them.
type assembly struct {
	nodes []*onnx.Node
	parts []string
}

func (g *graph) assemblyOf(name string) *assembly {
	a := &assembly{}
	var visit func(name string)
	visit = func(name string) {
		switch n := g.writers[name]; {
		case slices.Contains(a.nodes, n) || slices.Contains(a.parts, name):
		case g.operator(n) == "Concat":
			a.nodes = append(a.nodes, n)
			for _, x := range n.Inputs {
				visit(x)
			}
		case slices.Contains([]string{"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}, g.operator(n)):
			a.nodes = append(a.nodes, n)
			visit(n.Inputs[0])
		default:
			a.parts = append(a.parts, name)
		}
	}
	visit(name)
	return a
}

// origins assembles parts whose elements are their numbers.
func (a *assembly) origins(like *onnx.Model, name string, t *trace) (*tensor.Tensor, error) {
	given := values{}
	for _, n := range a.nodes {
		if n.OpType != "Concat" && inputOf(n, 1) != "" {
			given[n.Inputs[1]] = t.tensor(n.Inputs[1])
		}
	}
	for i, part := range a.parts {
		shape := t.tensor(part).Shape
		given[part] = tensor.FromFloats(tensor.Float32, shape, slices.Repeat([]float64{float64(i)}, shape.Size())...)
	}
	results, err := evaluate(like, a.nodes, given, name)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// quietParts groups, by their magnitude, the parts whose errors would be lost in the signal of the others.
func (j *judge) quietParts(name string, parts []string) []*target {
	if len(parts) < 2 {
		return nil
	}
	power, counts, loudest := make([]float64, len(parts)), make([]float64, len(parts)), 0.0
	for frame, wanted := range j.wanted {
		origins := j.origins[frame][name].Floats()
		for i, v := range wanted[name].Floats() {
			if part := int(origins[i]); math.Abs(v) <= math.MaxFloat32 {
				power[part], counts[part] = power[part]+v*v, counts[part]+1
			}
		}
	}
	for i := range power {
		power[i] /= max(counts[i], 1)
		loudest = max(loudest, power[i])
	}
	classes := map[int]*target{}
	for i, p := range power {
		if class := int(math.Log(loudest/p) / math.Log(unlike*unlike)); p > 0 && class > 0 {
			if classes[class] == nil {
				classes[class] = &target{name, map[int]bool{}, parts[i]}
			}
			classes[class].parts[i] = true
		}
	}
	var targets []*target
	for _, class := range slices.Sorted(maps.Keys(classes)) {
		targets = append(targets, classes[class])
	}
	return targets
}

func (j *judge) newScores() scores {
	s := make(scores, len(j.targets))
	for i := range s {
		s[i] = make([]Noise, len(j.wanted))
	}
	return s
}

// score runs the numbered clip, or its start, and fills in the scores of those frames.
func (j *judge) score(ctx context.Context, r *runner, number, frames int, p playback, into scores) error {
	c := j.clips[number]
	c.frames = c.frames[:min(frames, len(c.frames))]
	p.visit = func(frame int, t *trace) error {
		frame += j.starts[number]
		for i, target := range j.targets {
			want, got := j.wanted[frame][target.tensor].Floats(), t.tensor(target.tensor).Floats()
			if target.parts != nil {
				origins := j.origins[frame][target.tensor].Floats()
				want, got = target.partsOf(want, origins), target.partsOf(got, origins)
			}
			into[i][frame] = noiseOf(want, got)
		}
		return nil
	}
	if err := r.play(ctx, c, p); err != nil {
		return fmt.Errorf("the quantised model fails %w", err)
	}
	return nil
}

func (t *target) partsOf(elements, origins []float64) (own []float64) {
	for i, v := range elements[:min(len(elements), len(origins))] {
		if t.parts[int(origins[i])] {
			own = append(own, v)
		}
	}
	return own
}

func (j *judge) scoreAll(ctx context.Context, r *runner, p playback) (scores, error) {
	s := j.newScores()
	return s, forEach(ctx, tensor.RowMajor(len(j.clips)), func(i int) (func(), error) {
		return func() {}, j.score(ctx, r, i, math.MaxInt, p, s)
	})
}

func (j *judge) outputErrors(s scores) (errors []*OutputError) {
	for i, t := range j.targets {
		errors = append(errors, &OutputError{Name: t.tensor, Part: t.part, Noise: sumOf(s[i])})
	}
	return errors
}
