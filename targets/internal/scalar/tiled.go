package scalar

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Tile is the registers in which a scalar core sums an int8 convolution, with the template tiled_conv.c.tmpl.
//
// Inputs and weights are made unsigned, so that a product has 16 bits and one multiplication gives those of two pixels.
type Tile struct {
	// Routine names the template of the inner loop, which sees a TileLoop, or what any Plan makes of it.
	Routine string
	Plan    func(TileLoop) any
	// Pairs of pixels are multiplied by Lanes channels. A layer with one pixel takes Single channels instead.
	Pairs, Lanes, Single int
}

// TileLoop describes a routine
//
//	void f(const uint16_t *inputs, const uint8_t *weights, uint32_t *sums, const uint16_t *end)
//
// For each of Depth steps there are Pixels inputs and Lanes weights; sums is [pixel][lane]. A loop takes Body steps at
// a time until inputs reaches end, and then Rest steps follow.
type TileLoop struct{ Depth, Pixels, Lanes, Body, Rest int }

type tiledParams struct {
	ConvParams
	Routine string
	Loop    TileLoop
	// Plan is what the Routine sees.
	Plan any
	// WeightZero is the zero point of the unsigned weights, unless it varies: "zeros" is then packed.
	WeightZero int
}

// Parse is the targets.Parser of a QConv.
func (t Tile) Parse(l *layers.Layer, plan *targets.Plan) error {
	const body = 8
	op, w := l.Op.(layers.QConv), l.Inputs[1].Shape
	if err := checkFilters(l); err != nil {
		return err
	}
	loop := TileLoop{Depth: w[1:].Size(), Pixels: 2 * t.Pairs, Lanes: t.Lanes, Rest: w[1:].Size()}
	if l.Outputs[0].Shape[2:].Size() == 1 {
		loop.Pixels, loop.Lanes = 1, t.Single
	}
	if loop.Depth > body {
		loop.Body, loop.Rest = body, loop.Depth%body
	}
	outputs := w[0] / op.Groups
	panels := (outputs + loop.Lanes - 1) / loop.Lanes
	loop.Lanes = (outputs + panels - 1) / panels
	p := tiledParams{
		ConvParams{Lanes: loop.Lanes, GroupInputs: w[1], GroupOutputs: outputs, Ragged: outputs%loop.Lanes != 0},
		t.Routine, loop, loop, op.WeightZeros[0] + 128,
	}
	if t.Plan != nil {
		p.Plan = t.Plan(loop)
	}
	reach := p.SplitPanels(plan, op.Groups, panels)
	plan.Params = func(*targets.Call) any { return p }
	plan.Scratch = func(tensor.Shape) int { return 2 * loop.Pixels * loop.Depth }
	plan.Pack = func() ([]targets.Packed, error) {
		weights, packed, err := foldZero(l, op.InputZero+128)
		if err != nil {
			return nil, err
		}
		zeros, varies := make([]int, w[0]), false
		for i := range weights {
			channel := i / loop.Depth
			zeros[channel] = op.WeightZeros[channel] + 128
			weights[i], varies = weights[i]+zeros[channel], varies || zeros[channel] != p.WeightZero
		}
		if varies {
			packed = append(packed, targets.Packed{Name: "zeros", Data: tensor.FromInts(tensor.Uint8, w[:1], zeros...),
				Reach: layers.Follow(1)})
		}
		data := p.pack(tensor.FromInts(tensor.Uint8, w, weights...), op.Groups, panels)
		return append(packed, targets.Packed{Name: "weights", Data: data, Reach: reach}), nil
	}
	return nil
}

func checkFilters(l *layers.Layer) error {
	if l.Inputs[0].Shape.Size() == 0 || l.Inputs[1].Shape.Size() == 0 {
		return errors.New("it has an empty operand")
	}
	return targets.RequireConstants(l.Inputs[1:]...)
}

// foldZero returns a QConv's weights less their zero points. It packs the multipliers, and "biases" that take a zero
// point of the inputs out of the sums.
func foldZero(l *layers.Layer, inputZero int) ([]int, []targets.Packed, error) {
	op := l.Op.(layers.QConv)
	constants, err := targets.Constants(l.Inputs[1:]...)
	if err != nil {
		return nil, nil, err
	}
	weights, biases := op.CenteredWeights(constants[0]), constants[1].Ints()
	for i, weight := range weights {
		biases[i/(len(weights)/len(biases))] -= inputZero * weight
	}
	for i, bias := range biases {
		biases[i] = int(int32(bias))
	}
	data := tensor.FromInts(tensor.Int32, constants[1].Shape, biases...)
	return weights, append(multipliers(op.Requant),
		targets.Packed{Name: "biases", Data: data, Reach: layers.Follow(1)}), nil
}

// ParseUnrolledDepthwise is the targets.Parser of a QConv with the template unrolled_depthwise.c.tmpl.
func ParseUnrolledDepthwise(l *layers.Layer, plan *targets.Plan) error {
	const mostTaps, mostMultiplier = 49, 3
	op, w := l.Op.(layers.QConv), l.Inputs[1].Shape
	if err := checkFilters(l); err != nil {
		return err
	}
	if op.Groups == 1 || w[1] > 1 || w[0] > mostMultiplier*op.Groups {
		return errors.New("it is not depthwise")
	} else if op.Kernel.Size() > mostTaps {
		return errors.New("its window is too large to unroll")
	}
	p := struct {
		Multiplier int
		// Taps has the distance of each from the first, on each spatial axis.
		Taps [][]int
	}{Multiplier: w[0] / op.Groups}
	for _, index := range op.Kernel.Indices() {
		distances := make([]int, len(index))
		for axis, i := range index {
			distances[axis] = i * op.Dilations[axis]
		}
		p.Taps = append(p.Taps, distances)
	}
	plan.Splits[1].Granule = p.Multiplier
	plan.Params = func(*targets.Call) any { return p }
	plan.Pack = func() ([]targets.Packed, error) {
		weights, packed, err := foldZero(l, op.InputZero)
		if err != nil {
			return nil, err
		}
		data := narrowest(weights, tensor.Shape{w[0], len(p.Taps)})
		return append(packed, targets.Packed{Name: "weights", Data: data, Reach: layers.Follow(1)}), nil
	}
	return nil
}
