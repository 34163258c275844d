package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
)

// fill is a state that does not start as zero bytes.
type fill struct {
	Tensor        string
	Offset, Bytes int
	// Pattern lists Period bytes, which repeat.
	Pattern string
	Period  int
}

// Fills lists what a reset writes once it has cleared the state.
func (e *emitter) Fills() []fill {
	const bytesPerLine = 12
	var fills []fill
	index := 0
	add := func(name string, pattern []byte) {
		if !slices.ContainsFunc(pattern, func(b byte) bool { return b != 0 }) {
			return
		}
		place := e.Program.Inputs[index]
		f := fill{
			Tensor: name, Offset: byteOffset(place.Ref), Bytes: place.Type.Bytes(place.Shape.Size()), Period: len(pattern),
		}
		var lines []string
		for line := range slices.Chunk(pattern, bytesPerLine) {
			lines = append(lines, strings.ReplaceAll(fmt.Sprintf("% #x", line), " ", ", "))
		}
		f.Pattern = strings.Join(lines, ",\n            ")
		fills = append(fills, f)
	}
	for _, port := range e.Inputs {
		add(port.Name, port.Zero)
		index += len(port.Slots)
	}
	for _, v := range e.Variables {
		add(v.Name, v.Pattern())
		index++
	}
	return slices.DeleteFunc(fills, func(f fill) bool { return f.Bytes == 0 })
}

// ResetState spells the reset of an arena in the host's memory, for a device's templates.
func (e *emitter) ResetState() (string, error) { return templates.Execute(sources, "reset state", e) }
