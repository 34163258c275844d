package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	// each applies an exchange to every input.
	each := func(exchange func(*node, *layers.Value) *layers.Value) operator {
		return several(func(n *node) []*layers.Value {
			results := n.all()
			for i, x := range results {
				results[i] = exchange(n, x)
			}
			return results
		})
	}
	register(microsoftDomain, map[string]operator{
		"AllReduce": each(allReduce), "AllGather": each(allGather), "AllToAll": each(allToAll),
		"ReduceScatter": each(reduceScatter),
	})
}

func allReduce(n *node, x *layers.Value) *layers.Value {
	return n.Cast(n.exchange(layers.Collective{Exchange: layers.AllReduce}, n.wide(x)), x.Type)
}

func allGather(n *node, x *layers.Value) *layers.Value {
	ranks, axis := n.groupSize(), n.axis(n.int("axis", 1), x.Rank())
	parts := n.exchange(layers.Collective{Exchange: layers.AllGather, Ranks: ranks}, x)
	order := slices.Insert(tensor.RowMajor(x.Rank() + 1)[1:], axis, 0)
	return n.Reshape(n.Transpose(parts, order...), x.Shape.With(axis, ranks*x.Shape[axis])...)
}

func allToAll(n *node, x *layers.Value) *layers.Value {
	ranks := n.groupSize()
	if x.Shape.Size()%ranks != 0 {
		n.Failf("%s cannot be cut into group_size = %d equal parts", x.Describe(), ranks)
	}
	parts := n.Reshape(x, ranks, x.Shape.Size()/ranks)
	return n.Reshape(n.exchange(layers.Collective{Exchange: layers.AllToAll, Ranks: ranks}, parts), x.Shape...)
}

func reduceScatter(n *node, x *layers.Value) *layers.Value {
	ranks, axis := n.groupSize(), n.axis(n.int("axis", 0), x.Rank())
	if x.Shape[axis]%ranks != 0 {
		n.Failf("axis %d of %s cannot be cut into group_size = %d equal parts", axis, x.Describe(), ranks)
	}
	parts := n.Reshape(n.wide(x), slices.Insert(x.Shape.With(axis, x.Shape[axis]/ranks), axis, ranks)...)
	order := slices.Insert(slices.Delete(tensor.RowMajor(x.Rank()+1), axis, axis+1), 0, axis)
	op := layers.Collective{Exchange: layers.ReduceScatter, Ranks: ranks}
	return n.Cast(n.exchange(op, n.Transpose(parts, order...)), x.Type)
}

func (n *node) groupSize() int {
	const most = 1 << 20
	ranks := n.int("group_size", 1)
	if ranks < 1 || ranks > most {
		n.Failf("its group_size is %d, but must be from 1 to %d", ranks, most)
	}
	return ranks
}

// exchange adds a collective layer after all those that were parsed before.
func (n *node) exchange(op layers.Collective, x *layers.Value) *layers.Value {
	if len(n.bodies) > 0 {
		n.Failf("ranks might not all reach it inside an If or a Loop; move it to the main graph")
	}
	if n.turn == nil {
		n.turn = layers.Scalar(tensor.Bool, 0)
	}
	results := n.Layer(op, x, n.turn)
	n.turn, n.Exchanges = results[1], append(n.Exchanges, nodeName(n.proto))
	return results[0]
}
