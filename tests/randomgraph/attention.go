package randomgraph

import "github.com/smelt/smelt/tensor"

var attentions = []recipe{fusedAttention, cachedAttention, multiHeadAttention, groupQueryAttention}

func fusedAttention(g *generator) *value {
	g.since(23)
	q := g.take(floats, ranks{4, 4})
	batch, heads, length, size := q.Shape[0], q.Shape[1], q.Shape[2], q.Shape[3]
	if size%2 == 0 && g.oneIn(2) {
		table := func() *value { return g.weights(q.Type, 1, batch, length, size/2) }
		q = g.op("RotaryEmbedding", q, table(), table(), g.maybe("interleaved", 1))
	}
	causal := g.oneIn(3)
	shape := tensor.Shape{batch, g.factors(heads, 2)[0], g.columns(q), size}
	mask := when(g.oneIn(2), g.operand(q.Type, tensor.Shape{length, shape[2]}))
	return g.op("Attention", q, g.operand(q.Type, shape), g.operand(q.Type, shape.With(3, pick(g, size, g.extent()))),
		mask, attr("is_causal", causal), g.maybe("scale", 0.25), when(mask == nil && !causal, g.maybe("softcap", 2.0)))
}

// tokens are queries [batch, rows, heads * size], with the shapes of their keys and of some past ones.
type tokens struct {
	queries       *value
	heads, groups int
	keys, past    tensor.Shape
}

func (g *generator) tokens(grouped bool) tokens {
	q := g.take(singles, ranks{3, 3})
	require(q.Shape[1] <= 64)
	t := tokens{queries: q, heads: g.factors(q.Shape[2], 3)[0]}
	if t.groups = t.heads; grouped {
		t.groups = g.factors(t.heads, 2)[0]
	}
	size := q.Shape[2] / t.heads
	t.keys, t.past = q.Shape.With(2, t.groups*size), tensor.Shape{q.Shape[0], t.groups, g.between(1, 9), size}
	if g.wide {
		t.past[2] = g.extent()
	}
	return t
}

// pair returns keys and values.
func (g *generator) pair(shape tensor.Shape) []*value {
	return []*value{g.operand(tensor.Float32, shape), g.operand(tensor.Float32, shape)}
}

// keyMask hides some keys of each row, but not the first.
func (g *generator) keyMask(t tensor.Type, rows, columns int) *value {
	mask := g.uniform(t, tensor.Shape{rows, columns}, 0, 1)
	for row := range rows {
		mask.SetInt(row*columns, 1)
	}
	return when(g.oneIn(2), g.given(mask))
}

func cachedAttention(g *generator) *value {
	g.since(23)
	t := g.tokens(true)
	rows := t.keys[1]
	return g.offerAll(g.ops("Attention", 3, t.queries, g.pair(t.keys), g.keyMask(tensor.Bool, rows, rows+t.past[2]),
		g.pair(t.past), attr("q_num_heads", t.heads), attr("kv_num_heads", t.groups), g.maybe("is_causal", 1)))
}

func multiHeadAttention(g *generator) *value {
	t := g.tokens(false)
	batch, rows, hidden := t.keys[0], t.keys[1], t.keys[2]
	how := []any{attr("num_heads", t.heads), g.maybe("unidirectional", 1), g.maybe("scale", 0.25)}
	bias := g.weights(tensor.Float32, 0.5, 3*hidden)
	if g.oneIn(2) {
		require(t.queries.Size()*hidden <= g.most.macs/3)
		return g.op(microsoft+":Attention", t.queries, g.weights(tensor.Float32, spreadFor(hidden), hidden, 3*hidden),
			bias, g.keyMask(tensor.Int32, batch, rows), how)
	}
	return g.op(microsoft+":MultiHeadAttention", t.queries, g.pair(t.keys), when(g.oneIn(2), bias),
		g.keyMask(tensor.Int32, batch, rows),
		when(g.oneIn(3), g.operand(tensor.Float32, tensor.Shape{batch, t.heads, rows, rows})), how)
}

func groupQueryAttention(g *generator) *value {
	t := g.tokens(true)
	batch, rows := t.keys[0], t.keys[1]
	require(t.past[3]%8 == 0 && (batch == 1 || rows == 1))
	total := rows + t.past[2]
	last := g.given(g.uniform(tensor.Int32, tensor.Shape{batch}, total-1, total-1))
	rotates := t.past[3]%16 == 0 && g.oneIn(2)
	table := func() *value { return when(rotates, g.weights(tensor.Float32, 0.7, total+2, t.past[3]/2)) }
	return g.offerAll(g.ops(microsoft+":GroupQueryAttention", 3, t.queries, g.pair(t.keys), g.pair(t.past), last,
		g.scalar(tensor.Int32, float64(total)), table(), table(), attr("num_heads", t.heads),
		attr("kv_num_heads", t.groups), attr("do_rotary", rotates), g.maybe("rotary_interleaved", 1),
		when(g.oneIn(3), attr("local_window_size", 3)), when(g.oneIn(3), attr("softcap", 2.0))))
}
