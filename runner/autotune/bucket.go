package autotune

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// bucketOf names the layers on which the same candidate is likely to win. It is a key of the cache file, so to change
// its spelling is to lose what users have tuned.
func bucketOf(l *layers.Layer, candidates []string, cores int) string {
	text := fmt.Sprintf("%s(%s) to %s, of %s", l.Op.Kind(), describe(l.Inputs), describe(l.Outputs),
		strings.Join(candidates, " "))
	if cores > 0 {
		text += fmt.Sprintf(", with --cores %d", cores)
	}
	return text
}

func describe(values []*layers.Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		shape := make(tensor.Shape, v.Rank())
		for axis, extent := range v.Shape {
			shape[axis] = roundUp(extent)
		}
		texts[i] = v.Type.String() + shape.String()
	}
	return strings.Join(texts, ", ")
}

// roundUp keeps a small extent, and otherwise its two highest bits.
func roundUp(extent int) int {
	const exact = 8
	if extent <= exact {
		return extent
	}
	step := 1 << (bits.Len(uint(extent)) - 2)
	return symbolic.RoundUp(extent, step)
}
