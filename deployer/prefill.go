package deployer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
)

// planPrefill compiles the model a second time, with the dimensions of Options.Prefill and with only its states as
// outputs. The result has no files: those of the model include it.
func (m *Model) planPrefill(o Options) (*Deployment, error) {
	switch {
	case len(o.States) == 0:
		return nil, errors.New("it only advances states; name the caches with --state")
	case o.Target.HasDevice():
		return nil, fmt.Errorf("target %s runs its kernels on a device; compile for one length alone", o.Target.Name)
	}
	dims := map[string]int{}
	maps.Copy(dims, o.Dims)
	maps.Copy(dims, o.Prefill)
	o.Name, o.Dims, o.Sample, o.AfterPass = cmp.Or(o.Name, "net")+"_prefill", dims, nil, nil
	o.Placement.ArenaSection, o.isPrefill = "", true
	parsed, err := m.parse(o)
	if err != nil {
		return nil, err
	}
	if err := requantizeStates(parsed, o.States); err != nil {
		return nil, err
	}
	// A tied table is known by the product that reads it too, which is about to go.
	if parsed.Graph, err = passes.Lower(parsed.Graph); err != nil {
		return nil, err
	}
	keepStates(parsed, slices.Collect(maps.Values(o.States)))
	d, err := deploy(parsed, o)
	if err == nil && (len(d.Levels) > 0 || len(parsed.Exchanges) > 0) {
		err = errors.New("the model needs a scratchpad, an external memory or other ranks; compile for one length alone")
	}
	return d, err
}

// keepStates drops a model's other outputs, and with them the layers that only those need.
func keepStates(m *parser.Model, states []string) {
	var kept []ports.Port
	var values []*layers.Value
	rest := m.Graph.Outputs
	for _, port := range m.Outputs {
		if port.Role == ports.Counter || slices.Contains(states, port.Name) {
			kept, values = append(kept, port), append(values, rest[:len(port.Slots)]...)
		}
		rest = rest[len(port.Slots):]
	}
	m.Outputs, m.Graph.Outputs = kept, append(values, rest...)
}

// checkPrefill makes sure that both entry points find each state in the same place.
func (d *Deployment) checkPrefill() error {
	p := d.prefill
	if p == nil {
		return nil
	}
	own, other := d.Program().Inputs, p.Program().Inputs
	for i, port := range d.Inputs {
		at := ports.FirstSlot(d.Inputs, i)
		if !port.IsState && port.Role != ports.Counter {
			continue
		}
		if len(own) != len(other) || d.StateBytes != p.StateBytes || !own[at].Shape.Equal(other[at].Shape) ||
			own[at].Buffer.Offset != other[at].Buffer.Offset {
			return fmt.Errorf("--prefill: the states from %q on are not the same at both lengths; give it only the "+
				"dimension that counts the new tokens", port.Name)
		}
	}
	return nil
}

// UnrunNotices tells what the test program leaves out, since it has no data for it.
func (d *Deployment) UnrunNotices() []string {
	if d.prefill == nil {
		return nil
	}
	return []string{d.prefill.Name + "_run is built, but not run; to check the model at that length, give the " +
		"dimension of --prefill as --dim instead"}
}

// countPrefill adds the constants that only the prefill reads, and tells if they are many.
func (d *Deployment) countPrefill(bytes int) {
	const little = 64 << 10
	if bytes > max(d.ConstantBytes/16, little) {
		d.Notices = append(d.Notices, fmt.Sprintf("--prefill needs %d more bytes of constants, since its kernels "+
			"want some weights in another order; without it, a prompt is fed a step at a time", bytes))
	}
	d.ConstantBytes += bytes
}
