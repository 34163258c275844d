package tflite

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// grid gives integers their meaning, (q - zero) * scale, for a whole tensor or along one axis.
type grid struct {
	scales []float32
	zeros  []int
	axis   int
}

func (g grid) equal(other grid) bool {
	return slices.Equal(g.scales, other.scales) && slices.Equal(g.zeros, other.zeros) && g.axis == other.axis
}

// scale returns that of a channel.
func (g grid) scale(channel int) float64 { return float64(g.scales[channel%len(g.scales)]) }

// value is a tensor on its way through the lowering.
type value struct {
	// name is that in the ONNX graph. A constant gets one when it is first read.
	name, label string
	element     tensor.Type
	// shape is as the file declares it, also if isPlanar is set.
	shape tensor.Shape
	grid
	data *tensor.Tensor
	// isPlanar says that the ONNX graph has an NHWC tensor as NCHW. Most operators keep that, so that no Transpose
	// stands between the layers that passes look for.
	isPlanar bool
	// resource is set, and nothing else, for a handle.
	resource *variable
	// permutations has the transposed copies of a constant.
	permutations map[string]*value
}

var toPlanar, fromPlanar = []int{0, 3, 1, 2}, []int{0, 2, 3, 1}

// describe returns a value with what the file says of a tensor, but for its data.
func (d *declaration) describe() *value {
	if d.unsupported != "" {
		failf("tensor %q %s, which is not supported; convert the model without that", d.name, d.unsupported)
	}
	if err := d.shape.Check(); err != nil {
		failf("tensor %q: %w; convert the model again", d.name, err)
	}
	v := &value{label: d.name, element: ElementTypes[d.typeCode], shape: d.shape}
	// The per-channel scales of a bias are never read, and old converters give them the axis of the weights.
	isBias := v.element.Bits() > 16 && len(d.grid.scales) > 1
	if v.element.IsInteger() && !isBias && slices.ContainsFunc(d.grid.scales, func(s float32) bool { return s != 0 }) {
		v.grid = d.checkedGrid(v.element)
	}
	return v
}

func (d *declaration) checkedGrid(element tensor.Type) grid {
	g := d.grid
	if len(g.zeros) <= 1 {
		g.zeros = slices.Repeat(append(slices.Clone(g.zeros), 0)[:1], len(g.scales))
	}
	if len(g.scales) == 1 || len(d.shape) == 1 {
		g.axis = 0
	}
	if len(g.zeros) < len(g.scales) ||
		len(g.scales) > 1 && (g.axis < 0 || g.axis >= len(d.shape) || d.shape[g.axis] != len(g.scales)) {
		damaged("tensor %q of shape %v has %d scales and %d zero points on axis %d",
			d.name, d.shape, len(g.scales), len(g.zeros), g.axis)
	}
	g.zeros = g.zeros[:len(g.scales)]
	for i, scale := range g.scales {
		if zero := int64(g.zeros[i]); !(scale >= 0) || scale > math.MaxFloat32 ||
			tensor.IntScalar(element, zero).Int() != zero {
			damaged("tensor %q of %v has the scale %g and the zero point %d", d.name, element, scale, zero)
		}
	}
	return g
}

// isQuantized is false for 32-bit integers, with which operators compute as they are.
func (v *value) isQuantized() bool { return len(v.scales) > 0 && v.element.Bits() <= 16 }

// realType is that in which an operator computes with the value.
func (v *value) realType() tensor.Type {
	if v.isQuantized() {
		return tensor.Float32
	}
	return v.element
}

func (v *value) named(name string) *value {
	return &value{name: name, label: v.label, element: v.element, shape: v.shape, grid: v.grid}
}

