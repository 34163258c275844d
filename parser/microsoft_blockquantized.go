package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(microsoftDomain, map[string]operator{
		"MatMulNBits":          single(parseMatMulNBits),
		"GatherBlockQuantized": single(parseGatherBlockQuantized),
	})
}

func (n *node) weightBits() int { return n.int("bits", n.int("expert_weight_bits", 4)) }

// unpackBits reads the last axis of bytes as unsigned integers of the node's width, from the low bits up.
func (n *node) unpackBits(bytes *layers.Value) *layers.Value {
	bits := n.weightBits()
	t, ok := map[int]tensor.Type{2: tensor.Uint2, 4: tensor.Uint4, 8: tensor.Uint8}[bits]
	if !ok {
		n.Failf("weights of %d bits are not supported; quantise to 2, 4 or 8", bits)
	}
	if bytes.Type != tensor.Uint8 || bytes.Rank() == 0 {
		n.Failf("%q must be packed as uint8, but is %s", bytes.Name, bytes.Describe())
	}
	last := bytes.Rank() - 1
	shape := bytes.Shape.With(last, bytes.Shape[last]*8/bits)
	if bytes.IsConstant() {
		data, err := tensor.FromBytes(t, shape, n.Data(bytes).Data)
		n.Check(err)
		unpacked := layers.NewLiteral(data)
		unpacked.Name = bytes.Name
		return unpacked
	}
	shifts := tensor.New(tensor.Uint8, tensor.Shape{8 / bits})
	for i := range shifts.Data {
		shifts.Data[i] = byte(i * bits)
	}
	column := n.Reshape(bytes, append(slices.Clone(bytes.Shape), 1)...)
	shifted := n.Apply(layers.ShiftRight, column, layers.NewLiteral(shifts))
	return n.Reshape(n.Apply(layers.And, shifted, layers.Like(bytes, float64(t.Max()))), shape...)
}

// unpackAs unpacks bytes into a shape whose rows are each padded to whole bytes, or further.
func (n *node) unpackAs(bytes *layers.Value, shape tensor.Shape) *layers.Value {
	last := len(shape) - 1
	rows := n.Reshape(bytes, shape.With(last, bytes.Shape.Size()/max(shape[:last].Size(), 1))...)
	return n.Slice(n.unpackBits(rows), last, 0, shape[last], 1)
}

// midpoint is the zero point of unpacked weights that have none given.
func (n *node) midpoint(w *layers.Value) *layers.Value {
	return layers.Like(w, float64(int(1)<<(n.weightBits()-1)))
}

func parseMatMulNBits(n *node) *layers.Value {
	x, shape, block := n.in(0), tensor.Shape{n.requiredInt("N"), n.requiredInt("K")}, n.requiredInt("block_size")
	n.Check(shape.Check())
	switch {
	case block < 1 || block > tensor.MaxElements:
		n.Failf("its block_size is %d, but must be positive", block)
	case n.has(4) || n.flag("weight_prepacked", false):
		n.Failf("weights that are reordered by g_idx, or prepacked for a GPU, are not supported; quantise without that")
	}
	blocks := shape.With(1, (shape[1]+block-1)/block)
	w := n.unpackAs(n.in(1), shape)
	zero := n.Broadcast(n.midpoint(w), blocks...)
	if n.has(3) && n.in(3).Type == tensor.Uint8 {
		zero = n.unpackAs(n.in(3), blocks)
	} else if n.has(3) {
		zero = n.Reshape(n.in(3), blocks...)
	}
	n.needRank(x, 1, tensor.MaxRank)
	rows := x
	if x.Rank() == 1 {
		rows = n.Reshape(x, 1, x.Shape[0])
	}
	scale, bias := n.Reshape(n.in(2), blocks...), n.inOr(5, layers.Like(x, 0))
	y := n.One(layers.PackedMatMul{Block: block}, rows, w, scale, zero, bias)
	return n.Reshape(y, x.Shape.With(x.Rank()-1, shape[0])...)
}

func parseGatherBlockQuantized(n *node) *layers.Value {
	table, scale := n.in(0), n.in(2)
	axis, block := n.axis(n.int("quantize_axis", 1), table.Rank()), n.int("block_size", 128)
	n.needRank(scale, table.Rank(), table.Rank())
	zero := n.inOr(3, layers.Like(table, 0))
	if table.Type == tensor.Uint8 {
		table = n.unpackBits(table)
		if zero = n.midpoint(table); n.has(3) {
			zero = n.unpackAs(n.in(3), scale.Shape)
		}
	}
	if block < 1 || block > table.Shape[axis] {
		block = table.Shape[axis]
	}
	scale = n.Broadcast(scale, table.Shape.With(axis, scale.Shape[axis])...)
	floats := n.One(layers.Dequantize{Granularity: layers.Granularity{Axis: axis, Block: block}}, table, scale, zero)
	return n.gatherOrZero(floats, n.in(1), n.axis(n.int("gather_axis", 0), table.Rank()))
}

// gatherOrZero is Gather, but an index that is out of range gives zeros.
func (n *node) gatherOrZero(x, indices *layers.Value, axis int) *layers.Value {
	n.needFixed(x, axis)
	extent := float64(x.Shape[axis])
	nearest := n.Clamp(indices, -extent, extent-1)
	inside, y := n.Apply(layers.Equal, nearest, indices), n.Gather(x, nearest, axis)
	inside = n.unsqueeze(inside, tensor.RowMajor(y.Rank() - axis)[indices.Rank():]...)
	return n.Apply(layers.Select, inside, y, layers.Like(y, 0))
}
