package quantize

import (
	"context"
	"maps"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
)

// isIntegerRecurrence reports whether a step rounds within itself, which neither QDQ nodes nor a simulation show.
func isIntegerRecurrence(s *step) bool { return s.isInteger && s.recurrence != nil }

// scoreLowered runs the integer layers that the compiler makes of a candidate.
func (j *judge) scoreLowered(ctx context.Context, c *candidate) (scores, error) {
	w := newWriter(c)
	w.hasFloatPorts = true
	m, err := w.write()
	if err != nil {
		return nil, err
	}
	r := newRunner(m, c.States)
	r.lowered = slices.Sorted(maps.Values(c.States))
	for _, t := range j.targets {
		r.lowered = append(r.lowered, t.tensor)
	}
	return j.scoreAll(ctx, r, playback{})
}

// lower leaves a model only the named tensors.
func lower(m *parser.Model, names []string) (err error) {
	g := &layers.Graph{Inputs: m.Graph.Inputs, Layers: m.Graph.Layers}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return m.Tensors[name] == nil })
	for _, name := range names {
		g.Outputs = append(g.Outputs, m.Tensors[name])
	}
	// A layer is fused with its reader only if nothing else uses it, and the other tensors are no longer outputs.
	for _, v := range m.Graph.Outputs {
		v.Uses--
	}
	for _, v := range g.Outputs {
		v.Uses++
	}
	if m.Graph, err = passes.Lower(g); err != nil {
		return err
	}
	clear(m.Tensors)
	for i, name := range names {
		m.Tensors[name] = m.Graph.Outputs[i]
	}
	return nil
}
