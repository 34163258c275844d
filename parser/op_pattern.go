package parser

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// This file has the operators whose elements follow from their positions.
func init() {
	register(onnxDomain, map[string]operator{
		"OneHot":       single(parseOneHot),
		"EyeLike":      single(parseEyeLike),
		"Trilu":        single(parseTrilu),
		"DepthToSpace": single(parseDepthToSpace),
		"SpaceToDepth": single(parseSpaceToDepth),
	})
}

func parseOneHot(n *node) *layers.Value {
	indices, depth, values := n.Cast(n.in(0), tensor.Int64), n.extentOf(1), n.Reshape(n.in(2), 2)
	axis := n.axis(n.int("axis", -1), indices.Rank()+1)
	if n.opset >= 11 {
		indices = n.fromStart(indices, depth)
	}
	hot := n.Apply(layers.Equal, n.unsqueeze(indices, axis), n.Positions(depth, axis, indices.Rank()+1))
	return n.Apply(layers.Select, hot, n.Slice(values, 0, 1, 1, 1), n.Slice(values, 0, 0, 1, 1))
}

// diagonal returns, for the matrices of x, the column in which each row meets diagonal k, and the number of each
// column.
func (n *node) diagonal(x, k *layers.Value) (meeting, columns *layers.Value) {
	matrix := x.Extents()[x.Rank()-2:]
	k = n.Clamp(n.Cast(n.Reshape(k), tensor.Int64), -tensor.MaxElements, tensor.MaxElements)
	return n.Add(n.Positions(matrix[0], 0, 2), k), n.Positions(matrix[1], 1, 2)
}

func parseEyeLike(n *node) *layers.Value {
	n.needRank(n.in(0), 2, 2)
	meeting, columns := n.diagonal(n.in(0), integer(n.int("k", 0)))
	return n.Cast(n.Apply(layers.Equal, meeting, columns), n.elementType("dtype", n.in(0).Type))
}

func parseTrilu(n *node) *layers.Value {
	x := n.in(0)
	n.needRank(x, 2, tensor.MaxRank)
	left, right := n.diagonal(x, n.inOr(1, integer(0)))
	if !n.flag("upper", true) {
		left, right = right, left
	}
	return n.Apply(layers.Select, n.Apply(layers.LessEqual, left, right), x, layers.Like(x, 0))
}

// blocks returns the extents of an image, and the side of the blocks that move between its channels and its space.
func (n *node) blocks() (channels, height, width, side int) {
	x, side := n.in(0), n.requiredInt("blocksize")
	n.needRank(x, 4, 4)
	if n.needFixed(x, 1, 2, 3); side < 1 || (tensor.Shape{side, side}).Check() != nil {
		n.Failf("its blocksize cannot be %d", side)
	}
	return x.Shape[1], x.Shape[2], x.Shape[3], side
}

// reshapeItems reshapes all axes but the first.
func (n *node) reshapeItems(x *layers.Value, shape ...int) *layers.Value {
	return n.ReshapeTo(x, append(x.Extents()[:1], fixedAll(shape)...)...)
}

func parseDepthToSpace(n *node) *layers.Value {
	channels, height, width, side := n.blocks()
	x, depth := n.in(0), channels/(side*side)
	if channels%(side*side) != 0 {
		n.Failf("the channels of %s do not fill blocks of %d by %d", x.Describe(), side, side)
	}
	if n.choice("mode", "DCR", "CRD") == "DCR" {
		x = n.Transpose(n.reshapeItems(x, side, side, depth, height, width), 0, 3, 4, 1, 5, 2)
	} else {
		x = n.Transpose(n.reshapeItems(x, depth, side, side, height, width), 0, 1, 4, 2, 5, 3)
	}
	return n.reshapeItems(x, depth, height*side, width*side)
}

func parseSpaceToDepth(n *node) *layers.Value {
	channels, height, width, side := n.blocks()
	if height%side != 0 || width%side != 0 {
		n.Failf("%s cannot be cut into blocks of %d by %d", n.in(0).Describe(), side, side)
	}
	x := n.reshapeItems(n.in(0), channels, height/side, side, width/side, side)
	perm := []int{0, 3, 5, 1, 2, 4}
	if n.choice("mode", "DCR", "CRD") == "CRD" {
		perm = []int{0, 1, 3, 5, 2, 4}
	}
	return n.reshapeItems(n.Transpose(x, perm...), channels*side*side, height/side, width/side)
}
