package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/packed"
	"github.com/smelt/smelt/tensor"
)

// unpacking is the plan of the template "unpack depthwise", which turns a layer's few quantised weights into the float
// routine's panels. Its strings are C expressions.
type unpacking struct {
	Weights, Terms targets.Operand
	HasZeros       bool
	// Offset is the floats of scratch before the panels.
	Offset, Bits, LastChannel int
	// To points to the bias of the Lane, and its weight of the Tap goes to Slot from there.
	Lane, Tap loop
	To, Slot  string
	// The weight lies in Byte, and a left Shift takes it to the top of a word.
	Byte, Shift string
}

func (u floatUnit) parsePackedDepthwise(l *layers.Layer, plan *targets.Plan) error {
	weights, err := packed.Of(l)
	switch {
	case err != nil:
		return err
	case gemm.Of(l).Outputs > 1 || weights.Blocks() > 1:
		return errors.New("it is not depthwise, with one filter and one scale for each channel")
	case weights.Ternary:
		return errors.New("it would multiply by ternary weights")
	}
	d, err := u.newDepthwise(l, plan)
	if err != nil {
		return err
	}
	d.abreast, plan.Splits[1].Granule = 1, d.lanes
	windows := plan.Scratch
	plan.Scratch = func(tile tensor.Shape) int {
		return symbolic.RoundUp(windows(tile), 4) + 4*(1+d.Taps)*symbolic.RoundUp(tile[1], d.lanes)
	}
	plan.Pack = func() ([]targets.Packed, error) { return d.packQuantized(weights) }
	plan.Params = func(call *targets.Call) any {
		p := d.describe(call)
		p.Unpack, p.Filters = d.unpack(call, p.Channels), "(const uint32_t *)filters"
		p.Unpack.Offset = symbolic.CeilDiv(windows(tensor.Shape{1, p.Channels}), 4)
		return p
	}
	return nil
}

func (d *depthwise) unpack(call *targets.Call, channels int) *unpacking {
	u := &unpacking{
		Weights: call.Packed["weights"], Terms: call.Packed["terms"], Bits: d.Layer.Inputs[1].Type.Bits(),
		LastChannel: channels - 1, Lane: loopTo("lane", symbolic.RoundUp(channels, d.lanes)), Tap: loopTo("k", d.Taps),
	}
	if u.HasZeros = u.Weights.Format.(depthwiseFormat).hasZeros; d.Taps <= mostUnrolledTaps {
		u.Tap = u.Tap.unrolled()
	}
	lane, bit := u.Lane.value(), u.Tap.value().Times(u.Bits)
	u.To = sum("filters", lane.Div(d.lanes).Times(d.lanes*(1+d.Taps)), lane.Mod(d.lanes))
	u.Slot = scaled(sum(u.Tap, 1), d.lanes)
	u.Byte, u.Shift = bit.Div(8).String(), bit.Mod(8).Times(-1).Plus(32-u.Bits).Factor()
	return u
}

// packQuantized gives each channel a row of weights, from the low bits up, and one of terms: its bias, scale and any
// zero point.
func (d *depthwise) packQuantized(weights packed.Product) ([]targets.Packed, error) {
	m, err := weights.Load()
	if err != nil {
		return nil, err
	}
	bias, err := floatBiases(d.Product, true)
	if err != nil {
		return nil, err
	}
	format := depthwiseFormat{lanes: d.lanes, hasZeros: m.ZeroType != 0}
	var codes, terms gemm.Writer
	for channel := range d.Groups {
		var f gemm.Filter
		for _, code := range m.Row(channel, nil) {
			f.Weights = append(f.Weights, int(code))
		}
		gemm.Layout{NR: 1, KR: 1, Bits: m.Type.Bits()}.Append(&codes, []gemm.Filter{f})
		if terms.Floats(tensor.Float32, bias(channel), m.Scale(channel, 0)); format.hasZeros {
			terms.Floats(tensor.Float32, m.Zero(channel, 0))
		}
	}
	return []targets.Packed{
		{Name: "weights", Data: codes.Rows(tensor.Uint8, d.Groups), Reach: layers.Follow(1), Format: format},
		{Name: "terms", Data: terms.Rows(tensor.Float32, d.Groups), Reach: layers.Follow(1)},
	}, nil
}
