package generic

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/packed"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/tensor"
)

// packedParams describes quantised weights as the kernels read them: see packed.tmpl.
type packedParams struct {
	scalar.Conv
	Codes    packed.Product
	HasZeros bool
}

// Input is the index of the element that meets the weights of a step.
func (p packedParams) Input(c *targets.Call) []string {
	switch {
	case !p.IsConvolution():
		return c.Y().Loops("i").With(-1, "k")
	case p.IsDepthwise():
		return p.InputIndex("m + j")
	}
	return p.InputIndex("c")
}

// parsePacked packs the weights, scales and zero points of any packed layer in panels of output channels.
func parsePacked(l *layers.Layer, plan *targets.Plan) error {
	codes, err := packed.Of(l)
	if err != nil {
		return err
	}
	conv := scalar.NewConv(gemm.Of(l), scalar.PanelWidth)
	conv.Panels.Split(plan)
	plan.Pack = func() ([]targets.Packed, error) { return packCodes(codes, conv.Panels) }
	plan.Params = func(c *targets.Call) any {
		p := packedParams{Conv: conv, Codes: codes}
		if _, p.HasZeros = c.Packed["zeros"]; conv.IsConvolution() {
			p.Conv = conv.Over(c)
		}
		return p
	}
	return nil
}

// packCodes arranges the weights as [panel][k][lane], so that the lanes of one step fill as many bytes as a weight has
// bits.
func packCodes(p packed.Product, panels gemm.Panels) ([]targets.Packed, error) {
	m, err := p.Load()
	if err != nil {
		return nil, err
	}
	weights := gemm.Layout{NR: panels.Width, KR: 1, Bits: m.Bits()}.Pack(tensor.Uint8, panels, m.Filters())
	channels, reach := panels.Channels(), panels.Reach()
	constants := []targets.Packed{
		{Name: "weights", Data: weights, Reach: reach},
		{Name: "scales", Data: m.Parameters(m.ScaleType, channels, m.Scale), Reach: reach},
	}
	if m.ZeroType != 0 {
		zeros := m.Parameters(m.ZeroType, channels, m.Zero)
		constants = append(constants, targets.Packed{Name: "zeros", Data: zeros, Reach: reach})
	}
	return constants, nil
}
