package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// block gathers the steps of one body of an If or a Loop. The first error ends its work.
//
// The operands and results of those layers, and of their subgraphs, are dense and row-major, so one address places
// each. A subgraph reads its inputs where they lie, and writes its outputs where they are wanted if nothing forbids it.
type block struct {
	*scheduler
	owner *layers.Layer
	steps []schedule.Step
	err   error
}

// locate makes a root value lie at an address.
func (s *scheduler) locate(root *layers.Value, at schedule.Ref) {
	s.buffers[root], s.bases[root] = at.Buffer, at.Offset
}

// located returns a value like v that lies at an address.
func (s *scheduler) located(v *layers.Value, at schedule.Ref) *layers.Value {
	twin := &layers.Value{Info: layers.Info{Type: v.Type, Shape: v.Shape}, Place: tensor.Contiguous(v.Shape)}
	s.locate(twin, at)
	return twin
}

func sameAddress(a, b schedule.Ref) bool {
	return a.Buffer == b.Buffer && a.Offset.String() == b.Offset.String()
}

// move copies a value to an address, unless it lies there.
func (b *block) move(v *layers.Value, to schedule.Ref) {
	if b.err != nil || v.Shape.Size() == 0 || sameAddress(b.ref(v), to) {
		return
	}
	var steps []schedule.Step
	steps, b.err = b.copyInto(b.located(v, to), b.located(v, b.ref(v)), b.owner)
	b.steps = append(b.steps, steps...)
}

// run schedules a subgraph that reads its inputs at some addresses and leaves its outputs at others. The first few
// outputs, as many as are carried, replace the inputs of the same numbers.
func (b *block) run(g *layers.Graph, from, to []schedule.Ref, carried int) {
	for i, v := range g.Inputs {
		b.locate(v, from[i])
	}
	results := slices.Clone(g.Outputs)
	for i, v := range results {
		switch source := slices.Index(g.Inputs[:carried], v.Root()); {
		case source >= 0 && source != i:
			// The old value is saved before anything replaces it.
			saved := to[i]
			if i < carried {
				saved = schedule.Ref{Buffer: newBuffer(v.Name, v.Type, v.Shape.Size()), Type: v.Type}
			}
			b.move(v, saved)
			results[i] = b.located(v, saved)
		case b.movable(v) && (i >= carried || b.mayReplace(g, g.Inputs[i], v.Root())):
			b.locate(v.Root(), to[i])
		}
	}
	if b.err != nil {
		return
	}
	var steps []schedule.Step
	steps, b.err = b.graph(g, g.Inputs)
	b.steps = append(b.steps, steps...)
	for i, v := range results {
		b.move(v, to[i])
	}
}

// movable reports whether an output is all of a layer's result, which has no place yet.
func (b *block) movable(v *layers.Value) bool {
	root := v.Root()
	return root.Producer != nil && b.buffers[root] == nil && root.Shape.Size() == v.Shape.Size()
}

// mayReplace reports whether the next value of a carried one can be computed where the old one lies.
func (b *block) mayReplace(g *layers.Graph, old, next *layers.Value) bool {
	lies := func(v *layers.Value) bool { return v != nil && v.Root() == old }
	reads := func(l *layers.Layer) bool {
		return slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool {
			return lies(v) || slices.ContainsFunc(v.Lengths, lies)
		})
	}
	producer := next.Producer
	if slices.ContainsFunc(g.Layers[slices.Index(g.Layers, producer)+1:], reads) {
		return false
	}
	if !reads(producer) {
		return true
	}
	match, err := b.target.Bind(producer)
	return err == nil && match.Plan.InPlace && b.Cut == nil && next == producer.Outputs[0] &&
		overwritable(producer, match.Plan, map[*layers.Value]*layers.Layer{old: producer}) != nil
}

func (s *scheduler) refs(values []*layers.Value) []schedule.Ref {
	refs := make([]schedule.Ref, len(values))
	for i, v := range values {
		refs[i] = s.ref(v)
	}
	return refs
}

func (s *scheduler) branch(l *layers.Layer, op layers.If) ([]schedule.Step, error) {
	operands, results := s.refs(l.Inputs), s.refs(l.Outputs)
	then := &block{scheduler: s, owner: l}
	then.run(op.Then, operands[1:], results, 0)
	other := &block{scheduler: s, owner: l, err: then.err}
	other.run(op.Else, operands[1+len(op.Then.Inputs):], results, 0)
	return []schedule.Step{&schedule.If{Condition: operands[0], Then: then.steps, Else: other.steps}}, other.err
}

func (s *scheduler) loop(l *layers.Layer, op layers.Loop, lastReader map[*layers.Value]*layers.Layer,
) ([]schedule.Step, error) {
	// A carried value lives in the loop's output from the start. That takes the initial value's buffer if it is free.
	before := &block{scheduler: s, owner: l}
	for i, initial := range l.Inputs[:op.Carried] {
		root, others := initial.Root(), slices.Concat(l.Inputs[:i], l.Inputs[i+1:])
		shared := slices.ContainsFunc(others, func(v *layers.Value) bool { return v.Root() == root })
		if y := l.Outputs[i]; !shared && s.buffers[y] == nil && !root.IsLiteral() && lastReader[root] == l &&
			root.Shape.Size() == y.Shape.Size() {
			s.locate(y, s.ref(initial))
		}
		before.move(initial, s.ref(l.Outputs[i]))
	}
	if op.Count == 0 {
		return before.steps, before.err
	}

	counter := s.variable("step")
	row := symbolic.Var(counter, 0, max(op.Count-1, 0))
	if op.Reverse {
		row = symbolic.Const(op.Count - 1).Sub(row)
	}
	from, to := s.refs(l.Inputs), s.refs(l.Outputs)
	copy(from, to[:op.Carried])
	for i := op.Carried; i < op.Carried+op.Scanned; i++ {
		from[i].Offset = from[i].Offset.Add(row.Times(op.Body.Inputs[i].Shape.Size()))
	}
	for i := op.Carried; i < len(to); i++ {
		to[i].Offset = to[i].Offset.Add(row.Times(op.Body.Outputs[i].Shape.Size()))
	}
	body := &block{scheduler: s, owner: l, err: before.err}
	body.run(op.Body, from, to, op.Carried)

	if op.Count == layers.Endless {
		return append(before.steps, &schedule.While{Condition: to[op.Carried-1], Body: body.steps}), body.err
	}
	if op.While {
		body.steps = []schedule.Step{&schedule.If{Condition: to[op.Carried-1], Then: body.steps, Rounds: op.Count}}
	}
	return append(before.steps, &schedule.For{Var: counter, Count: symbolic.Const(op.Count), Body: body.steps}), body.err
}
