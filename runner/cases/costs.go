package cases

import (
	"context"
	"errors"

	"github.com/smelt/smelt/runner"
)

const noisyRepeats = 5

// Costs are what a case takes on a target: the most over its data sets. RAM includes the stack only where instructions
// are counted. Any other board has it apart, as an interrupt may deepen it. Under an operating system it is left out, as
// is a time whose noise is unknown.
type Costs struct {
	Instructions int64 `json:"instructions,omitempty"`
	RAMBytes     int64 `json:"ram_bytes,omitempty"`
	FlashBytes   int64 `json:"flash_bytes,omitempty"`
	// EstimatedCycles is 0 where there is no model of the core, or no means to run it.
	EstimatedCycles int64 `json:"estimated_cycles,omitempty"`
	Cycles          int64 `json:"cycles,omitempty"`
	Nanoseconds     int64 `json:"nanoseconds,omitempty"`
	StackBytes      int64 `json:"stack_bytes,omitempty"`
}

func (t *trial) measure(ctx context.Context, result *runner.Result) error {
	target := t.Compile.Target
	if result.Unit == runner.Miscounted {
		return result.WhyUncounted(target)
	}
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
		} else if target.BareMetal() {
			costs.StackBytes = max(costs.StackBytes, int64(run.StackBytes))
		}
		if target.BareMetal() || t.Noise > 0 {
			costs.Cycles, costs.Nanoseconds = max(costs.Cycles, run.Cycles), max(costs.Nanoseconds, run.Nanoseconds)
		}
		costs.Instructions, costs.RAMBytes = max(costs.Instructions, run.Instructions), max(costs.RAMBytes, int64(ram))
	}
	costs.EstimatedCycles = max(costs.EstimatedCycles, result.EstimatedCycles)
	costs.FlashBytes = max(costs.FlashBytes, int64(sizes.FlashBytes))
	return nil
}
