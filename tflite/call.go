package tflite

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// call is what an operator's lowering works with. Its methods unwind when they fail.
type call struct {
	*scope
	*operator
	frame frame
	// isPlanar says that operands and results are NCHW.
	isPlanar bool
}

// has reports whether an optional input is given.
func (c *call) has(i int) bool { return i < len(c.inputs) && c.inputs[i] != nil }

func (c *call) declared(i int) *declaration {
	if !c.has(i) {
		failf("its input %d is missing", i)
	}
	return c.inputs[i]
}

// in returns an input in whatever layout it has.
func (c *call) in(i int) *value { return c.lookUp(c.frame, c.declared(i)) }

// out describes an output.
func (c *call) out(i int) *value { return c.output(i).describe() }

func (c *call) output(i int) *declaration {
	if i >= len(c.outputs) {
		failf("its output %d is missing", i)
	}
	return c.outputs[i]
}

func (c *call) rank(i int) int { return len(c.in(i).shape) }

// shapeOf returns the shape of an input that must have so many axes.
func (c *call) shapeOf(i, rank int) tensor.Shape {
	v := c.in(i)
	if len(v.shape) != rank {
		failf("its input %q has the shape %v, but must have %d axes", v.label, v.shape, rank)
	}
	return v.shape
}

// usePlanar makes the operator work in NCHW.
func (c *call) usePlanar(image int) {
	c.shapeOf(image, len(toPlanar))
	c.isPlanar = true
}

// followLayout makes the operator work in NCHW if the first of some inputs that is computed is so.
func (c *call) followLayout(inputs int) {
	found := false
	for i := range inputs {
		v := c.in(i)
		if len(v.shape) > len(toPlanar) || len(v.shape) == 0 && v.data == nil {
			c.isPlanar = false
			return
		}
		if !found && v.data == nil {
			c.isPlanar, found = v.isPlanar, true
		}
	}
}

// axis places an axis of an input, which may count from the end, in the operator's layout.
func (c *call) axis(axis, input int) int {
	rank := c.rank(input)
	if axis < -rank || axis >= rank {
		failf("axis %d is out of range for a tensor of %d axes", axis, rank)
	}
	if axis = (axis + rank) % rank; c.isPlanar {
		return fromPlanar[axis+len(fromPlanar)-rank]
	}
	return axis
}

// arranged returns an input in the operator's layout.
func (c *call) arranged(i int) *value {
	if c.isPlanar {
		return c.planar(c.in(i))
	}
	return c.plain(c.in(i))
}

func (c *call) storedIn(i int) string { return c.stored(c.arranged(i)) }
func (c *call) realIn(i int) string   { return c.real(c.arranged(i)) }

// exactIn is storedIn for a lowering that relies on the declared extents. The parser refuses others.
func (c *call) exactIn(i int) string {
	v := c.arranged(i)
	return c.reshape(c.stored(v), v.arrangedShape()...)
}

func (v *value) arrangedShape() tensor.Shape {
	if v.isPlanar {
		return tensor.Permute(v.shape, toPlanar)
	}
	return v.shape
}

// indicesIn returns an input as a list of int64, which ONNX wants for shapes.
func (c *call) indicesIn(i int) string {
	if c.in(i).data != nil {
		return c.ints(c.intsIn(i)...)
	}
	return c.reshape(c.cast(c.stored(c.plain(c.in(i))), tensor.Int64), -1)
}

// intsIn returns the elements of an input that must be constant.
func (c *call) intsIn(i int) []int {
	v := c.in(i)
	if v.data == nil || !v.element.IsInteger() {
		failf("its input %q must be constant integers; convert the model with fixed shapes, batch included", v.label)
	}
	c.spend(8 * v.data.Size())
	return v.data.Ints()
}

// listIn is intsIn for a known count.
func (c *call) listIn(i, count int) []int {
	values := c.intsIn(i)
	if len(values) != count {
		failf("its input %q has %d elements, but must have %d", c.in(i).label, len(values), count)
	}
	return values
}

// give defines an output by its elements. As in TFLite Micro, it has the shape that the file declares.
func (c *call) give(i int, y string) {
	d, v := c.output(i), c.out(i).named(y)
	if v.isPlanar = c.isPlanar && len(v.shape) == len(toPlanar); c.isPlanar && !v.isPlanar {
		v.name = c.transpose(y, fromPlanar...)
	}
	if d.isFixed() {
		v.name = c.reshape(v.name, v.arrangedShape()...)
	}
	c.frame[d] = v
}

// giveReal defines an output by the numbers for which it stands.
func (c *call) giveReal(i int, y string) { c.give(i, c.asOutput(i, y)) }

// asOutput names real numbers as the elements of an output.
func (c *call) asOutput(i int, y string) string {
	out := c.out(i)
	switch {
	case c.name == "QUANTIZE":
	case len(out.scales) > 1:
		failf("its output has per-channel scales, which only weights may have")
	case out.realType().IsInteger() && slices.ContainsFunc(c.inputs, func(d *declaration) bool {
		return d != nil && d.describe().isQuantized()
	}):
		failf("it has quantised inputs and gives %v, which is not supported; convert it with 8 or 16 bits", out.element)
	}
	return c.quantized(y, out)
}

// The fused activations.
const (
	activationNone = iota
	activationRelu
	activationReluN1To1
	activationRelu6
	activationTanh
)

// finish applies the activation in a field of the options, and defines the one output.
func (c *call) finish(y string, activation field) {
	c.giveReal(0, c.activate(y, c.options.byte(activation)))
}

func (c *call) activate(x string, activation int) string {
	switch t := c.out(0).realType(); activation {
	case activationNone:
		return x
	case activationRelu:
		return c.op("Relu", x)
	case activationReluN1To1:
		return c.clip(x, t, -1, 1)
	case activationRelu6:
		return c.clip(x, t, 0, 6)
	case activationTanh:
		return c.op("Tanh", x)
	}
	failf("its fused activation %d is not supported", activation)
	return ""
}

// all returns every input, as one of the methods above gives it.
func (c *call) all(read func(i int) string) []string {
	names := make([]string, max(len(c.inputs), 1))
	for i := range names {
		names[i] = read(i)
	}
	return names
}

// join defines the output from all inputs. They are requantised only if they have another scale than it.
func (c *call) join(combine func(parts []string) string) {
	out := c.out(0)
	if out.isQuantized() && slices.ContainsFunc(c.inputs, func(d *declaration) bool {
		return d != nil && d.describe().isQuantized() && !d.describe().equal(out.grid)
	}) {
		c.giveReal(0, combine(c.all(c.realIn)))
		return
	}
	c.give(0, combine(c.all(c.storedIn)))
}
