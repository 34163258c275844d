package tflite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// compilers names the tools that replace a model's layers by one custom operator for their accelerator.
var compilers = map[string]string{
	"ethos-u": "Vela for an Arm Ethos-U NPU", "edgetpu-custom-op": "the Edge TPU compiler",
	"NeutronGraph": "the eIQ Neutron converter",
}

func (f *file) operators(yield func(*operator) bool) {
	for _, g := range f.subgraphs {
		for _, op := range g.operators {
			if !yield(op) {
				return
			}
		}
	}
}

func (f *file) refuseCompiled() error {
	for op := range f.operators {
		if tool := compilers[op.name]; op.isCustom && tool != "" {
			return fmt.Errorf("the model has been compiled by %s, so its operator %q holds commands for that hardware "+
				"in place of layers; use the .tflite file from before that step", tool, op.name)
		}
	}
	return nil
}

// lowered returns an operator's lowering, or nil.
func (k code) lowered() func(*call) {
	switch {
	case !k.isCustom:
		return lowerings[k.name]
	case k.name == "TFLite_Detection_PostProcess":
		return lowerDetections
	}
	return nil
}

// withMissingOperators adds the operators that have no lowering to an error, of which they are often the cause.
// Otherwise the parser names them, once it knows the target's.
func (f *file) withMissingOperators(err error) error {
	missing := map[string]bool{}
	for op := range f.operators {
		if op.lowered() == nil {
			missing[fmt.Sprintf("%q", Domain+"."+op.name)] = true
		}
	}
	if len(missing) == 0 {
		return err
	}
	return fmt.Errorf("%w; the model also has unsupported operators: %s", err,
		strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
}

// lowerForeign leaves an operator to the target, with its operands as they are stored.
func lowerForeign(c *call) {
	var inputs []string
	for i := range c.inputs {
		if c.has(i) {
			inputs = append(inputs, c.storedIn(i))
		}
	}
	n := c.node(c.name, c.customAttributes(), len(c.outputs), inputs...)
	n.Domain, c.opsets[Domain] = Domain, 1
	for i, y := range n.Outputs {
		c.give(i, y)
	}
}

// customAttributes gives options that are no FlexBuffers map of plain values as one list of bytes.
func (c *call) customAttributes() (a attrs) {
	c.spend(16 * len(c.customOptions))
	if len(c.customOptions) == 0 || try(func() { a = c.decodeFlexMap(c.customOptions) }) == nil {
		return a
	}
	bytes := make([]int, len(c.customOptions))
	for i, b := range c.customOptions {
		bytes[i] = int(b)
	}
	return attrs{"options": bytes}
}
