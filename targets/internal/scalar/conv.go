// Package scalar has the parsers of the portable kernels that several families of targets bind.
package scalar

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// PanelWidth is the most output channels that a kernel sums at once. Eight sums fill a vector register or two, and
// still fit the scalar registers of a RISC core.
const PanelWidth = 8

// Conv is how a convolution walks a box: pixel by pixel, and for each pixel panel by panel.
type Conv struct {
	gemm.Product
	Panels gemm.Panels

	// The rest is set by Over. Extent is the box's output channels.
	Pixels targets.Loops
	Slide  targets.Slide
	Extent symbolic.Int
}

// NewConv cuts the channels into panels, which straddle groups only if the layer is depthwise.
func NewConv(p gemm.Product, width int) Conv {
	if p.IsDepthwise() {
		return Conv{Product: p, Panels: p.PanelsAcrossGroups(width)}
	}
	return Conv{Product: p, Panels: p.Panels(width)}
}

// Over completes the walk for a call.
func (c Conv) Over(call *targets.Call) Conv {
	c.Pixels, c.Extent = call.Y().Loops("i").Except(1), call.Y().Extent(1)
	c.Slide = call.Slide(c.Filter.Window, c.Pixels.Index)
	return c
}

// HasOnePanel is Panels.IsOne for the box.
func (c Conv) HasOnePanel() bool { return c.Panels.IsOne(c.Extent) }

// InputIndex is that of a tap's element in one channel of the variable `group`, if there are several.
func (c Conv) InputIndex(channel string) []string {
	if c.Panels.Grouped {
		channel = templates.Plus(templates.Scaled("group", c.Inputs), channel)
	}
	return append([]string{c.Pixels.Index[0], channel}, c.Slide.Positions()...)
}

// Accumulator is the type of the sums. Those of 32 bits are unsigned, so that they wrap.
func (c Conv) Accumulator() tensor.Type {
	switch {
	case c.Exact:
		return tensor.Int64
	case c.Quantized:
		return tensor.Uint32
	}
	return c.Layer.Inputs[0].Type
}

// ParseConv serves Conv, ConvTranspose and QConv with constant weights.
func ParseConv(l *layers.Layer, plan *targets.Plan) error {
	if err := targets.RequireConstants(l.Inputs[1]); err != nil {
		return err
	}
	if l.Inputs[1].Shape.Size() == 0 {
		return errors.New("it has no weights")
	}
	c := NewConv(gemm.Of(l), PanelWidth)
	c.Panels.Width = min(PanelWidth, c.Panels.Run)
	reach := c.Panels.Split(plan)
	plan.Params = func(call *targets.Call) any { return c.Over(call) }
	plan.Pack = func() ([]targets.Packed, error) {
		weights, err := packCentered(c.Product, c.Panels)
		packed := []targets.Packed{{Name: "weights", Data: weights, Reach: reach}}
		return append(packed, c.Epilogue().Lists(layers.Follow(1))...), err
	}
	return nil
}

// packCentered lays weights out as [panel][tap][input channel][lane]. Integers are less their zero points, and take
// one byte if all fit.
func packCentered(p gemm.Product, panels gemm.Panels) (*tensor.Tensor, error) {
	weights, err := p.Weights()
	if err != nil {
		return nil, err
	}
	t := p.Layer.Inputs[1].Type
	if p.Quantized {
		if t = tensor.Int8; weights.Bits(p.Channels()) > t.Bits() {
			t = tensor.Int16
		}
	}
	return gemm.Layout{NR: panels.Width, KR: 1, Bits: t.Bits()}.Pack(t, panels, weights), nil
}

// packLists packs what a QConv has for each channel: the epilogue's lists, and "biases" for inputs plus a shift.
func packLists(p gemm.Product, inputShift int) ([]targets.Packed, error) {
	constants, err := targets.Constants(p.Layer.Inputs[1:]...)
	if err != nil {
		return nil, err
	}
	biases := p.Layer.Op.(layers.QConv).FoldedBias(constants[0], constants[1], inputShift)
	return append(p.Epilogue().Lists(layers.Follow(1)), gemm.List("biases", tensor.Int32, biases, layers.Follow(1))), nil
}
