package xpulp

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// depthwiseLayout has a row for each channel.
var depthwiseLayout = gemm.Layout{NR: 1, KR: 2, Bits: 16, Head: []gemm.Field{gemm.Bias, gemm.Multiplier, gemm.Offset}}

// depthwiseParams is what xpulp_depthwise.c.tmpl sees.
type depthwiseParams struct {
	gemm.Plane
	gemm.Epilogue
	// Frame is the Plane over what the taps read: the input, or a padded copy of a channel. That has FrameWords, which
	// are first filled with the byte Padding.
	Frame      gemm.Plane
	FrameWords int
	Padding    byte
	// Blocks are how many outputs of a row are computed at once: as many as fit, and then any that are left.
	Blocks []int
}

// FirstTap counts the halfwords before a channel's weights.
func (depthwiseParams) FirstTap() int { return depthwiseLayout.Bytes(0) / 2 }

// tapProduct adds, to the sum of an Output of a block, the element at the offset Input times the weight of a Tap.
type tapProduct struct{ Output, Input, Tap int }

// Products lists those of a block, row by row of the window, so that neighbouring outputs share their loads.
func (d depthwiseParams) Products(outputs int) (products []tapProduct) {
	offsets, width := d.Frame.TapOffsets(), d.Columns.Taps
	for first := 0; first < len(offsets); first += width {
		for output := range outputs {
			for tap := first; tap < first+width; tap++ {
				products = append(products, tapProduct{output, offsets[tap] + output*d.Frame.Columns.Step(), tap})
			}
		}
	}
	return products
}

func parseDepthwise(l *layers.Layer, plan *targets.Plan) error {
	// The taps are unrolled, and more than these would fill a core's stack.
	const mostTaps = 49
	p := gemm.Of(l)
	switch err := checkConv(p); {
	case err != nil:
		return err
	case !p.IsDepthwise():
		return errors.New("it is not depthwise")
	case p.Taps > mostTaps:
		return errors.New("its window is too large")
	}
	if w := p.Filter.Window; w.HasPadding() {
		plan.Scratch = func(tile tensor.Shape) int {
			size := 1
			for i, outputs := range tile[2:] {
				size *= gemm.Along(w, i).Span(max(outputs, 1))
			}
			return symbolic.RoundUp(size, word)
		}
	}
	plan.Params = func(c *targets.Call) any { return planDepthwise(p, gemm.PlaneOf(p.Filter.Window, c.X(), c.Y())) }
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := p.Filters(0)
		if err != nil {
			return nil, err
		}
		weights := depthwiseLayout.Pack(tensor.Uint32, p.PanelsAcrossGroups(1), filters)
		return []targets.Packed{{Name: "weights", Data: weights, Reach: layers.Follow(1)}}, nil
	}
	return nil
}

func planDepthwise(p gemm.Product, plane gemm.Plane) depthwiseParams {
	rows, columns := plane.Rows, plane.Columns
	block := blockFor(columns.Out.High())
	d := depthwiseParams{
		Plane: plane, Epilogue: p.Epilogue(), Frame: plane, Padding: byte(p.InputZero), Blocks: []int{block},
	}
	if !columns.Out.IsConst() || columns.Out.High()%block != 0 {
		d.Blocks = append(d.Blocks, 1)
	}
	if plane.Padded() {
		width := columns.Span(max(columns.Out.High(), 1))
		d.Frame.Rows.InPitch, d.Frame.Columns.InPitch = width, 1
		d.FrameWords = symbolic.CeilDiv(rows.Span(max(rows.Out.High(), 1))*width, word)
	}
	return d
}

// blockFor prefers a block that leaves nothing of a row over.
func blockFor(outputs int) int {
	for _, block := range []int{4, 5, 3} {
		if outputs%block == 0 {
			return block
		}
	}
	return min(outputs, 4)
}
