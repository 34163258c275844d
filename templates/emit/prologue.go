package emit

import (
	"regexp"
	"strings"
	"sync"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
)

// demands is what the code asks of a firmware's build. It is read from the finished text, so no kernel declares it.
type demands struct {
	Target *targets.Platform
	// Unaligned says that a kernel may load or store at any address.
	Unaligned bool
	// assembly is read only for a target that asks, since that takes long.
	assembly func() string
}

// Assembly says that there is any, Registers that it touches the FPU's, and Floats that it computes with floats.
func (d demands) Assembly() bool  { return d.assembly() != "" }
func (d demands) Registers() bool { return floatRegisters.MatchString(d.assembly()) }
func (d demands) Floats() bool    { return floatArithmetic.MatchString(d.assembly()) }

var (
	// A helper with a conditional has its own answer to what a build lacks.
	conditional    = regexp.MustCompile(`(?ms)^[ \t]*#if.*?^[ \t]*#endif`)
	inlineAssembly = regexp.MustCompile(`__asm__[^;]*;|<arm_mve\.h>`)
	// In Arm's syntax a mnemonic that begins with v, or an operand in a register of the class t or w.
	floatRegisters  = regexp.MustCompile(`(?m)(?:^\s*|"|\\[nt]|:\s*)v[a-z]{2,}[\s.]|"[=+&]*[tw]"|<arm_mve\.h>`)
	floatArithmetic = regexp.MustCompile(`\.f(?:16|32|64)\b|<arm_mve\.h>`)
)

func (e *emitter) demands() demands {
	if e.needs == nil {
		e.needs = &demands{Target: e.Target, assembly: sync.OnceValue(e.assembly)}
		for call := range e.functions {
			e.needs.Unaligned = e.needs.Unaligned || call.Match.Engine.Demands(targets.Unaligned)
		}
	}
	return *e.needs
}

func (e *emitter) assembly() string {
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
	return assembly.String()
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
