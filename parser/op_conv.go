package parser

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Conv":          single(func(n *node) *layers.Value { return n.conv(n.in(0), n.in(1), n.inOr(2, nil)) }),
		"ConvTranspose": single(parseConvTranspose),
	})
}

// conv convolves as the node's attributes say. The bias may be nil.
func (n *node) conv(x, w, bias *layers.Value) *layers.Value {
	filter := n.filter(x, w)
	if bias == nil {
		bias = n.noBias(w)
	}
	return n.slide(x, filter.Window, layers.Like(x, 0), func(x *layers.Value) *layers.Value {
		return n.One(layers.Conv{Filter: filter}, x, w, bias)
	})
}

func (n *node) filter(x, w *layers.Value) layers.Filter {
	n.needRank(w, 3, tensor.MaxRank)
	n.needFixed(w, axesFrom(w, 0)...)
	return layers.Filter{Window: n.window(x, n.ints("kernel_shape", w.Shape[2:])), Groups: n.int("group", 1)}
}

func parseConvTranspose(n *node) *layers.Value {
	x, w, groups := n.in(0), n.in(1), n.int("group", 1)
	n.needRank(w, 3, tensor.MaxRank)
	n.needFixed(w, axesFrom(w, 0)...)
	if groups < 1 || groups > max(w.Shape[0], 1) || w.Shape[0]%groups != 0 {
		n.Failf("weights %s cannot be divided into %d groups", w.Describe(), groups)
	}
	// ONNX has the weights as [groups * inputs, outputs, kernel...].
	inputs, outputs, kernel := w.Shape[0]/groups, w.Shape[1], w.Shape[2:]
	w = n.Transpose(n.Reshape(w, groups, inputs, outputs, kernel.Size()), 0, 2, 1, 3)
	w = n.Reshape(w, slices.Concat([]int{groups * outputs, inputs}, kernel)...)
	filter := layers.Filter{Window: n.transposedWindow(x, n.ints("kernel_shape", kernel)), Groups: groups}
	return n.spread(x, filter.Window, func(x *layers.Value) *layers.Value {
		return n.One(layers.ConvTranspose{Filter: filter}, x, w, n.inOr(2, n.noBias(w)))
	})
}

func (n *node) noBias(w *layers.Value) *layers.Value {
	return n.Broadcast(layers.Like(w, 0), w.Shape[0])
}

// transposedWindow reads the attributes of a ConvTranspose. Output padding is less cut off at the end.
func (n *node) transposedWindow(x *layers.Value, kernel []int) layers.Window {
	w, mode := n.window(x, kernel), n.autoPad()
	extra, wanted := n.perAxis("output_padding", len(kernel), 0), n.ints("output_shape", nil)
	if len(wanted) == x.Rank() {
		wanted = wanted[2:]
	}
	if len(wanted) != 0 && len(wanted) != len(kernel) ||
		slices.Min(slices.Concat(extra, wanted, w.Before, w.After)) < 0 {
		n.Failf("its pads, output_padding and output_shape must suit a kernel of shape %v, and not be negative", kernel)
	}
	for axis, extent := range x.Shape[2:] {
		if same := strings.HasPrefix(mode, "SAME"); same || len(wanted) > 0 {
			whole := (extent-1)*w.Strides[axis] + w.Span(axis) + extra[axis]
			// SAME only ever cuts, as in ONNX's shape inference.
			target := min(extent*w.Strides[axis], whole)
			if len(wanted) > 0 {
				target = wanted[axis]
			}
			total := max(whole-target, 0)
			if w.Before[axis] = total - total/2; mode == "SAME_UPPER" {
				w.Before[axis] = total / 2
			}
			w.After[axis] = whole - target - w.Before[axis]
		}
		w.After[axis] -= extra[axis]
	}
	return w
}
