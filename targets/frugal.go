package targets

import "slices"

// Frugal returns the platform without its lavish bindings.
func (p *Platform) Frugal() *Platform {
	isLavish := func(b *Binding) bool { return b.Lavish }
	frugal := *p
	frugal.Engines = slices.Clone(p.Engines)
	for i, engine := range p.Engines {
		if slices.ContainsFunc(engine.Bindings, isLavish) {
			frugal.Engines[i] = new(*engine)
			frugal.Engines[i].Bindings = slices.DeleteFunc(slices.Clone(engine.Bindings), isLavish)
		}
	}
	return &frugal
}
