package parser

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(microsoftDomain, map[string]operator{"GroupQueryAttention": several(parseGroupQueryAttention)})
}

// The inputs of GroupQueryAttention.
const (
	gqaQueries = iota
	gqaKeys
	gqaValues
	gqaPastKeys
	gqaPastValues
	gqaLastPlaces
	gqaTotal
	gqaCos
	gqaSin
	gqaPositions
	gqaBias
	gqaSink
	gqaKeyScale
	_
	gqaQueryNorm
	gqaKeyNorm
	gqaQueryCounts
)

// parseGroupQueryAttention serves caches that grow and caches of a fixed capacity alike: the data says how many of
// their rows are filled. Caches that are states are updated in place, and only their filled rows are read.
func parseGroupQueryAttention(n *node) []*layers.Value {
	n.refuseGroupedOptions()
	q, k, v := n.groupedOperands()
	rows := q.Extents()[2]
	states := [2]*layers.Value{n.buffers[n.inOr(gqaPastKeys, nil)], n.buffers[n.inOr(gqaPastValues, nil)]}
	inPlace := states[0] != nil && states[1] != nil
	last := n.onAxis(n.Cast(n.in(gqaLastPlaces), tensor.Int32), 0, 4)
	if last.Length(0) == nil && q.Length(0) == nil && last.Shape[0] != q.Shape[0] {
		n.Failf("its seqlens_k is %s, but must have an entry for each of a batch of %d", n.in(gqaLastPlaces).Describe(),
			q.Shape[0])
	}
	past := n.Add(last, n.Cast(n.Sub(integer(1), rows.Value()), last.Type))
	var total layers.Extent
	if inPlace {
		past = n.Apply(layers.Max, past, layers.Like(past, 0))
	} else {
		total, past = n.totalAndPast(rows, past)
	}
	places := n.queryPlaces(q, past)
	if interleaved := n.flag("rotary_interleaved", false); n.flag("do_rotary", false) {
		positions := n.rotaryPositions(q, places)
		q = n.rotate(q, n.in(gqaCos), n.in(gqaSin), positions, 0, interleaved)
		k = n.rotate(k, n.in(gqaCos), n.in(gqaSin), positions, 0, interleaved)
	}
	if inPlace {
		n.needFixed(q, 0, 2)
		n.needFixed(k, 0, 2)
		k, v = n.appendByLengths(states, [2]*layers.Value{k, v}, past, places)
	} else {
		k, v = n.updatedCache(gqaPastKeys, k, past, places, total), n.updatedCache(gqaPastValues, v, past, places, total)
	}

	op, columns := n.cappedAttention(q), n.keyPlaces(k, tensor.Int32)
	var seen, near, bias *layers.Value
	sink, causal := n.int("smooth_softmax", 0) > 0 || n.has(gqaSink), n.flag("causal", true)
	switch {
	case sink && inPlace:
		n.Failf("attention sinks are not supported in a cache that --state keeps; feed the cache back instead")
	case inPlace && q.Shape[0]*rows.Bound == 1: // The keys end with the query's own.
	case !causal:
		seen = n.Apply(layers.LessEqual, columns, last)
	case sink:
		seen = n.Apply(layers.LessEqual, columns, places)
	default:
		seen = n.causality(&op, q, keysAndValues{k: k}, past)
	}
	if window := n.windowSize("local_window_size"); window >= 0 && !causal {
		n.Failf("it has a local_window_size, so it must be causal")
	} else if window >= 0 && window < k.Shape[2] {
		near = n.Apply(layers.Less, n.Sub(places, layers.Like(places, float64(window))), columns)
	}
	if n.has(gqaBias) {
		bias = n.wholeMask(n.in(gqaBias), k)
	}
	in := n.attentionInputs(q, k, v, seen, near, bias)
	if sink {
		in = n.withSink(in, n.inOr(gqaSink, layers.Like(q, 0)))
	}
	return []*layers.Value{n.joinHeads(n.One(op, in...), 3), k, v}
}

func (n *node) refuseGroupedOptions() {
	n.refuseFlags("sliding_window_cache", "qk_output")
	n.refuseInputs(gqaKeyScale, gqaQueryNorm)
	n.refuseInputs(gqaQueryCounts, len(n.inputs))
	n.choice("k_quant_type", "NONE")
	n.choice("v_quant_type", "NONE")
	n.int("kv_cache_bit_width", 0) // It counts only for a quantised cache.
}

