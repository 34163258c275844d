package cases

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

// Options say how to compile, build and run each case.
type Options struct {
	// Compile must have a Target. Its Dims and Types override those of a case's data.json.
	Compile deployer.Options
	Build   runner.BuildOptions
	Run     runner.RunOptions
	// Measure asks for the outcome's Costs.
	Measure bool
	// Noise is the percentage by which measured cycles and times vary. If it is not 0, they are medians.
	Noise float64
	// Observe, if set, sees each run whose outputs are right, while its image exists. An error fails the case.
	Observe func(*deployer.Deployment, *runner.Image, *runner.Result) error
}

// Status is the verdict on a case.
type Status string

// A case is skipped only for want of a toolchain or an emulator, or if it fails as Expected.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Outcome is the result of one case.
type Outcome struct {
	Name, Target string
	Status       Status
	// Err is the reason of a failure or a skip.
	Err error
	// Refused tells that the model did not compile.
	Refused bool
	// Expected tells that the case failed, and is listed as one that does.
	Expected bool
	// Cached tells that the last image came from the build cache.
	Cached          bool
	Costs           Costs
	Frozen, Notices []string
	Duration        time.Duration

	noise float64
}

// Run compiles, builds and runs a case, and compares the outputs of each of its data sets.
func (c Case) Run(ctx context.Context, options Options) Outcome {
	start := time.Now()
	t := trial{Options: options, outcome: Outcome{Name: c.Dir, Target: options.Compile.Target.Name, Status: Passed}}
	t.outcome.noise = options.Noise
	if err := errors.Join(t.run(ctx, c), t.discardImage()); err != nil {
		t.outcome.Status, t.outcome.Err = Failed, err
		if _, missing := errors.AsType[*runner.MissingError](err); missing {
			t.outcome.Status = Skipped
		}
	}
	t.outcome.Duration = time.Since(start)
	return t.outcome
}

// trial is the state of a case while it runs.
type trial struct {
	Options
	outcome   Outcome
	tolerance Tolerance
	model     *deployer.Model
	// The image was built from the deployment, which was compiled for Compile.Sample.
	deployment *deployer.Deployment
	image      *runner.Image
}

// load reads a case's settings and its model.
func (t *trial) load(c Case) error {
	settings, err := readSettings(c.Dir)
	if err != nil {
		return err
	}
	t.tolerance = settings.Tolerance
	t.note(settings.notices)
	dims := map[string]int{}
	maps.Copy(dims, settings.dims)
	maps.Copy(dims, t.Compile.Dims)
	types := map[string]tensor.Type{}
	maps.Copy(types, settings.types)
	maps.Copy(types, t.Compile.Types)
	t.Compile.Dims, t.Compile.Types = dims, types
	t.model, err = deployer.Load(c.Model)
	t.outcome.Refused = err != nil
	return err
}

