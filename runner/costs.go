package runner

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/targets"
)

// Unit is what a board measures. Its values are those of board.h's enum board_unit.
type Unit int64

// The units.
const (
	Nanoseconds Unit = iota
	Instructions
	Cycles
	// Uncounted is the unit of a board that has no counter.
	Uncounted
	// Miscounted is that of a board whose counter has failed its check.
	Miscounted
)

// IsCounted reports whether there is a cost in the unit.
func (u Unit) IsCounted() bool { return u < Uncounted }

func (u Unit) String() string {
	return [...]string{"nanoseconds", "instructions", "cycles", "uncounted", "miscounted"}[u]
}

// Cost is that of one run in the result's Unit, or 0 if nothing was counted.
func (r *Result) Cost() int64 { return r.Nanoseconds + r.Instructions + r.Cycles }

func (r *Result) setCost(unit Unit, cost int64) error {
	switch r.Unit = unit; unit {
	case Nanoseconds:
		r.Nanoseconds = cost
	case Instructions:
		r.Instructions = cost
	case Cycles:
		r.Cycles = cost
	case Uncounted:
	case Miscounted:
		r.loopCount = cost
	default:
		return fmt.Errorf("the firmware gives its cost in the unknown unit %d; board_measure must give one of "+
			"BOARD_NANOSECONDS, BOARD_INSTRUCTIONS, BOARD_CYCLES and BOARD_UNCOUNTED", unit)
	}
	return nil
}

// ErrUncounted is wrapped by the error of WhyUncounted.
var ErrUncounted = errors.New("no cost is measured")

// WhyUncounted is nil if the run on a target has a cost.
func (r *Result) WhyUncounted(target *targets.Platform) error {
	board := target.Board
	want := fmt.Sprintf("%d instructions; check the timer's defines and the emulator's -icount, or on a chip give "+
		"\"counter: cycles\" under board", 2*targets.LoopTurns)
	switch {
	case r.Unit.IsCounted():
		return nil
	case r.Unit == Uncounted:
		return fmt.Errorf("%w on %s, whose board has no counter; give it \"counter: cycles\"", ErrUncounted, target.Name)
	case board.Counter == targets.CountsCycles && board.LoopCycles > 0:
		want = fmt.Sprintf("%.0f cycles by loop_cycles; check that key, and the counter's clock",
			board.LoopCycles*targets.LoopTurns)
	case board.Counter == targets.CountsCycles:
		want = "1 to 32 cycles per turn; check that the counter runs, or give loop_cycles for a slower core"
	}
	return fmt.Errorf("%w on %s: its counter gives %d for %d turns of a loop, which take %s", ErrUncounted, target.Name,
		r.loopCount, targets.LoopTurns, want)
}
