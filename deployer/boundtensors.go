package deployer

import (
	"encoding/json"

	"github.com/smelt/smelt/internal/ports"
)

// boundTensor is one input or output, as a binding in another language sees it.
type boundTensor struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Bits int    `json:"bits"`
	// Shape is an upper bound if Dynamic is set.
	Shape     []int    `json:"shape"`
	Dynamic   bool     `json:"dynamic,omitempty"`
	Scale     float32  `json:"scale,omitempty"`
	ZeroPoint *int     `json:"zeroPoint,omitempty"`
	State     bool     `json:"state,omitempty"`
	Labels    []string `json:"labels,omitempty"`
}

func boundTensors(described []ports.Port) []boundTensor {
	tensors := []boundTensor{}
	for _, port := range described {
		for element, slot := range port.Slots {
			t := boundTensor{
				Name: port.SlotName(element), Type: slot.Type.String(), Bits: slot.Type.Bits(),
				Shape: append([]int{}, slot.Shape...), Dynamic: slot.Dynamic, Scale: slot.Scale, State: port.IsState,
				Labels: port.Names,
			}
			if slot.Scale != 0 {
				t.ZeroPoint = &slot.ZeroPoint
			}
			tensors = append(tensors, t)
		}
	}
	return tensors
}

// indentedJSON escapes angle brackets too, so that the text may stand in a page's script.
func indentedJSON(value any) (string, error) {
	text, err := json.MarshalIndent(value, "", "  ")
	return string(text), err
}
