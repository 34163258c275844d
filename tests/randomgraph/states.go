package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// stateTheme has only recipes that suit any data, since that changes from run to run.
func (g *generator) stateTheme() []recipe {
	switch {
	case g.options.Step > 0 && !g.oneIn(4):
		return slices.Concat(caches, caches, []recipe{accumulator, activation, matMul})
	case g.oneIn(3):
		return []recipe{
			shiftedBytes, shiftedBytes, accumulatedBytes, quantizedRecurrence, quantizedConv, quantizedDense, quantizedBinary,
		}
	}
	return slices.Concat(inner[:len(inner)-1], []recipe{
		accumulator, accumulator, accumulator, exchange, shifted, shifted, ring, ring, assignment, recurrence, recurrence,
	})
}

// newState is an input that later recipes may read too, even once its new value has been computed.
func (g *generator) newState(t tensor.Type, shape tensor.Shape) *value {
	require(shape.Size() <= g.most.elements)
	old := g.input(g.data(t, shape, 1))
	g.pool = slices.Insert(slices.Clone(g.pool), max(len(g.pool)-1, 0), old)
	return old
}

// accumulator computes its new value from its old one in any way, such as through a transposition or a branch.
func accumulator(g *generator) *value {
	x := g.take(signed, anyRank)
	old := g.newState(x.Type, x.Shape)
	next := g.shapedLike(g.wander(pick(g, old, g.op(pick(g, "Add", "Sub"), g.eitherOrder(old, x)))), old)
	g.keep(old, next, fixedSize)
	return pick(g, next, g.op("Sub", next, old), g.op("Add", x, old))
}

// exchange passes values round some states, so that none may be overwritten before the next has read it.
func exchange(g *generator) *value {
	x := g.take(signed, anyRank)
	var olds []*value
	for range g.between(2, 3) {
		olds = append(olds, g.newState(x.Type, x.Shape))
	}
	last := olds[len(olds)-1]
	for i, next := range slices.Concat([]*value{pick(g, x, last, g.op("Add", x, last))}, olds[:len(olds)-1]) {
		g.keep(olds[i], next, fixedSize)
	}
	return g.op("Sub", x, pick(g, olds...))
}

// shift joins x to a state, and returns that window and the part of it that is the next state.
func (g *generator) shift(old, x *value, axis int) (window, next *value) {
	start, length := x.Shape[axis], old.Shape[axis]
	if window = g.op("Concat", old, x, attr("axis", axis)); g.oneIn(4) { // the newest comes first
		window, start = g.op("Concat", x, old, attr("axis", axis)), 0
	}
	return window, g.op("Slice", window, g.ints(start), g.ints(start+length), g.ints(axis))
}

// shifted is the history of a streaming convolution.
func shifted(g *generator) *value {
	g.since(10)
	x := g.take(common, ranks{1, 4})
	axis := g.IntN(x.rank())
	old := g.newState(x.Type, x.Shape.With(axis, g.between(1, 7)))
	window, next := g.shift(old, x, axis)
	if g.keep(old, next, fixedSize); x.rank() > 2 && x.Type == tensor.Float32 && !g.oneIn(3) {
		return g.convolve(pick(g, window, window, next))
	}
	return pick(g, window, next, g.op("Max", next, old))
}

func shiftedBytes(g *generator) *value {
	x := g.takeBytes(ranks{3, 4}, g.shape)
	axis, q := g.between(1, x.rank()-1), *x.real
	old := g.input(g.data(q.steps.Type, x.Shape.With(axis, g.between(1, 7)), 1))
	var window, next *value
	if g.oneIn(2) {
		q.steps, next = g.shift(old, q.steps, axis)
		window = g.dequantize(q)
	} else {
		q.steps = old
		window, next = g.shift(g.dequantize(q), x, axis)
		window, next = g.requantizeAs(window, x), g.requantizeAs(next, x).real.steps
	}
	g.keep(old, next, fixedSize)
	channels, groups := g.grouping(window)
	return g.convolveBytes(window, channels, groups, g.window(window, true))
}

func accumulatedBytes(g *generator) *value {
	x := g.takeBytes(ranks{1, 4}, g.shape)
	old := g.newBytes(x.real.steps.Type, x.Shape, g.input)
	require(old.real.steps.Type != tensor.Int16 && !g.isResult(old.real.steps))
	q := *old.real
	q.steps = g.op("QuantizeLinear", g.op(pick(g, "Add", "Sub", "Mul"), g.eitherOrder(old, x)), q.parameters(),
		rule(g.clearOfTies))
	g.keep(old.real.steps, q.steps, fixedSize)
	return pick(g, old, g.dequantize(q))
}

// ring scatters x into a buffer, at a position that is a state too.
func ring(g *generator) *value {
	g.since(11)
	x, slots := g.take(common, ranks{1, 3}), g.between(2, 5)
	buffer := g.newState(x.Type, slices.Concat(tensor.Shape{slots}, x.Shape))
	place, row := g.input(g.uniform(tensor.Int64, tensor.Shape{1}, 0, slots-1)), g.reshape(x, buffer.Shape.With(0, 1)...)
	g.keep(place, g.op("Mod", g.op("Add", place, g.ints(1)), g.ints(slots)), fixedSize)
	next := pick(g, g.op("ScatterND", buffer, g.reshape(place, 1, 1), row),
		g.op("ScatterElements", buffer, g.op("Expand", place, g.ints(row.Shape...)), row))
	g.keep(buffer, next, fixedSize)
	return pick(g, next, g.op("Gather", buffer, place), g.transpose(pick(g, buffer, next), g.Perm(next.rank())...))
}

