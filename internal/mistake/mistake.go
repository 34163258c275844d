// Package mistake marks an error as one in a user's target.yaml or template, as opposed to a kernel's refusal. It
// also words the lists in errors and notices.
package mistake

import (
	"errors"
	"fmt"
)

// Error is an error at one line of a user's file.
type Error struct {
	Path string
	Line int
	Err  error
}

// At places an error.
func At(path string, line int, err error) error { return &Error{path, line, err} }

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// In reports whether err is or wraps an Error.
func In(err error) bool {
	_, found := errors.AsType[*Error](err)
	return found
}
