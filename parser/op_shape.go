package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Identity":  func(n *node) []*value { return []*value{n.value(0)} },
		"Reshape":   single(parseReshape),
		"Flatten":   single(parseFlatten),
		"Transpose": single(parseTranspose),
		"Squeeze":   single(parseSqueeze),
		"Unsqueeze": single(parseUnsqueeze),
		"Expand":    single(parseExpand),
		"Tile":      single(parseTile),
		"Shape":     single(parseShape),
		"Size":      single(parseSize),
	})
}

func parseReshape(n *node) *layers.Value {
	extents := fixedAll(n.ints("shape", nil))
	if n.opset >= 5 {
		extents = n.extents(1)
	}
	if n.has(0) && n.inputs[0].isFlat && (n.flag("allowzero", false) || !slices.Contains(extents, fixed(0))) {
		n.inputs[0] = tensorValue(n.inputs[0].tensors[0])
	}
	x := n.in(0)
	for axis, e := range extents {
		if e == fixed(0) && !n.flag("allowzero", false) {
			extents[axis] = x.Extents()[n.axis(axis, x.Rank())]
		}
	}
	if axis := slices.Index(extents, fixed(-1)); axis >= 0 {
		extents[axis] = n.remainder(x, slices.Delete(slices.Clone(extents), axis, axis+1))
	}
	return n.ReshapeTo(x, extents...)
}

// remainder returns the extent that completes a shape for the elements of x.
func (n *node) remainder(x *layers.Value, others []layers.Extent) layers.Extent {
	own, given := x.Extents(), slices.Clone(others)
	cancelLengths(own, given)
	size, divisor := n.Product(own...), n.Product(given...)
	if divisor.Bound == 0 || !isLength(size) && !isLength(divisor) && size.Bound%divisor.Bound != 0 {
		n.Failf("%s cannot be reshaped: its other extents span %d elements, which leaves no whole one for -1",
			x.Describe(), divisor.Bound)
	}
	if !isLength(size) && !isLength(divisor) {
		return fixed(size.Bound / divisor.Bound)
	}
	// Fixed factors cancel first, so that an axis which merely stays keeps its very length.
	lengths := n.Product(slices.DeleteFunc(own, func(e layers.Extent) bool { return !isLength(e) })...)
	if factor := size.Bound / max(lengths.Bound, 1); !isLength(divisor) && factor%divisor.Bound == 0 {
		return n.Product(lengths, fixed(factor/divisor.Bound))
	}
	least := n.Product(slices.DeleteFunc(given, isLength)...).Bound
	return layers.Extent{Bound: size.Bound / least, Length: n.Div(size.Value(), divisor.Value())}
}

func isLength(e layers.Extent) bool { return e.Length != nil }

// cancelLengths replaces by 1 the run-time lengths that two shapes of one size share. A length cancels itself. If the
// others pair up they cancel too, and the check of the sizes then holds them equal.
func cancelLengths(own, given []layers.Extent) {
	var left []*layers.Extent
	for i, e := range given {
		at := slices.IndexFunc(own, func(o layers.Extent) bool { return isLength(e) && o.Length == e.Length })
		if at >= 0 {
			own[at], given[i] = fixed(1), fixed(1)
		} else if isLength(e) {
			left = append(left, &given[i])
		}
	}
	var partners []*layers.Extent
	for i := range own {
		if isLength(own[i]) {
			partners = append(partners, &own[i])
		}
	}
	if slices.EqualFunc(left, partners, func(e, partner *layers.Extent) bool {
		return e.Bound == partner.Bound || !isScaled(e.Length)
	}) {
		for _, e := range slices.Concat(left, partners) {
			*e = fixed(1)
		}
	}
}

// isScaled reports whether a length is a product or a quotient, and so most likely not that of the tensor at hand.
func isScaled(length *layers.Value) bool {
	if _, checked := layers.ProducedBy[layers.Require](length); checked {
		return isScaled(length.Producer.Inputs[1])
	}
	op, computed := layers.ProducedBy[layers.Elementwise](length)
	return computed && slices.ContainsFunc(op.Program, func(s layers.Step) bool {
		return s.Op == layers.Mul || s.Op == layers.Div
	})
}

func parseFlatten(n *node) *layers.Value {
	x, axis := n.in(0), n.int("axis", 1)
	if axis != x.Rank() {
		axis = n.axis(axis, x.Rank())
	}
	return n.ReshapeTo(x, n.Product(x.Extents()[:axis]...), n.Product(x.Extents()[axis:]...))
}

