package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{"Resize": single(parseResize), "Upsample": single(parseResize)})
}

// longestResize keeps positions exact in float32.
const longestResize = 1 << 24

// stretch is how one axis is resized.
type stretch struct {
	axis, from, to int
	scale          float32
	// start and end are the region of interest, or nil.
	start, end *layers.Value
	// length is set where a run-time length is resized to a fixed size. from is then its bound, and scale is unused.
	length *layers.Value
	// size is set where the data decides the output's. Only some positions are then computed, and to counts them.
	size, positions *layers.Value
}

// last is the input's last position, in the type of like.
func (n *node) last(s stretch, like *layers.Value) *layers.Value {
	if s.length == nil {
		return layers.Like(like, float64(s.from-1))
	}
	return n.Cast(n.Sub(s.length, integer(1)), like.Type)
}

func parseResize(n *node) *layers.Value {
	x := n.in(0)
	stretches, shape := n.stretches(x), slices.Clone(x.Shape)
	lengths := make([]*layers.Value, x.Rank())
	for _, s := range stretches {
		if s.length != nil {
			x = n.Unlimit(x, s.axis)
		} else if (s.scale != 1 || s.start != nil) && x.Length(s.axis) != nil {
			lengths[s.axis], x = n.resizedLength(x, s), n.repeatedPast(x, s.axis)
		}
		if shape[s.axis] = s.to; max(s.from, s.to) > longestResize {
			n.Failf("axis %d of %s cannot be resized to %d positions: the limit is %d", s.axis, x.Describe(), s.to,
				longestResize)
		} else if s.to < 0 || s.from == 0 && s.to > 0 {
			n.Failf("axis %d of %s cannot be resized to %d positions", s.axis, x.Describe(), s.to)
		}
	}
	if n.Check(shape.Check()); shape.Size() == 0 {
		n.needFixed(x, tensor.RowMajor(x.Rank())...)
		return n.Broadcast(layers.Like(x, 0), shape...)
	}
	stretches = slices.DeleteFunc(stretches, func(s stretch) bool {
		return s.from == s.to && s.scale == 1 && s.start == nil && s.length == nil
	})
	y := n.resample(x, stretches)
	for _, s := range stretches {
		if lengths[s.axis] != nil {
			y = n.Limit(y, s.axis, lengths[s.axis])
		}
		if s.start == nil {
			continue
		}
		at := n.resizeCoordinates(s)
		inside := n.Apply(layers.Equal, at, n.Clamp(at, 0, float64(s.from-1)))
		if !inside.IsConstant() || slices.Contains(n.Data(inside).Ints(), 0) {
			y = n.Apply(layers.Select, n.alignedAt(inside, s.axis, y.Rank()), y,
				layers.Like(y, n.float("extrapolation_value", 0)))
		}
	}
	return y
}

func (n *node) resample(x *layers.Value, stretches []stretch) *layers.Value {
	mode := n.choice("mode", "nearest", "linear", "bilinear", "cubic")
	if mode == "nearest" {
		return n.resizeNearest(x, stretches)
	}
	return n.interpolate(x, stretches, mode == "cubic")
}

func (n *node) hasElements(input int) bool { return n.has(input) && n.in(input).Shape.Size() > 0 }

// stretches reads the scales or sizes, and the region of interest.
func (n *node) stretches(x *layers.Value) []stretch {
	var stretches []stretch
	for _, axis := range n.axes(n.ints("axes", tensor.RowMajor(x.Rank())), x.Rank()) {
		stretches = append(stretches, stretch{axis: axis, from: x.Shape[axis]})
	}
	if n.hasElements(3) {
		n.stretchToSizes(stretches, n.resizeSizes(x, stretches))
	} else {
		n.stretchByScales(stretches, n.resizeScales())
	}
	if n.coordinateMode() == "tf_crop_and_resize" && n.hasElements(1) {
		roi := n.Reshape(n.Cast(n.in(1), tensor.Float32), 2*len(stretches))
		for i := range stretches {
			stretches[i].start, stretches[i].end = n.Slice(roi, 0, i, 1, 1), n.Slice(roi, 0, len(stretches)+i, 1, 1)
		}
	}
	return stretches
}

// resizeSizes returns the sizes. An axis with a run-time length is given either a fixed size, or that length, for
// which its bound stands in.
func (n *node) resizeSizes(x *layers.Value, stretches []stretch) []int {
	var sizes []int
	for i, v := range n.scalars(3) {
		if i < len(stretches) && v == x.Length(stretches[i].axis) && n.resizePolicy() == "stretch" {
			v = integer(stretches[i].from)
		} else if i < len(stretches) && x.Length(stretches[i].axis) != nil {
			if !v.IsConstant() || n.resizePolicy() != "stretch" || n.flag("antialias", false) ||
				n.coordinateMode() == "tf_crop_and_resize" {
				n.needFixed(x, stretches[i].axis)
			}
			length := x.Length(stretches[i].axis)
			stretches[i].length = n.Require(n.Apply(layers.Less, integer(0), length), length)
		}
		sizes = append(sizes, int(n.constant(v).Int(0)))
	}
	return sizes
}

func (n *node) resizePolicy() string {
	return n.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
}

func (n *node) resizeScales() []float64 {
	switch {
	case n.opset >= 11 && n.proto.OpType == "Resize":
		return n.constant(n.in(2)).Floats()
	case n.opset >= 9:
		return n.constant(n.in(1)).Floats()
	case n.hasAttribute("height_scale"):
		return []float64{1, 1, n.float("height_scale", 1), n.float("width_scale", 1)}
	}
	scales := n.required("scales", onnx.AttrFloats).Floats
	return tensor.FromFloats(tensor.Float32, tensor.Shape{len(scales)}, scales...).Floats()
}

