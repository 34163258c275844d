package randomgraph

import (
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

var indexing = []recipe{gathering, gathering, gatheringElements, gatheringND, scattering, oneHot, triangle, reversal}

// indices are positions on an axis, some of them counted from its end.
func (g *generator) indices(shape tensor.Shape, extent int) *value {
	low := 0
	if g.Opset >= 11 {
		low = -extent
	}
	return g.given(g.uniform(pick(g, tensor.Int64, tensor.Int32), shape, low, extent-1))
}

func gathering(g *generator) *value {
	x := g.take(plainTypes, ranks{1, 4})
	axis, spelled := g.axis(x)
	shape := pick(g, nil, tensor.Shape{1}, tensor.Shape{g.between(2, 7)}, tensor.Shape{2, g.between(1, 3)})
	return g.op("Gather", x, g.indices(shape, x.Shape[axis]), attr("axis", spelled))
}

func gatheringElements(g *generator) *value {
	g.since(11)
	x := g.take(plainTypes, atLeastOne)
	axis, spelled := g.axis(x)
	shape := slices.Clone(x.Shape)
	for i, extent := range shape {
		shape[i] = pick(g, extent, extent, g.between(1, extent))
	}
	return g.op("GatherElements", x, g.indices(shape.With(axis, g.between(1, 5)), x.Shape[axis]), attr("axis", spelled))
}

func gatheringND(g *generator) *value {
	g.since(12)
	x := g.take(plainTypes, atLeastOne)
	batch := pick(g, 0, g.IntN(x.rank()))
	depth := g.between(1, x.rank()-batch)
	positions := tensor.New(tensor.Int64, slices.Concat(x.Shape[:batch], []int{g.between(1, 4), depth}))
	for i := range positions.Size() {
		extent := x.Shape[batch+i%depth]
		positions.SetInt(i, int64(g.between(-extent, extent-1)))
	}
	return g.op("GatherND", x, g.given(positions), attr("batch_dims", batch))
}

// scattering writes no element twice, since the order of writes is open.
func scattering(g *generator) *value {
	g.since(11)
	x := g.take([]tensor.Type{tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64}, atLeastOne)
	var reduction *onnx.Attribute
	if g.Opset >= 16 {
		reduction = g.maybe("reduction", []string{"add", "mul", "max", "min"}[g.IntN(min(g.Opset/2*2-14, 4))])
	}
	if g.oneIn(2) {
		depth := g.between(1, x.rank())
		var positions []int
		for _, index := range x.Shape[:depth].Indices() {
			if len(positions) == 0 || g.oneIn(3) {
				positions = slices.Insert(positions, depth*g.IntN(len(positions)/depth+1), index...)
			}
		}
		count := len(positions) / depth
		return g.op("ScatterND", x, g.given(tensor.FromInts(tensor.Int64, tensor.Shape{count, depth}, positions...)),
			g.operand(x.Type, slices.Concat([]int{count}, x.Shape[depth:])), reduction)
	}
	axis, spelled := g.axis(x)
	extent := x.Shape[axis]
	order, positions := g.Perm(extent), tensor.New(tensor.Int64, x.Shape.With(axis, g.between(1, extent)))
	for i, index := range positions.Shape.Indices() {
		turn := 0
		for _, position := range index {
			turn += position
		}
		positions.SetInt(i, int64(order[turn%extent]-pick(g, 0, extent)))
	}
	return g.op("ScatterElements", x, g.given(positions), g.operand(x.Type, positions.Shape), attr("axis", spelled),
		reduction)
}

func oneHot(g *generator) *value {
	g.since(11)
	x := g.take([]tensor.Type{tensor.Int64}, ranks{1, 4})
	return g.op("OneHot", x, g.scalar(tensor.Int64, float64(g.between(1, 6))),
		g.given(g.data(pick(g, tensor.Float32, tensor.Int64), tensor.Shape{2}, 1)),
		g.maybe("axis", g.between(-x.rank()-1, x.rank())))
}

func triangle(g *generator) *value {
	g.since(14)
	x := g.take([]tensor.Type{tensor.Float32, tensor.Float64, tensor.Int64}, atLeastTwo)
	if x.rank() == 2 && g.oneIn(2) {
		return g.op("Add", x, g.op("EyeLike", x, g.maybe("k", g.between(-2, 2))))
	}
	return g.op("Trilu", x, when(g.oneIn(2), g.given(g.uniform(tensor.Int64, nil, -3, 3))), g.maybe("upper", 0))
}

func reversal(g *generator) *value {
	g.since(10)
	x, time := g.take(common, atLeastTwo), g.IntN(2)
	counts := g.given(g.uniform(tensor.Int64, tensor.Shape{x.Shape[1-time]}, 1, x.Shape[time]))
	return g.op("ReverseSequence", x, counts, attr("time_axis", time), attr("batch_axis", 1-time))
}

// sequences takes a tensor apart and joins it again, in a function of the model's own.
func sequences(g *generator) *value {
	require(g.Opset >= 13 && g.depth == 0)
	x := g.take([]tensor.Type{tensor.Float32, tensor.Int32, tensor.Int64}, ranks{1, 4})
	axis, spelled := g.axis(x)
	require(x.Shape[axis] <= 6)
	f := &onnx.Function{
		Name: g.name(), Domain: local, Opsets: map[string]int{"": g.Opset},
		Inputs: []string{"x", "from", "to"}, Outputs: []string{"y"}, AttributeNames: []string{"along"},
	}
	add := func(output, operator string, inputs []string, attributes ...*onnx.Attribute) {
		f.Nodes = append(f.Nodes,
			&onnx.Node{OpType: operator, Inputs: inputs, Outputs: []string{output}, Attributes: attributes})
	}
	along := &onnx.Attribute{Name: "axis", Kind: onnx.AttrInt, Ref: "along"}
	add("parts", "SplitToSequence", []string{"x"}, along)
	add("part", "SequenceAt", []string{"parts", "from"})
	add("more", "SequenceInsert", []string{"parts", "part", "to"})
	add("fewer", "SequenceErase", []string{"more", "from"})
	add("y", "ConcatFromSequence", []string{pick(g, "more", "fewer")}, along, attr("new_axis", g.oneIn(2)))
	g.functions = append(g.functions, f)
	position := func() *value { return g.constant(g.uniform(tensor.Int64, nil, -x.Shape[axis], x.Shape[axis]-1)) }
	return g.op(local+":"+f.Name, x, position(), position(), attr("along", spelled))
}
