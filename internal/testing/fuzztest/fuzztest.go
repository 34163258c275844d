// Package fuzztest has what the fuzzers share that edit a file's structure and then compile it.
package fuzztest

import (
	"iter"
	"regexp"
	"slices"
)

// Fault matches the errors that are no refusal of a file, but a fault of Smelt. Templates recover from panics.
var Fault = regexp.MustCompile(`internal error|runtime error|panic|\.tmpl|%!\w?\(`)

// Pick chooses from a list by any number that is not negative.
func Pick[T any](list []T, choice int) T { return list[choice%len(list)] }

// Edits cuts a fuzzer's bytes into a few edits of one size. After many, no file would be accepted.
func Edits(data []byte, size int) iter.Seq[[]byte] {
	const most = 6
	return slices.Chunk(data[:min(len(data)/size, most)*size], size)
}
