package kerneltest

import (
	"github.com/smelt/smelt/runner/trials"
)

// What a test needs to write a generator of its own.
type (
	Gen       = trials.Gen
	Generator = trials.Generator
)

// Pick returns one of the choices.
func Pick[T any](g *Gen, choices ...T) T { return trials.Pick(g, choices...) }