func (n *node) stretchByScales(stretches []stretch, scales []float64) {
	if len(scales) != len(stretches) || slices.ContainsFunc(scales, func(v float64) bool { return !(v > 0) }) {
		n.Failf("it needs sizes or a positive scale for each of %d axes, but its scales are %v", len(stretches), scales)
	}
	for i, scale := range scales {
		s := &stretches[i]
		s.scale = float32(scale)
		s.to = int(min(s.scale*float32(s.from), tensor.MaxElements))
	}
}

func (n *node) stretchToSizes(stretches []stretch, sizes []int) {
	if len(sizes) != len(stretches) {
		n.Failf("it needs a size for each of %d axes, but its sizes are %v", len(stretches), sizes)
	}
	scales := make([]float32, len(sizes))
	for i, size := range sizes {
		scales[i] = float32(size) / float32(max(stretches[i].from, 1))
	}
	policy := n.resizePolicy()
	for i := range stretches {
		s := &stretches[i]
		if s.scale, s.to = scales[i], sizes[i]; policy == "stretch" {
			continue
		}
		if s.scale = slices.Min(scales); policy == "not_smaller" {
			s.scale = slices.Max(scales)
		}
		s.to = int(math.Round(float64(min(s.scale*float32(s.from), tensor.MaxElements))))
	}
}

func (n *node) coordinateMode() string {
	if n.opset < 11 || n.proto.OpType == "Upsample" {
		return "asymmetric"
	}
	return n.choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
		"align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")
}

// resizeCoordinates says where in the input each position of the output lies. It works in float32 and in the order of
// ONNX's formulas, as runtimes do, since the rounding decides which neighbour is nearest.
func (n *node) resizeCoordinates(s stretch) *layers.Value {
	at := n.positions(tensor.Float32, s.to)
	number := func(v float32) *layers.Value { return layers.Like(at, float64(v)) }
	half, one, size, scale, last := number(0.5), number(1), number(float32(s.to)), number(s.scale), n.last(s, at)
	if s.size != nil {
		at, size = n.Cast(s.positions, at.Type), n.Cast(s.size, at.Type)
	}
	isComputed := s.length != nil || s.size != nil
	if isComputed {
		scale = n.Div(n.Apply(layers.Max, size, one), n.Add(last, one))
	}
	steps, centres := n.Apply(layers.Max, n.Sub(size, one), one), n.Div(n.Add(at, half), scale)
	switch mode := n.coordinateMode(); {
	case mode == "asymmetric":
		return n.Div(at, scale)
	case mode == "tf_half_pixel_for_nn":
		return centres
	case mode == "half_pixel_symmetric" && isComputed:
		return n.Sub(centres, half)
	case mode == "pytorch_half_pixel" && s.size != nil:
		return n.Apply(layers.Select, n.Apply(layers.Less, one, size), n.Sub(centres, half), number(0))
	case mode == "half_pixel_symmetric":
		margin := float32(s.from) / 2 * (1 - float32(s.to)/(s.scale*float32(s.from)))
		return n.Sub(n.Add(number(margin), centres), half)
	case mode == "half_pixel", mode == "pytorch_half_pixel" && s.to > 1:
		return n.Sub(centres, half)
	case s.start != nil && s.to > 1:
		return n.Add(n.Mul(s.start, last), n.Div(n.Mul(n.Mul(at, n.Sub(s.end, s.start)), last), steps))
	case s.start != nil:
		return n.Mul(n.Mul(half, n.Add(s.start, s.end)), last)
	case mode == "tf_crop_and_resize" && s.to == 1:
		return n.Add(at, n.Mul(half, last))
	}
	return n.Div(n.Mul(at, last), steps)
}

// positions is the constant vector 0, 1... count-1.
func (n *node) positions(t tensor.Type, count int) *layers.Value {
	return n.Cast(n.Iota(layers.Extent{Bound: count}), t)
}

// onInput moves the positions outside the input to its ends.
func (n *node) onInput(at *layers.Value, s stretch) *layers.Value {
	if at = n.Clamp(at, 0, float64(s.from-1)); s.length == nil {
		return at
	}
	return n.Apply(layers.Min, at, n.last(s, at))
}

func (n *node) resizeNearest(x *layers.Value, stretches []stretch) *layers.Value {
	op, needed := layers.ResizeNearest{Sources: make([][]int, x.Rank())}, false
	for _, s := range stretches {
		sources := n.Cast(n.onInput(n.nearest(n.resizeCoordinates(s), s), s), tensor.Int32)
		if !sources.IsConstant() || s.size != nil {
			x = n.Gather(x, sources, s.axis)
		} else if list := n.Data(sources).Ints(); !slices.Equal(list, tensor.RowMajor(s.from)) {
			op.Sources[s.axis], needed = list, true
		}
	}
	if !needed {
		return x
	}
	return n.One(op, x)
}

func (n *node) nearest(at *layers.Value, s stretch) *layers.Value {
	mode := n.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
	if n.opset < 11 || n.proto.OpType == "Upsample" {
		if mode = "floor"; s.scale < 1 {
			mode = "ceil"
		}
	}
	// A little more than a half, since rounding may have moved a tie.
	switch half := layers.Like(at, 0.500001); mode {
	case "round_prefer_floor":
		return n.Apply(layers.Ceil, n.Sub(at, half))
	case "round_prefer_ceil":
		return n.Apply(layers.Floor, n.Add(at, half))
	case "ceil":
		return n.Apply(layers.Ceil, at)
	}
	return n.Apply(layers.Floor, at)
}
