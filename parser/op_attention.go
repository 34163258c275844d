package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Attention":       several(parseAttention),
		"RotaryEmbedding": single(parseRotaryEmbedding),
	})
	register(microsoftDomain, map[string]operator{"RotaryEmbedding": single(parseMicrosoftRotaryEmbedding)})
}

// splitHeads turns [batch, rows, heads * depth] into [batch, heads, rows, depth]. A tensor of four axes is that
// already.
func (n *node) splitHeads(x *layers.Value, heads int) *layers.Value {
	if n.needRank(x, 3, 4); x.Rank() == 4 {
		n.needFixed(x, 1)
		return x
	}
	if n.needFixed(x, 2); heads < 1 || x.Shape[2]%heads != 0 {
		n.Failf("%s cannot be divided into %d heads", x.Describe(), heads)
	}
	return n.Transpose(n.ReshapeTo(x, append(x.Extents()[:2], fixed(heads), fixed(x.Shape[2]/heads))...), 0, 2, 1, 3)
}

// joinHeads is the inverse of splitHeads for a tensor that is to have the given rank.
func (n *node) joinHeads(y *layers.Value, rank int) *layers.Value {
	if rank == 4 {
		return y
	}
	e := y.Extents()
	return n.ReshapeTo(n.Transpose(y, 0, 2, 1, 3), e[0], e[2], n.Product(e[1], e[3]))
}

// keysAndValues are [batch, groups, positions, depth].
type keysAndValues struct {
	k, v *layers.Value
	// past counts the positions that come from earlier runs, and fresh the others.
	past, fresh layers.Extent
}

// afterPast appends keys and values to past ones, which may both be nil.
func (n *node) afterPast(pastKeys, pastValues, k, v *layers.Value) keysAndValues {
	if (pastKeys == nil) != (pastValues == nil) {
		n.Failf("it needs both past keys and past values, or neither")
	} else if pastKeys == nil {
		return keysAndValues{k, v, fixed(0), k.Extents()[2]}
	}
	n.needRank(pastKeys, 4, 4)
	return keysAndValues{n.join(2, pastKeys, k), n.join(2, pastValues, v), pastKeys.Extents()[2], k.Extents()[2]}
}

// queryPlaces gives each query its position among the keys. That of the first broadcasts to [batch, 1, 1, 1].
func (n *node) queryPlaces(q, first *layers.Value) *layers.Value {
	return n.Add(first, n.Cast(n.Positions(q.Extents()[2], 0, 2), first.Type))
}

// causality hides from each query the keys that come after its place. If the first query's place is fixed it does so
// through the layer, and otherwise by the mask that it returns.
func (n *node) causality(op *layers.Attention, q *layers.Value, kv keysAndValues, first *layers.Value) *layers.Value {
	if first.IsConstant() && first.Shape.Size() > 0 {
		if places := n.Data(first).Ints(); slices.Min(places) == slices.Max(places) && places[0] >= 0 {
			op.Causal, op.Past = true, withinReach(places[0])
			return nil
		}
	}
	if first == kv.past.Length && kv.fresh == fixed(1) { // The keys end with the first query's own.
		return nil
	}
	return n.Apply(layers.LessEqual, n.keyPlaces(kv.k, first.Type), n.queryPlaces(q, first))
}

// keyPlaces numbers the keys.
func (n *node) keyPlaces(k *layers.Value, t tensor.Type) *layers.Value {
	return n.Cast(n.Iota(k.Extents()[2]), t)
}

// attention reads the scale, which all attention operators have.
func (n *node) attention(q *layers.Value) layers.Attention {
	op := layers.Attention{Scale: n.float("scale", 0)}
	if n.needFixed(q, 3); op.Scale == 0 && (n.proto.Domain == microsoftDomain || !n.hasAttribute("scale")) {
		op.Scale = 1 / math.Sqrt(float64(max(q.Shape[3], 1)))
	}
	return op
}

// cappedAttention is attention for an operator that also has a softcap.
func (n *node) cappedAttention(q *layers.Value) layers.Attention {
	op := n.attention(q)
	op.Softcap = max(n.float("softcap", 0), 0)
	return op
}