func parseTranspose(n *node) *layers.Value {
	reversed := tensor.RowMajor(n.in(0).Rank())
	slices.Reverse(reversed)
	return n.Transpose(n.in(0), n.ints("perm", reversed)...)
}

// listFrom returns a list that older opsets have as an attribute, and newer ones as an optional constant input. Either
// is taken at any opset: editors change a model's opset and not its nodes, and to ignore the list would be wrong.
func (n *node) listFrom(input int, attribute string) (list []int, given bool) {
	if n.has(input) {
		return n.constInts(input), true
	}
	return n.ints(attribute, nil), n.hasAttribute(attribute)
}

func parseSqueeze(n *node) *layers.Value {
	x := n.in(0)
	axes, _ := n.listFrom(1, "axes")
	axes, given := n.axes(axes, x.Rank()), len(axes) > 0
	var kept []layers.Extent
	for axis, e := range x.Extents() {
		switch listed := slices.Contains(axes, axis); {
		case listed && e.Length == nil && e.Bound != 1:
			n.Failf("axis %d of %s cannot be squeezed: its extent is not 1", axis, x.Describe())
		case !given && e.Length != nil:
			// The axis is kept, so a run ends where a length of 1 would take it away.
			e.Length = n.Require(n.Apply(layers.Not, n.Apply(layers.Equal, e.Length, integer(1))), e.Length)
			n.notef("node %q has no axes, so a run fails where axis %d of %s has a length of 1; export it with axes",
				nodeName(n.proto), axis, x.Describe())
			kept = append(kept, e)
		case !listed && (given || e.Bound != 1):
			kept = append(kept, e)
		}
	}
	return n.ReshapeTo(x, kept...)
}

func parseUnsqueeze(n *node) *layers.Value {
	axes, given := n.listFrom(1, "axes")
	if !given {
		n.Failf("its axes are missing")
	}
	return n.unsqueeze(n.in(0), axes...)
}

// unsqueeze adds axes of one element, which are counted in the result.
func (n *node) unsqueeze(x *layers.Value, axes ...int) *layers.Value {
	extents := x.Extents()
	for _, axis := range slices.Sorted(slices.Values(n.axes(axes, x.Rank()+len(axes)))) {
		extents = slices.Insert(extents, axis, layers.Extent{Bound: 1})
	}
	return n.ReshapeTo(x, extents...)
}

func parseExpand(n *node) *layers.Value { return n.Expand(n.in(0), n.extents(1)...) }

func parseTile(n *node) *layers.Value {
	x := n.in(0)
	var repeats []layers.Extent
	if n.opset < 6 && n.has(2) { // a count, and its one axis
		repeats = slices.Repeat([]layers.Extent{fixed(1)}, x.Rank())
		repeats[n.axis(int(n.constScalar(2).Float()), x.Rank())] = fixed(int(n.constScalar(1).Float()))
	} else {
		repeats = n.extents(1)
	}
	if len(repeats) != x.Rank() {
		n.Failf("it has %d repeats for %s; give one for each axis", len(repeats), x.Describe())
	}
	var spaced, stretched, tiled []layers.Extent
	for axis, e := range x.Extents() {
		if repeats[axis] != fixed(1) {
			spaced, stretched = append(spaced, fixed(1)), append(stretched, repeats[axis])
		}
		spaced, stretched, tiled = append(spaced, e), append(stretched, e), append(tiled, n.Product(repeats[axis], e))
	}
	return n.ReshapeTo(n.Expand(n.ReshapeTo(x, spaced...), stretched...), tiled...)
}

func parseShape(n *node) *layers.Value {
	return n.shapeOf(n.asUnbounded(n.in(0)).sizes)
}

// shapeOf lists the sizes that a Shape node asks for.
func (n *node) shapeOf(sizes []*layers.Value) *layers.Value {
	start, count := sliceRange(len(sizes), n.int("start", 0), n.int("end", len(sizes)), 1)
	sizes = sizes[start : start+count]
	var known []int
	for _, size := range sizes {
		if size.IsConstant() {
			known = append(known, int(n.Data(size).Int(0)))
		}
	}
	if len(known) == count {
		return intList(known...)
	}
	shape := n.Concat(0, mapValues(sizes, func(size *layers.Value) *layers.Value { return n.Reshape(size, 1) })...)
	n.measured[shape] = true
	return shape
}

func parseSize(n *node) *layers.Value { return n.measure(n.Product(n.in(0).Extents()...)) }

// intList returns an int64 literal with one axis.
func intList(values ...int) *layers.Value {
	return layers.NewLiteral(tensor.FromInts(tensor.Int64, tensor.Shape{len(values)}, values...))
}
