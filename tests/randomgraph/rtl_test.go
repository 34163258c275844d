package randomgraph

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/runner/rtl"
)

// isTooSlow reports whether a model would take more than about a second on RTL, where floats are software.
func (s setup) isTooSlow(m subject) bool {
	const mostCycles, perElement, perFloatMAC, perFloatElement = 1_500_000, 20, 150, 300
	if s.target.Native() || s.target.Run.Command[0] != rtl.Placeholder {
		return false
	}
	d, err := setup{target: s.target, optimize: "speed"}.compile(m)
	if err != nil {
		return false // The trial reports it.
	}
	cycles := 0
	for _, step := range d.Steps {
		mac, element := 1, perElement
		if strings.Contains(strings.Join(slices.Concat(step.Inputs, step.Outputs), " "), "float") {
			mac, element = perFloatMAC, perFloatElement
		}
		cycles += mac * step.MACs
		if step.Layer != nil {
			elements := 0
			for _, v := range slices.Concat(step.Layer.Inputs, step.Layer.Outputs) {
				if !v.IsConstant() {
					elements = max(elements, v.Shape.Size())
				}
			}
			cycles += element * elements
		}
	}
	return len(m.inputs)*cycles > mostCycles
}
