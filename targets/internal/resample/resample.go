// Package resample packs the tables by which kernels resize a tensor.
package resample

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Tables packs the runs of each resized axis as starts0, weights0, starts1... The weights are [position][tap].
func Tables(axes []layers.Runs, weightType tensor.Type) (packed []targets.Packed) {
	for axis, runs := range axes {
		if runs.Length == 0 {
			continue
		}
		shape := tensor.Shape{len(runs.Starts), runs.Length}
		packed = append(packed, Starts(axis, runs.Starts), targets.Packed{
			Name: fmt.Sprint("weights", axis), Reach: layers.Follow(axis),
			Data: tensor.FromFloats(weightType, shape, runs.Weights...),
		})
	}
	return packed
}

// Starts packs the first position in the whole input that each position of an axis reads.
func Starts(axis int, starts []int) targets.Packed {
	narrow := tensor.Int16
	if slices.Max(starts) > int(narrow.Max()) {
		narrow = tensor.Int32
	}
	data := tensor.FromInts(narrow, tensor.Shape{len(starts)}, starts...)
	return targets.Packed{Name: fmt.Sprint("starts", axis), Data: data, Reach: layers.Follow(axis)}
}