// attentionInputs lists the inputs of an attention layer, with all masks that are not nil as one.
func (n *node) attentionInputs(q, k, v *layers.Value, masks ...*layers.Value) []*layers.Value {
	in := []*layers.Value{q, k, n.Cast(v, q.Type)}
	for _, mask := range masks {
		switch {
		case mask == nil:
		case len(in) == 3:
			in = append(in, mask)
		case mask.Type == tensor.Bool && in[3].Type == tensor.Bool:
			in[3] = n.Apply(layers.And, in[3], mask)
		default:
			in[3] = n.Add(n.additive(in[3], q.Type), n.additive(mask, q.Type))
		}
	}
	return n.AttentionInputs(in...)
}

// additive returns a mask as what is added to the scores of queries of a type.
func (n *node) additive(mask *layers.Value, t tensor.Type) *layers.Value {
	if t = t.Arithmetic(); mask.Type != tensor.Bool {
		return n.Cast(mask, t)
	}
	return n.Apply(layers.Select, mask, layers.Scalar(t, 0), layers.Scalar(t, math.Inf(-1)))
}

// before is the mask [batch, 1, 1, columns] of the keys that lie before the limit of each batch.
func (n *node) before(limits, k *layers.Value) *layers.Value {
	return n.Apply(layers.Less, n.keyPlaces(k, limits.Type), n.onAxis(limits, 0, 4))
}

// wholeMask fills up a mask that does not reach all keys, so that it hides the others.
func (n *node) wholeMask(mask, k *layers.Value) *layers.Value {
	n.needRank(mask, 1, 4)
	last, columns, hidden := mask.Rank()-1, k.Extents()[2], layers.Like(mask, 0)
	if mask.Type != tensor.Bool {
		mask = n.real(mask)
		hidden = layers.Like(mask, math.Inf(-1))
	}
	own := mask.Extents()[last]
	if own == columns || own.Length == nil && columns.Length == nil && own.Bound > columns.Bound {
		return mask
	}
	return n.cutTo(n.extended(mask, last, columns.Bound, hidden), last, columns)
}

// headsOf returns an input of the standard Attention, cut into as many heads as an attribute says.
func (n *node) headsOf(input int, attribute string) *layers.Value {
	heads := n.int(attribute, 0)
	x := n.splitHeads(n.in(input), heads)
	if heads != 0 && x.Shape[1] != heads {
		n.Failf("its attribute %s is %d, but %s has %d heads", attribute, heads, x.Describe(), x.Shape[1])
	}
	return x
}

func parseAttention(n *node) []*layers.Value {
	q := n.headsOf(0, "q_num_heads")
	kv := n.afterPast(n.inOr(4, nil), n.inOr(5, nil), n.headsOf(1, "kv_num_heads"), n.headsOf(2, "kv_num_heads"))
	op, mask, first := n.cappedAttention(q), n.inOr(3, nil), kv.past.Value()
	n.checkSoftmaxPrecision(q.Type)
	if mask != nil && mask.Rank() > 0 && (mask.Extents()[mask.Rank()-1] != fixed(1) || n.opset >= 24) {
		mask = n.wholeMask(mask, kv.k)
	}
	masks := []*layers.Value{mask}
	if n.has(6) {
		if masks = append(masks, n.before(n.in(6), kv.k)); !n.has(4) {
			// The queries are the last that the cache holds.
			first = n.Sub(n.onAxis(n.in(6), 0, 4), q.Extents()[2].Value())
		}
	}
	if n.flag("is_causal", false) {
		masks = append(masks, n.causality(&op, q, kv, first))
	}
	ahead := n.Sub(n.keyPlaces(kv.k, first.Type), n.queryPlaces(q, first))
	if left := n.windowSize("left_window_size"); left >= 0 {
		masks = append(masks, n.Apply(layers.LessEqual, integer(-left), ahead))
	}
	if right := n.windowSize("right_window_size"); right >= 0 {
		masks = append(masks, n.Apply(layers.LessEqual, ahead, integer(right)))
	}
	in := n.attentionInputs(q, kv.k, kv.v, masks...)
	out := []*layers.Value{n.joinHeads(n.One(op, in...), n.in(0).Rank()), kv.k, kv.v}
	mode := n.int("qk_matmul_output_mode", 0)
	if mode < 0 || mode > 3 {
		n.Failf("its attribute qk_matmul_output_mode must be from 0 to 3")
	} else if n.wants(3) {
		s := op.Stages(n.Builder, in)
		out = append(out, n.Cast([]*layers.Value{s.Scaled, s.Capped, s.Masked, s.Weights}[mode], q.Type))
	}
	return out
}