// load gives a constant its data. As in TFLite Micro, a buffer may be longer than its tensor.
func (f *file) load(d *declaration) *value {
	v := d.describe()
	switch size := v.element.Bytes(v.shape.Size()); {
	case d.sparsity.source != nil:
		v.data = densify(d, v.element)
	case len(d.data) >= size:
		v.data = &tensor.Tensor{Type: v.element, Shape: v.shape, Data: d.data[:size:size]}
	case len(d.data) == 0:
		damaged("tensor %q is read, but has no data and is no operator's output", d.name)
	case f.isCompressed:
		failf("tensor %q is compressed for TFLite Micro, which is not supported; use the model from before that", d.name)
	default:
		damaged("tensor %q is %v%v, but has %d bytes", d.name, v.element, v.shape, len(d.data))
	}
	if v.element == tensor.Bool {
		f.spend(len(v.data.Data))
		v.data.Data = slices.Clone(v.data.Data)
		for i, truth := range v.data.Data {
			v.data.Data[i] = min(truth, 1)
		}
	}
	return v
}

// stored names a value's elements as the file has them.
func (s *scope) stored(v *value) string {
	switch {
	case v.resource != nil:
		failf("it reads the handle of variable %q as a tensor", v.resource.label)
	case v.name == "":
		v.name = s.initializer(v.label, v.data)
	}
	return v.name
}

// real names the numbers for which a value stands.
func (s *scope) real(v *value) string {
	if !v.isQuantized() {
		return s.stored(v)
	}
	return s.convert("DequantizeLinear", s.stored(v), v)
}

// quantized names real numbers as elements of a value.
func (s *scope) quantized(x string, like *value) string {
	if !like.isQuantized() {
		return x
	}
	return s.convert("QuantizeLinear", x, like)
}

func (s *scope) convert(op, x string, v *value) string {
	shape, a := tensor.Shape{}, attrs{}
	if len(v.scales) > 1 {
		if shape, a["axis"] = (tensor.Shape{len(v.scales)}), v.axis; v.isPlanar {
			a["axis"] = fromPlanar[v.axis]
		}
	}
	s.spend(12 * len(v.scales))
	return s.opWith(op, a, x, s.constant(tensor.FromFloats(tensor.Float32, shape, v.scales...)),
		s.constant(tensor.FromInts(v.element, shape, v.zeros...)))
}

// permuted transposes a value that is not planar. Constants stay constants, as the weights of an ONNX model are.
func (s *scope) permuted(v *value, perm ...int) *value {
	if len(v.shape) != len(perm) {
		failf("%q has the shape %v, but must have %d axes", v.label, v.shape, len(perm))
	}
	key := fmt.Sprint(perm)
	if v.permutations[key] != nil {
		return v.permutations[key]
	}
	moved := v.named("")
	if moved.shape = tensor.Permute(v.shape, perm); len(v.scales) > 1 {
		moved.axis = slices.Index(perm, v.axis)
	}
	if v.data == nil {
		moved.name = s.transpose(s.stored(v), perm...)
		return moved
	}
	s.spend(len(v.data.Data))
	moved.data = v.data.Select(tensor.Contiguous(v.shape).Transpose(perm))
	if v.permutations == nil {
		v.permutations = map[string]*value{}
	}
	v.permutations[key] = moved
	return moved
}

// plain returns a value in the file's order of axes.
func (s *scope) plain(v *value) *value {
	if !v.isPlanar {
		return v
	}
	return v.named(s.transpose(v.name, fromPlanar...))
}

// planar returns a value as NCHW. One of fewer axes is first extended, as for broadcasting.
func (s *scope) planar(v *value) *value {
	added := len(toPlanar) - len(v.shape)
	if v.isPlanar || added == len(toPlanar) {
		return v
	}
	if added > 0 {
		wide := v.named("")
		if wide.shape = slices.Concat(slices.Repeat(tensor.Shape{1}, added), v.shape); len(v.scales) > 1 {
			wide.axis += added
		}
		if v.data != nil {
			wide.data = v.data.Reshaped(wide.shape)
		} else {
			wide.name = s.op("Unsqueeze", s.stored(v), s.ints(tensor.RowMajor(added)...))
		}
		v = wide
	}
	moved := v.named(s.stored(s.permuted(v, toPlanar...)))
	moved.isPlanar = true
	return moved
}
