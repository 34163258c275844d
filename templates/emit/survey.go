package emit

import (
	"regexp"
	"strings"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/templates/bounds"
)

// Survey is Emit without the files, whose constants take long to print.
func Survey(m Model) (*Output, error) {
	e, err := newEmitter(m)
	if err == nil && e.Device == nil {
		err = e.survey()
	}
	if err != nil {
		return nil, err
	}
	return &Output{Functions: e.functions, Bounds: e.Bounds}, nil
}

var (
	mathPattern = regexp.MustCompile(`\b(float|double|NAN|INFINITY)\b`)
	// The bounds read both sides of a conditional, and would take these braces for a type's.
	linkageBrace = regexp.MustCompile(`#ifdef __cplusplus\n.*[{}]\n#endif`)
)

// findHelpers notes what the code needs before it, and returns both.
func (e *emitter) findHelpers() (string, error) {
	code, err := templates.Execute(sources, "code", e)
	e.Helpers = e.Target.Helpers(code)
	code = strings.Join(e.Helpers, "\n") + "\n" + code
	e.Math = mathPattern.MatchString(code)
	return code, err
}

// survey finds what is known only once the code is printed: the helpers that it needs, and its bounds.
func (e *emitter) survey() error {
	const loaderBytes, loaderStaticBytes = 768, 8
	code, err := e.findHelpers()
	if err != nil {
		return err
	}
	e.Bounds = bounds.Of(e.Target, linkageBrace.ReplaceAllString(code, ""), e.Routines)
	for _, f := range e.Fills() {
		if f.Period > 1 {
			e.Bounds.Flash += f.Period
		}
	}
	if e.Host != nil {
		return nil
	} else if p := e.prefill; p != nil {
		if err := p.survey(); err != nil {
			return err
		}
		e.Bounds.Flash += p.Bounds.Flash
		e.Bounds.Stack, e.Bounds.Static = max(e.Bounds.Stack, p.Bounds.Stack), max(e.Bounds.Static, p.Bounds.Static)
	}
	if e.ExternalWeights {
		e.Bounds.Flash += loaderBytes
		e.Bounds.Static += loaderStaticBytes
		return nil
	}
	align := e.Target.ArenaAlign()
	if !e.Target.BareMetal() {
		align = max(align, 64) // compilers align arrays for their vectors
	}
	for _, c := range e.Constants {
		e.Bounds.Flash += symbolic.RoundUp(len(c.Data.Data), align)
	}
	return nil
}
