package emit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// slot is one input or output tensor of the generated interface.
type slot struct {
	ports.Slot
	Index int
	// Tensor is the model's name for it, Accessor its typed function, and Macro the start of its macros.
	Tensor, Accessor, Macro string
	// Offset is its place in the arena, or in the Region if that is set.
	Offset int
	Region string
	// Lengths has, for each axis, the offset of the int64 that holds its extent, or -1.
	Lengths []int
	// Names has the C literal of each class label for which the elements stand.
	Names []string
}

// stringLiteral spells any bytes in C. Octal escapes have a fixed length, and leave no trigraph or comment.
func stringLiteral(text string) string {
	var literal strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte(`"\?*`, c) >= 0 {
			fmt.Fprintf(&literal, `\%03o`, c)
		} else {
			literal.WriteByte(c)
		}
	}
	return `"` + literal.String() + `"`
}

func (e *emitter) slots(direction string, described []ports.Port, placed []schedule.Port) []slot {
	var slots []slot
	for _, port := range described {
		for element, tensor := range port.Slots {
			s := slot{Slot: tensor, Index: len(slots), Tensor: port.SlotName(element)}
			for _, name := range port.Names {
				s.Names = append(s.Names, stringLiteral(name))
			}
			s.Accessor = e.symbol(direction + "_" + cmp.Or(templates.Word(s.Tensor), fmt.Sprint(s.Index)))
			s.Macro = strings.ToUpper(s.Accessor)
			s.Offset = byteOffset(placed[s.Index].Ref)
			s.Region = e.regionOf(placed[s.Index].Buffer.Memory).Symbol
			for _, length := range placed[s.Index].Lengths {
				if length == nil {
					s.Lengths = append(s.Lengths, -1)
				} else {
					s.Lengths = append(s.Lengths, byteOffset(*length))
				}
			}
			slots = append(slots, s)
		}
	}
	return slots
}

// byteOffset is the place in the arena of a reference whose offset is constant.
func byteOffset(r schedule.Ref) int { return r.Buffer.Offset + r.Type.Bytes(r.Offset.High()) }
