package partition

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// firstRegion compiles the longest start of a run that is within its engine's limits.
//
// It looks at twice as many layers only while most of those fit, so its time follows the region, and not the run.
func (p *partitioner) firstRegion(run []*layers.Layer) (*targets.Region, error) {
	const firstWindow = 64
	for window := firstWindow; ; window *= 2 {
		region, err := p.longestThatFits(run, p.lengthsWithin(run[:min(window, len(run))]))
		if err != nil || window >= len(run) || len(region.Layers) <= window/2 {
			return region, err
		}
	}
}

func limit[T ~int](given T) int { return cmp.Or(int(given), math.MaxInt) }

// lengthsWithin lists, from 1 on, the lengths at which a run can end with no more layers, inputs, outputs and weights than
// its engine takes. A longer region may have fewer outputs, so the list may have gaps.
func (p *partitioner) lengthsWithin(run []*layers.Layer) (lengths []int) {
	engine := p.engineOf(run[0])
	r := engine.Regions
	inputs, stored := map[*layers.Value]bool{}, map[[sha256.Size]byte]bool{}
	// unread counts, for each result, the reads that the region does not have.
	unread, outputs, weights := map[*layers.Value]int{}, 0, 0
	for i, l := range run[:min(len(run), limit(r.MaxLayers), limit(p.mostLayers))] {
		for _, v := range l.Inputs {
			if root := v.Root(); unread[root] > 0 {
				if unread[root]--; unread[root] == 0 {
					outputs--
				}
			} else if !root.IsLiteral() {
				inputs[root] = true
			}
		}
		for _, v := range l.Outputs {
			unread[v], outputs = p.reads[v], outputs+1
		}
		for _, c := range p.claims[l].constants {
			if !stored[c.sum] {
				stored[c.sum], weights = true, weights+p.target.Padded(len(c.data.Data))
			}
		}
		if i > 0 && (len(inputs) > limit(r.MaxInputs) || weights > limit(p.target.WeightLimit(engine))) {
			break
		}
		if i == 0 || outputs <= limit(r.MaxOutputs) {
			lengths = append(lengths, i+1)
		}
	}
	return lengths
}

// longestThatFits tries the limits that only a plan or a stream shows. Nearly always the greatest length meets them.
func (p *partitioner) longestThatFits(run []*layers.Layer, lengths []int) (best *targets.Region, failed error) {
	var misfit error
	fits := func(length int) bool {
		region := p.plan(run[:length])
		if misfit = p.checkSizes(region); misfit == nil && failed == nil {
			failed = region.Compile()
			misfit = p.checkSizes(region)
		}
		if misfit == nil {
			best = region
		}
		return misfit == nil
	}
	if last := len(lengths) - 1; !fits(lengths[last]) {
		sort.Search(last, func(i int) bool { return !fits(lengths[i]) })
	}
	if best == nil && failed == nil {
		failed = p.engineOf(run[0]).Regions.Blame(
			fmt.Errorf("even alone, %w; raise the limit, or give the binding a constraint that refuses the layer", misfit))
	}
	return best, failed
}

func (p *partitioner) checkSizes(r *targets.Region) error {
	type size struct {
		of          string
		bytes, most int
	}
	sizes := []size{
		{"scratch", r.ScratchBytes, limit(r.Engine.Regions.MaxScratch)},
		{"weights", p.target.Padded(len(r.Weights)), limit(p.target.WeightLimit(r.Engine))},
		{"stream", len(r.Stream), limit(r.Engine.Regions.MaxStream)},
	}
	if i := slices.IndexFunc(sizes, func(s size) bool { return s.bytes > s.most }); i >= 0 {
		return fmt.Errorf("it needs %d bytes of %s, and engine %s has %d", sizes[i].bytes, sizes[i].of, r.Engine.Name,
			sizes[i].most)
	}
	return nil
}
