package emit

import (
	"regexp"
	"strings"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
)

// demands is what the code asks of a firmware's build. It is read from the finished text, so no kernel declares it.
type demands struct {
	Target *targets.Platform
	// Assembly says that there is any, Registers that it touches the FPU's, and Floats that it computes with floats.
	Assembly, Registers, Floats bool
	// Unaligned says that a kernel may load or store at any address.
	Unaligned bool
}

var (
	// A helper with a conditional has its own answer to what a build lacks.
	conditional    = regexp.MustCompile(`(?ms)^[ \t]*#if.*?^[ \t]*#endif`)
	inlineAssembly = regexp.MustCompile(`__asm__[^;]*;|<arm_mve\.h>`)
	// In Arm's syntax a mnemonic that begins with v, or an operand in a register of the class t or w.
	floatRegisters  = regexp.MustCompile(`(?m)(?:^\s*|"|\\[nt]|:\s*)v[a-z]{2,}[\s.]|"[=+&]*[tw]"|<arm_mve\.h>`)
	floatArithmetic = regexp.MustCompile(`\.f(?:16|32|64)\b|<arm_mve\.h>`)
)

func (e *emitter) demands() demands {
	var code, assembly strings.Builder
	for _, helper := range e.Helpers {
		code.WriteString(helper + "\n")
	}
	for _, k := range e.Kernels {
		code.WriteString(k.Body)
	}
	unconditional := conditional.ReplaceAllString(templates.WithoutComments(code.String()), "")
	for _, statement := range inlineAssembly.FindAllString(unconditional, -1) {
		assembly.WriteString(statement + "\n")
	}
	for _, r := range e.Routines {
		assembly.WriteString(templates.WithoutComments(r.Source))
	}
	text := assembly.String()
	d := demands{
		Target: e.Target, Assembly: text != "",
		Registers: floatRegisters.MatchString(text), Floats: floatArithmetic.MatchString(text),
	}
	for call := range e.functions {
		d.Unaligned = d.Unaligned || call.Match.Engine.Demands(targets.Unaligned)
	}
	return d
}

// Directives is what the target has the preprocessor do at one place of the C file, or nothing.
func (e *emitter) Directives(place string) (string, error) {
	text, err := e.Target.Spell(place, e.demands())
	return strings.TrimSpace(templates.Indent(text, 0)), err
}

// Architecture is the directives with which a file of assembly builds whatever flags it gets, or nothing.
func (e *emitter) Architecture() (string, error) {
	text, err := e.Target.Spell("architecture", e.demands())
	return strings.TrimRight(templates.IndentAssembly(text), "\n"), err
}

// StrictAlign says that not even the C library may load or store at a misaligned address.
func (e *emitter) StrictAlign() bool { return e.Target.Lacks(targets.Unaligned) }
