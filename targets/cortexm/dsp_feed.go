package cortexm

import "slices"

// operand is a word that a routine loads once, into the Register that feed gives it.
type operand struct {
	Base     string
	Offset   int
	Register string
}

// feed decides when the operands of a list of instructions are loaded, and returns the loads before each of them.
// A run of loads takes one cycle more than it has words, so each run fills all of the pool's free registers.
func feed(uses [][]*operand, pool registers) [][]*operand {
	var waiting []*operand
	last := map[*operand]int{}
	for i, use := range uses {
		for _, o := range use {
			if _, seen := last[o]; !seen {
				waiting = append(waiting, o)
			}
			last[o] = i
		}
	}
	loads, held := make([][]*operand, len(uses)), make([]*operand, len(pool))
	for i, use := range uses {
		if !slices.ContainsFunc(use, func(o *operand) bool { return o.Register == "" }) {
			continue
		}
		for r, o := range held {
			if len(waiting) > 0 && (o == nil || last[o] < i) {
				held[r], waiting = waiting[0], waiting[1:]
				held[r].Register, loads[i] = pool[r], append(loads[i], held[r])
			}
		}
	}
	return loads
}
