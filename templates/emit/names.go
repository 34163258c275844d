package emit

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// symbol returns a new external name.
func (e *emitter) symbol(stem string) string { return e.Name + "_" + e.names.Unique(stem) }

// innerSymbol returns a new name for what no caller sees, and which is named after a layer or a tensor of the model.
func (e *emitter) innerSymbol(stem string) string {
	symbol := e.symbol(stem)
	e.inner[symbol] = len(e.inner)
	return symbol
}

// place is the named offset of a buffer in its memory.
type place struct {
	Symbol        string
	Offset, Bytes int
}

func (e *emitter) place(b *schedule.Buffer) string {
	if e.places[b] == nil {
		e.places[b] = &place{e.innerSymbol("at_" + cmp.Or(templates.Brief(b.Name), "tensor")), b.Offset, b.Bytes}
		e.Places = append(e.Places, e.places[b])
	}
	return e.places[b].Symbol
}

var word = regexp.MustCompile(`\w+`)

// anonymous numbers the inner symbols of some source, which then stays the same if an exporter renames nodes.
func (e *emitter) anonymous(source string) string {
	return word.ReplaceAllStringFunc(templates.WithoutComments(source), func(name string) string {
		// A device's constants are macros, in capitals.
		stem, _ := strings.CutPrefix(name, e.Macro)
		for _, symbol := range []string{name, e.Name + strings.ToLower(stem)} {
			if number, found := e.inner[symbol]; found {
				return fmt.Sprint("#", number)
			}
		}
		return name
	})
}
