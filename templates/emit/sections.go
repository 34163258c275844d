package emit

import (
	"strings"

	"github.com/smelt/smelt/targets"
)

// section is a linker section that the user has named.
type section struct {
	// Macro stands for its attribute in C.
	Macro string
	// Name is as in ELF and COFF. MachO also has a segment.
	Name, MachO string
}

func newSection(macro, segment, name string) section {
	const longest = 16
	if strings.Contains(name, ",") {
		return section{macro, name, name}
	}
	return section{macro, name, segment + "," + name[:min(len(name), longest)]}
}

// CodeIn describes a section of kernels.
func (*emitter) CodeIn(name string) section { return newSection("SMELT_CODE", "__TEXT", name) }

// ConstantsIn describes a section of weights.
func (*emitter) ConstantsIn(name string) section {
	return newSection("SMELT_CONSTANTS", "__TEXT", name)
}

// DataIn describes a section that a run writes.
func (*emitter) DataIn(name string) section { return newSection("SMELT_DATA", "__DATA", name) }

// Placed is a routine's source, in the section of the kernels if there is one.
func (e *emitter) Placed(r targets.Routine) string {
	if e.CodeSection == "" {
		return r.Source
	}
	return strings.ReplaceAll(r.Source, ".section .text."+r.Symbol, ".section "+e.CodeSection)
}
