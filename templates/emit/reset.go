package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
)

// fill is a state whose real zero is not zero bytes.
type fill struct {
	Tensor        string
	Offset, Bytes int
	// Pattern lists Period bytes, which repeat.
	Pattern string
	Period  int
}

// Fills lists what a reset writes once it has cleared the state.
func (e *emitter) Fills() []fill {
	var fills []fill
	index := 0
	for _, port := range e.Inputs {
		if slices.ContainsFunc(port.Zero, func(b byte) bool { return b != 0 }) {
			place := e.Program.Inputs[index]
			fills = append(fills, fill{
				Tensor: port.Name, Offset: byteOffset(place.Ref), Bytes: place.Type.Bytes(place.Shape.Size()),
				Pattern: strings.ReplaceAll(fmt.Sprintf("% #x", port.Zero), " ", ", "), Period: len(port.Zero),
			})
		}
		index += len(port.Slots)
	}
	return slices.DeleteFunc(fills, func(f fill) bool { return f.Bytes == 0 })
}

// ResetState spells the reset of an arena in the host's memory, for a device's templates.
func (e *emitter) ResetState() (string, error) { return templates.Execute(sources, "reset state", e) }