func (t *trial) run(ctx context.Context, c Case) error {
	err := t.load(c)
	if err != nil {
		return err
	}
	for _, set := range c.Sets {
		if set.IsConsecutive {
			err = t.runConsecutively(ctx, set.Inputs, len(c.Sets) == 1)
		} else {
			err = t.runSet(ctx, set)
		}
		if err != nil && len(c.Sets) > 1 {
			return fmt.Errorf("%s: %w", set.Name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// read returns the inputs and the expected outputs of a data set, and makes the deployment right for them.
func (t *trial) read(set tensorfile.DataSet) (_ []*tensor.Tensor, want tensorfile.Values, _ error) {
	inputs, err := tensorfile.ReadValues(set.Inputs, "input", t.model.Inputs(), t.Compile.Consts)
	if err != nil {
		return nil, want, err
	}
	if err := t.compile(inputs.Data); err != nil {
		return nil, want, err
	}
	if want, err = tensorfile.ReadValues(set.Outputs, "output", t.model.Outputs(), nil); err != nil {
		return nil, want, err
	}
	tensors, notices, err := inputs.Tensors(t.deployment.Inputs)
	if err == nil {
		t.note(slices.Concat(inputs.Notices, want.Notices, notices))
	}
	return tensors, want, err
}

func (t *trial) runSet(ctx context.Context, set tensorfile.DataSet) error {
	tensors, want, err := t.read(set)
	if err != nil {
		return err
	}
	result, err := t.execute(ctx, tensors, nil)
	if err != nil {
		return err
	}
	if err := t.compare(tensorfile.Group(t.deployment.Outputs, result.Outputs), want); err != nil {
		return err
	}
	return t.conclude(ctx, result)
}

// execute builds the image if there is none, and runs it.
func (t *trial) execute(ctx context.Context, inputs []*tensor.Tensor, later [][]*tensor.Tensor,
) (result *runner.Result, err error) {
	if t.image == nil {
		if err := runner.Check(t.Compile.Target); err != nil {
			return nil, err
		}
		if t.image, err = runner.Build(ctx, t.deployment, t.Build); err != nil {
			return nil, err
		}
	}
	t.outcome.Cached = t.image.Cached
	options := t.Run
	if options.Later = later; t.Measure && t.Noise > 0 {
		options.Repeat = max(options.Repeat, noisyRepeats)
	}
	if result, err = t.image.Run(ctx, inputs, options); err != nil || !t.Measure {
		return result, err
	}
	notices, err := t.image.EstimateRun(ctx, inputs, t.Run, result)
	t.note(notices)
	return result, err
}

func (t *trial) compare(got []ports.Data, want tensorfile.Values) error {
	if err := t.adapt(want); err != nil {
		return err
	}
	return t.tolerance.compareOutputs(got, want)
}

// adapt gives the expected values the form in which the deployment has its outputs.
func (t *trial) adapt(want tensorfile.Values) (err error) {
	for i := range want.Loose {
		want.Loose[i] = want.Loose[i] || t.deployment.Outputs[i].Retyped
		if requantize := t.deployment.Outputs[i].Requantize; requantize != nil && want.Data[i].Tensors != nil {
			if want.Data[i].Tensors[0], err = requantize(want.Data[i].Tensors[0]); err != nil {
				return err
			}
		}
		want.Data[i].Relabel(t.deployment.Outputs[i].Names)
	}
	return nil
}

// conclude measures and shows a run whose outputs are right.
func (t *trial) conclude(ctx context.Context, result *runner.Result) error {
	if t.Measure {
		if err := t.measure(ctx, result); err != nil {
			return err
		}
	}
	if t.Observe != nil {
		return t.Observe(t.deployment, t.image, result)
	}
	return nil
}

// compile makes the deployment right for a sample, unless it already is.
func (t *trial) compile(sample []ports.Data) (err error) {
	if t.deployment != nil && serves(t.deployment, t.Compile.Sample, sample) {
		return nil
	}
	t.Compile.Sample = sample
	if t.deployment, err = t.model.Compile(t.Compile); err != nil {
		t.outcome.Refused = true
		return err
	}
	for _, name := range t.deployment.Frozen {
		if !slices.Contains(t.outcome.Frozen, name) {
			t.outcome.Frozen = append(t.outcome.Frozen, name)
		}
	}
	t.note(slices.Concat(t.deployment.Notices, t.deployment.UnrunNotices()))
	return t.discardImage()
}

func (t *trial) discardImage() error {
	image := t.image
	if t.image = nil; image == nil {
		return nil
	}
	return image.Close()
}

func (t *trial) note(notices []string) {
	for _, notice := range notices {
		if !slices.Contains(t.outcome.Notices, notice) {
			t.outcome.Notices = append(t.outcome.Notices, notice)
		}
	}
}

// serves reports whether a deployment that was compiled for one sample is right for another: the two must agree in
// shapes, and in the values of the inputs that were frozen or gave their types.
func serves(d *deployer.Deployment, compiled, other []ports.Data) bool {
	sameShape := func(a, b *tensor.Tensor) bool { return a.Type == b.Type && a.Shape.Equal(b.Shape) }
	return slices.EqualFunc(compiled, other, func(a, b ports.Data) bool {
		same := sameShape
		retyped := slices.ContainsFunc(d.Inputs, func(p ports.Port) bool { return p.Name == a.Name && p.Retyped })
		if retyped || slices.Contains(d.Frozen, a.Name) {
			same = (*tensor.Tensor).Equal
		}
		return a.Container == b.Container && slices.EqualFunc(a.Tensors, b.Tensors, same)
	})
}
