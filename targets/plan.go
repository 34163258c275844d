package targets

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Parser is the Go part of a binding. It refuses a layer with a reason, or adds to the plan that the manifest began.
// It is called often, so it must be pure and cheap: work on weights belongs in Plan.Pack.
type Parser func(l *layers.Layer, plan *Plan) error

// Plan is what a binding asks for, and promises, for one layer.
type Plan struct {
	// Vector is given to the parsers of the vector layer: the traits of the platform that is to have the kernel.
	Vector Vector
	// Multiprocessors is given to parsers: those of the platform's device, and at least 1.
	Multiprocessors int
	// In and Out have the layout of each operand.
	In, Out []Layout
	// Splits says, for each axis of the output, where a box may be cut.
	Splits []Split
	// Scratch gives the bytes of working memory for a box of at most the given shape. It may be nil.
	Scratch func(tile tensor.Shape) int
	// Cycles estimates the time of one call on a box, so that streaming can tell what small tiles cost. It may be nil.
	Cycles func(tile tensor.Shape) float64
	// Pack returns constants made for the kernel, such as rearranged weights. It may be nil.
	Pack func() ([]Packed, error)
	// Params computes what the template sees as .Params. It may be nil.
	Params func(*Call) any
	// InPlace promises that each output element is written only after the same element of every input was last read,
	// so that the output may take the place of an input.
	InPlace bool
	// Updates narrows InPlace to the first input, for a kernel that changes a copy of it in any order.
	Updates bool
	// OneCore keeps the kernel from running on several cores at once, as it must if it drives an accelerator.
	OneCore bool
	// InRAM keeps the operands out of the scratchpad, and aligns them as the arena, for an engine that fetches them itself.
	InRAM bool
	// Launch, if set, makes the kernel cooperative: all the threads of a launch on a device run it, on the whole output.
	// It is called after Params.
	Launch func(*Call) Launch
	// Overread is how many bytes past the end of an input the kernel may read and ignore.
	Overread int
	// OnlyTuned marks a kernel that fits the layer, but is expected to be slower than a later one. It gets the layer
	// only from --autotune.
	OnlyTuned bool

	// failure is the first mistake that a manifest's expression has shown.
	failure error
	// packed numbers the inputs that Pack stands in for.
	packed []int
}

// Packs reports whether an input goes into the packed constants. A parser's Pack is taken to read all constant inputs.
func (p *Plan) Packs(input int) bool { return slices.Contains(p.packed, input) }

// Replaces reports whether the plan suits a graph that was laid out and ordered for another.
func (p *Plan) Replaces(other *Plan) bool {
	suits := func(l, given Layout) bool {
		return l.Need == Preferred || l.Need <= given.Need && slices.Equal(l.Order, given.Order)
	}
	return slices.EqualFunc(p.In, other.In, suits) && slices.EqualFunc(p.Out, other.Out, suits) &&
		p.InPlace == other.InPlace && p.Updates == other.Updates
}

// Need is how much a kernel depends on a layout.
type Need int

// The degrees of need.
const (
	// Preferred takes any strides, but runs best in the layout's order.
	Preferred Need = iota
	// Innermost needs the order's last axis to have a stride of 1, and no stride to be negative.
	Innermost
	// Dense needs the whole tensor to lie in the order, without gaps.
	Dense
)

// Layout is how a kernel wants an operand to lie in memory. The zero Layout has no wish.
type Layout struct {
	Order tensor.Order
	Need  Need
}

// ContiguousAlong is the layout that has some axes innermost, and needs a stride of 1 on the last of them.
func ContiguousAlong(rank int, axes ...int) Layout {
	outer := slices.DeleteFunc(tensor.RowMajor(rank), func(axis int) bool { return slices.Contains(axes, axis) })
	return Layout{Order: append(outer, axes...), Need: Innermost}
}

// Allows reports whether the kernel can take an operand that lies so.
func (l Layout) Allows(v tensor.View) bool {
	switch {
	case len(l.Order) == 0 || l.Need == Preferred:
		return true
	case l.Need == Dense:
		return v.IsDense(l.Order)
	}
	return l.Suits(v) && slices.Min(v.Strides) >= 0
}

// Suits reports whether the axis that the kernel wants innermost is.
func (l Layout) Suits(v tensor.View) bool {
	if len(l.Order) == 0 {
		return true
	}
	inner := l.Order[len(l.Order)-1]
	return v.Shape[inner] <= 1 || v.Strides[inner] == 1
}

// Split limits the boxes on one axis of the output. The zero Split allows any.
type Split struct {
	// Granule, if set, must divide a box's origin, and its extent too unless the box reaches the end of the axis.
	Granule int
	// Static needs the extent to be a constant, so that a shorter last tile gets a kernel of its own.
	Static bool
}

// require makes the granule a multiple of one more number.
func (s *Split) require(granule int) {
	step := max(s.Granule, 1)
	for granule > 1 && (s.Granule == 0 || s.Granule%granule != 0) {
		s.Granule += step
	}
}

// Packed is a constant that a binding makes for its kernel.
type Packed struct {
	// Name is the kernel's name for it, and the key in Call.Packed.
	Name string
	// Data is aligned for its element type.
	Data *tensor.Tensor
	// Reach says which part of Data's first axis a box of the output reads. It is whole by default.
	Reach layers.Reach
	// Format is whatever packing decided from the values, such as the type that holds them all. Plan.Params and the
	// template find it in Call.Packed.
	Format any
}

// Constants evaluates inputs that a kernel wants to pack.
func Constants(values ...*layers.Value) ([]*tensor.Tensor, error) {
	tensors := make([]*tensor.Tensor, len(values))
	for i, v := range values {
		var err error
		if tensors[i], err = v.Evaluate(); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// RequireConstants refuses inputs that are known only at run time.
func RequireConstants(values ...*layers.Value) error {
	for _, v := range values {
		if !v.IsConstant() {
			return fmt.Errorf("its operand %s is not constant", v.Describe())
		}
	}
	return nil
}
