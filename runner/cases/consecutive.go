package cases

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

// runConsecutively compares each of the runs that follow one reset. A file that needs flags is passed over if the case
// has other data.
func (t *trial) runConsecutively(ctx context.Context, path string, isAlone bool) error {
	runs, err := tensorfile.ReadRuns(path, t.model.Inputs(), t.model.Outputs(), t.Compile.Consts)
	if err != nil {
		return err
	}
	sample := runs[0].Inputs.Data
	if i := slices.IndexFunc(sample, ports.Data.IsMissing); i >= 0 && !isAlone && len(t.Compile.States) == 0 {
		t.note([]string{fmt.Sprintf("%s is not tested: it has no input %q, which then needs --state or --const",
			filepath.Base(path), sample[i].Name)})
		return nil
	}
	if err := t.compile(sample); err != nil {
		return err
	}
	inputs := make([][]*tensor.Tensor, len(runs))
	for i, run := range runs {
		if !serves(t.deployment, sample, run.Inputs.Data) {
			return fmt.Errorf("%s: run %d changes an input that decides a shape or a type; bound it with --dim", path, i+1)
		}
		var notices []string
		if inputs[i], notices, err = run.Inputs.RunTensors(t.deployment.Inputs, i == 0); err != nil {
			return err
		}
		t.note(notices)
	}
	result, err := t.execute(ctx, inputs[0], inputs[1:])
	if err != nil {
		return err
	}
	for i, got := range append([]*runner.Result{result}, result.Later...) {
		if err := t.compareRun(path, got, runs[i].Outputs); err != nil {
			return fmt.Errorf("run %d of %d: %w", i+1, len(runs), err)
		}
	}
	return t.conclude(ctx, result)
}

// compareRun lets the file leave out the outputs that replace a state.
func (t *trial) compareRun(path string, result *runner.Result, want tensorfile.Values) error {
	got := tensorfile.Group(t.deployment.Outputs, result.Outputs)
	if !slices.ContainsFunc(want.Data, func(d ports.Data) bool { return d.Tensors != nil }) {
		return fmt.Errorf("%s has no output_K", path)
	}
	for i, given := range want.Data {
		if given.Tensors == nil && !t.deployment.Outputs[i].IsState {
			return fmt.Errorf("%s has no output_%d, for %q", path, i, given.Name)
		} else if given.Tensors == nil {
			got[i].Tensors = nil
		}
	}
	return t.compare(got, want)
}
