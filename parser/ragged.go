package parser

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// This file lets windows slide along run-time lengths. What lies past a length is made to look like padding, the
// layer runs up to the bound, and its result is cut again.

// filledPast takes the run-time length off an axis, and puts a scalar in the positions past it.
func (n *node) filledPast(x *layers.Value, axis int, fill *layers.Value) *layers.Value {
	inside := n.Apply(layers.Less, n.Positions(fixed(x.Shape[axis]), axis, x.Rank()), x.Length(axis))
	return n.Apply(layers.Select, inside, n.Unlimit(x, axis), fill)
}

// repeatedPast is filledPast with the last position.
func (n *node) repeatedPast(x *layers.Value, axis int) *layers.Value {
	last := n.Sub(x.Length(axis), integer(1))
	return n.Gather(n.Unlimit(x, axis), n.Apply(layers.Min, n.Iota(fixed(x.Shape[axis])), last), axis)
}

// alongSpace applies a layer that needs fixed spatial axes. The length of its result on one of those is given.
func (n *node) alongSpace(x, fill *layers.Value, length func(axis int, given *layers.Value) *layers.Value,
	apply func(x *layers.Value) *layers.Value,
) *layers.Value {
	filled := x
	for axis := 2; axis < x.Rank(); axis++ {
		if x.Length(axis) != nil {
			filled = n.filledPast(filled, axis, fill)
		}
	}
	y := apply(filled)
	for axis := 2; axis < x.Rank(); axis++ {
		if x.Length(axis) != nil {
			y = n.Limit(y, axis, length(axis-2, x.Length(axis)))
		}
	}
	return y
}

// slide is alongSpace for a convolution or a pool, whose padding has the value fill.
func (n *node) slide(x *layers.Value, w layers.Window, fill *layers.Value, apply func(x *layers.Value) *layers.Value,
) *layers.Value {
	return n.alongSpace(x, fill, func(axis int, given *layers.Value) *layers.Value {
		if w.Ceil || w.Strides[axis] > 1 && strings.HasPrefix(n.autoPad(), "SAME") {
			n.needFixed(x, axis+2)
		}
		return n.windowCount(given, w.Before[axis]+w.After[axis]-w.Span(axis), w.Strides[axis])
	}, apply)
}

// windowCount is (length + margin) / stride + 1, or 0 where no window fits.
func (n *node) windowCount(length *layers.Value, margin, stride int) *layers.Value {
	if margin == -1 && stride == 1 {
		return length
	}
	return n.Div(n.Apply(layers.Max, n.Add(length, integer(margin+stride)), integer(0)), integer(stride))
}

// spread is alongSpace for a transposed convolution.
func (n *node) spread(x *layers.Value, w layers.Window, apply func(x *layers.Value) *layers.Value) *layers.Value {
	return n.alongSpace(x, layers.Like(x, 0), func(axis int, given *layers.Value) *layers.Value {
		if n.hasAttribute("output_shape") {
			n.needFixed(x, axis+2)
		}
		margin := w.Span(axis) - w.Strides[axis] - w.Before[axis] - w.After[axis]
		return n.Apply(layers.Max, n.Add(n.Mul(given, integer(w.Strides[axis])), integer(margin)), integer(0))
	}, apply)
}

// resizedLength is the length of an axis after a Resize by scales. Only some modes place positions without knowing it.
func (n *node) resizedLength(x *layers.Value, s stretch) *layers.Value {
	mode := n.coordinateMode()
	if n.flag("exclude_outside", false) ||
		!slices.Contains([]string{"asymmetric", "half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn"}, mode) {
		n.needFixed(x, s.axis)
	}
	scaled := n.Mul(n.Cast(x.Length(s.axis), tensor.Float32), layers.Scalar(tensor.Float32, float64(s.scale)))
	length := n.Cast(scaled, tensor.Int64)
	if mode == "pytorch_half_pixel" && s.to > 1 { // which treats a result of one position apart
		return n.Require(n.Apply(layers.Not, n.Apply(layers.Equal, length, integer(1))), length)
	}
	return length
}

// hasRaggedSpace reports whether a spatial axis has a run-time length.
func hasRaggedSpace(x *layers.Value) bool {
	return x.Rank() > 2 && slices.ContainsFunc(x.Extents()[2:], func(e layers.Extent) bool { return e.Length != nil })
}

// needFixed refuses a value whose length on any of some axes is known only at run time.
func (n *node) needFixed(x *layers.Value, axes ...int) {
	for _, axis := range axes {
		if x.Length(axis) != nil {
			n.Failf("it cannot take %s, whose length on axis %d depends on the data; pad that tensor to a fixed size, "+
				"or end the model before it", x.Describe(), axis)
		}
	}
}
