package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// window reads the attributes that convolutions and pools share, for a kernel that slides over x.
func (n *node) window(x *layers.Value, kernel []int) layers.Window {
	rank := len(kernel)
	if rank == 0 || x.Rank() != rank+2 {
		n.Failf("a kernel of shape %v cannot slide over %s", tensor.Shape(kernel), x.Describe())
	}
	w := layers.NewWindow(kernel...)
	w.Strides, w.Dilations = n.perAxis("strides", rank, 1), n.perAxis("dilations", rank, 1)
	if slices.Min(slices.Concat(kernel, w.Strides, w.Dilations)) < 1 {
		n.Failf("its kernel, strides and dilations must be positive")
	}
	switch mode := n.autoPad(); mode {
	case "NOTSET", "":
		pads := n.perAxis("pads", 2*rank, 0)
		w.Before, w.After = pads[:rank], pads[rank:]
	case "SAME_UPPER", "SAME_LOWER":
		for axis, extent := range x.Shape[2:] {
			outputs := (extent + w.Strides[axis] - 1) / w.Strides[axis]
			total := max((outputs-1)*w.Strides[axis]+w.Span(axis)-extent, 0)
			if w.Before[axis] = total / 2; mode == "SAME_LOWER" {
				w.Before[axis] = total - total/2
			}
			w.After[axis] = total - w.Before[axis]
		}
	}
	return w
}

func (n *node) autoPad() string {
	return n.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")
}

// perAxis returns a list attribute that must have count entries, or be absent or empty.
func (n *node) perAxis(name string, count, fallback int) []int {
	values := n.ints(name, nil)
	if len(values) == 0 {
		return slices.Repeat([]int{fallback}, count)
	}
	if len(values) != count {
		n.Failf("its attribute %s has %d entries, but needs %d", name, len(values), count)
	}
	return values
}
