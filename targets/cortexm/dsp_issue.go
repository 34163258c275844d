package cortexm

import (
	"fmt"
	"slices"
	"strings"
)

// scalarOp is a load, an SXTB16 or a multiplication of a routine's inner loop.
type scalarOp struct {
	Mnemonic, To string
	// From has the registers that it reads, and Rest any further operand.
	From registers
	Rest string
}

// Operands follow the register that it writes.
func (op scalarOp) Operands() string {
	return strings.Trim(strings.Join(op.From, ", ")+", "+op.Rest, ", ")
}

func loadOps(run []*operand, mnemonic string) (ops []scalarOp) {
	for _, o := range run {
		ops = append(ops, scalarOp{Mnemonic: mnemonic, To: o.Register, Rest: fmt.Sprintf("[%s, #%d]", o.Base, o.Offset)})
	}
	return ops
}

func (op scalarOp) loads() bool      { return strings.HasPrefix(op.Mnemonic, "ldr") }
func (op scalarOp) multiplies() bool { return op.Mnemonic == "smlad" || op.Mnemonic == "smuad" }

// follows reports whether an instruction must stay after an earlier one.
func (op scalarOp) follows(earlier scalarOp) bool {
	return op.To == earlier.To || slices.Contains(op.From, earlier.To) || slices.Contains(earlier.From, op.To)
}

// inPairs reorders instructions for a core that can issue a multiplication and another instruction in each cycle, as
// the Cortex-M7 does. Loads then move up between the multiplications, as soon as their registers are free.
func inPairs(ops []scalarOp) (ordered []scalarOp) {
	// An input can be multiplied so many cycles after it is loaded or widened. Only so many instructions are searched.
	const latency, window = 2, 24
	waiting, ready := slices.Clone(ops), map[string]int{}
	issue := func(cycle int, wanted func(scalarOp) bool) bool {
		for i, op := range waiting[:min(len(waiting), window)] {
			late := slices.ContainsFunc(op.From, func(r string) bool { return ready[r] > cycle })
			if !wanted(op) || late || slices.ContainsFunc(waiting[:i], op.follows) {
				continue
			}
			if ordered, waiting = append(ordered, op), slices.Delete(waiting, i, i+1); !op.multiplies() {
				ready[op.To] = cycle + latency
			}
			return true
		}
		return false
	}
	other := func(op scalarOp) bool { return !op.multiplies() }
	for cycle := 0; len(waiting) > 0; cycle++ {
		if !issue(cycle, scalarOp.multiplies) {
			issue(cycle, other)
		}
		issue(cycle, other)
	}
	return ordered
}
