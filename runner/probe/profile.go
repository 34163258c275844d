package probe

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tiling/schedule"
)

// The accounts of the layers follow one for what no layer does, and one for laps with nothing in them.
const (
	elsewhere = iota
	emptyLaps
	firstLayer
)

const (
	calibrationLaps = 32
	mostRepeats     = 1000
)

type account struct{ Cost, Laps int64 }

// Profile returns the cost of each of the deployment's Steps, in the unit of its target: that of all its calls, with
// the loops, copies and forks that serve it alone. A time is the median over the repeats.
func (s Subject) Profile(ctx context.Context) ([]int64, error) {
	steps := s.Deployment.Steps
	accountOf := map[*layers.Layer]int{}
	for i, step := range steps {
		accountOf[step.Layer] = firstLayer + i
	}
	var meter func(schedule.Step) schedule.Step
	meter = func(step schedule.Step) schedule.Step {
		owner, alone := ownerOf(step)
		if _, forks := step.(*schedule.Parallel); owner != nil && (alone || forks) {
			return charged(accountOf[owner], step)
		}
		return schedule.MapInner(step, meter)
	}
	calibrate := &schedule.For{
		Var: "lap", Count: symbolic.Const(calibrationLaps), Body: []schedule.Step{charged(emptyLaps, sequence())},
	}
	body := append(s.rewritten(meter), calibrate, &schedule.Hook{Function: "smelt_probe_settle"})

	s.Options.Repeat = min(s.Options.Repeat, mostRepeats)
	accounts := make([]account, firstLayer+len(steps))
	_, notes, err := s.run(ctx, body, fmt.Sprint("-DSMELT_PROBE_ACCOUNTS=", len(accounts)))
	if err != nil {
		return nil, err
	} else if len(notes) == 0 {
		return nil, errGarbled
	}
	samples := make([][]int64, len(steps))
	for _, note := range notes {
		if _, err := binary.Decode(note, binary.LittleEndian, accounts); err != nil {
			return nil, errGarbled
		}
		overhead := accounts[emptyLaps].Cost / calibrationLaps
		for i, a := range accounts[firstLayer:] {
			samples[i] = append(samples[i], max(a.Cost-a.Laps*overhead, 0))
		}
	}
	costs := make([]int64, len(steps))
	for i, sample := range samples {
		slices.Sort(sample)
		costs[i] = sample[len(sample)/2]
	}
	return costs, nil
}

func charged(account int, step schedule.Step) schedule.Step {
	charge := func(account int) schedule.Step {
		return &schedule.Hook{Function: "smelt_probe_charge", Ints: []symbolic.Int{symbolic.Const(account)}}
	}
	return sequence(charge(account), step, charge(elsewhere))
}

// ownerOf returns the layer of the first call in a step, and whether all its calls are of that layer.
func ownerOf(step schedule.Step) (owner *layers.Layer, alone bool) {
	schedule.Walk([]schedule.Step{step}, func(inner schedule.Step) {
		if call, ok := inner.(*schedule.Call); ok && owner == nil {
			owner, alone = call.Layer, true
		} else if ok && call.Layer != owner {
			alone = false
		}
	})
	return owner, alone
}
