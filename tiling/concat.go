package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
	"github.com/smelt/smelt/tiling/streaming"
)

// aliaser has the inputs of Concat layers computed where the result will lie.
type aliaser struct {
	*scheduler
	sequence *streaming.Sequence
	pinned   func(*layers.Value) bool
	readers  map[*layers.Value][]*layers.Layer
	// whole has the tasks that run whole, and live the bytes that are live during each task. Peak is the most of those
	// but for the Concat layers', which aliasing may lower.
	whole map[*layers.Layer]bool
	live  []int
	peak  int
	// places has the Place that each aliased value had.
	places map[*layers.Value]tensor.View
}

// aliasConcats places what inputs it can of each Concat in its output, unless that raises the peak of RAM. It returns
// those layers, and a function that gives the graph's values their own places back.
func (s *scheduler) aliasConcats(g *layers.Graph, sequence *streaming.Sequence, segments []streaming.Segment,
	pinned func(*layers.Value) bool,
) (joined map[*layers.Layer]bool, restore func()) {
	a := &aliaser{
		scheduler: s, sequence: sequence, pinned: pinned, readers: map[*layers.Value][]*layers.Layer{},
		whole: map[*layers.Layer]bool{}, places: map[*layers.Value]tensor.View{},
	}
	for _, l := range g.Layers {
		for _, v := range l.Inputs {
			a.readers[v] = append(a.readers[v], l)
		}
	}
	for _, segment := range segments {
		l := sequence.Tasks[segment.First].Layer
		a.whole[l] = segment.Chain == nil
		a.live = append(a.live, slices.Repeat([]int{segment.Peak}, segment.End-segment.First)...)
		if _, isConcat := l.Op.(layers.Concat); !isConcat {
			a.peak = max(a.peak, segment.Peak)
		}
	}
	joined = map[*layers.Layer]bool{}
	// From the last, so that a Concat within a Concat has its place before its own inputs get theirs.
	for i, task := range slices.Backward(sequence.Tasks) {
		if _, ok := task.Op.(layers.Concat); ok && s.Cut == nil && a.whole[task.Layer] {
			joined[task.Layer] = a.alias(i)
		}
	}
	return joined, func() {
		for v, place := range a.places {
			v.Place = place
		}
	}
}

// parts returns where each input of a Concat lies in its output.
func parts(l *layers.Layer) []tensor.View {
	axis, y := l.Op.(layers.Concat).Axis, l.Outputs[0]
	views, start := make([]tensor.View, len(l.Inputs)), 0
	for i, x := range l.Inputs {
		views[i] = tensor.View{Shape: x.Shape, Strides: y.Place.Strides, Offset: y.Place.Offset + start*y.Place.Strides[axis]}
		start += x.Shape[axis]
	}
	return views
}

func (a *aliaser) alias(concat int) bool {
	l := a.sequence.Tasks[concat].Layer
	y, views := l.Outputs[0], parts(l)
	if a.pinned(y) || y.IsDynamic() || y.Type.Bits() < 8 {
		return false
	}
	chosen, first := map[*layers.Value]tensor.View{}, concat
	for i, x := range l.Inputs {
		if producer, ok := a.sequence.Producer(x); ok && slices.Index(l.Inputs, x) == i && a.mayLieAt(x, views[i], concat) {
			chosen[x], first = views[i], min(first, producer)
		}
	}
	// The output is now live from the first of those inputs on, and they take no room of their own.
	live := slices.Clone(a.live[first : concat+1])
	for i := range live {
		if _, inner := a.places[y]; first+i < concat && !inner {
			live[i] += y.Type.Bytes(y.Shape.Size())
		}
		for x := range chosen {
			producer, _ := a.sequence.Producer(x)
			if producer < first+i || producer == first+i && !a.sequence.Tasks[producer].InPlace {
				live[i] -= x.Type.Bytes(x.Shape.Size())
			}
		}
	}
	if len(chosen) == 0 || slices.Max(live) > max(a.peak, slices.Max(a.live[first:concat+1])) {
		return false
	}
	copy(a.live[first:], live)
	for x, view := range chosen {
		a.places[x], x.Place = x.Place, view
		a.locate(x, schedule.Ref{Buffer: a.buffer(y), Offset: a.bases[y]})
	}
	return true
}

// mayLieAt reports whether the kernels that write and read a value can take it in a place, and are done with it once
// the Concat is.
func (a *aliaser) mayLieAt(x *layers.Value, place tensor.View, concat int) bool {
	if a.buffers[x] != nil || a.sequence.LastReader(x) != concat {
		return false
	}
	takes := func(l *layers.Layer, values []*layers.Value, layouts func(*targets.Plan) []targets.Layout) bool {
		match, err := a.bind(l)
		if err != nil || !a.whole[l] || match.Plan.InRAM {
			return false
		}
		for i, layout := range layouts(match.Plan) {
			if values[i] == x && (!layout.Allows(place) || layout.Suits(x.Place) && !layout.Suits(place)) {
				return false
			}
		}
		return true
	}
	return takes(x.Producer, x.Producer.Outputs, func(p *targets.Plan) []targets.Layout { return p.Out }) &&
		!slices.ContainsFunc(a.readers[x], func(l *layers.Layer) bool {
			return !takes(l, l.Inputs, func(p *targets.Plan) []targets.Layout { return p.In })
		})
}

// fillConcat copies those inputs of a Concat that do not lie in its output already.
func (s *scheduler) fillConcat(l *layers.Layer) ([]schedule.Step, error) {
	y := l.Outputs[0]
	var steps []schedule.Step
	for i, view := range parts(l) {
		x := l.Inputs[i]
		part := &layers.Value{Info: x.Info, Place: view}
		s.locate(part, schedule.Ref{Buffer: s.buffer(y), Offset: s.bases[y]})
		if x.Shape.Size() == 0 || sameAddress(s.ref(x), s.ref(part)) {
			continue
		}
		copying, err := s.copyInto(part, x, l)
		if err != nil {
			return nil, err
		}
		steps = append(steps, copying...)
	}
	return steps, nil
}
