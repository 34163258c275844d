package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/runner/cases"
)

func (a *app) test() *cobra.Command {
	t := &testRun{app: a}
	command := &cobra.Command{
		Use:   "test DIR...",
		Short: "Run every test case below the folders, and compare its outputs",
		Long: `Run every test case below the folders, and compare its outputs.

A case is a folder with model.onnx and test_data_set_N/{input,output}_K.pb, or with network.onnx, inputs.npz and
outputs.npz. The model may be model.tflite, and the data a runs.npz of consecutive runs, as input_K and output_K.
An optional data.json gives rtol, atol, dims and types.`,
		Example: `  smelt test examples/digits
  smelt test models --target cortex-m4,rv32 --shard 1/4 --junit report.xml
  smelt test models --target cortex-m4 --baseline costs.json --update-baseline
  smelt test models --filter 'kws|vww' --sanitize`,
		RunE: func(command *cobra.Command, dirs []string) error {
			if len(dirs) == 0 {
				return usagef("give at least one folder of test cases")
			}
			if err := t.plan(command, dirs); err != nil {
				return err
			}
			if err := t.runJobs(command.Context()); err != nil {
				return err
			}
			return t.finish()
		},
	}
	t.flags.register(command)
	return command
}

// testRun is the state of one smelt test.
type testRun struct {
	*app
	flags    testFlags
	targets  []string
	jobs     []cases.Job
	expected cases.Expected
	// baseline is nil unless the costs are to be judged.
	baseline *cases.Baseline
	// mustRun says that a target which is skipped fails the run.
	mustRun bool
	// whyNone explains an empty list of jobs.
	whyNone  string
	remarks  []string
	outcomes []cases.Outcome
}

// plan finds every mistake in the flags and their files before anything runs.
func (t *testRun) plan(command *cobra.Command, dirs []string) error {
	if err := t.flags.check(command); err != nil {
		return err
	}
	filter, shard, err := t.flags.selection(command)
	if err != nil {
		return err
	}
	targets, err := t.flags.optionsByTarget(command)
	if err != nil {
		return err
	}
	for _, options := range targets {
		t.targets = append(t.targets, options.Compile.Target.Name)
	}
	found, notices, err := cases.Find(dirs...)
	if err != nil {
		return err
	}
	if err := t.checkDestinations(found); err != nil {
		return err
	}
	if err := t.readRecords(); err != nil {
		return err
	}
	t.mustRun = command.Flags().Changed("target") && !t.flags.allowSkips
	t.remarks, t.jobs = notices, cases.Select(found, targets, filter, shard)
	t.notices(notices)
	t.whyNone = fmt.Sprintf("--filter and --shard leave none of the %d cases", len(found))
	if len(found) == 0 {
		t.whyNone = fmt.Sprintf("there is no test case in %s; see 'smelt test --help'", strings.Join(dirs, ", "))
	}
	return nil
}

// checkDestinations guards the files of all cases, whether or not they are chosen to run.
func (t *testRun) checkDestinations(found []cases.Case) error {
	for _, c := range found {
		fileio.Keep(c.Files()...)
	}
	if fileio.Keep(t.flags.expected); !t.flags.update {
		fileio.Keep(t.flags.baseline)
	}
	return checkDestinations(t.flags.destinations(false)...)
}

func (t *testRun) readRecords() (err error) {
	if t.flags.expected != "" {
		if t.expected, err = cases.ReadExpected(t.flags.expected); err != nil {
			return fmt.Errorf("--expected-failures: %w", err)
		}
	}
	if t.flags.baseline == "" {
		return nil
	}
	baseline, err := cases.ReadBaseline(t.flags.baseline)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && t.flags.update:
		return nil
	case absent:
		return fmt.Errorf("there is no baseline %s; make it with --update-baseline", t.flags.baseline)
	case !t.flags.update:
		t.baseline = baseline
	}
	return err
}

// runJobs prints each outcome as it comes, and stops if nobody is reading any more.
func (t *testRun) runJobs(ctx context.Context) error {
	images, err := t.flags.cache.open()
	if err != nil {
		return err
	}
	defer images.Close()
	for i := range t.jobs {
		t.jobs[i].Options.Build.Cache = images
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t.showProgress()
	return cases.RunAll(ctx, t.jobs, t.flags.jobs, func(outcome cases.Outcome) {
		defer t.showProgress()
		if t.expected.Judge(&outcome); t.baseline != nil {
			t.baseline.Judge(&outcome, t.flags.threshold)
		}
		t.outcomes = append(t.outcomes, outcome)
		line := report.Case(outcome, len(t.targets) > 1)
		for _, notice := range outcome.Notices {
			t.notices([]string{line.Label() + ": " + notice})
		}
		if t.json {
			return
		}
		t.progress.Clear()
		if err := report.Write(t.stdout, line, false); err != nil {
			cancel(err)
		}
	})
}

func (t *testRun) showProgress() {
	if done := len(t.outcomes); done < len(t.jobs) {
		t.progress.Set(fmt.Sprintf("%d/%d done, %d failed; %s", done, len(t.jobs), cases.Count(t.outcomes).Failed,
			t.jobs[done].Case.Dir))
	}
}

func (t *testRun) finish() error {
	// Only now are the models' external data known.
	if err := checkDestinations(t.flags.destinations(true)...); err != nil {
		return err
	}
	if t.flags.junit != "" {
		text, err := cases.JUnit(t.targets, t.outcomes)
		if err == nil {
			err = fileio.WriteFile(t.flags.junit, text)
		}
		if err != nil {
			return err
		}
	}
	tally := cases.Count(t.outcomes)
	if t.flags.update && tally.Passed > 0 {
		if err := cases.UpdateBaseline(t.flags.baseline, t.outcomes); err != nil {
			return err
		}
	}
	// The tally is the last line on both streams together, so the reason of a failure comes before it.
	verdict := errExplained
	skipped := slices.IndexFunc(t.outcomes, func(o cases.Outcome) bool { return o.Status == cases.Skipped && !o.Expected })
	switch {
	case len(t.jobs) == 0:
		t.warnf("smelt: %s", t.whyNone)
	case tally.Failed > 0:
		t.warnf("smelt: %d of %d cases failed", tally.Failed, len(t.jobs))
	case tally.Passed == 0 && !slices.ContainsFunc(t.outcomes, func(o cases.Outcome) bool { return o.Expected }):
		t.warnf("smelt: nothing passed: %v", t.outcomes[0].Err)
	case skipped >= 0 && t.mustRun:
		t.warnf("smelt: --target %s did not run, and --allow-skips is not given: %v",
			t.outcomes[skipped].Target, t.outcomes[skipped].Err)
	default:
		verdict = nil
	}
	if err := t.print(report.Tested(t.targets, t.outcomes, t.remarks)); err != nil {
		return err
	}
	return verdict
}
