// Package autotune chooses among a target's rival kernels by running them in the model, and remembers the winners.
//
// This package is no stable API.
package autotune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/probe"
	"github.com/smelt/smelt/targets"
)

// timing lets one model be tuned at a time, so that they do not slow each other.
var timing sync.Mutex

var errNoEstimate = errors.New("cycles cannot be estimated here, so instructions decide")

// tuner compiles one model with different choices.
type tuner struct {
	model   *deployer.Model
	options deployer.Options
	// winners has a kernel's name for each bucket that is settled.
	winners map[string]string
	// inCycles is set where estimated cycles decide.
	inCycles bool
	notices  []string
}

// trial is a deployment, with the bucket of each layer that had a choice, and the candidates of each bucket.
type trial struct {
	*deployer.Deployment
	buckets    map[*layers.Layer]string
	candidates map[string][]string
}

// Compile compiles a model with the kernels that a cache file names, after trying those for which it names none.
// With no file, all are tried.
func Compile(ctx context.Context, model *deployer.Model, o deployer.Options, file string) (*deployer.Deployment, error) {
	t := &tuner{model: model, options: o}
	plain, err := t.compile(0)
	if err != nil {
		return nil, err
	}
	if len(plain.candidates) == 0 {
		plain.Notices = append(plain.Notices, "--autotune: no layer has a choice of kernels on "+o.Target.Name)
		return plain.Deployment, nil
	}
	if err := t.settle(ctx, plain, file); err != nil {
		return nil, fmt.Errorf("%s: --autotune: %w", model.Path(), err)
	}
	tuned, err := t.compile(0)
	if err != nil {
		tuned = plain
		t.notices = append(t.notices, fmt.Sprintf("--autotune: the default kernels stay, since with the winners %v", err))
	}
	tuned.Notices = append(tuned.Notices, t.notices...)
	return tuned.Deployment, nil
}

// settle finds the winner of each bucket.
func (t *tuner) settle(ctx context.Context, plain *trial, file string) error {
	timing.Lock()
	defer timing.Unlock()
	target := t.options.Target
	device, err := runner.Identify(ctx, target)
	if err != nil {
		return explainAbsence(target, err)
	}
	if device = target.Name + " on " + device; target.Vector.Bfloat16 {
		device += ", in bfloat16"
	}
	// Winners by cycles hold for one flash. Those by instructions serve until there are some.
	byInstructions := device
	if t.inCycles = runner.EstimatesCycles(target); t.inCycles {
		device += ", in cycles of " + target.Timing.Core
		if f := target.Timing.Flash; f.WaitStates > 0 {
			device += fmt.Sprintf(" with %d wait states, lines of %d and %d, caches of %d and %d, prefetch %t",
				f.WaitStates, f.Line, f.CacheLine, f.InstructionCache, f.DataCache, f.Prefetch)
		}
	}
	kept, notice, err := readCache(file)
	if err != nil {
		return err
	}
	t.winners = map[string]string{}
	for bucket, candidates := range plain.candidates {
		winner := cmp.Or(kept.Devices[device][bucket], kept.Devices[byInstructions][bucket])
		if slices.Contains(candidates, winner) {
			t.winners[bucket] = winner
		}
	}
	hits := len(t.winners)
	if hits < len(plain.candidates) {
		if err := runner.Check(target); err != nil {
			return err
		}
		err := t.compete(ctx, plain)
		if errors.Is(err, errNoEstimate) {
			t.notices = append(t.notices, "--autotune: "+err.Error())
			t.inCycles, device = false, byInstructions
			err = t.compete(ctx, plain)
		}
		if err != nil {
			return err
		}
		if err := addToCache(file, device, t.winners); err != nil {
			notice = fmt.Sprintf("the winners are not kept; give another --tuning-cache: %v", err)
		}
	}
	if notice != "" {
		t.notices = append(t.notices, "--autotune: "+notice)
	}
	t.notices = append(t.notices,
		fmt.Sprintf("--autotune: shapes measured: %d; found in the cache: %d", len(plain.candidates)-hits, hits))
	return nil
}

