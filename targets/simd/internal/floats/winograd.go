package floats

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// Winograd's F(2x2, 3x3) computes a patch of outputs from one of inputs, with a product for each of those; float.h has
// the transforms of both. No input outside an output's window enters its sum. Larger patches add such inputs and
// subtract them again, so that one large value or NaN would spoil outputs that must not depend on it.
const (
	patchOutputs, patchInputs = 2, 4
	patchPoints               = patchInputs * patchInputs
	// patchCycles are what one vector of channels takes to be transformed, in or out.
	patchCycles = 28
)

// weightTransform takes three taps to the points 0, 1, -1 and infinity.
var weightTransform = [patchInputs][3]float64{{-1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}

func patchesIn(y tensor.Shape) int {
	return y[0] * symbolic.CeilDiv(y[2], patchOutputs) * symbolic.CeilDiv(y[3], patchOutputs)
}

// patchGranule is the least whole number of patches that leaves no part of an extent narrower than one.
func patchGranule(extent int) int {
	granule := patchOutputs
	for extent%granule == 1 {
		granule += patchOutputs
	}
	return granule
}

// winograd is a convolution as one matrix product for each point: patches by channels, times channels by columns.
type winograd struct {
	Machine
	layer             *layers.Layer
	channels, columns int
	packing
	// room is the most patches that a block has.
	room int
}

// parseWinograd takes plain 3x3 convolutions.
func (m Machine) parseWinograd(onlyIfFaster bool) targets.Parser {
	return func(l *layers.Layer, plan *targets.Plan) error {
		op, y := l.Op.(layers.Conv), l.Outputs[0]
		direct, err := m.convProduct(l, plan)
		plain := layers.NewWindow(3, 3)
		switch {
		case err != nil:
			return err
		case !op.Kernel.Equal(plain.Kernel) || op.Groups > 1 ||
			!slices.Equal(op.Strides, plain.Strides) || !slices.Equal(op.Dilations, plain.Dilations):
			return errors.New("it is no plain 3x3 convolution")
		case direct.takesPairs():
			return errors.New("it multiplies in bfloat16")
		case !direct.packed:
			return targets.RequireConstants(l.Inputs[1])
		case direct.channels < 2*fewChannels || min(y.Shape[2], y.Shape[3]) < patchOutputs || y.IsDynamic():
			return errors.New("it has too few channels or pixels")
		}
		k := &winograd{Machine: m, layer: l, channels: direct.channels, columns: direct.columns}
		if cycles := k.choose(); onlyIfFaster && cycles >= 0.9*direct.cycles() {
			return errors.New("the direct convolution seems as fast")
		}
		k.plan(plan)
		return nil
	}
}

func (k *winograd) plan(plan *targets.Plan) {
	plan.Splits[1].Granule = k.panelColumns()
	for axis := 2; axis < 4; axis++ {
		plan.Splits[axis].Granule = patchGranule(k.layer.Outputs[0].Shape[axis])
	}
	keepStatic(k.layer, plan)
	plan.Scratch = func(box tensor.Shape) int {
		inputs, sums := k.pitches(min(k.room, patchesIn(box)))
		return patchPoints * (inputs + sums) * floatBytes
	}
	plan.Pack, plan.Params = k.pack, func(c *targets.Call) any { return k.sweep(c) }
}

func (k *winograd) panelColumns() int { return k.vectors * k.Lanes / k.fold }

func (k *winograd) problem(patches int) problem {
	return problem{
		height: 1, width: patches, columns: k.columns, channels: k.channels, taps: 1, widthTaps: 1, stride: 1, dilation: 1,
		across: k.channels,
	}
}

// choose sets the packing and the room, and returns the cycles that the layer takes.
func (k *winograd) choose() float64 {
	const somePatches, leastPatches, mostPatches = 24, 28, 56
	patches := patchesIn(k.layer.Outputs[0].Shape)
	weightBytes, patchBytes := patchPoints*k.channels*k.columns*floatBytes, patchPoints*k.channels*floatBytes
	if k.room = somePatches; weightBytes > farBytes {
		k.room = min(max(leastPatches, 2*farBytes/patchBytes), mostPatches)
	}
	k.room = vec.EvenPart(patches, k.room)
	var cycles float64
	k.packing, cycles = k.choosePacking(k.problem(k.room), func(p packing) bool {
		return p.fold == 1 || k.columns < k.Lanes
	})
	t, _ := k.chooseTile(k.problem(k.room), k.packing, shape{1, k.room})
	blocks := symbolic.CeilDiv(patches, k.room)
	k.room = min(symbolic.RoundUp(k.room, t.width), patches)
	vectors := symbolic.CeilDiv(k.channels, k.Lanes) + symbolic.CeilDiv(k.columns, k.Lanes)
	return max(cycles*float64(patchPoints*blocks), FetchCycles(weightBytes)) + float64(patches*vectors*patchCycles)
}

// pitches are the floats between the points of a block, in its inputs and in its sums. They are an odd number of cache
// lines, to spread over its sets.
func (k *winograd) pitches(patches int) (inputs, sums int) {
	const line = 16
	odd := func(floats int) int { return (symbolic.CeilDiv(floats, line) | 1) * line }
	return odd(patches*k.channels + max(k.Lanes-k.channels, 0)), odd(patches * symbolic.RoundUp(k.panelColumns(), k.Lanes))
}

// pack has the transformed weights in the order [point][channel].
func (k *winograd) pack() ([]targets.Packed, error) {
	filters, err := gemm.Of(k.layer).FloatWeights()
	if err != nil {
		return nil, err
	}
	return k.packPanels(k.layer, k.packing, tensor.Float32, patchPoints*k.channels, func(column int, points []int) {
		w := filters(column)
		for channel := range k.channels {
			at := channel
			for _, down := range weightTransform {
				var line [3]float64
				for i := range line {
					taps := w[i*k.channels+channel:]
					line[i] = down[0]*taps[0] + down[1]*taps[3*k.channels] + down[2]*taps[6*k.channels]
				}
				for _, across := range weightTransform {
					points[at] = int(math.Float32bits(float32(across[0]*line[0] + across[1]*line[1] + across[2]*line[2])))
					at += k.channels
				}
			}
		}
	}), nil
}
