package layers

import (
	"maps"
	"slices"
)

// broadcastLengths is agree for axes that broadcast, where a run-time length that turns out to be 1 is repeated.
//
// That takes a Gather, unless the length is at most 1. So lengths that are all computed from the same sources, as on
// the two sides of a residual connection, must be equal instead.
func (b *Builder) broadcastLengths(values []*Value, axes []axisOf) {
	var extents, rigid, elastic []Extent
	for _, at := range axes {
		if e := values[at.value].Extents()[at.axis]; !slices.Contains(extents, e) {
			extents = append(extents, e)
		}
	}
	for _, e := range extents {
		if e.mayRepeat(extents) {
			elastic = append(elastic, e)
		} else {
			rigid = append(rigid, e)
		}
	}
	b.agree(values, slices.DeleteFunc(slices.Clone(axes), func(at axisOf) bool {
		return slices.Contains(elastic, values[at.value].Extents()[at.axis])
	})...)
	if len(elastic) == 0 {
		return
	}
	common := Extent{slices.Max(infoOf(0, elastic).Shape), elastic[0].Length}
	var fixed bool
	for _, at := range axes {
		if e := values[at.value].Extents()[at.axis]; !slices.Contains(elastic, e) {
			if fixed && e.Bound != common.Bound {
				return // Infer refuses fixed extents that differ.
			}
			common, fixed = Extent{e.Bound, e.Value()}, e.Length == nil
		}
	}
	isOne := func(length *Value) *Value { return b.Apply(Equal, length, index(1)) }
	if len(rigid) == 0 {
		for _, e := range elastic[1:] {
			common.Length = b.Apply(Select, isOne(common.Length), e.Length, common.Length)
		}
	}
	length := common.Length
	for _, e := range elastic {
		common.Length = b.Require(b.Apply(Or, isOne(e.Length), b.Apply(Equal, e.Length, length)), common.Length)
	}
	for _, at := range axes {
		x := values[at.value]
		switch e := x.Extents()[at.axis]; {
		case e.Bound == 1 && common.Bound != 1:
			values[at.value] = b.Unlimit(x, at.axis)
			continue
		case e.Bound > 1 && slices.Contains(elastic, e):
			step := b.Apply(Select, isOne(e.Length), index(0), index(1))
			x = b.Gather(b.Unlimit(x, at.axis), b.Mul(b.Iota(common), step), at.axis)
		default:
			x = b.shorten(x, at.axis, common)
		}
		if values[at.value] = x; fixed {
			values[at.value] = b.Unlimit(x, at.axis)
		}
	}
}

// mayRepeat reports whether an extent is to be repeated over some others if it is 1.
func (e Extent) mayRepeat(others []Extent) bool {
	return e.Length != nil && e.Bound > 0 && slices.ContainsFunc(others, func(other Extent) bool {
		return other != e && (e.Bound == 1 || other.Bound > 1 && !maps.Equal(sourcesOf(e.Length), sourcesOf(other.Length)))
	})
}

// sourcesOf returns the run-time values from which scalar arithmetic computes a length. A nil length has none.
func sourcesOf(length *Value) map[*Value]bool {
	sources, seen := map[*Value]bool{}, map[*Value]bool{nil: true}
	for pending := []*Value{length}; len(pending) > 0; {
		v := pending[0]
		if pending = pending[1:]; seen[v] || v.IsConstant() {
			continue
		}
		seen[v] = true
		_, isChecked := ProducedBy[Require](v)
		_, isComputed := ProducedBy[Elementwise](v)
		switch {
		case isChecked:
			pending = append(pending, v.Producer.Inputs[1])
		case isComputed:
			pending = append(pending, v.Producer.Inputs...)
		default:
			sources[v] = true
		}
	}
	return sources
}
