package probe

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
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

// Profile has the costs of each of a deployment's Steps: those of all its calls, with the loops, copies and forks that
// serve it alone.
type Profile struct {
	// Costs are in the board's unit: the median over the repeats.
	Costs []int64
	// EstimatedCycles is nil if there is no estimate.
	EstimatedCycles []int64
	// Alone has the costs of the layers of the regions, each as a region of its own.
	Alone map[*layers.Layer]Cost
}

// Cost is that of one layer. Estimated is 0 if there is no estimate.
type Cost struct{ Measured, Estimated int64 }

// Profile runs the subject with each step metered, and then again with its regions taken apart.
func (s Subject) Profile(ctx context.Context) (*Profile, error) {
	whole, err := s.meter(ctx)
	if err != nil {
		return nil, err
	}
	parts := whole
	if apart, err := s.Deployment.Apart(); err != nil {
		return nil, fmt.Errorf("cannot profile the layers of the regions one by one: %w", err)
	} else if apart != nil {
		s.Deployment = apart
		if parts, err = s.meter(ctx); err != nil {
			return nil, err
		}
	}
	whole.Alone = map[*layers.Layer]Cost{}
	for i, step := range s.Deployment.Steps {
		cost := Cost{Measured: parts.Costs[i]}
		if parts.EstimatedCycles != nil {
			cost.Estimated = parts.EstimatedCycles[i]
		}
		for _, inner := range step.Inner {
			whole.Alone[inner.Layer] = cost
		}
	}
	return whole, nil
}

func (s Subject) meter(ctx context.Context) (_ *Profile, err error) {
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
	image, err := s.build(ctx, body, fmt.Sprint("-DSMELT_PROBE_ACCOUNTS=", len(accounts)))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, image.Close()) }()
	result, notes, err := s.listen(ctx, image)
	if err != nil {
		return nil, err
	} else if err := result.WhyUncounted(s.Deployment.Target); err != nil {
		return nil, fmt.Errorf("cannot profile: %w", err)
	} else if len(notes) == 0 {
		return nil, errGarbled
	}
	samples := make([][]int64, len(steps))
	for _, note := range notes {
		if _, err := binary.Decode(note, binary.LittleEndian, accounts); err != nil {
			return nil, errGarbled
		}
		for i, cost := range netCosts(accounts) {
			samples[i] = append(samples[i], cost)
		}
	}
	p := &Profile{Costs: make([]int64, len(steps))}
	for i, sample := range samples {
		slices.Sort(sample)
		p.Costs[i] = sample[len(sample)/2]
	}
	if s.Estimates {
		p.EstimatedCycles = s.estimate(ctx, image, accounts)
	}
	return p, context.Cause(ctx)
}

// netCosts takes the meter's own cost off the accounts of the layers.
func netCosts(accounts []account) []int64 {
	overhead, costs := accounts[emptyLaps].Cost/calibrationLaps, []int64{}
	for _, a := range accounts[firstLayer:] {
		costs = append(costs, max(a.Cost-a.Laps*overhead, 0))
	}
	return costs
}

// estimate returns nil where the means are missing. The meter is not timed, so that it evicts no kernel from the cache.
func (s Subject) estimate(ctx context.Context, image *runner.Image, accounts []account) []int64 {
	estimates, err := image.Estimate(ctx, s.Inputs, runner.EstimateOptions{
		RunOptions: s.Options, Accounts: "smelt_probe_accounts", AccountCount: len(accounts),
		Untimed: []string{"smelt_probe_charge", "board_lap", "cpu_instructions_between"},
	})
	if err != nil {
		return nil
	}
	for i, cycles := range estimates[0].Accounts {
		accounts[i].Cost = cycles
	}
	return netCosts(accounts)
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
