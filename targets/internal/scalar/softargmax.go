package scalar

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// SoftArgMax is the plan of soft_argmax.c.tmpl.
type SoftArgMax struct {
	// Each round of the Rows is Length bytes in a row.
	Rows   targets.Loops
	Length int
	// Staged says that the table is first copied to the scratch, since it is larger than a small cache of the flash.
	Staged bool
}

// ParseSoftArgMax packs "powers": for each distance from 255 down to 0 below the greatest element, its exponential, in
// as many bits as let the weighted sum fit 32. Zeros follow, so that any pointer into it less a byte stays inside.
func ParseSoftArgMax(l *layers.Layer, plan *targets.Plan) error {
	const longest, entries, leastStaged = 64, 384, 1024
	op, x := l.Op.(layers.SoftArgMax), l.Inputs[0]
	length := x.Shape[op.Axis]
	if length < 2 || length > longest {
		return errors.New("its axis is too long for sums of 32 bits, or has one element")
	}
	plan.In[0] = targets.ContiguousAlong(x.Rank(), op.Axis)
	plan.Scratch = func(tile tensor.Shape) int {
		if tile.Size()*length < leastStaged {
			return 0
		}
		return tensor.Uint32.Bytes(entries)
	}
	plan.Pack = func() ([]targets.Packed, error) {
		one := math.Ldexp(1, 32-bits.Len(uint(length*(length-1)/2+1)))
		powers := make([]float64, entries)
		for i := range 256 {
			powers[i] = math.Round(one * math.Exp(float64(i-255)*op.Scale))
		}
		return []targets.Packed{{Name: "powers", Data: tensor.FromFloats(tensor.Uint32, tensor.Shape{entries}, powers...)}}, nil
	}
	plan.Params = func(call *targets.Call) any {
		return SoftArgMax{call.Y().Loops("i"), length, plan.Scratch(call.Y().Bounds()) > 0}
	}
	return nil
}

// Batches cuts a row into runs of positions, from its end.
func (s SoftArgMax) Batches() [][]int {
	positions := []int(tensor.RowMajor(s.Length))
	slices.Reverse(positions)
	return slices.Collect(slices.Chunk(positions, 4))
}
