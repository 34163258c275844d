package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
)

// foreignMasks lists the masks that were taken to grow with the caches by their names alone, but that belong to other
// keys, such as an encoder's. Such a mask enters a product of fixed shape, and meets no cache on its way there.
func (p *parser) foreignMasks() (names []string) {
	if len(p.guessedMasks) == 0 {
		return nil
	}
	cached, _ := p.reachedFrom(func(input string) bool {
		_, isCache := p.cacheAxes[input]
		return isCache
	})
	for _, name := range p.guessedMasks {
		masked, entersProduct := p.reachedFrom(func(input string) bool { return input == name })
		meetsCache := slices.ContainsFunc(p.Graph.Layers, func(l *layers.Layer) bool { return masked[l] && cached[l] })
		if entersProduct && !meetsCache {
			names = append(names, name)
		}
	}
	return names
}

// reachedFrom finds the layers that some inputs flow into. The flow ends in a product whose result has no run-time
// length, as at the end of an attention; ends reports whether it gets to one.
func (p *parser) reachedFrom(isSource func(input string) bool) (reached map[*layers.Layer]bool, ends bool) {
	isEnd := func(l *layers.Layer) bool { return l.MACs() > 0 && !l.Outputs[0].IsDynamic() }
	reached = map[*layers.Layer]bool{}
	for _, l := range p.Graph.Layers {
		reached[l] = slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool {
			name, isInput := p.inputNames[v]
			return isInput && isSource(name) || reached[v.Producer] && !isEnd(v.Producer)
		})
		ends = ends || reached[l] && isEnd(l)
	}
	return reached, ends
}
