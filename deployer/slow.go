package deployer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// A layer is heavy if it has at least leastHeavyMACs, and one in heavyShare of the model's.
const (
	leastHeavyMACs = 20_000
	heavyShare     = 50
)

// slowLayers returns a notice of the heavy layers that get the last engine of a target that has tuned ones.
func slowLayers(g *layers.Graph, target *targets.Platform) []string {
	const mostShown = 3
	if len(target.Engines) == 1 {
		return nil
	}
	var all []*layers.Layer
	total, slow, macs := 0, 0, g.TotalMACs()
	g.Walk(func(l *layers.Layer) { all, total = append(all, l), total+macs[l] })
	slices.SortStableFunc(all, func(a, b *layers.Layer) int { return macs[b] - macs[a] })
	var names []string
	for _, l := range all {
		if macs[l] < max(leastHeavyMACs, total/heavyShare) {
			break
		}
		if match, err := target.Bind(l); err == nil && match.Engine == target.Engines[len(target.Engines)-1] {
			names, slow = append(names, fmt.Sprintf("%s (%s)", l.Label(), whyNotTuned(match))), slow+macs[l]
		}
	}
	if len(names) > mostShown {
		names = append(names[:mostShown], fmt.Sprintf("and %d more", len(names)-mostShown))
	} else if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("heavy layers with %d%% of the MACs fall back to slower, portable kernels: %s",
		100*slow/total, strings.Join(names, ", "))}
}

// whyNotTuned is the refusal of the best engine's most general binding: its last that takes the layer's types.
func whyNotTuned(match *targets.Match) string {
	if len(match.Refusals) == 0 || match.Refusals[0].Engine == match.Engine {
		return "no tuned kernel computes " + match.Binding.Kind
	}
	chosen := match.Refusals[0]
	for _, refusal := range match.Refusals {
		if refusal.Engine == chosen.Engine && !refusal.IsForTypes() {
			chosen = refusal
		}
	}
	firstLine, _, _ := strings.Cut(chosen.String(), "\n")
	return firstLine
}
