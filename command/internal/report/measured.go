package report

import (
	"time"

	"github.com/smelt/smelt/runner"
)

// measured is a cost, under the key of its unit.
type measured struct {
	Instructions   *int64 `json:"instructions,omitempty"`
	MeasuredCycles *int64 `json:"cycles,omitempty"`
	Nanoseconds    *int64 `json:"nanoseconds,omitempty"`
}

func measuredIn(unit runner.Unit, cost int64) (m measured) {
	switch unit {
	case runner.Instructions:
		m.Instructions = &cost
	case runner.Cycles:
		m.MeasuredCycles = &cost
	case runner.Nanoseconds:
		m.Nanoseconds = &cost
	}
	return m
}

// costFigures is empty if nothing was counted.
func (r ran) costFigures() (figures []figure) {
	if r.Instructions != nil {
		figures = append(figures, figure{"instructions", grouped(*r.Instructions)})
	}
	if r.MeasuredCycles != nil {
		figures = append(figures, figure{"cycles", grouped(*r.MeasuredCycles)})
	}
	if r.Nanoseconds != nil {
		figures = append(figures, figure{"time", time.Duration(*r.Nanoseconds).String()})
	}
	return figures
}
