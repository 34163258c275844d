package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"GridSample": single(parseGridSample),
		"AffineGrid": single(parseAffineGrid),
		"DeformConv": single(parseDeformConv),
		"RoiAlign":   single(parseRoiAlign),
		"MaxRoiPool": single(parseMaxRoiPool),
	})
}

func parseGridSample(n *node) *layers.Value {
	x, grid, corners := n.in(0), n.in(1), n.flag("align_corners", false)
	n.needRank(x, 3, tensor.MaxRank)
	n.needRank(grid, x.Rank(), x.Rank())
	if !x.Type.IsFloat() {
		x = n.exactFloats(x)
	}
	taps := map[string]int{"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}
	op := layers.Sample{Taps: taps[n.choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic")]}
	switch mode := n.choice("padding_mode", "zeros", "border", "reflection"); {
	case mode == "zeros":
		op.Outside = layers.OutsideZeros
	case mode == "border":
		op.Outside = layers.OutsideEdge
	case corners:
		op.Outside = layers.OutsideReflect
	default:
		op.Outside = layers.OutsideSymmetric
	}
	// The grid lists the innermost axis first, and goes from -1 to 1.
	last, wide := grid.Rank()-1, x.Type.Arithmetic()
	grid = n.Cast(n.Slice(grid, last, grid.Shape[last]-1, grid.Shape[last], -1), wide)
	one, extents := layers.Like(grid, 1), n.Cast(intList(x.Shape[2:]...), wide)
	twice := n.Sub(n.Mul(n.Add(grid, one), extents), one)
	if corners {
		twice = n.Mul(n.Add(grid, one), n.Sub(extents, one))
	}
	if grid.Shape[last] != x.Rank()-2 {
		n.Failf("the grid %s needs a coordinate for each spatial axis of %s", n.in(1).Describe(), x.Describe())
	}
	return n.Cast(n.One(op, x, n.scaled(twice, 0.5)), n.in(0).Type)
}

// lattice is the constant [points, axes] of all indices of a shape, each coordinate passed through place.
func (n *node) lattice(t tensor.Type, shape tensor.Shape, place func(axis, at int) float64) *layers.Value {
	n.Check(append(tensor.Shape{8 * len(shape)}, shape...).Check())
	points := tensor.New(t, tensor.Shape{shape.Size(), len(shape)})
	for point, index := range shape.Indices() {
		for axis, at := range index {
			points.SetFloat(point*len(shape)+axis, place(axis, at))
		}
	}
	return layers.NewLiteral(points)
}

func parseAffineGrid(n *node) *layers.Value {
	theta, size, corners := n.wideFloats(n.in(0)), tensor.Shape(n.constInts(1)), n.flag("align_corners", false)
	axes := len(size) - 2
	if n.Check(size.Check()); axes < 1 || !theta.Shape.Equal(tensor.Shape{size[0], axes, axes + 1}) {
		n.Failf("the matrices %s do not suit the size %v", theta.Describe(), size)
	}
	column := func(i int) *layers.Value {
		return n.Reshape(n.Slice(theta, 2, i, 1, 1),
			slices.Concat(size[:1], slices.Repeat([]int{1}, axes), []int{axes})...)
	}
	var terms []*layers.Value
	for axis, extent := range size[2:] {
		line := n.lattice(theta.Type, tensor.Shape{extent}, func(_, at int) float64 {
			if corners {
				return float64(2*at-extent+1) / float64(max(extent-1, 1))
			}
			return float64(2*at+1)/float64(extent) - 1
		})
		terms = append(terms, n.Mul(column(axes-1-axis), n.alignedAt(n.Reshape(line, extent), axis+1, axes+2)))
	}
	slices.Reverse(terms)
	return n.Cast(n.combine(layers.Add, append(terms, column(axes))...), n.in(0).Type)
}

// parseDeformConv samples what each tap of each window reads, and multiplies that by the weights.
func parseDeformConv(n *node) *layers.Value {
	x, w, offsets := n.wideFloats(n.in(0)), n.wide(n.in(1)), n.wide(n.in(2))
	filter, sets := n.filter(x, w), n.int("offset_group", 1)
	bias := n.wide(n.inOr(3, n.noBias(w)))
	shape := n.One(layers.Conv{Filter: filter}, x, w, bias).Shape
	batch, channels, axes, taps, pixels := shape[0], x.Shape[1], x.Rank()-2, filter.Kernel.Size(), shape[2:].Size()
	if sets < 1 || sets > channels || channels%sets != 0 || !offsets.Shape.Equal(shape.With(1, sets*taps*axes)) {
		n.Failf("offsets %s in %d groups do not suit input %s and weights %s", offsets.Describe(), sets, x.Describe(),
			w.Describe())
	}
	starts := n.lattice(x.Type, shape[2:], func(axis, at int) float64 {
		return float64(at*filter.Strides[axis] - filter.Before[axis])
	})
	steps := n.lattice(x.Type, filter.Kernel, func(axis, at int) float64 {
		return float64(at * filter.Dilations[axis])
	})
	offsets = n.Transpose(n.Reshape(offsets, batch*sets, taps, axes, pixels), 0, 1, 3, 2)
	columns := n.One(layers.Sample{Taps: 2, Outside: layers.OutsideZeros},
		n.Reshape(x, slices.Concat([]int{batch * sets, channels / sets}, x.Shape[2:])...),
		n.Add(n.Add(offsets, starts), n.unsqueeze(steps, 1)))
	if n.has(4) {
		columns = n.Mul(columns, n.Reshape(n.wide(n.in(4)), batch*sets, 1, taps, pixels))
	}
	groups, depth := filter.Groups, w.Shape[1:].Size()
	y := n.One(layers.MatMul{}, n.Reshape(w, groups, shape[1]/groups, depth),
		n.Reshape(columns, batch, groups, depth, pixels), n.Reshape(bias, groups, shape[1]/groups, 1))
	return n.Cast(n.Reshape(y, shape...), n.in(0).Type)
}

func parseRoiAlign(n *node) *layers.Value {
	op := layers.RoiAlign{
		Regions: layers.Regions{Rows: n.int("output_height", 1), Columns: n.int("output_width", 1)},
		Samples: max(n.int("sampling_ratio", 0), 0),
		Max:     n.choice("mode", "avg", "max") == "max",
	}
	if op.Samples > op.MostSamples() {
		n.Failf("its sampling_ratio is %d; the limit is %d", op.Samples, op.MostSamples())
	}
	boxes := n.scaled(n.wideFloats(n.in(1)), n.float("spatial_scale", 1))
	op.AtLeastOne = n.opset < 16 || n.choice("coordinate_transformation_mode", "half_pixel",
		"output_half_pixel") != "half_pixel"
	if !op.AtLeastOne {
		boxes = n.Sub(boxes, layers.Like(boxes, 0.5))
	}
	return n.One(op, n.in(0), boxes, n.Cast(n.in(2), tensor.Int64))
}

func parseMaxRoiPool(n *node) *layers.Value {
	rois, bins := n.wideFloats(n.in(1)), n.perAxis("pooled_shape", 2, 0)
	n.needRank(rois, 2, 2)
	boxes := n.scaled(n.Slice(rois, 1, 1, 4, 1), n.float("spatial_scale", 1))
	// Halves are rounded away from zero.
	whole := n.Apply(layers.Floor, n.Add(n.Apply(layers.Abs, boxes), layers.Like(boxes, 0.5)))
	boxes = n.Apply(layers.Select, n.isNegative(boxes), n.Apply(layers.Neg, whole), whole)
	images := n.withoutAxes(n.Cast(n.Slice(rois, 1, 0, 1, 1), tensor.Int64), 1)
	return n.One(layers.RoiMaxPool{Regions: layers.Regions{Rows: bins[0], Columns: bins[1]}}, n.in(0), boxes, images)
}
