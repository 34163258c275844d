package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// This file has the operators that choose elements by their values.
func init() {
	register(onnxDomain, map[string]operator{
		"TopK":              several(parseTopK),
		"NonZero":           single(parseNonZero),
		"Compress":          single(parseCompress),
		"Unique":            several(parseUnique),
		"NonMaxSuppression": single(parseNonMaxSuppression),
	})
}

func parseTopK(n *node) []*layers.Value {
	k := fixed(n.int("k", -1))
	if n.opset >= 10 {
		k = n.extentWithin(1, n.in(0).Shape[n.dataAxis(-1)])
	}
	values, positions := n.TopK(n.in(0), n.dataAxis(-1), k, n.flag("largest", true))
	return []*layers.Value{values, positions}
}

func parseNonZero(n *node) *layers.Value {
	// Exporters write one NonZero for each use of a mask. Sharing them also tells that their lengths are equal.
	x := n.in(0)
	if n.found[x] == nil || x.IsLiteral() {
		n.found[x] = n.NonZero(x)
	}
	return n.Transpose(n.found[x], 1, 0)
}

// whereTrue returns the positions of the true elements of a list.
func (n *node) whereTrue(list *layers.Value) *layers.Value { return n.flatten(n.NonZero(list)) }

func (n *node) flatten(x *layers.Value) *layers.Value { return n.onAxis(x, 0, 1) }

// alongAxis returns the first input and the attribute "axis" or, without that, the flattened input and 0.
func (n *node) alongAxis() (*layers.Value, int) {
	if !n.hasAttribute("axis") {
		return n.flatten(n.in(0)), 0
	}
	return n.in(0), n.dataAxis(0)
}

func parseCompress(n *node) *layers.Value {
	x, axis := n.alongAxis()
	condition := n.flatten(n.in(1))
	return n.Gather(x, n.whereTrue(n.sliceAxis(condition, 0, integer(0), n.lengthOf(x, axis), 1)), axis)
}

func parseUnique(n *node) []*layers.Value {
	x, axis := n.alongAxis()
	count := x.Extents()[axis]
	keys := n.Transpose(x, slices.Insert(slices.Delete(tensor.RowMajor(x.Rank()), axis, axis+1), 0, axis)...)
	keys = n.ReshapeTo(keys, count, n.Product(keys.Extents()[1:]...))
	ranking := func(keys *layers.Value) *layers.Value {
		return n.SliceFrom(n.One(layers.Sort{Count: keys.Shape[0]}, keys), 0, integer(0), keys.Extents()[0], 1)
	}

	// In sorted order, a group begins wherever a key differs from the one before.
	order, positions := ranking(keys), n.Iota(count)
	sorted := n.Gather(keys, order, 0)
	previous := n.Gather(sorted, n.Sub(positions, integer(1)), 0)
	repeats := n.flatten(n.Reduce(layers.Min, n.Apply(layers.Equal, sorted, previous), 1))
	begins := n.Apply(layers.Or, n.Apply(layers.Not, repeats), n.Apply(layers.Equal, positions, integer(0)))
	firsts := n.Gather(order, n.whereTrue(begins), 0)
	groups := n.Sub(n.One(layers.Cumulate{Op: layers.Add}, n.Cast(begins, tensor.Int64)), integer(1))

	distinct := firsts.Extents()[0]
	filled := func(v int, e layers.Extent) *layers.Value { return n.Expand(integer(v), e) }
	if !n.flag("sorted", true) {
		byPosition := ranking(n.unsqueeze(firsts, 1))
		firsts = n.Gather(firsts, byPosition, 0)
		groups = n.Gather(n.ScatterElements(filled(0, distinct), byPosition, n.Iota(distinct), 0, ""), groups, 0)
	}
	return []*layers.Value{
		n.Gather(x, firsts, axis), n.Cast(firsts, tensor.Int64),
		n.ScatterElements(filled(0, count), order, groups, 0, ""),
		n.ScatterElements(filled(0, distinct), groups, filled(1, count), 0, layers.Add),
	}
}

func parseNonMaxSuppression(n *node) *layers.Value {
	scalar := func(i int, t tensor.Type) *layers.Value { return n.Reshape(n.inOr(i, layers.Scalar(t, 0))) }
	most := scalar(2, tensor.Int64)
	op := layers.NonMaxSuppression{
		Most:    int(min(max(n.rangeOf(most).high, 0), tensor.MaxElements)),
		Centred: n.flag("center_point_box", false), AnyScore: !n.has(4),
	}
	return n.NonMaxSuppression(op, n.in(0), n.in(1), most, scalar(3, tensor.Float32), scalar(4, tensor.Float32))
}
