package parser

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(microsoftDomain, map[string]operator{
		"Attention":          several(parseProjectedAttention),
		"MultiHeadAttention": several(parseMultiHeadAttention),
	})
}

// thirds cuts the last axis of x into the parts for queries, keys and values.
func (n *node) thirds(x *layers.Value, sizes ...int) (parts [3]*layers.Value) {
	last, start := x.Rank()-1, 0
	if last < 0 || len(sizes) != 3 || sizes[0]+sizes[1]+sizes[2] != x.Shape[last] {
		n.Failf("%s cannot be cut into queries, keys and values of sizes %v", x.Describe(), sizes)
	}
	n.needFixed(x, last)
	for i, size := range sizes {
		parts[i], start = n.Slice(x, last, start, size, 1), start+size
	}
	return parts
}

// plane takes one position of an axis, which goes away.
func (n *node) plane(x *layers.Value, axis, at int) *layers.Value {
	return n.withoutAxes(n.Slice(x, axis, at, 1, 1), axis)
}

// paddingBias turns an optional input, in any of ONNX Runtime's forms of a padding mask, into what is added to scores.
func (n *node) paddingBias(input int, q, k *layers.Value) *layers.Value {
	wide := q.Type.Arithmetic()
	hidden := layers.Scalar(wide, n.float("mask_filter_value", -10000))
	if !n.has(input) {
		return nil
	}
	mask := n.in(input)
	n.needRank(mask, 1, 3)
	kept := n.Apply(layers.Less, layers.Like(mask, 0), mask)
	switch mask.Rank() {
	case 3:
		kept = n.unsqueeze(kept, 1)
	case 2:
		kept = n.unsqueeze(kept, 1, 2)
	default:
		kept = n.withinLimits(mask, q.Extents()[0], k)
	}
	return n.Apply(layers.Select, kept, layers.Scalar(wide, 0), hidden)
}

// withinLimits is the mask of the keys before the end that a list gives for each of the batch. A list of twice that
// length goes on with the starts.
func (n *node) withinLimits(limits *layers.Value, batch layers.Extent, k *layers.Value) *layers.Value {
	items := n.Iota(batch)
	kept := n.before(n.Gather(limits, items, 0), k)
	hasStarts := n.Apply(layers.Equal, limits.Extents()[0].Value(), n.Add(batch.Value(), batch.Value()))
	if hasStarts.IsConstant() && !n.isTrue(hasStarts) {
		return kept
	}
	starts := n.Gather(limits, n.Apply(layers.Select, hasStarts, n.Add(items, batch.Value()), items), 0)
	return n.Apply(layers.And, kept, n.Apply(layers.Not, n.Apply(layers.And, hasStarts, n.before(starts, k))))
}

// multiHead attends to keys under the masks among the node's inputs.
func (n *node) multiHead(q *layers.Value, kv keysAndValues, paddingInput, biasInput int) *layers.Value {
	op, rows := n.attention(q), q.Extents()[2]
	masks := []*layers.Value{n.paddingBias(paddingInput, q, kv.k), n.inOr(biasInput, nil)}
	switch unidirectional := n.flag("unidirectional", false); {
	case !unidirectional || rows == fixed(1):
	case rows == kv.fresh:
		masks = append(masks, n.causality(&op, q, kv, kv.past.Value()))
	default: // In ONNX Runtime the last query sees all keys, however many are new.
		earlier := n.Apply(layers.LessEqual, n.keyPlaces(kv.k, tensor.Int64), n.queryPlaces(q, kv.past.Value()))
		isLast := n.Apply(layers.Equal, n.queryPlaces(q, integer(1)), rows.Value())
		masks = append(masks, n.Apply(layers.Or, earlier, isLast))
	}
	for i, mask := range masks {
		// A mask of a fixed size may be as long as the capacity of a cache.
		if mask != nil && mask.Rank() > 0 && mask.Extents()[mask.Rank()-1] == fixed(kv.k.Shape[2]) {
			masks[i] = n.cutTo(mask, mask.Rank()-1, kv.k.Extents()[2])
		}
	}
	return n.joinHeads(n.One(op, n.attentionInputs(q, kv.k, kv.v, masks...)...), 3)
}

func parseProjectedAttention(n *node) []*layers.Value {
	n.refuseFlags("do_rotary", "past_present_share_buffer")
	n.int("rotary_embedding_dim", 0) // It counts only with do_rotary.
	n.refuseInputs(6, len(n.inputs))
	n.needRank(n.in(1), 2, 2)
	return n.attendToProjections(n.One(layers.MatMul{}, n.in(0), n.in(1), n.inOr(2, layers.Like(n.in(0), 0))), 3, 4, 5)
}

// attendToProjections takes the queries, keys and values side by side, and the places of the optional inputs.
func (n *node) attendToProjections(all *layers.Value, paddingInput, pastInput, biasInput int) []*layers.Value {
	n.needRank(all, 3, 3)
	parts := n.thirds(all, n.perAxis("qkv_hidden_sizes", 3, all.Shape[2]/3)...)
	var past [3]*layers.Value
	for i := range parts {
		if parts[i] = n.splitHeads(parts[i], n.requiredInt("num_heads")); i > 0 && n.has(pastInput) {
			past[i] = n.plane(n.in(pastInput), 0, i-1)
		}
	}
	kv := n.afterPast(past[1], past[2], parts[1], parts[2])
	out := []*layers.Value{n.multiHead(parts[0], kv, paddingInput, biasInput)}
	if n.wants(1) {
		out = append(out, n.Concat(0, n.unsqueeze(kv.k, 0), n.unsqueeze(kv.v, 0)))
	}
	return out
}

func parseMultiHeadAttention(n *node) []*layers.Value {
	n.refuseInputs(8, len(n.inputs))
	heads := n.requiredInt("num_heads")
	var parts [3]*layers.Value
	var sizes []int
	// An input of five axes, [batch, rows, heads, parts, depth], holds those that follow it too.
	for i, packed := 0, -1; i < 3; i++ {
		if packed < 0 && n.in(i).Rank() == 5 {
			packed = i
		}
		if packed >= 0 {
			parts[i] = n.Transpose(n.plane(n.in(packed), 3, i-packed), 0, 2, 1, 3)
		} else {
			parts[i] = n.splitHeads(n.in(i), heads)
		}
		n.needFixed(parts[i], 1, 3)
		sizes = append(sizes, parts[i].Shape[1]*parts[i].Shape[3])
	}
	if n.has(3) {
		for i, bias := range n.thirds(n.in(3), sizes...) {
			// Keys and values that come cut into heads have their bias already.
			if !n.has(i) || n.in(i).Rank() != 4 {
				parts[i] = n.Add(parts[i], n.Reshape(bias, parts[i].Shape[1], 1, parts[i].Shape[3]))
			}
		}
	}
	kv := n.afterPast(n.inOr(6, nil), n.inOr(7, nil), parts[1], parts[2])
	return []*layers.Value{n.multiHead(parts[0], kv, 4, 5), kv.k, kv.v}
}
