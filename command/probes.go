package command

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/probe"
)

// probeFlags ask run to look at each layer.
type probeFlags struct {
	verify, profile bool
	dump            string
}

func (f *probeFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.verify, "verify", false,
		"compare each layer with the reference evaluation and the outputs with the parsed model, and name what differs first")
	flags.BoolVar(&f.profile, "profile", false, "give each layer's time, or its instructions and estimated cycles")
	flags.StringVar(&f.dump, "dump", "",
		"write the intermediate tensors to this `path`: an .npz or .safetensors, or else a folder")
}

// probe watches further runs of a subject whose ordinary run has given a result. A difference is no error yet.
func (a *app) probe(ctx context.Context, s probe.Subject, result *runner.Result, f probeFlags) (report.Probes, error) {
	var learnt report.Probes
	if f.verify || f.dump != "" {
		a.progress.Set("tracing each layer")
		findings, err := s.Trace(ctx, probe.Goals{Verify: f.verify, Outputs: result.Outputs, Dump: f.dump != ""})
		if err != nil {
			return learnt, errors.Join(report.Mismatch(s.Deployment, findings), err)
		}
		if f.verify {
			learnt.Verified = findings
		}
		if f.dump != "" {
			if err := tensorfile.WriteOutputs(f.dump, findings.Tensors); err != nil {
				return learnt, err
			}
		}
	}
	var err error
	if f.profile {
		a.progress.Set("profiling")
		learnt.Profile, err = s.Profile(ctx)
	}
	return learnt, err
}

// blame adds to the failure of a run the wrong layer that came before it, if it is asked to and finds one.
func (a *app) blame(ctx context.Context, s probe.Subject, failure error, f probeFlags) error {
	if !f.verify || ctx.Err() != nil || errors.Is(failure, runner.ErrTimeout) {
		return failure
	}
	a.progress.Set("tracing each layer")
	findings, _ := s.Trace(ctx, probe.Goals{Verify: true}) // It is expected to fail alike.
	return errors.Join(failure, report.Mismatch(s.Deployment, findings))
}
