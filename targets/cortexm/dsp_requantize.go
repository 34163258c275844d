package cortexm

import (
	"fmt"
	"slices"
)

// dspRequantize is the plan of the template "dsp requantize", which finishes the register Sum in place.
type dspRequantize struct {
	thumb
	scaling
	Sum, Multiplier, Addend string
	// Spare is overwritten where ties go to even, there are offsets, or int16 is clamped.
	Spare string
}

func (s scaling) onDSP(sum, multiplier, addend, spare string) dspRequantize {
	return dspRequantize{scaling: s, Sum: sum, Multiplier: multiplier, Addend: addend, Spare: spare}
}

// dspLimit replaces a result that compares with it by the Condition. One that is too Large for an immediate is first
// put in the spare register.
type dspLimit struct {
	Condition, Operand string
	Value              int
	Large              bool
}

// Limits are those that the saturating shift does not apply.
func (r dspRequantize) Limits() []dspLimit {
	var limits []dspLimit
	add := func(condition string, value int) {
		limit := dspLimit{condition, fmt.Sprint("#", value), value, value < -255 || value > 255}
		if limit.Large {
			limit.Operand = r.Spare
		}
		limits = append(limits, limit)
	}
	if r.Min != 0 && r.Min != int(r.Type.Min()) {
		add("lt", r.Min)
	}
	if r.Max != int(r.Type.Max()) {
		add("gt", r.Max)
	}
	return limits
}

func (s scaling) multipliesInFull() bool { return s.TiesToEven || s.OffsetBits > 0 }

func (s scaling) needsSpare() bool {
	return s.multipliesInFull() || slices.ContainsFunc(s.onDSP("", "", "", "").Limits(), func(l dspLimit) bool { return l.Large })
}

// resultInstructions is how many requantise one accumulator.
func (s scaling) resultInstructions() int {
	count := 2 + 3*len(s.onDSP("", "", "", "").Limits()) + 2*min(s.Before, 1)
	if s.multipliesInFull() {
		count += 5
	}
	return count
}
