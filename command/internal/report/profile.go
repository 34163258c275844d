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

	// costs has one for each of the profile's units.
	costs []int64
}

// describeCosts takes the result of the ordinary image.
func describeCosts(d *deployer.Deployment, measured *probe.Profile, result *runner.Result) *profile {
	if measured == nil {
		return nil
	}
	p := &profile{Layers: []layerCost{}, units: []string{result.Unit.String()}}
	for i, cost := range measured.Costs {
		l := layerCost{layerName: nameStep(d, i), MACs: d.Steps[i].MACs, measured: measuredIn(result.Unit, cost)}
		l.PerMAC = l.add(cost)
		if measured.EstimatedCycles != nil {
			l.Cycles, l.CyclesPerMAC = &measured.EstimatedCycles[i], l.add(measured.EstimatedCycles[i])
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

func (p *profile) text(to *page) {
	cells := func(costs []int64) []string {
		return append(groupedEach(costs), fmt.Sprintf("%.1f%%", p.percent(costs)))
	}
	rows := [][]string{slices.Concat([]string{"#", "layer", "kernel"}, p.units, []string{"share", "MACs", "per MAC", "nodes"})}
	for _, l := range p.Layers {
		rows = append(rows, slices.Concat([]string{strconv.Itoa(l.Number), l.Kind, l.Engine + "/" + l.Kernel},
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
}
