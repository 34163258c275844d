package targets

import (
	"github.com/smelt/smelt/internal/yamlfile"
)

// Regions is the key with which an engine takes whole subgraphs. Its bindings then only say which layers it accepts.
type Regions struct {
	// The limits on one region, each 0 where there is none.
	MaxLayers  int  `yaml:"max_layers"`
	MaxInputs  int  `yaml:"max_inputs"`
	MaxOutputs int  `yaml:"max_outputs"`
	MaxScratch Size `yaml:"max_scratch"`
	MaxWeights Size `yaml:"max_weights"`
	MaxStream  Size `yaml:"max_stream"`
	// Stream says what makes the commands.
	Stream Stream `yaml:"stream"`
	// Template or Code is the kernel that has the engine run a region.
	Template string `yaml:"template"`
	Code     string `yaml:"code"`

	kernel *Binding
	at     yamlfile.Node
}

// Blame places an error at the key.
func (r *Regions) Blame(err error) error { return r.at.Blame(err) }

// prepareRegions checks the key as the manifest gave it, and resolves the names in it.
func (l loader) prepareRegions(engine *Engine, at yamlfile.Node) error {
	r := engine.Regions
	if r == nil {
		return nil
	}
	r.at = at
	for _, limit := range []struct {
		key   string
		value int
	}{{"max_layers", r.MaxLayers}, {"max_inputs", r.MaxInputs}, {"max_outputs", r.MaxOutputs}} {
		if limit.value < 0 {
			return at.At(limit.key).Errorf("%s cannot be negative; leave it out for no limit", limit.key)
		}
	}
	if l.platform.HasDevice() {
		return at.Errorf("a target with a device cannot have regions; extend a target that has none")
	}
	if err := l.prepareStream(&r.Stream, engine, at.At("stream")); err != nil {
		return err
	}
	if (r.Template == "") == (r.Code == "") {
		return at.Errorf("regions needs either a template or code: the C that hands the stream to the driver")
	}
	r.kernel = &Binding{Name: "region", Kind: (*Region)(nil).Kind(), Template: r.Template, Code: r.Code}
	return r.kernel.prepareBody(at, engine.templates)
}

// checkInRegions refuses the keys that mean something only for a kernel.
func (b *Binding) checkInRegions(at yamlfile.Node) error {
	for _, key := range []struct {
		name  string
		given bool
	}{
		{"template", b.Template != ""}, {"code", b.Code != ""}, {"scratch", b.Scratch != ""}, {"splits", b.Splits != nil},
		{"tune", b.Tune != ""}, {"lavish", b.Lavish}, {"one_core", b.OneCore}, {"in_place", b.InPlace},
	} {
		if key.given {
			return at.At(key.name).Errorf("an engine with regions computes its layers from the stream, so a binding "+
				"has no %s; leave it out, or move the binding to an engine of kernels", key.name)
		}
	}
	return nil
}
