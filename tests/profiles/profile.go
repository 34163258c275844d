package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/deployer"
)

// profile is one run of a model. It has no steps if the model does not fit the target.
type profile struct {
	model, target string
	steps         []timedStep
}

type timedStep struct {
	deployer.Step
	cycles     int
	isPortable bool
}

func (s timedStep) kernel() string { return s.Engine + "/" + s.Kernel }

func byCycles(a, b timedStep) int { return cmp.Compare(b.cycles, a.cycles) }

// kernels adds up the steps of each kernel, and puts the costliest first.
func (p profile) kernels() (sums []timedStep) {
	for _, s := range p.steps {
		if i := slices.IndexFunc(sums, func(sum timedStep) bool { return sum.kernel() == s.kernel() }); i >= 0 {
			sums[i].cycles, sums[i].MACs = sums[i].cycles+s.cycles, sums[i].MACs+s.MACs
		} else {
			sums = append(sums, s)
		}
	}
	slices.SortStableFunc(sums, byCycles)
	return sums
}

func (p profile) row() row {
	r := row{model: p.model, target: p.target}
	portable, worst := 0, 0
	for _, k := range p.kernels() {
		if r.cycles += k.cycles; !k.isPortable {
			continue
		}
		if portable += k.cycles; r.kernel == "" {
			r.kernel, worst = k.Kernel, k.cycles
		}
	}
	r.portable, r.worst = percent(portable, r.cycles), percent(worst, r.cycles)
	return r
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// details lists the kernels that take at least 2% of the cycles, each with its costliest layers.
func (p profile) details() string {
	const leastShare, mostLayers = 2, 3
	r := p.row()
	text := r.String()
	steps := slices.SortedStableFunc(slices.Values(p.steps), byCycles)
	for _, k := range p.kernels() {
		if percent(k.cycles, r.cycles) < leastShare {
			break
		}
		own := slices.DeleteFunc(slices.Clone(steps), func(s timedStep) bool { return s.kernel() != k.kernel() })
		text += fmt.Sprintf("%5.1f%% %s, %d layers\n", percent(k.cycles, r.cycles), k.kernel(), len(own))
		for _, s := range own[:min(len(own), mostLayers)] {
			text += fmt.Sprintf("%16d cycles, %d MACs: %s -> %s\n", s.cycles, s.MACs, strings.Join(s.Inputs, " "),
				strings.Join(s.Outputs, " "))
		}
	}
	return text
}
