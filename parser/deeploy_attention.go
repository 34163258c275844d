package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() { registerDialect(map[string]operator{"MHSA": exactly(parseMHSA)}) }

// stageNames begin the attributes of each of a head's products.
var stageNames = [...]string{
	layers.StageQuery: "wq", layers.StageKey: "wk", layers.StageValue: "wv",
	layers.StageScores: "preattn", layers.StageContext: "postattn", layers.StageOutput: "wo",
}

func parseMHSA(n *node) *exact {
	if n.levels() != 256 || !n.flag("signed", true) {
		n.Failf("it must be signed, with 256 levels")
	}
	n.needRank(n.in(3), 3, 3)
	op := layers.MHSA{Heads: make([]layers.Head, n.in(3).Shape[0])}
	perHead := func(name string, h int) int {
		values := n.required(name, onnx.AttrInts).Ints
		if len(values) != len(op.Heads) && len(values) != 1 {
			n.Failf("its attribute %s has %d entries, but there are %d heads", name, len(values), len(op.Heads))
		}
		return int(values[h%len(values)])
	}
	for h := range op.Heads {
		for stage, name := range stageNames {
			name += "_requant_"
			op.Heads[h][stage] = layers.Rescale{
				Multiplier: perHead(name+"mul", h), Add: perHead(name+"add", h),
				Shift: n.exponent(name+"div", perHead(name+"div", h)),
			}
		}
	}
	var in []*layers.Value
	for i := range 3 {
		x := n.asBytes(n.operand(i))
		if x == nil || x.Rank() != 3 || x.Shape[0] != 1 {
			n.Failf("its input %q must be bytes of shape [1,S,E], not %s", n.proto.Inputs[i], n.operand(i).Describe())
		}
		if in = append(in, n.Reshape(x, x.Shape[1:]...)); i > 0 && n.inputs[i] == n.inputs[i-1] {
			in[i] = in[i-1]
		}
	}
	for i := 3; i < 11; i += 2 {
		w, bias := n.operand(i), n.operand(i+1)
		if n.needRank(w.Value, 3, 3); !w.fit(tensor.Int8) || !bias.fit(tensor.Int32) {
			n.Failf("its weights must fit int8, and its biases int32")
		}
		in = append(in, n.Cast(w.Value, tensor.Int8), n.Reshape(n.Cast(bias.Value, tensor.Int32), w.Shape[0], 1, w.Shape[2]))
	}
	y := n.One(op, in...)
	return &exact{Value: n.Reshape(y, append([]int{1}, y.Shape...)...), bounds: limits(tensor.Int8)}
}

// attentionEndingHere returns the result of a RequantShift as that of an MHSA layer, if the nodes before it spell
// exactly one. Otherwise it gives nil.
func (n *node) attentionEndingHere() (y *exact) {
	if nodes := n.Nodes; layers.Try(func() { y = attentionMatcher{n}.match() }) != nil {
		n.Nodes = nodes // Whatever fails means that there is no match.
	}
	return y
}

// attentionMatcher walks back from the last node of an attention block. It unwinds where the nodes spell anything else.
type attentionMatcher struct{ *node }

func (m attentionMatcher) need(holds bool) {
	if !holds {
		m.Failf("no attention")
	}
}

// from returns the node that gave x, which must be of the given type.
func (m attentionMatcher) from(x *exact, opType string) *node {
	m.need(x.origin != nil && x.origin.proto.OpType == opType)
	m.Absorb(&layers.Layer{Nodes: []string{nodeName(x.origin.proto)}})
	return x.origin
}

// rescale reads a RequantShift whose addend can follow its shift, and returns the sums that it takes.
func (m attentionMatcher) rescale(n *node, to *layers.Rescale) *exact {
	x, mul, add := n.operand(0), n.operand(1), n.operand(2)
	m.need(isScalar(mul, x) && isScalar(add, x) && n.outputBounds() == limits(tensor.Int8) && x.fit(tensor.Int32))
	*to = layers.Rescale{Multiplier: int(mul.low), Shift: n.log2("div"), Add: int(add.low) >> n.log2("div")}
	m.need(float64(to.Add<<to.Shift) == add.low)
	return x
}

