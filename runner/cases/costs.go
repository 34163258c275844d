package cases

import (
	"context"
	"errors"

	"github.com/smelt/smelt/runner"
)

// Costs are what a case takes on a target: the most over its data sets. They are the same in every run, so a target
// that is timed has no instructions, and its RAM leaves out the stack, whose depth depends on where it begins.
type Costs struct {
	Instructions int64 `json:"instructions,omitempty"`
	RAMBytes     int64 `json:"ram_bytes,omitempty"`
	FlashBytes   int64 `json:"flash_bytes,omitempty"`
	// EstimatedCycles is 0 where there is no model of the core, or no means to run it.
	EstimatedCycles int64 `json:"estimated_cycles,omitempty"`
}

func (t *trial) measure(ctx context.Context, result *runner.Result) error {
	sizes, err := t.image.Sizes(ctx)
	if errors.Is(err, runner.ErrNotELF) {
		t.note([]string{"flash and static data count as 0: " + runner.ErrNotELF.Error()})
	} else if err != nil {
		return err
	}
	costs := &t.outcome.Costs
	for _, run := range append([]*runner.Result{result}, result.Later...) {
		ram := t.deployment.ArenaBytes + sizes.StaticBytes
		if run.Instructions > 0 {
			ram += run.StackBytes
		}
		costs.Instructions, costs.RAMBytes = max(costs.Instructions, run.Instructions), max(costs.RAMBytes, int64(ram))
	}
	costs.EstimatedCycles = max(costs.EstimatedCycles, result.EstimatedCycles)
	costs.FlashBytes = max(costs.FlashBytes, int64(sizes.FlashBytes))
	return nil
}
