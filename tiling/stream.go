package tiling

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tiling/schedule"
	"github.com/smelt/smelt/tiling/streaming"
)

// stream schedules a chain as one loop over its ticks.
func (s *scheduler) stream(chain *streaming.Chain) ([]schedule.Step, error) {
	loop := &schedule.For{Var: s.variable("tick"), Count: symbolic.Const(chain.Ticks)}
	tick := symbolic.Var(loop.Var, 0, chain.Ticks-1)
	steps := []schedule.Step{loop}

	y := chain.Stages[len(chain.Stages)-1].Outputs[0]
	if overlap := chain.Overlap; overlap != nil {
		// The input moves into a buffer that it shares with the output, and the output moves out of it afterwards.
		// Neither move costs memory, nor any time if the planner finds the same place for both ends.
		x, shared := overlap.Input, newBuffer(y.Name, y.Type, 0)
		shared.Bytes, shared.Align = overlap.Bytes, scratchAlign
		moved := schedule.Ref{Buffer: shared, Type: x.Type, Offset: symbolic.Const(overlap.Gap / x.Type.Bytes(1))}
		written, final := schedule.Ref{Buffer: shared, Type: y.Type}, s.ref(y)
		steps = []schedule.Step{
			&schedule.Move{From: s.ref(x), To: moved, Bytes: x.Type.Bytes(x.Shape.Size())},
			loop,
			&schedule.Move{From: written, To: final, Bytes: y.Type.Bytes(y.Shape.Size())},
		}
		s.locate(x, moved)
		s.locate(y, written)
		defer s.locate(y, final)
	}
	for _, stage := range chain.Stages {
		step, err := s.stage(stage, tick)
		if err != nil {
			return nil, err
		}
		loop.Body, loop.Carried = append(loop.Body, step), append(loop.Carried, s.ref(stage.Outputs[0]))
	}
	return steps, nil
}

// stage returns the step that computes a stage's next tile at the ticks when one is due. From then on the stage's
// output lies where its window stands at the tick.
func (s *scheduler) stage(stage *streaming.Stage, tick symbolic.Int) (schedule.Step, error) {
	y, last := stage.Outputs[0], stage.Tiles()-1
	elapsed := tick.Plus(-stage.Delay)
	tile := elapsed.Within(0, last*stage.Period).Div(stage.Period)

	var body []schedule.Step
	window := stage.Window
	placeWindow := func(newest symbolic.Int) {}
	if window != nil {
		start := schedule.Ref{Buffer: newBuffer(y.Name, y.Type, stage.WindowRows()*stage.RowSize), Type: y.Type}
		placeWindow = func(newest symbolic.Int) {
			at, firstRow := start, newest.Div(window.Tiles).Times(window.Tiles*stage.Height).Plus(-window.Kept)
			at.Offset = firstRow.Times(-stage.RowSize)
			s.locate(y, at)
		}
		if window.Kept > 0 {
			kept := start
			kept.Offset = symbolic.Const(window.Tiles * stage.Height * stage.RowSize)
			slide := &schedule.Move{From: kept, To: start, Bytes: y.Type.Bytes(window.Kept * stage.RowSize)}
			body = append(body, when(slide, tile.Mod(window.Tiles).Times(-1)))
		}
	}

	match, err := s.bind(stage.Layer)
	if err != nil {
		return nil, err
	}
	j, err := s.newJob(stage.Layer, match)
	if err != nil {
		return nil, err
	}
	placeWindow(tile)
	whole := box{make([]symbolic.Int, y.Rank()), symbolic.Consts(y.Shape)}
	calls, err := j.stageTile(whole, stage, tile)
	if err != nil {
		return nil, err
	}
	placeWindow(symbolic.Min(elapsed.Div(stage.Period), symbolic.Const(last)))

	due := &schedule.When{Test: elapsed.Mod(stage.Period).Times(-1), Body: append(body, calls...)}
	return when(when(due, symbolic.Const(last*stage.Period).Sub(elapsed)), elapsed), nil
}

// stageTile computes a tile of a stage. A shorter last one gets a call of its own if the kernel needs constant extents.
func (j *job) stageTile(whole box, stage *streaming.Stage, tile symbolic.Int) ([]schedule.Step, error) {
	origin, rest, last := tile.Times(stage.Height), stage.Rows%stage.Height, stage.Tiles()-1
	if !j.match.Plan.Splits[stage.Axis].Static || rest == 0 {
		height := symbolic.Min(symbolic.Const(stage.Height), symbolic.Const(stage.Rows).Sub(origin))
		call, err := j.call(whole.with(stage.Axis, origin, height))
		return []schedule.Step{call}, err
	}
	full, err := j.call(whole.with(stage.Axis, origin, symbolic.Const(stage.Height)))
	if err != nil {
		return nil, err
	}
	short, err := j.call(whole.with(stage.Axis, origin, symbolic.Const(rest)))
	return []schedule.Step{when(full, symbolic.Const(last-1).Sub(tile)), when(short, tile.Plus(-last))}, err
}

func when(step schedule.Step, notNegative symbolic.Int) schedule.Step {
	return &schedule.When{Test: notNegative, Body: []schedule.Step{step}}
}
