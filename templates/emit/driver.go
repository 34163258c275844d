package emit

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
)

// Drivers are those of the target's engines.
func (e *emitter) Drivers() []targets.Driver { return e.Target.Drivers }

// Starts reports whether the model has functions to start and to stop. That depends on the target alone.
func (e *emitter) Starts() bool {
	return len(e.Drivers()) > 0 || e.Target.MemoryFor(targets.Weights).Name != ""
}

// Indented is statements as the body of a function.
func (*emitter) Indented(code string) string { return templates.Indent(code, 1) }

// SharesWeightMemory reports whether another model could load its weights over this one's.
func (e *emitter) SharesWeightMemory() bool {
	return slices.ContainsFunc(e.Regions, func(r region) bool { return r.Role == targets.Weights && r.Fixed })
}

// Loads reports whether a start takes over the weight memories. Even a model that keeps nothing there overwrites them.
func (e *emitter) Loads() bool { return e.Setup != "" || e.SharesWeightMemory() }

// Tenant is the variable that tells whose weights are loaded.
func (e *emitter) Tenant() string {
	if e.SharesWeightMemory() {
		return "smelt_weights_tenant"
	}
	return e.Name + "_tenant"
}

// prepareStart keeps the names of the start and the stop from other symbols, and prints what a start loads.
func (e *emitter) prepareStart() error {
	if !e.Starts() {
		return nil
	}
	for _, taken := range []string{"start", "stop", "started", "load", "tenant", "identity"} {
		e.symbol(taken)
	}
	for i := range e.Drivers() {
		e.symbol(fmt.Sprint("start_", i))
	}
	text, err := e.steps(e.Program.Setup)
	if text != "" {
		e.Setup = templates.Indent(text, 1)
	}
	return err
}