// groupedOperands returns the queries, keys and values, cut into heads.
func (n *node) groupedOperands() (q, k, v *layers.Value) {
	x, heads, groups := n.in(gqaQueries), n.requiredInt("num_heads"), n.requiredInt("kv_num_heads")
	if n.needRank(x, 3, 3); n.has(gqaKeys) || n.has(gqaValues) {
		q, k, v = n.splitHeads(x, heads), n.splitHeads(n.in(gqaKeys), groups), n.splitHeads(n.in(gqaValues), groups)
	} else {
		all := n.splitHeads(x, heads+2*groups)
		q, k, v = n.Slice(all, 1, 0, heads, 1), n.Slice(all, 1, heads, groups, 1),
			n.Slice(all, 1, heads+groups, groups, 1)
	}
	epsilon := float32(n.float("qk_norm_epsilon", 1e-6))
	queryEpsilon, keyEpsilon := n.float("q_norm_epsilon", epsilon), n.float("k_norm_epsilon", epsilon)
	if n.has(gqaQueryNorm) || n.has(gqaKeyNorm) {
		q, k = n.RMSNorm(q, n.in(gqaQueryNorm), queryEpsilon, 3), n.RMSNorm(k, n.in(gqaKeyNorm), keyEpsilon, 3)
	}
	return q, k, v
}

// isFirstPrompt tells whether the queries are all that there is. Such a prompt may be padded at its end.
func (n *node) isFirstPrompt(rows layers.Extent, total *layers.Value) *layers.Value {
	return n.compute(layers.Equal, rows.Value(), n.Cast(total, tensor.Int64))
}

// totalAndPast returns the length of the longest sequence after the run, and that of each before it.
func (n *node) totalAndPast(rows layers.Extent, past *layers.Value) (layers.Extent, *layers.Value) {
	most := rows.Bound
	if n.has(gqaPastKeys) {
		n.needRank(n.in(gqaPastKeys), 4, 4)
		most += n.in(gqaPastKeys).Shape[2]
	}
	total := n.extentWithin(gqaTotal, most)
	if total.Length == nil && (total.Bound > longestSignal || total.Bound < 0 || rows.Length == nil && total.Bound < rows.Bound) {
		n.Failf("its total_sequence_length is %d, which does not suit %d queries", total.Bound, rows.Bound)
	}
	switch prompt := n.isFirstPrompt(rows, total.Value()); {
	case n.isTrue(prompt), !n.has(gqaPastKeys) && !prompt.IsConstant():
		return rows, n.Expand(n.Cast(n.Require(prompt, integer(0)), past.Type), past.Extents()...)
	case prompt.IsConstant():
		return total, past
	default:
		return total, n.Apply(layers.Select, prompt, layers.Like(past, 0), past)
	}
}

// rotaryPositions are [batch, rows]. Of the position ids of a first prompt, only the very first counts.
func (n *node) rotaryPositions(q, places *layers.Value) *layers.Value {
	if !n.has(gqaPositions) {
		return n.withoutAxes(places, 1, 3)
	}
	given := n.in(gqaPositions)
	if given.Shape.Size() == 1 && q.Shape[0]*q.Shape[2] == 1 {
		return given
	}
	prompt := n.isFirstPrompt(q.Extents()[2], n.onlyScalar(gqaTotal))
	if n.needRank(given, 2, 2); n.isTrue(prompt) {
		return n.consecutive(q, given)
	}
	return n.Apply(layers.Select, prompt, n.consecutive(q, given), given)
}

// updatedCache keeps the past rows of an optional input, puts fresh ones at their places, and clears the rest.
func (n *node) updatedCache(input int, fresh, past, places *layers.Value, total layers.Extent) *layers.Value {
	capacity := total
	if n.has(input) {
		n.needRank(n.in(input), 4, 4)
		n.needFixed(n.in(input), 1, 3)
		capacity = n.longer(n.in(input).Extents()[2], total)
	}
	if fresh.Extents()[2] == total || !n.has(input) && total.Length != nil {
		return n.cutTo(n.fitted(fresh, 2, capacity.Bound), 2, capacity)
	}
	cache := n.cutTo(n.fitted(n.in(input), 2, capacity.Bound), 2, capacity)
	filled := n.Apply(layers.Less, n.Cast(n.Positions(capacity, 0, 2), past.Type), past)
	cache = n.Apply(layers.Select, filled, cache, layers.Like(cache, 0))
	// A negative place is an error, and must not count from the end.
	places = n.Apply(layers.Select, n.isNegative(places), layers.Like(places, float64(capacity.Bound)), places)
	return n.ScatterElements(cache, n.Expand(places, fresh.Extents()...), fresh, 2, "")
}

// withSink adds to the inputs of an attention layer a first key that has a fixed score for each head, and a value of
// zero.
func (n *node) withSink(in []*layers.Value, scores *layers.Value) []*layers.Value {
	q := in[0]
	scoresOf := func(v *layers.Value, columns layers.Extent) *layers.Value {
		return n.Expand(n.additive(v, q.Type), append(q.Extents()[:3], columns)...)
	}
	mask := n.Concat(3, scoresOf(n.alignedAt(scores, 1, 4), fixed(1)), scoresOf(in[3], in[1].Extents()[2]))
	afterZeros := func(x *layers.Value) *layers.Value {
		return n.Pad(x, []int{0, 0, 1, 0}, make([]int, 4), layers.Like(x, 0))
	}
	return n.AttentionInputs(q, afterZeros(in[1]), afterZeros(in[2]), mask)
}