// windowSize returns how far a query sees to one side, or -1 for no limit.
func (n *node) windowSize(attribute string) int {
	size := n.int(attribute, -1)
	if size < -1 {
		n.Failf("its attribute %s is %d, but must be at least -1", attribute, size)
	}
	return withinReach(size)
}

// checkSoftmaxPrecision refuses a softmax that is to round more than its operands do. Any other is computed in the
// arithmetic type, which is within the rounding of the result.
func (n *node) checkSoftmaxPrecision(operands tensor.Type) {
	if t := n.elementType("softmax_precision", operands); t != operands && (!t.IsFloat() || t.Bits() < 32) {
		n.Failf("its softmax_precision, %v, is not supported for operands of %v; export the model without it", t,
			operands)
	}
}

// rotate turns x [batch, heads, rows, depth]. Its cosines and sines are tables from which positions [batch, rows] pick
// or, if positions is nil, [batch, rows, pairs]. Unless turned is 0, only so many elements of a head are turned.
func (n *node) rotate(x, cos, sin, positions *layers.Value, turned int, interleaved bool) *layers.Value {
	pick := func(angles *layers.Value) *layers.Value {
		if positions != nil {
			angles = n.Gather(angles, positions, 0)
		}
		if n.needRank(angles, 3, 3); turned > 0 {
			angles = n.Slice(angles, 2, 0, turned/2, 1)
		}
		return n.unsqueeze(angles, 1)
	}
	return n.Rotate(x, pick(cos), pick(sin), interleaved)
}

func parseRotaryEmbedding(n *node) *layers.Value {
	x := n.splitHeads(n.in(0), n.int("num_heads", 0))
	return n.rotaryEmbedding(x, n.in(1), n.in(2), n.inOr(3, nil))
}

// rotaryEmbedding is rotate as the node's attributes say, with a result of the rank of its first input.
func (n *node) rotaryEmbedding(x, cos, sin, positions *layers.Value) *layers.Value {
	y := n.rotate(x, cos, sin, positions, n.int("rotary_embedding_dim", 0), n.flag("interleaved", false))
	return n.joinHeads(y, n.in(0).Rank())
}

// consecutive returns the positions [1, rows] of the rows of x, which count on from the first of some others.
func (n *node) consecutive(x, positions *layers.Value) *layers.Value {
	first := n.Gather(n.flatten(positions), integer(0), 0)
	return n.Add(first, n.Cast(n.Positions(x.Extents()[2], 1, 2), first.Type))
}

func parseMicrosoftRotaryEmbedding(n *node) *layers.Value {
	x, positions, cos, heads := n.in(0), n.in(1), n.in(2), n.int("num_heads", 0)
	n.refuseFlags("is_packed_batching")
	n.float("scale", 1) // ONNX Runtime takes no account of it.
	n.needRank(x, 3, 4)
	if n.needRank(cos, 2, 2); n.int("rotary_embedding_dim", 0) == 0 {
		heads = x.Shape[2] / max(2*cos.Shape[1], 1)
	}
	x = n.splitHeads(x, heads)
	if positions.Rank() < 2 {
		n.Reshape(positions) // There must be just one.
		positions = n.consecutive(x, positions)
	}
	// ONNX Runtime reads tables that are too wide as if their rows had the width that it needs.
	table := func(t *layers.Value) *layers.Value {
		pairs := n.int("rotary_embedding_dim", 0) / 2
		if n.needRank(t, 2, 2); pairs < 1 || pairs >= t.Shape[1] {
			return t
		}
		return n.Reshape(n.Slice(n.flatten(t), 0, 0, t.Shape[0]*pairs, 1), t.Shape[0], pairs)
	}
	return n.rotaryEmbedding(x, table(cos), table(n.in(3)), positions)
}

// refuseFlags fails if any of the named options is on.
func (n *node) refuseFlags(names ...string) {
	for _, name := range names {
		if n.flag(name, false) {
			n.Failf("its option %s is not supported; export the model without it", name)
		}
	}
}

// refuseInputs fails if any of the inputs from first up to end is given.
func (n *node) refuseInputs(first, end int) {
	for i := first; i < end; i++ {
		if n.has(i) {
			n.Failf("its optional input %d, %q, is not supported; export the model without it", i, n.proto.Inputs[i])
		}
	}
}
