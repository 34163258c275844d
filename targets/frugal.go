package targets

import "slices"

func isLavish(b *Binding) bool { return b.Lavish }

// Frugal returns the platform without its lavish bindings.
func (p *Platform) Frugal() *Platform {
	return p.withoutBindings(func(b *Binding, _ []*Binding) bool { return b.Lavish })
}

// Lean returns the platform with only the last of an engine's lavish bindings of each kind, which takes the least flash.
func (p *Platform) Lean() *Platform {
	return p.withoutBindings(func(b *Binding, later []*Binding) bool {
		return b.Lavish && slices.ContainsFunc(later, func(other *Binding) bool { return other.Lavish && other.Kind == b.Kind })
	})
}

func (p *Platform) withoutBindings(drops func(b *Binding, later []*Binding) bool) *Platform {
	lesser := *p
	lesser.Engines = slices.Clone(p.Engines)
	for i, engine := range p.Engines {
		if !slices.ContainsFunc(engine.Bindings, isLavish) {
			continue
		}
		lesser.Engines[i] = new(*engine)
		lesser.Engines[i].Bindings = nil
		for at, b := range engine.Bindings {
			if !drops(b, engine.Bindings[at+1:]) {
				lesser.Engines[i].Bindings = append(lesser.Engines[i].Bindings, b)
			}
		}
	}
	return &lesser
}
