package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// multiplyByExperts matches a product of single rows with matrices that are gathered from a constant, as in a mixture of
// experts, and reads those where they lie. It returns nil for anything else.
func (c *context) multiplyByExperts(b *layers.Builder, in []*layers.Value, shape tensor.Shape) *layers.Value {
	x, rank := in[0], len(shape)
	if rank < 3 || shape.Size() == 0 || slices.ContainsFunc(in, (*layers.Value).IsDynamic) ||
		x.Rank() != rank || shape[rank-2] != 1 || !x.Shape[:rank-2].Equal(shape[:rank-2]) ||
		in[1].Rank() != rank || !in[1].Shape[:rank-2].Equal(shape[:rank-2]) {
		return nil
	}
	tokens, depth := shape[:rank-2].Size(), x.Shape[rank-1]
	gathered, order := unshaped(in[1]), []int(tensor.RowMajor(rank))
	seen := in[1].Shape
	if op, ok := layers.ProducedBy[layers.Transpose](gathered); ok {
		seen, order = gathered.Producer.Inputs[0].Shape, op.Perm
		gathered = unshaped(gathered.Producer.Inputs[0])
	}
	if op, ok := layers.ProducedBy[layers.Gather](gathered); !ok || op.Axis != 0 || gathered.IsDynamic() {
		return nil
	}
	experts, chosen := gathered.Producer.Inputs[0], gathered.Producer.Inputs[1]
	if !experts.IsConstant() || experts.Rank() != 3 || len(seen) < 3 || !seen[len(seen)-2:].Equal(experts.Shape[1:]) {
		return nil
	}
	// Each token's matrix must have an expert's depth first, and then its width, perhaps after the token's picks.
	first := slices.IndexFunc(order, func(axis int) bool { return axis >= len(seen)-2 })
	others := slices.Delete(slices.Clone(order), first, first+1)
	if !slices.IsSorted(others) || seen[:first].Size() != tokens || seen[order[first]] != depth {
		return nil
	}
	if order[first] == len(seen)-2 {
		experts = b.Transpose(experts, 0, 2, 1)
	}
	picks := chosen.Shape.Size() / tokens
	chosen = b.Cast(b.Reshape(chosen, tokens, picks), tensor.Int64)
	chosen = b.Apply(layers.Select, b.Apply(layers.Less, chosen, layers.Like(chosen, 0)),
		b.Add(chosen, layers.Like(chosen, float64(experts.Shape[0]))), chosen)
	b.Absorb(gathered.Producer)
	y := b.One(layers.ExpertMatMul{}, b.Broadcast(b.Reshape(x, tokens, 1, depth), tokens, picks, depth), chosen, experts)
	if !c.isTuned(y.Producer) {
		return nil
	}
	if y = b.Reshape(y, shape...); isZero(b, in[2]) {
		return y
	}
	return b.Add(y, in[2])
}
