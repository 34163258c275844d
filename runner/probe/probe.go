// Package probe watches a model run, layer by layer: for what each computes, and for what each costs.
//
// It adds calls to the finished schedule and builds that apart. So what it watches has the kernels, tiles, cores and
// addresses of the ordinary image, and that image has no trace of it.
//
// This package is no stable API.
package probe

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"slices"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

var (
	//go:embed c/smelt_probe.h
	header []byte
	//go:embed c/smelt_probe.c
	source []byte
)

// Subject is a run to watch.
type Subject struct {
	Deployment *deployer.Deployment
	Inputs     []*tensor.Tensor
	Options    runner.RunOptions
	// Build is how to build it, beside the flags that watching takes.
	Build runner.BuildOptions
	// Estimates asks a profile for cycles too, where they can be had.
	Estimates bool
}

// build makes an image with other steps in place of the subject's.
func (s Subject) build(ctx context.Context, body []schedule.Step, flags ...string) (*runner.Image, error) {
	d, err := s.Deployment.WithBody(body)
	if err != nil {
		return nil, err
	}
	d.Files["smelt_probe.c"], d.Files["smelt_probe.h"] = source, header
	code := d.Name + cmp.Or(d.Target.Device.Suffix, ".c")
	d.Files[code] = slices.Concat(header, d.Files[code])
	s.Build.Flags = slices.Concat(s.Build.Flags, flags)
	return runner.Build(ctx, d, s.Build)
}

// run builds and runs other steps. The notes are those sent even if the run then fails.
func (s Subject) run(ctx context.Context, body []schedule.Step) (*runner.Result, [][]byte, error) {
	image, err := s.build(ctx, body)
	if err != nil {
		return nil, nil, err
	}
	result, notes, err := s.listen(ctx, image)
	return result, notes, errors.Join(err, image.Close())
}

func (s Subject) listen(ctx context.Context, image *runner.Image) (*runner.Result, [][]byte, error) {
	var notes [][]byte
	s.Options.Notes = func(note []byte) { notes = append(notes, note) }
	result, err := image.Run(ctx, s.Inputs, s.Options)
	return result, notes, err
}

var errGarbled = errors.New("the firmware's notes are garbled; a kernel may write outside its operands")

func sequence(steps ...schedule.Step) schedule.Step { return &schedule.Define{Body: steps} }

// rewritten returns the steps of a run, each replaced.
func (s Subject) rewritten(replace func(schedule.Step) schedule.Step) []schedule.Step {
	return schedule.MapInner(sequence(s.Deployment.Program().Body...), replace).(*schedule.Define).Body
}
