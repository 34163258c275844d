// Package targetcheck tests a target's bindings on random layers, and finds a small case on which one fails.
//
// This package is no stable API.
package targetcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
)

// Options steer a check.
type Options struct {
	// Cases is how many layers each binding gets.
	Cases int
	Seed  uint64
	Build runner.BuildOptions
	Run   runner.RunOptions
}

// Result is what became of one binding. It failed if it has a Case, and else was not checked if it has a Reason.
type Result struct {
	// Kernel is "engine/binding".
	Kernel, Kind string
	// Cases counts the layers that were computed rightly.
	Cases        int
	Case, Reason string
	// Accuracy is what it was judged by.
	Accuracy targets.Accuracy
}

// Own returns the engines of a target's own manifest. One that only describes another device or its simulator has
// those that it inherits, since it is there that they run.
func Own(target *targets.Platform) []*targets.Engine {
	owner := target.Name
	if target.HasDevice() {
		owner = target.Engines[0].Platform
	}
	return slices.DeleteFunc(slices.Clone(target.Engines), func(e *targets.Engine) bool { return e.Platform != owner })
}

// Due returns the engines that a check covers by default: all of them on a new board, whose compiler, start-up code or
// chip may break any kernel.
func Due(target *targets.Platform) []*targets.Engine {
	own := Own(target)
	if target.Run.IsNew || !slices.ContainsFunc(own, func(e *targets.Engine) bool { return len(e.Bindings) > 0 }) {
		return target.Engines
	}
	return own
}

// Check is the test of one binding, or of an engine's regions.
type Check struct {
	Name string
	Run  func(context.Context, Options) Result
}

// Checks lists those of an engine.
func Checks(target *targets.Platform, engine *targets.Engine) (checks []Check) {
	for _, binding := range engine.Bindings {
		checks = append(checks, Check{binding.Name, func(ctx context.Context, o Options) Result {
			return Binding(ctx, target, engine, binding, o)
		}})
	}
	if engine.Regions != nil {
		checks = append(checks, Check{regionsName, func(ctx context.Context, o Options) Result {
			return checkRegions(ctx, target, engine, o)
		}})
	}
	return checks
}

// sample is a layer that can be generated again.
type sample struct {
	generate trials.Generator
	seed     [2]uint64
	elements int
}

func (s sample) addTo(b *trials.Batch) *trials.Trial {
	return b.Add(s.generate, rand.New(rand.NewPCG(s.seed[0], s.seed[1])))
}

func bySize(a, b sample) int { return cmp.Compare(a.elements, b.elements) }

// checker tests one binding.
type checker struct {
	Options
	ctx context.Context
	// target has the binding, and then the engine that every target falls back on.
	target  *targets.Platform
	binding *targets.Binding
	// passed has the seeds of the samples that ran rightly, and refusal the reason why the last that could not did not.
	passed  map[[2]uint64]bool
	refusal error
}

// newChecker gives the binding even the layers that a rule would leave to a faster one.
func newChecker(
	ctx context.Context, target *targets.Platform, engine *targets.Engine, binding *targets.Binding, o Options,
) *checker {
	platform := alone(target, engine)
	platform.Engines[0] = new(*engine)
	platform.Engines[0].Bindings = []*targets.Binding{binding.Forced()}
	return &checker{Options: o, ctx: ctx, target: platform, binding: binding, passed: map[[2]uint64]bool{}}
}

// alone returns the platform whose bindings are one engine's, and then those that every target falls back on.
func alone(target *targets.Platform, engine *targets.Engine) *targets.Platform {
	platform := *target
	platform.Engines, platform.Passes = []*targets.Engine{engine, target.Engines[len(target.Engines)-1]}, nil
	return &platform
}

// Binding tests a binding alone, so that an earlier one cannot hide it.
func Binding(
	ctx context.Context, target *targets.Platform, engine *targets.Engine, binding *targets.Binding, o Options,
) Result {
	c := newChecker(ctx, target, engine, binding, o)
	result := Result{Kernel: engine.Name + "/" + binding.Name, Kind: binding.Kind, Accuracy: binding.Accuracy}
	if len(trials.For(binding.Kind)) == 0 {
		result.Reason = "Smelt makes no random layers of this kind; test it on a model with 'smelt test'"
		return result
	}
	found := c.try(c.draw(o.Cases))
	if found != nil {
		found = c.shrink(found)
		result.Case, result.Reason = found.text, found.err.Error()
	} else if result.Cases = len(c.passed); result.Cases == 0 {
		result.Reason = fmt.Sprint("no random layer ran on it: ", cmp.Or(c.refusal, errors.New("all were rewritten")))
	}
	return result
}

// shrink searches many more samples for a smaller one that fails. To make the failed layer itself smaller would need
// knowledge of each kind.
func (c *checker) shrink(found *failure) *failure {
	const poolFactor, mostRounds = 25, 4
	pool := c.draw(poolFactor * c.Cases)
	for range mostRounds {
		pool = slices.DeleteFunc(pool, func(s sample) bool { return s.elements >= found.elements })
		var spread []sample
		for part := range slices.Chunk(pool, len(pool)/c.Cases+1) {
			spread = append(spread, part[0])
		}
		smaller := c.try(spread)
		if smaller == nil {
			break
		}
		found = smaller
	}
	return found
}

// draw returns up to so many layers that the binding accepts, the smallest first.
func (c *checker) draw(count int) []sample {
	const triesPerCase = 100
	generators := trials.For(c.binding.Kind)
	only := *c.target
	only.Engines = only.Engines[:1]
	var samples []sample
	for try := 0; try < triesPerCase*c.Cases && len(samples) < count && c.ctx.Err() == nil; try++ {
		s := sample{generate: generators[try%len(generators)], seed: [2]uint64{c.Seed, uint64(try)}}
		var l *layers.Layer
		err := layers.Try(func() { l = s.addTo(trials.NewBatch()).Layer })
		if err != nil || l == nil || l.Op.Kind() != c.binding.Kind {
			continue
		}
		if _, err := only.Bind(l); err != nil && !mistake.In(err) {
			if c.refusal == nil ||
				slices.ContainsFunc(c.binding.Signatures, func(s targets.Signature) bool { return s.Accepts(l) }) {
				c.refusal = err
			}
			continue
		}
		for _, v := range slices.Concat(l.Inputs, l.Outputs) {
			s.elements += v.Shape.Size()
		}
		samples = append(samples, s)
	}
	slices.SortStableFunc(samples, bySize)
	return samples
}
