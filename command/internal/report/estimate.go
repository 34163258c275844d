package report

import (
	"fmt"

	"github.com/smelt/smelt/targets"
)

type estimate struct {
	Cycles       int64      `json:"estimated_cycles"`
	Milliseconds float64    `json:"estimated_milliseconds,omitempty"`
	Model        cycleModel `json:"cycle_model"`
}

// cycleModel says what an estimate rests on.
type cycleModel struct {
	Core       string  `json:"core"`
	Calibrated bool    `json:"calibrated"`
	WaitStates int     `json:"flash_wait_states"`
	ClockMHz   float64 `json:"clock_mhz,omitempty"`
}

// describeEstimate returns nil for no cycles.
func describeEstimate(t targets.Timing, cycles int64) *estimate {
	if cycles == 0 {
		return nil
	}
	e := &estimate{Cycles: cycles, Model: cycleModel{t.Core, t.IsCalibrated(), t.Flash.WaitStates, t.ClockMHz}}
	if t.ClockMHz > 0 {
		e.Milliseconds = float64(cycles) / (1000 * t.ClockMHz)
	}
	return e
}

func (e *estimate) time() string {
	return fmt.Sprintf("%.3f ms at %g MHz", e.Milliseconds, e.Model.ClockMHz)
}

func (m cycleModel) String() string {
	if m.Core == targets.RVV {
		return "register-wide beats: one for a scalar instruction, and one for each register of a vector instruction"
	}
	calibration := "not calibrated on silicon"
	if m.Calibrated {
		calibration = "calibrated on an STM32L4R5"
	}
	return fmt.Sprintf("a model of %s with %d flash wait states, %s", m.Core, m.WaitStates, calibration)
}
