package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// patterns spell out what the passes recognise. Each strays from that now and then, in one place.
var patterns = []recipe{spelledNorm, spelledAttention, spelledGelu, spelledGroupNorm, repetition}

// usually returns the first of the choices, and seldom another.
func usually[T any](g *generator, usual T, others ...T) T {
	if g.oneIn(10) {
		return pick(g, others...)
	}
	return usual
}

// leak seldom makes a value inside a pattern a result too.
func (g *generator) leak(v *value) *value {
	if g.oneIn(12) {
		g.offer(v)
	}
	return v
}

func spelledNorm(g *generator) *value {
	x := g.take(floats, atLeastOne)
	axes, _ := g.axes(x.rank())
	axes = pick(g, axes, []int{x.rank() - 1})
	mean := func(v *value) *value {
		return g.leak(g.reduce(usually(g, "Mean", "Sum"), v, usually(g, axes, []int{0}), true))
	}
	centre, centred := mean(x), x
	if !g.oneIn(3) {
		centred = g.leak(g.op(usually(g, "Sub", "Add"), x, centre))
	}
	square := pick(g, g.op("Mul", centred, centred), g.op("Pow", centred, g.scalar(x.Type, usually(g, 2.0, 4))))
	variance := g.op("Add", g.eitherOrder(mean(square), g.scalar(x.Type, pick(g, 1e-3, 0.25))))
	deviation := g.leak(g.op("Sqrt", variance))
	inverse := pick(g, g.op("Reciprocal", deviation), g.op("Div", g.scalar(x.Type, usually(g, 1.0, 2)), deviation),
		g.op("Pow", variance, g.scalar(x.Type, usually(g, -0.5, 0.5, -1))))
	if g.oneIn(4) {
		gain := g.op("Mul", inverse, g.weights(x.Type, 1, g.narrowed(x.Shape)...))
		shift := g.op("Sub", g.weights(x.Type, 1, g.narrowed(x.Shape)...), g.op("Mul", usually(g, centre, gain), gain))
		return g.op("Add", g.op("Mul", x, gain), shift)
	}
	centred = usually(g, centred, x)
	y := pick(g, g.op("Div", centred, deviation), g.op("Mul", g.eitherOrder(centred, inverse)))
	for _, name := range usually(g, []string{"Mul", "Add"}, []string{"Add", "Mul"}, []string{"Mul", "Mul"}) {
		if !g.oneIn(4) {
			y = g.op(name, g.eitherOrder(g.leak(y), g.weights(x.Type, 1, g.compatible(y.Shape)...)))
		}
	}
	return y
}

// spelledGroupNorm is as PyTorch exports it.
func spelledGroupNorm(g *generator) *value {
	x := g.image(singles)
	groups := g.factors(usually(g, x.Shape[1], x.Shape[1:].Size()), 2)[0]
	require(x.Shape[1:].Size() > groups)
	parameter := func() *value { return g.weights(x.Type, 1, groups) }
	y := g.op("InstanceNormalization", g.leak(g.reshape(x, 0, groups, -1)), parameter(), parameter(), attr("epsilon", 0.01))
	return g.epilogue(g.reshape(y, x.Shape...), 1)
}

func spelledAttention(g *generator) *value {
	g.since(13)
	q := g.take(floats, ranks{2, usually(g, 4, 5)})
	last := q.rank() - 1
	shape := q.Shape.With(last-1, g.columns(q))
	if last > 1 && g.oneIn(6) {
		shape[g.IntN(last-1)] = 1
	}
	k, v := g.heads(q.Type, shape), g.heads(q.Type, shape.With(last, pick(g, shape[last], g.extent())))
	swap := []int(tensor.RowMajor(q.rank()))
	slices.Reverse(swap[last-1:])
	scaled := func(x *value) *value {
		if g.oneIn(3) {
			return g.op(pick(g, "Mul", "Div"), x, g.scalar(x.Type, usually(g, pick(g, 0.5, 1.5), -0.5)))
		}
		return x
	}
	scores := g.leak(scaled(g.op("MatMul", scaled(q), scaled(g.transpose(k, swap...)))))
	for range usually(g, g.IntN(2), 2) {
		scores = g.masked(scores)
	}
	if g.oneIn(10) {
		scores = scaled(scores)
	}
	shares := g.leak(g.op("Softmax", scores, attr("axis", usually(g, -1, -2))))
	if g.oneIn(4) {
		shares = g.op("Where", g.op("IsNaN", shares), g.scalar(q.Type, 0), shares)
	}
	require(shares.isTame())
	return g.op("MatMul", shares, v)
}

// heads are keys or values, which may be repeated for the heads of a group.
func (g *generator) heads(t tensor.Type, shape tensor.Shape) *value {
	if len(shape) != 4 || shape[1] == 1 || g.oneIn(2) {
		return g.operand(t, shape)
	}
	split := g.factors(shape[1], 2)
	whole := slices.Concat(shape[:1], split, shape[2:])
	return g.reshape(g.op("Expand", g.operand(t, whole.With(usually(g, 2, 1), 1)), g.ints(whole...)), shape...)
}

// masked hides some scores, but never the first of a row or of a column.
func (g *generator) masked(scores *value) *value {
	shape := g.narrowed(scores.Shape)
	if len(shape) == 0 || g.oneIn(3) {
		return g.op("Add", g.eitherOrder(scores, g.operand(scores.Type, shape)))
	}
	hidden := pick(g, math.Inf(-1), math.Inf(-1), -30)
	shown, hides, bias := tensor.New(tensor.Bool, shape), tensor.New(tensor.Bool, shape), tensor.New(scores.Type, shape)
	for i, index := range shape.Indices() {
		if slices.Contains(index[max(len(index)-2, 0):], 0) || g.oneIn(2) {
			shown.SetInt(i, 1)
		} else {
			hides.SetInt(i, 1)
			bias.SetFloat(i, hidden)
		}
	}
	switch g.IntN(3) {
	case 0:
		return g.op("Where", g.given(shown), scores, g.scalar(scores.Type, hidden))
	case 1:
		return g.op("Where", g.given(hides), g.scalar(scores.Type, hidden), scores)
	}
	return g.op("Add", scores, g.given(bias))
}

func spelledGelu(g *generator) *value {
	g.since(9)
	x := g.take(floats, anyRank)
	gate := g.op("Erf", g.op("Div", x, g.scalar(x.Type, usually(g, math.Sqrt2, 1.5))))
	gate = g.leak(g.op("Add", gate, g.scalar(x.Type, usually(g, 1.0, 2))))
	return g.op("Mul", g.op("Mul", x, gate), g.scalar(x.Type, usually(g, 0.5, 0.25)))
}

// repetition computes a thing twice, or two things that differ in one attribute or weight, or share their weights.
func repetition(g *generator) *value {
	x := g.take(singles, atLeastOne)
	depth := x.Shape[x.rank()-1]
	require(x.Size()*depth <= g.most.macs/2)
	w, kind := g.weights(x.Type, spreadFor(depth), depth, depth), g.IntN(3)
	branch := func() *value {
		switch kind {
		case 0:
			return g.op("LeakyRelu", x, attr("alpha", pick(g, 0.25, 0.5)))
		case 1:
			return g.op("Softmax", x, attr("axis", g.IntN(x.rank())))
		}
		return g.op("Mul", g.op("MatMul", pick(g, x, g.op("Neg", x)), w), g.weights(x.Type, 1, depth))
	}
	return g.op(pick(g, "Add", "Mul", "Sub"), branch(), branch())
}