// assignment replaces a slice of a state.
func assignment(g *generator) *value {
	g.since(10)
	x := g.take(signed, ranks{1, 4})
	axis := g.IntN(x.rank())
	before, after, extent := g.between(1, 3), g.between(1, 3), x.Shape[axis]
	old := g.newState(x.Type, x.Shape.With(axis, before+extent+after))
	part := func(start, count int) *value {
		return g.op("Slice", old, g.ints(start), g.ints(start+count), g.ints(axis))
	}
	fresh := pick(g, x, g.op("Add", x, part(pick(g, before, 0), extent)))
	next := g.op("Concat", part(usually(g, 0, 1), before), fresh, part(before+usually(g, extent, 0), after), attr("axis", axis))
	g.keep(old, next, fixedSize)
	return pick(g, next, g.op("Sub", part(before, extent), x))
}

// caches grow in each run. What reads them must suit any length.
var caches = []recipe{appended, appended, spelledCache, attentionCache}

// newPositions returns a value of [batch, the positions of a run, features].
func (g *generator) newPositions(batch, features int) *value {
	g.since(13)
	return g.operand(tensor.Float32, tensor.Shape{batch, g.options.Step, features})
}

// newCache is like the positions that are to be appended to it.
func (g *generator) newCache(t tensor.Type, like tensor.Shape, axis int) *value {
	require(like.With(axis, g.options.Past+g.options.Runs*g.options.Step).Size() <= g.most.elements)
	return g.input(g.data(t, like.With(axis, g.options.Past), 1))
}

func (g *generator) append(x *value, axis int) *value {
	past := g.newCache(x.Type, x.Shape, axis)
	present := g.op("Concat", past, x, attr("axis", g.spell(axis, x.rank())))
	g.keep(past, present, axis)
	return present
}

func appended(g *generator) *value {
	x, perm := g.newPositions(g.between(1, 3), g.extent()), g.Perm(3)
	axis := slices.Index(perm, 1)
	present := g.append(g.cast(g.transpose(x, perm...), usually(g, x.Type, tensor.Float64, tensor.Int32)), axis)
	if present = g.cast(present, x.Type); g.oneIn(2) {
		present = g.op("Mul", present, g.op("Tanh", present))
	}
	if g.oneIn(2) {
		return g.reduce(pick(g, "Sum", "Mean", "Max"), present, []int{axis}, g.oneIn(2))
	}
	y := pick(g, g.op("Slice", present, g.ints(-g.between(1, 4)), g.ints(1000), g.ints(axis)),
		g.op("Softmax", present, attr("axis", axis)))
	y.dynamic = true
	return y
}

func spelledCache(g *generator) *value {
	batch, heads, size := pick(g, 1, 1, 2), g.between(1, 3), pick(g, 4, 8, 16, g.extent())
	split := func() *value {
		return g.transpose(g.reshape(g.newPositions(batch, heads*size), batch, -1, heads, size), 0, 2, 1, 3)
	}
	keys := g.transpose(split(), 0, 1, 3, 2)
	if g.oneIn(3) {
		keys = g.append(keys, 3)
	} else {
		keys = g.transpose(g.append(split(), 2), 0, 1, 3, 2)
	}
	scores := g.op("Mul", g.op("MatMul", split(), keys), g.scalar(tensor.Float32, 0.25))
	return g.op("MatMul", g.op("Softmax", scores, attr("axis", -1)), g.append(split(), 2))
}

func attentionCache(g *generator) *value {
	batch, groups, size := pick(g, 1, 1, 2), g.between(1, 2), pick(g, 8, 16, 32)
	heads, name := groups*g.between(1, 3), pick(g, "Attention", "MultiHeadAttention", "GroupQueryAttention")
	if name == "MultiHeadAttention" {
		heads = groups
	}
	in := []*value{g.newPositions(batch, heads*size), g.newPositions(batch, groups*size), g.newPositions(batch, groups*size)}
	shape := tensor.Shape{batch, groups, 0, size}
	pasts := []*value{g.newCache(tensor.Float32, shape, 2), g.newCache(tensor.Float32, shape, 2)}
	var out []*value
	switch name {
	case "Attention":
		g.since(23)
		out = g.ops(name, 3, in, nil, pasts, attr("q_num_heads", heads), attr("kv_num_heads", groups), g.maybe("is_causal", 1))
	case "MultiHeadAttention":
		out = g.ops(microsoft+":"+name, 3, in, nil, nil, nil, pasts, attr("num_heads", heads), g.maybe("unidirectional", 1))
	default:
		require(batch == 1 || g.options.Step == 1)
		past := g.cast(g.op("Gather", g.op("Shape", pasts[0]), g.scalar(tensor.Int64, 2)), tensor.Int32)
		total := g.op("Add", past, g.scalar(past.Type, float64(g.options.Step)))
		last := g.op("Expand", g.op("Sub", total, g.scalar(past.Type, 1)), g.ints(batch))
		out = g.ops(microsoft+":"+name, 3, in, pasts, last, total,
			attr("num_heads", heads), attr("kv_num_heads", groups), when(g.oneIn(3), attr("local_window_size", 3)))
	}
	g.keep(pasts[0], out[1], 2)
	g.keep(pasts[1], out[2], 2)
	return out[0]
}
