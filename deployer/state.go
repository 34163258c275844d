package deployer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tiling"
)

// states finds the slots of the inputs and outputs that --state pairs, and those of the variables.
func (d *Deployment) states(pairs map[string]string) ([]tiling.State, error) {
	var states []tiling.State
	for _, in := range slices.Sorted(maps.Keys(pairs)) {
		out := pairs[in]
		input, old, err := findTensor(d.Inputs, "input", in)
		if err != nil {
			return nil, fmt.Errorf("--state %s=%s: %w", in, out, err)
		}
		output, next, err := findTensor(d.Outputs, "output", out)
		switch {
		case err != nil:
		case slices.Contains(d.Frozen, in):
			err = fmt.Errorf("%q decides a shape, so it cannot change from run to run", in)
		case next.Dynamic:
			err = fmt.Errorf("the shape of %q depends on the data; export the model with a state of fixed size", out)
		case old.Type != next.Type || !old.Shape.Equal(next.Shape):
			err = fmt.Errorf("%v%v cannot replace %v%v; export the model with a state of fixed size",
				next.Type, next.Shape, old.Type, old.Shape)
		case slices.ContainsFunc(states, func(s tiling.State) bool { return s.Output == output }):
			err = fmt.Errorf("%q already replaces another input", out)
		}
		if err != nil {
			return nil, fmt.Errorf("--state %s=%s: %w", in, out, err)
		}
		portNamed(d.Inputs, in).IsState, portNamed(d.Outputs, out).IsState = true, true
		states = append(states, tiling.State{Input: input, Output: output})
	}
	if last := len(d.Inputs) - 1; last >= 0 && d.Inputs[last].Role == ports.Counter {
		states = append(states, tiling.State{Input: len(ports.Slots(d.Inputs)) - 1, Output: len(ports.Slots(d.Outputs)) - 1})
	}
	inputs, outputs := len(ports.Slots(d.Inputs)), len(ports.Slots(d.Outputs))
	for i := range d.Parsed.Variables {
		states = append(states, tiling.State{Input: inputs + i, Output: outputs + i})
	}
	return states, nil
}

// findTensor returns the slot of a port that is one tensor, and its index.
func findTensor(among []ports.Port, direction, name string) (int, ports.Slot, error) {
	var names []string
	for i, port := range among {
		if port.Name == name && port.Container == (ports.Container{}) {
			return ports.FirstSlot(among, i), port.Slots[0], nil
		}
		names = append(names, port.Name)
	}
	return 0, ports.Slot{}, fmt.Errorf("the model has no %s tensor %q; its %ss are %q", direction, name, direction, names)
}
