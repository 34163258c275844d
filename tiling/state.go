package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tiling/schedule"
)

// State numbers an input of the graph that is kept between runs, and the output that replaces it.
// They have one type and shape.
type State struct{ Input, Output int }

// main schedules the model's own graph. Each state's new value is computed where the old one lies if nothing reads the
// old one afterwards, and is otherwise copied there at the end. The graph's outputs are changed to say where they lie.
func (s *scheduler) main(g *layers.Graph) ([]schedule.Step, error) {
	var kept []*layers.Value
	for _, state := range s.States {
		kept = append(kept, g.Inputs[state.Input])
		s.buffer(g.Inputs[state.Input]).State = true
	}
	b := &block{scheduler: s, owner: &layers.Layer{}}
	// An output that is itself an old state is saved before anything replaces that.
	for i, v := range g.Outputs {
		if slices.Contains(kept, v.Root()) && !slices.Contains(s.States, State{slices.Index(g.Inputs, v.Root()), i}) {
			saved := schedule.Ref{Buffer: newBuffer(v.Name, v.Type, v.Shape.Size()), Type: v.Type}
			b.move(v, saved)
			g.Outputs[i] = b.located(v, saved)
			g.Outputs[i].Lengths = v.Lengths
		}
	}
	for _, state := range s.States {
		old, next := g.Inputs[state.Input], g.Outputs[state.Output]
		if b.movable(next) && b.mayReplace(g, old, next.Root()) {
			for _, v := range b.updatesOf(g, old, next.Root()) {
				s.locate(v, s.ref(old))
			}
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	steps, err := s.graphWithin(g, kept, s.Budget)
	b.steps, b.err = append(b.steps, steps...), err
	for _, state := range s.States {
		old, next := g.Inputs[state.Input], g.Outputs[state.Output]
		b.move(next, s.ref(old))
		g.Outputs[state.Output] = old
	}
	return b.steps, b.err
}

// updatesOf lists next and, if it is made from old by a series of updates in place, the values between them.
func (b *block) updatesOf(g *layers.Graph, old, next *layers.Value) []*layers.Value {
	for series := []*layers.Value{next}; ; {
		v := series[len(series)-1]
		match, err := b.target.Bind(v.Producer)
		if err != nil || !match.Plan.Updates {
			return series[:1]
		}
		earlier := v.Producer.Inputs[0].Root()
		isOutput := slices.ContainsFunc(g.Outputs, func(y *layers.Value) bool { return y.Root() == earlier })
		switch {
		case !b.mayReplace(g, earlier, v), earlier != old && (isOutput || !b.movable(earlier)):
			return series[:1]
		case earlier == old:
			return series
		}
		series = append(series, earlier)
	}
}
