package parser

import (
	"math"

	"github.com/smelt/smelt/layers"
)

func init() {
	register(microsoftDomain, map[string]operator{"MoE": single(parseMoE), "QMoE": single(parseQMoE)})
}

// expertLayer is one dense layer of all experts.
type expertLayer struct {
	// weights are the last inputs of a layers.ExpertMatMul, or nil for a layer that the experts lack.
	weights []*layers.Value
	// bias is the number of the node's input that has it.
	bias int
}

func parseMoE(n *node) *layers.Value {
	var dense [3]expertLayer
	for i := range dense {
		if input := 2 + 2*i; i < 2 || n.has(input) {
			dense[i] = expertLayer{[]*layers.Value{n.in(input)}, input + 1}
		}
	}
	return n.mixture(dense, n.flag("normalize_routing_weights", false))
}

func parseQMoE(n *node) *layers.Value {
	n.choice("quant_type", "int")
	n.refuseInputs(14, len(n.inputs))
	for _, name := range []string{"fc1_expert_weight_bits", "fc2_expert_weight_bits", "fc3_expert_weight_bits"} {
		if n.int(name, n.weightBits()) != n.weightBits() {
			n.Failf("its layers have weights of different widths; quantise them alike")
		}
	}
	if n.int("weights_prepacked", 0) > 0 {
		n.Failf("weights that are prepacked for a GPU are not supported; quantise without that")
	}
	var dense [3]expertLayer
	for i := range dense {
		if input := 2 + 3*i; i < 2 || n.has(input) {
			dense[i] = expertLayer{n.quantizedExperts(input, 11+i), input + 2}
		}
	}
	// Whatever its attribute says, ONNX Runtime's QMoE shares a token out among the chosen experts alone.
	return n.mixture(dense, true)
}

// quantizedExperts returns the weights at an input, their scales, which follow them, and their zero points.
func (n *node) quantizedExperts(input, zeroInput int) []*layers.Value {
	w, scale := n.unpackBits(n.in(input)), n.Cast(n.in(input+1), n.in(0).Type)
	n.needRank(scale, 2, 3)
	if block := n.int("block_size", 0); block > 0 && scale.Rank() == 3 && w.Shape[w.Rank()-1] != block*scale.Shape[2] {
		n.Failf("its scales %s are not one for each block of %d of the weights %s", scale.Describe(), block, w.Describe())
	}
	zero := n.Broadcast(n.midpoint(w), scale.Shape...)
	if n.has(zeroInput) {
		zero = n.unpackAs(n.in(zeroInput), scale.Shape)
	}
	return []*layers.Value{w, n.alignedAt(scale, 0, 3), n.alignedAt(zero, 0, 3)}
}

// mixture runs each token through the experts that its router scores highest, and weighs their answers.
func (n *node) mixture(dense [3]expertLayer, normalize bool) *layers.Value {
	n.refuseFlags("use_sparse_mixer", "swiglu_limit_after_activation")
	x, scores, picks := n.in(0), n.wideFloats(n.in(1)), n.int("k", 1)
	n.needRank(x, 2, 3)
	if n.needRank(scores, 2, 2); picks < 1 || picks > scores.Shape[1] {
		n.Failf("%d experts cannot be chosen by the scores %s", picks, scores.Describe())
	}
	if !normalize {
		scores = n.One(layers.Softmax{Axis: 1}, scores)
	}
	shares, chosen := n.TopK(scores, 1, layers.Extent{Bound: picks}, true)
	if normalize {
		shares = n.One(layers.Softmax{Axis: 1}, shares)
	}
	apply := func(layer expertLayer, rows *layers.Value) *layers.Value {
		y := n.One(layers.ExpertMatMul{}, append([]*layers.Value{n.Cast(rows, x.Type), chosen}, layer.weights...)...)
		if n.has(layer.bias) {
			return n.Add(n.wide(y), n.wide(n.Gather(n.in(layer.bias), chosen, 0)))
		}
		return n.wide(y)
	}
	tokens, width := scores.Shape[0], x.Shape[x.Rank()-1]
	rows := n.Broadcast(n.Reshape(x, tokens, 1, width), tokens, picks, width)
	var linear *layers.Value
	if dense[2].weights != nil {
		linear = apply(dense[2], rows)
	}
	answers := apply(dense[1], n.expertActivation(apply(dense[0], rows), linear))
	return n.Cast(n.Reshape(n.Reduce(layers.Add, n.Mul(answers, n.unsqueeze(shares, 2)), 1), x.Shape...), x.Type)
}

// expertActivation activates a gate, and multiplies it by the linear branch, which may be nil or part of the gate.
func (n *node) expertActivation(gate, linear *layers.Value) *layers.Value {
	switch n.choice("activation_type", "relu", "gelu", "silu", "swiglu", "identity") {
	case "relu":
		gate = n.relu(gate)
	case "gelu":
		gate = n.Gelu(gate, true)
	case "silu":
		gate = n.swish(gate, 1)
	case "swiglu":
		if half := gate.Shape[2] / 2; linear == nil && n.int("swiglu_fusion", 0) == 2 {
			gate, linear = n.Slice(gate, 2, 0, half, 1), n.Slice(gate, 2, half, half, 1)
		} else if linear == nil {
			gate, linear = n.Slice(gate, 2, 0, half, 2), n.Slice(gate, 2, 1, half, 2)
		}
		limit := n.float("swiglu_limit", math.MaxFloat32)
		gate = n.swish(n.Apply(layers.Min, gate, layers.Like(gate, limit)), n.float("activation_alpha", 1))
		linear = n.Add(n.Clamp(linear, -limit, limit), layers.Like(linear, n.float("activation_beta", 0)))
	}
	if linear == nil {
		return gate
	}
	return n.Mul(gate, linear)
}
