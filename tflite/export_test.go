package tflite

import (
	"maps"
	"slices"
)

// Lowered lists the built-in operators that have a lowering.
func Lowered() []string { return slices.Sorted(maps.Keys(lowerings)) }