// explainAbsence prefers the error that says what to install.
func explainAbsence(target *targets.Platform, err error) error {
	if missing := runner.Check(target); missing != nil {
		return missing
	}
	return err
}

// compete runs the model once for each candidate of the bucket that has most. All open buckets change at once.
func (t *tuner) compete(ctx context.Context, plain *trial) error {
	open := maps.Clone(plain.candidates)
	maps.DeleteFunc(open, func(bucket string, _ []string) bool { return t.winners[bucket] != "" })
	rounds := 0
	for _, candidates := range open {
		rounds = max(rounds, len(candidates))
	}
	costs := map[string][]int64{}
	for round := range rounds {
		attempt, err := t.compile(round)
		if err != nil {
			attempt = plain // These do not fit the memory, so they cannot win.
		}
		measured, err := t.measure(ctx, attempt)
		if err != nil {
			return err
		}
		for bucket, candidates := range open {
			if cost, ran := measured[bucket]; round < len(candidates) && ran && (round == 0 || attempt != plain) {
				costs[bucket] = append(costs[bucket], cost)
			} else if round < len(candidates) {
				costs[bucket] = append(costs[bucket], math.MaxInt64)
			}
		}
	}
	for bucket, candidates := range open {
		t.winners[bucket] = candidates[cheapest(costs[bucket], t.options.Target.CountsExactly())]
	}
	return nil
}

// cheapest returns the index of the least cost. Unless costs are exact, the first is kept against small gains.
func cheapest(costs []int64, exact bool) int {
	const leastGain = 0.03
	best := slices.Index(costs, slices.Min(costs))
	if !exact && float64(costs[best]) > (1-leastGain)*float64(costs[0]) {
		return 0
	}
	return best
}

// compile gives each settled bucket its winner, and each other the candidate of a round.
func (t *tuner) compile(round int) (*trial, error) {
	attempt := &trial{buckets: map[*layers.Layer]string{}, candidates: map[string][]string{}}
	o := t.options
	o.Tiling.Choose = func(l *layers.Layer, rivals []*targets.Match) *targets.Match {
		names := make([]string, len(rivals))
		for i, rival := range rivals {
			names[i] = rival.Engine.Name + "/" + rival.Binding.Name
		}
		bucket := bucketOf(l, names, o.Cores)
		attempt.buckets[l], attempt.candidates[bucket] = bucket, names
		if i := slices.Index(names, t.winners[bucket]); i >= 0 {
			return rivals[i]
		}
		return rivals[round%len(rivals)]
	}
	var err error
	attempt.Deployment, err = t.model.Compile(o)
	return attempt, err
}

// measure returns the cost of the layers of each bucket together.
func (t *tuner) measure(ctx context.Context, attempt *trial) (map[string]int64, error) {
	subject := probe.Subject{
		Deployment: attempt.Deployment, Options: runner.RunOptions{Repeat: repeats(attempt)}, Estimates: t.inCycles,
	}
	var err error
	if t.options.Sample == nil {
		subject.Inputs = tensorfile.RandomInputs(attempt.Inputs)
	} else if subject.Inputs, _, err = tensorfile.ValuesOf(t.options.Sample).Tensors(attempt.Inputs); err != nil {
		return nil, err
	}
	profile, err := subject.Profile(ctx)
	if err != nil {
		return nil, err
	}
	costs := profile.EstimatedCycles
	if costs == nil && t.inCycles {
		return nil, errNoEstimate
	} else if costs == nil {
		costs = profile.Costs
	}
	totals := map[string]int64{}
	for i, step := range attempt.Steps {
		if bucket, ok := attempt.buckets[step.Layer]; ok {
			totals[bucket] += costs[i]
		}
	}
	return totals, nil
}

// repeats is how many runs take roughly a second.
func repeats(attempt *trial) int {
	const least, most = 5, 500
	work := 1e10 // multiply-accumulates in a second
	if target := attempt.Target; !target.Native() || target.HasDevice() && len(target.Device.Files) == 0 {
		work = 1e7 // on an emulator or a simulator
	}
	macs := 1
	for _, step := range attempt.Steps {
		macs += step.MACs
	}
	return min(max(int(work)/macs, least), most)
}
