package targetcheck

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
)

// failure is a sample on which the binding is wrong.
type failure struct {
	sample
	text string
	err  error
}

// errNoRoom marks what says nothing of the kernel: the layers do not fit the target's memories.
var errNoRoom = errors.New("it does not fit")

// lacksRoom goes by the flag that every refusal for want of memory names.
func lacksRoom(err error) bool {
	return err != nil && !mistake.In(err) && strings.Contains(err.Error(), "--memory")
}

// try returns the smallest of the samples that fails: whole, in memory that is planned as for a model, or on a random
// box. The first lets kernels work in place.
func (c *checker) try(samples []sample) *failure {
	found := c.bisect(samples, true)
	if found != nil {
		samples = slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return s.elements >= found.elements })
	}
	return cmp.Or(c.bisect(samples, false), found)
}

// bisect runs samples in one image. If that fails as a whole, it runs each half.
func (c *checker) bisect(samples []sample, whole bool) *failure {
	if len(samples) == 0 || c.ctx.Err() != nil {
		return nil
	}
	batch := trials.NewBatch()
	var differences []error
	var ran map[*trials.Trial]bool
	var runErr error
	err := layers.Try(func() {
		for _, s := range samples {
			s.addTo(batch)
		}
		differences, ran, runErr = c.run(batch, whole)
	})
	blame := func(i int, err error) *failure {
		return &failure{samples[i], batch.Trials[i].String(), err}
	}
	if err = cmp.Or(err, runErr); err == nil {
		if i := slices.IndexFunc(differences, func(err error) bool { return err != nil }); i >= 0 {
			return blame(i, differences[i])
		}
		for i, trial := range batch.Trials {
			if ran[trial] {
				c.passed[samples[i].seed] = true
			}
		}
		return nil
	}
	if half := len(samples) / 2; half > 0 {
		for _, part := range [][]sample{samples[:half], samples[half:]} {
			if found := c.bisect(part, whole); found != nil {
				return found
			}
		}
		err = fmt.Errorf("only with %d other cases in the image: %w", len(samples)-1, err)
	}
	if errors.Is(err, errNoRoom) || errors.Is(err, runner.ErrTooLarge) {
		c.refusal = err
		return nil
	}
	return blame(0, err)
}

// run returns how each trial differs from the Go evaluation, and which of them the passes left to the binding.
func (c *checker) run(batch *trials.Batch, whole bool) (differences []error, ran map[*trials.Trial]bool, err error) {
	options := deployer.Options{Target: c.target, KeepBuffers: !whole}
	if !whole {
		options.Tiling.Cut = func(l *layers.Layer, plan *targets.Plan) tiling.Cut {
			// A copy moves whole bytes, so the tiler never cuts within one, but a random box might.
			if l.Outputs[0].Type.Bits() < 8 && c.target.MemoryFor(targets.Scratchpad).Name != "" {
				return trials.Uncut(l, plan)
			}
			return batch.Cut(l, plan)
		}
	}
	d, err := deployer.Deploy(batch.Model(), options)
	if err != nil {
		if lacksRoom(err) {
			err = fmt.Errorf("%w: %w", errNoRoom, err)
		}
		return nil, nil, err
	}
	ran = map[*trials.Trial]bool{}
	for _, step := range d.Leaves() {
		if step.Engine == c.target.Engines[0].Name && step.Kernel == c.binding.Name && len(step.Nodes) > 0 {
			trial := batch.Named(step.Nodes[0])
			ran[trial], trial.Accuracy = true, step.Accuracy
		}
	}
	image, err := runner.Build(c.ctx, d, c.Build)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, image.Close()) }()
	differences, err = batch.Check(func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		result, err := image.Run(c.ctx, inputs, c.Run)
		if err != nil {
			return nil, err
		}
		return result.Outputs, nil
	})
	return differences, ran, err
}
