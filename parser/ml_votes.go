package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
)

func parseTreeEnsembleClassifier(n *node) []*value {
	c := n.classes("classlabels_int64s")
	e := n.listedEnsemble("class", len(c.labels))
	count := len(c.labels)
	if count == 2 {
		return e.binary(c)
	}
	scores := n.offsetBy("base_values", e.sums(count))
	if count == 1 {
		return n.classified(n.zeroAndOne(c), n.above(scores, 0), n.transformed(scores, n.postTransform()))
	}
	// A class that has no score at all cannot win, not even against negative scores.
	rivals, weights := scores, n.floats("class_weights")
	if len(n.floats("base_values")) == 0 && len(weights) > 0 && slices.Min(weights) <= 0 {
		rivals = n.either(e.reached(0, count), scores, layers.Like(scores, math.Inf(-1)))
	}
	return n.classified(c, n.bestClass(rivals), n.transformed(scores, n.postTransform()))
}

// binary classifies into two classes. The usual model has one score, which is the second class's although its leaves
// name the first. Where leaves name the second class, that score decides, and both columns are given as they are.
func (e ensemble) binary(c classes) []*value {
	named := slices.Compact(slices.Sorted(slices.Values(e.ints("class_ids", nil))))
	base, transform := e.floats("base_values"), e.postTransform()
	if len(base) > 2 {
		e.Failf("it has %d base_values for 2 classes", len(base))
	}
	width := 2
	if slices.Equal(named, []int{0}) {
		width = 1
	}
	sums, hasFirst, hasSecond := e.sums(width), e.reached(0, 1), e.reached(1, 1)
	first, second := e.Slice(sums, 1, 0, 1, 1), e.Slice(sums, 1, width-1, 1, 1)
	plus := func(i int) *layers.Value { return e.Add(first, layers.Like(first, base[i])) }
	switch len(base) {
	case 1:
		first = plus(0)
	case 2:
		second = plus(1)
		first = e.either(hasSecond, e.Apply(layers.Neg, second), plus(0))
	}
	zero := e.Expand(layers.Like(first, 0), first.Extents()...)
	first, second = e.either(hasFirst, first, zero), e.either(hasSecond, second, zero)

	// One score that no weight lowers counts as a probability, and any other as a margin.
	total := 0.0
	if len(named) != 1 {
		c = e.zeroAndOne(c)
	} else if !anyNegative(e.floats("class_weights")) {
		total = 1
	}
	scores := e.transformed(e.Concat(1, first, second), transform)
	switch {
	case len(base) == 2 || hasSecond.IsConstant() && hasSecond.Rank() == 0 && e.isTrue(hasSecond):
	case len(base) == 1 && len(named) != 1 && transform != "PROBIT":
		scores = e.either(hasSecond, scores, e.firstColumnOnly(first))
	default:
		scores = e.either(hasSecond, scores, e.twoSided(first, total))
	}
	return e.classified(c, e.above(e.either(hasSecond, second, first), total/2), scores)
}
