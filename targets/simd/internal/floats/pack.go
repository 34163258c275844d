package floats

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// allTaps counts the taps of all phases.
func (p *product) allTaps() int {
	taps := 1
	for _, a := range p.axes {
		taps *= a.tapsBefore(len(a.phases))
	}
	return taps
}

// packedSize is the elements that some columns take, in panels that end with a whole vector.
func (p *product) packedSize(columns int) int {
	return p.allTaps() * p.channels / p.fold * symbolic.RoundUp(columns*p.fold, p.Lanes)
}

// packPanels lays the filters of a layer out as [group][panel][depth / fold][column][fold]. The last panel of a group
// is only as wide as the vectors that it needs.
func (m Machine) packPanels(
	l *layers.Layer, k packing, t tensor.Type, depth int, read func(channel int, to []int),
) []targets.Packed {
	lanes := func(columns int) int { return symbolic.RoundUp(columns*k.fold, m.Lanes) / k.fold }
	panels := gemm.Of(l).Panels(k.vectors * m.Lanes / k.fold)
	w := make(gemm.Writer, 0, t.Bytes(panels.Runs*lanes(panels.Run)*depth))
	panel := make([]gemm.Filter, min(panels.Width, panels.Run))
	for lane := range panel {
		panel[lane].Weights = make([]int, depth)
	}
	for _, channels := range panels.Channels() {
		channels = slices.DeleteFunc(channels, func(channel int) bool { return channel < 0 })
		for lane, channel := range channels {
			read(channel, panel[lane].Weights)
		}
		gemm.Layout{NR: lanes(len(channels)), KR: k.fold, Bits: t.Bits()}.Append(&w, panel[:len(channels)])
	}
	granule := panels.Reach().Divisor
	data := &tensor.Tensor{Type: t, Shape: tensor.Shape{len(w) / t.Bytes(1)}, Data: w}
	reach := layers.Grouped(panels.Axis, granule, lanes(granule)*depth)
	return []targets.Packed{{Name: "weights", Data: data, Reach: reach}}
}

// pack has the depth in the order in which tiles read it, phase after phase.
func (p *product) pack() ([]targets.Packed, error) {
	read, err := gemm.Of(p.layer).FloatBits()
	if p.paired > 0 {
		read, err = readPairs(p.layer)
	}
	if err != nil {
		return nil, err
	}
	rows, filter := p.depthOffsets(), make([]int, p.allTaps()*p.channels)
	return p.packPanels(p.layer, p.packing, p.weightType(), len(filter), func(channel int, to []int) {
		read(channel, filter)
		for i, row := range rows {
			for f := range p.fold {
				to[i*p.fold+f] = filter[row+f]
			}
		}
	}), nil
}

// depthOffsets lists where each row of a panel begins in a filter.
func (p *product) depthOffsets() []int {
	channels := make([]int, p.channels/p.fold)
	for i := range channels {
		channels[i] = i * p.fold
	}
	phases := make(tensor.Shape, len(p.axes))
	for i, a := range p.axes {
		phases[i] = len(a.phases)
	}
	var all []int
	for _, phase := range phases.Indices() {
		var loops [][]int
		for i, a := range p.axes {
			var taps []int
			for _, tap := range a.phases[phase[i]].taps {
				if a.kernel >= 0 {
					tap *= p.layer.Inputs[1].Shape[a.kernel+1:].Size() * p.channels
				}
				taps = append(taps, tap)
			}
			loops = append(loops, taps)
		}
		all = append(all, sumsOf(withChannels(loops, channels, p.slides))...)
	}
	return all
}

// withChannels puts the loop over channels after those over taps, or before the last of them if that slides.
func withChannels[T any](taps []T, channels T, slides bool) []T {
	loops := append(taps[:len(taps):len(taps)], channels)
	if last := len(taps); slides {
		loops[last-1], loops[last] = loops[last], loops[last-1]
	}
	return loops
}

// sumsOf lists every sum of one number from each list, with the last list changing most often.
func sumsOf(lists [][]int) []int {
	sums := []int{0}
	for _, list := range lists {
		longer := make([]int, 0, len(sums)*len(list))
		for _, sum := range sums {
			for _, term := range list {
				longer = append(longer, sum+term)
			}
		}
		sums = longer
	}
	return sums
}
