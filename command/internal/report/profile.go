package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/probe"
)

type profile struct {
	Layers []layerCost `json:"layers"`
	// These are what a run spends outside all layers.
	Between         *int64 `json:"other_instructions,omitempty"`
	MeasuredBetween *int64 `json:"other_cycles,omitempty"`
	CyclesBetween   *int64 `json:"other_estimated_cycles,omitempty"`

	// units heads the columns of costs. Shares and costs per MAC are in the last, whose sum is total.
	units []string
	total int64
}

type layerCost struct {
	layerName
	MACs int `json:"macs"`
	measured
	PerMAC       float64 `json:"per_mac,omitempty"`
	Cycles       *int64  `json:"estimated_cycles,omitempty"`
	CyclesPerMAC float64 `json:"estimated_cycles_per_mac,omitempty"`
	// Layers are those of a region, each measured as a region of its own.
	Layers []layerCost `json:"layers,omitempty"`

	// costs has one for each of the profile's units.
	costs []int64
}

// describeCosts takes the result of the ordinary image.
func describeCosts(d *deployer.Deployment, measured *probe.Profile, result *runner.Result) *profile {
	if measured == nil {
		return nil
	}
	p := &profile{Layers: []layerCost{}, units: []string{result.Unit.String()}}
	describe := func(name layerName, macs int, cost probe.Cost) layerCost {
		l := layerCost{layerName: name, MACs: macs, measured: measuredIn(result.Unit, cost.Measured)}
		if l.PerMAC = l.add(cost.Measured); measured.EstimatedCycles != nil {
			l.Cycles, l.CyclesPerMAC = &cost.Estimated, l.add(cost.Estimated)
		}
		return l
	}
	for i, cost := range measured.Costs {
		whole := probe.Cost{Measured: cost}
		if measured.EstimatedCycles != nil {
			whole.Estimated = measured.EstimatedCycles[i]
		}
		l := describe(nameStep(d, i, -1), d.Steps[i].MACs, whole)
		for k, inner := range d.Steps[i].Inner {
			l.Layers = append(l.Layers, describe(nameStep(d, i, k), inner.MACs, measured.Alone[inner.Layer]))
		}
		p.Layers = append(p.Layers, l)
	}
	rest := measuredIn(result.Unit, p.addUp(measured.Costs, result.Instructions+result.Cycles))
	p.Between, p.MeasuredBetween = rest.Instructions, rest.MeasuredCycles
	if measured.EstimatedCycles != nil {
		p.units = append(p.units, "estimated cycles")
		p.CyclesBetween = new(p.addUp(measured.EstimatedCycles, result.EstimatedCycles))
	}
	return p
}

// add appends a cost, and returns it per MAC.
func (l *layerCost) add(cost int64) float64 {
	if l.costs = append(l.costs, cost); l.MACs == 0 {
		return 0
	}
	return float64(cost) / float64(l.MACs)
}

// addUp sets the total, and returns what the layers leave of the whole run's cost.
func (p *profile) addUp(costs []int64, whole int64) (rest int64) {
	var sum int64
	for _, cost := range costs {
		sum += cost
	}
	p.total = max(sum, whole)
	return p.total - sum
}

func (p *profile) percent(costs []int64) float64 {
	return 100 * float64(costs[len(costs)-1]) / float64(max(p.total, 1))
}

func (l layerCost) perMAC() string {
	if l.MACs == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(l.costs[len(l.costs)-1])/float64(l.MACs), 'f', 3, 64)
}

func groupedEach(costs []int64) (cells []string) {
	for _, cost := range costs {
		cells = append(cells, grouped(cost))
	}
	return cells
}

// rows lists the layers, with those of a region after it.
func (p *profile) rows() (rows []layerCost) {
	for _, l := range p.Layers {
		rows = append(append(rows, l), l.Layers...)
	}
	return rows
}

func (p *profile) text(to *page) {
	cells := func(costs []int64) []string {
		return append(groupedEach(costs), fmt.Sprintf("%.1f%%", p.percent(costs)))
	}
	rows := [][]string{slices.Concat([]string{"#", "layer", "kernel"}, p.units, []string{"share", "MACs", "per MAC", "nodes"})}
	for _, l := range p.rows() {
		rows = append(rows, slices.Concat([]string{numbered(l.Number, l.Inner), l.Kind, l.Engine + "/" + l.Kernel},
			cells(l.costs), []string{grouped(l.MACs), l.perMAC(), abridge(l.Nodes)}))
	}
	if rest := cmp.Or(p.Between, p.MeasuredBetween); rest != nil {
		between := []int64{*rest}
		if p.CyclesBetween != nil {
			between = append(between, *p.CyclesBetween)
		}
		rows = append(rows, append([]string{"", "between layers", ""}, cells(between)...))
	}
	to.linef("")
	to.table(rows...)
	if len(p.rows()) > len(p.Layers) {
		to.linef("The layers of a region were measured one by one, so they need not add up to it.")
	}
}
