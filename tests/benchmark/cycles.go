package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// loopCost is one round of an inner loop.
type loopCost struct{ instructions, cycles, macs int }

var (
	routineStart = regexp.MustCompile(`(?m)^\s*\.section `)
	branchBack   = regexp.MustCompile(`^b(?:ne|gt)? (\d)b$`)
	registerSpan = regexp.MustCompile(`(\d+)-[rs](\d+)`)

	products    = map[string]int{"smlad": 2, "smlabb": 1, "smlatt": 1, "vfma": 1, "vmul": 1}
	singleCycle = strings.Fields(`add sub subs mov movw movt cmp it sxtb16 pkhbt pkhtb ssat usat smlad smlabb smlatt
		smmla blt beq vcmp vmrs vmov vmovmi vmovgt vmul vadd`)
)

// innerLoop estimates the first innermost loop that multiplies, in a file of Thumb routines.
func innerLoop(assembly string) (loopCost, error) {
	for _, routine := range routineStart.Split(assembly, -1) {
		var lines []string
		labels := map[string]int{}
		for line := range strings.Lines(routine) {
			line = strings.TrimSpace(line)
			if label, ok := strings.CutSuffix(line, ":"); ok {
				labels[label] = len(lines)
				continue
			}
			lines = append(lines, line)
			if branch := branchBack.FindStringSubmatch(line); branch != nil {
				loop := lines[labels[branch[1]]:]
				if slices.ContainsFunc(loop, func(line string) bool { return products[mnemonic(line)] > 0 }) {
					return estimate(loop)
				}
			}
		}
	}
	return loopCost{}, errors.New("no loop multiplies")
}

func mnemonic(line string) string {
	word, _, _ := strings.Cut(line, " ")
	word, _, _ = strings.Cut(word, ".")
	return word
}

// estimate adds up the Cortex-M4's timings, for memory with no wait states. Only the last branch is taken.
func estimate(loop []string) (loopCost, error) {
	const takenBranch = 3 // 2 to 4, as the pipeline refills
	cost, afterLoad := loopCost{instructions: len(loop), cycles: takenBranch}, false
	for _, line := range loop[:len(loop)-1] {
		op, cycles := mnemonic(line), 1
		switch {
		case slices.Contains(singleCycle, op):
		case op == "ldr" || op == "str" || op == "strb":
			if cycles = 2; afterLoad { // its address phase overlaps the load
				cycles = 1
			}
		case op == "ldrd" || op == "vfma":
			cycles = 3
		case op == "ldmia" || op == "vldmia" || op == "vstmia":
			cycles = 1 + registers(line[strings.Index(line, "{"):])
		default:
			return cost, fmt.Errorf("%q has no timing", line)
		}
		cost.cycles, cost.macs, afterLoad = cost.cycles+cycles, cost.macs+products[op], op == "ldr"
	}
	return cost, nil
}

// registers counts those in a list such as {r2, r4-r7}.
func registers(list string) int {
	count := strings.Count(list, ",") + 1
	for _, span := range registerSpan.FindAllStringSubmatch(list, -1) {
		first, _ := strconv.Atoi(span[1])
		last, _ := strconv.Atoi(span[2])
		count += last - first
	}
	return count
}
