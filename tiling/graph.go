package tiling

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/schedule"
	"github.com/smelt/smelt/tiling/streaming"
)

// graph schedules the layers of a subgraph in their order, each whole. It never overwrites the borrowed values.
func (s *scheduler) graph(g *layers.Graph, borrowed []*layers.Value) ([]schedule.Step, error) {
	return s.graphWithin(g, borrowed, 0)
}

// graphWithin is graph with a budget of RAM, if that is not 0.
func (s *scheduler) graphWithin(g *layers.Graph, borrowed []*layers.Value, budget int) ([]schedule.Step, error) {
	lastReader := lastReaders(g, borrowed)
	pinned := map[*layers.Value]bool{}
	for _, v := range borrowed {
		pinned[v] = true
	}
	var tasks []streaming.Task
	for _, l := range g.Layers {
		_, isView := l.Op.(layers.View)
		if isView || !slices.ContainsFunc(l.Outputs, func(v *layers.Value) bool { return v.Shape.Size() > 0 }) {
			continue
		}
		for _, v := range l.Outputs {
			pinned[v] = s.buffers[v] != nil
		}
		task := streaming.Task{Layer: l}
		// A result that replaces a state must wait until all that read the old one have ended, so it cannot stream.
		if match, err := s.bind(l); err == nil && !pinned[l.Outputs[0]] {
			task.Plan, task.InPlace = match.Plan, match.Plan.InPlace && overwritable(l, match.Plan, lastReader) != nil
			// A call of a user's kernel may cost anything, as when it starts an accelerator.
			if budget == streaming.NearlyFree && !match.Engine.Simplified {
				task.Plan = nil
			} else if budget != 0 && budget != streaming.NearlyFree && match.Plan.Scratch != nil {
				task.Compact = s.compactPlan(l, match.Plan)
			}
		}
		tasks = append(tasks, task)
	}
	isPinned := func(root *layers.Value) bool { return pinned[root] }
	sequence := streaming.NewSequence(g, tasks, isPinned)
	segments := sequence.Whole()
	if budget != 0 && len(tasks) > 0 {
		segments = sequence.Fit(budget, s.target.Timing.CyclesPerMAC())
	}
	joined, restore := s.aliasConcats(g, sequence, segments, isPinned)
	defer restore()

	var steps []schedule.Step
	for _, segment := range segments {
		s.peak = max(s.peak, segment.Peak)
		var segmentSteps []schedule.Step
		var err error
		if segment.Compact {
			s.Compact[tasks[segment.First].Layer] = true
		}
		switch l := tasks[segment.First].Layer; {
		case segment.Chain != nil:
			s.streams = true
			segmentSteps, err = s.stream(segment.Chain)
		case joined[l]:
			segmentSteps, err = s.fillConcat(l)
		default:
			segmentSteps, err = s.layer(l, lastReader)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tasks[segment.First].Label(), err)
		}
		steps = append(steps, segmentSteps...)
	}
	return steps, nil
}

// compactPlan returns the plan of a layer's least specialised kernel, if that can take the place of another.
func (s *scheduler) compactPlan(l *layers.Layer, usual *targets.Plan) *targets.Plan {
	if match, err := s.target.BindLast(l); err == nil && match.Plan.Replaces(usual) && s.Scratchpad.Size == 0 {
		return match.Plan
	}
	return nil
}
