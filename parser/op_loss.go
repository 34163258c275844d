package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"NegativeLogLikelihoodLoss": single(func(n *node) *layers.Value { return n.likelihoodLoss(n.in(0)) }),
		"SoftmaxCrossEntropyLoss":   several(parseCrossEntropyLoss),
	})
}

func parseCrossEntropyLoss(n *node) []*layers.Value {
	scores := n.in(0)
	n.needRank(scores, 2, tensor.MaxRank)
	logs := n.logSoftmax(n.wideFloats(scores), 1)
	return []*layers.Value{n.likelihoodLoss(logs), n.Cast(logs, scores.Type)}
}

// likelihoodLoss weighs and reduces the log-probabilities of the classes that the node's second input names.
func (n *node) likelihoodLoss(logs *layers.Value) *layers.Value {
	n.needRank(logs, 2, tensor.MaxRank)
	want := slices.Delete(logs.Extents(), 1, 2)
	if !slices.EqualFunc(n.in(1).Extents(), want, mayAgree) || !n.in(1).Type.IsInteger() {
		n.Failf("the labels of %s must be integers of its shape but for the classes, not %s", logs.Describe(),
			n.in(1).Describe())
	}
	labels := n.unsqueeze(n.Expand(n.in(1), want...), 1)
	unlessIgnored := func(v *layers.Value) *layers.Value { return v }
	if n.hasAttribute("ignore_index") {
		label := layers.NewLiteral(tensor.FromScalar(tensor.IntScalar(tensor.Int64, int64(n.int("ignore_index", 0)))))
		ignored := n.Apply(layers.Equal, n.Cast(labels, tensor.Int64), label)
		unlessIgnored = func(v *layers.Value) *layers.Value {
			return n.Apply(layers.Select, ignored, layers.Like(v, 0), v)
		}
	}
	classes := unlessIgnored(labels)
	losses := n.Apply(layers.Neg, n.wideFloats(n.GatherElements(logs, classes, 1)))
	weights := n.Expand(layers.Like(losses, 1), losses.Extents()...)
	if n.has(2) {
		weights = n.wide(n.Gather(n.ReshapeTo(n.in(2), logs.Extents()[1]), classes, 0))
		losses = n.Mul(losses, weights)
	}
	losses = unlessIgnored(losses)
	total := func(v *layers.Value) *layers.Value { return n.Reshape(n.Reduce(layers.Add, v, axesFrom(v, 0)...)) }
	switch n.choice("reduction", "mean", "sum", "none") {
	case "mean":
		losses = n.Div(total(losses), total(unlessIgnored(weights)))
	case "sum":
		losses = total(losses)
	default:
		losses = n.withoutAxes(losses, 1)
	}
	return n.Cast(losses, n.in(0).Type)
}