// projection reads a product with constant weights, and the constant that may be added to it.
func (m attentionMatcher) projection(sums *exact) (x *exact, w, bias *layers.Value) {
	offsets := whole(0)
	if add := sums.origin; add != nil && add.proto.OpType == "Add" && len(add.inputs) == 2 {
		if sums, offsets = add.operand(0), add.operand(1); sums.IsConstant() {
			sums, offsets = offsets, sums
		}
	}
	product := m.from(sums, "MatMul")
	weights := product.operand(1)
	m.need(weights.IsConstant() && weights.fit(tensor.Int8) && offsets.IsConstant() && offsets.fit(tensor.Int32))
	return product.operand(0), m.Cast(weights.Value, tensor.Int8), m.Cast(offsets.Value, tensor.Int32)
}

// heads reads how x [1, S, E] became the queries, keys or values of all heads, under a permutation of [1, S, heads, P].
func (m attentionMatcher) heads(y *exact, to *layers.Rescale, perm ...int) (x, w, bias *layers.Value) {
	transpose := m.from(y, "Transpose")
	split := transpose.operand(0)
	m.need(slices.Equal(transpose.ints("perm", nil), perm))
	source, w, bias := m.projection(m.rescale(m.from(m.from(split, "Reshape").operand(0), "RequantShift"), to))
	x = m.asBytes(source)
	m.need(x != nil && x.Rank() == 3 && w.Rank() == 2 && x.Shape[0] == 1 && split.Shape[:2].Equal(x.Shape[:2]))
	heads, size := split.Shape[2], split.Shape[3]
	w = m.Transpose(m.Reshape(w, x.Shape[2], heads, size), 1, 0, 2)
	return x, w, m.Reshape(m.Broadcast(bias, 1, 1, heads*size), heads, 1, size)
}

func (m attentionMatcher) match() *exact {
	var head layers.Head
	context, w, bias := m.projection(m.rescale(m.node, &head[layers.StageOutput]))
	m.need(context.origin != nil && context.Rank() >= 3)
	// Either one node projects all heads, or each head is picked and projected apart.
	first, count := 0, context.Shape[1]
	if pick := context.origin; pick.proto.OpType == "Gather" {
		context = pick.operand(0)
		m.need(pick.dataAxis(0) == 1 && pick.in(1).IsConstant() && pick.in(1).Shape.Size() == 1)
		first, count = m.axis(int(m.Data(pick.in(1)).Int(0)), context.Shape[1]), 1
	}
	weighing := m.from(m.rescale(m.from(context, "RequantShift"), &head[layers.StageContext]), "MatMul")
	softmax := m.from(weighing.operand(0), "ITAPartialMax")
	m.need(softmax.levels() == 256 && softmax.positive("group_width") == 16)
	scoring := m.from(m.rescale(m.from(softmax.operand(0), "RequantShift"), &head[layers.StageScores]), "MatMul")

	in := make([]*layers.Value, 9, 11)
	in[0], in[3], in[4] = m.heads(scoring.operand(0), &head[layers.StageQuery], 0, 2, 1, 3)
	in[1], in[5], in[6] = m.heads(scoring.operand(1), &head[layers.StageKey], 0, 2, 3, 1)
	in[2], in[7], in[8] = m.heads(weighing.operand(1), &head[layers.StageValue], 0, 2, 1, 3)
	for i, v := range in {
		if i < 3 {
			in[i] = m.Reshape(v, v.Shape[1:]...)
			continue
		}
		m.need(v.Shape[0] == context.Shape[1])
		in[i] = m.Slice(v, 0, first, count, 1)
	}
	size, embedding := in[3].Shape[2], in[0].Shape[1]
	in = append(in, m.Reshape(m.Broadcast(w, 1, count, size, embedding), count, size, embedding),
		m.Reshape(m.Broadcast(bias, 1, count, 1, embedding), count, 1, embedding))
	y := m.One(layers.MHSA{Heads: slices.Repeat([]layers.Head{head}, count)}, in...)
	return &exact{Value: m.Reshape(y, m.in(0).Shape...), bounds: limits(tensor.Int8)}
}
