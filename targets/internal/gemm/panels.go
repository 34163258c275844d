package gemm

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// Panels cuts the channels on one axis of the output into panels of a fixed width: those that a kernel sums at once.
type Panels struct {
	Axis, Width int
	// The channels are Runs of Run each. No panel straddles two runs, so the last of each may have spare lanes.
	Runs, Run int
	// Grouped makes tiles start at a run. Otherwise they start at a panel.
	Grouped bool
}

// Panels has a run for each group.
func (p Product) Panels(width int) Panels {
	return Panels{Axis: p.ChannelAxis, Width: width, Runs: p.Groups, Run: p.Outputs, Grouped: p.Filter.Groups > 1}
}

// PanelsAcrossGroups has one run of all channels, as a depthwise kernel needs.
func (p Product) PanelsAcrossGroups(width int) Panels {
	return Panels{Axis: p.ChannelAxis, Width: width, Runs: 1, Run: p.Channels()}
}

// PerRun is the number of panels in a run, and Count in all.
func (p Panels) PerRun() int { return symbolic.CeilDiv(p.Run, p.Width) }
func (p Panels) Count() int  { return p.Runs * p.PerRun() }

// IsRagged reports whether the last panel of a run has spare lanes.
func (p Panels) IsRagged() bool { return p.Run%p.Width != 0 }

// IsOne reports whether a loop over the panels of a tile of so many channels, or of each of its groups, would have one
// round.
func (p Panels) IsOne(channels symbolic.Int) bool {
	if p.Grouped {
		return p.PerRun() == 1
	}
	return channels.Low() > 0 && channels.High() <= p.Width
}

// Reach says which panels a tile reads, of a constant that has a row for each.
func (p Panels) Reach() layers.Reach {
	if p.Grouped {
		return layers.Grouped(p.Axis, p.Run, p.PerRun())
	}
	return layers.Grouped(p.Axis, p.Width, 1)
}

// Split tells a plan where tiles may start, and returns Reach.
func (p Panels) Split(plan *targets.Plan) layers.Reach {
	reach := p.Reach()
	plan.Splits[p.Axis].Granule = reach.Divisor
	return reach
}

// Channels lists the channel in each lane of each panel, or -1 in a spare lane.
func (p Panels) Channels() [][]int {
	panels := make([][]int, p.Count())
	for i := range panels {
		run, first := i/p.PerRun(), i%p.PerRun()*p.Width
		panels[i] = slices.Repeat([]int{-1}, p.Width)
		for lane := range min(p.Width, p.Run-first) {
			panels[i][lane] = run*p.Run + first + lane
		}
	}
	return panels
}

// Fill reads the filter of each lane of each panel. Spare lanes have the zero value.
func Fill[F any](p Panels, filters func(channel int) F) [][]F {
	var panels [][]F
	for _, channels := range p.Channels() {
		panels = append(panels, fill(channels, filters))
	}
	return panels
}

func fill[F any](channels []int, filters func(channel int) F) []F {
	panel := make([]F, len(channels))
	for lane, channel := range channels {
		if channel >= 0 {
			panel[lane] = filters(channel)
		}
	}
	return panel
}
