package floats

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// fewChannels are read wherever they lie, so that an image needs no change of layout.
const fewChannels = 4

// askChannelsLast sets the layouts of a layer that slides a window.
func askChannelsLast(l *layers.Layer, plan *targets.Plan) {
	order := tensor.ChannelsLast(l.Outputs[0].Rank())
	plan.In[0] = targets.Layout{Order: order, Need: targets.Innermost}
	plan.Out[0] = plan.In[0]
	for i := 3; i < len(l.Inputs); i++ {
		if l.Inputs[i].Rank() == len(order) {
			plan.In[i].Order = order
		}
	}
}

// outputsLast is the layout of weights with a vector of output channels for each tap and input channel.
func outputsLast(rank int) targets.Layout {
	return targets.Layout{Order: append(tensor.RowMajor(rank)[2:], 1, 0), Need: targets.Innermost}
}

// newConv describes a convolution, but for its spatial axes.
func (m Machine) newConv(l *layers.Layer, plan *targets.Plan, groups int) (*product, error) {
	x, w := l.Inputs[0], l.Inputs[1]
	askChannelsLast(l, plan)
	if x.Shape[1] <= fewChannels {
		plan.In[0].Need = targets.Preferred
	}
	if !w.IsConstant() {
		plan.In[1] = outputsLast(w.Rank())
	}
	return &product{
		Machine: m, layer: l, axes: []pixelAxis{plainAxis(0, 0, x.Shape[0])},
		columnAxis: 1, channelAxis: 1, weightChannels: 1,
		groups: groups, channels: w.Shape[1], columns: w.Shape[0] / groups,
		packed: w.IsConstant(), mayFold: x.Shape[1] > fewChannels,
	}, checkProduct(l)
}

func (m Machine) convProduct(l *layers.Layer, plan *targets.Plan) (*product, error) {
	op, x, y := l.Op.(layers.Conv), l.Inputs[0].Shape, l.Outputs[0].Shape
	p, err := m.newConv(l, plan, op.Groups)
	for i, taps := range op.Kernel {
		axis := i + 2
		p.axes = append(p.axes, pixelAxis{
			output: axis, input: axis, kernel: axis, batch: -1,
			extent: y[axis], stride: op.Strides[i], dilation: op.Dilations[i],
			phases: []phase{{taps: tensor.RowMajor(taps)}},
			padded: op.Before[i] > 0 || (y[axis]-1)*op.Strides[i]+op.Span(i) > x[axis],
		})
	}
	return p, err
}

func (m Machine) parseConv(vectors int) targets.Parser {
	return func(l *layers.Layer, plan *targets.Plan) error {
		if gemm.Of(l).IsDepthwise() {
			return errors.New("it is depthwise")
		}
		p, err := m.convProduct(l, plan)
		if err != nil {
			return err
		}
		return p.plan(plan, vectors)
	}
}

// parseConvTranspose sees the outputs that lie a stride apart as an ordinary convolution over some of the taps.
func (m Machine) parseConvTranspose(vectors int) targets.Parser {
	const mostPhases, mostSweeps = 1 << 10, 16
	return func(l *layers.Layer, plan *targets.Plan) error {
		op, x, y := l.Op.(layers.ConvTranspose), l.Inputs[0].Shape, l.Outputs[0].Shape
		p, err := m.newConv(l, plan, op.Groups)
		switch {
		case err != nil:
			return err
		case gemm.Of(l).IsDepthwise():
			return errors.New("it is depthwise")
		case !p.packed:
			return targets.RequireConstants(l.Inputs[1])
		case tensor.Shape(op.Strides).Size() > mostPhases:
			return errors.New("its strides are too long")
		}
		sweeps := 1
		for i := range op.Kernel {
			a := spreadAxis(op.Window, i, x[i+2], y[i+2])
			p.axes, sweeps = append(p.axes, a), sweeps*len(a.runs(a.extent))
		}
		if sweeps > mostSweeps {
			return errors.New("too many of its outputs differ in their taps")
		}
		return p.plan(plan, vectors)
	}
}

// spreadAxis finds the phases of a spatial axis of a transposed convolution.
func spreadAxis(w layers.Window, i, inputs, outputs int) pixelAxis {
	stride, dilation := w.Strides[i], w.Dilations[i]
	a := pixelAxis{
		output: i + 2, input: i + 2, kernel: i + 2, batch: -1,
		extent: outputs, stride: 1, dilation: dilation / symbolic.GCD(stride, dilation), phases: make([]phase, stride),
	}
	start := symbolic.FloorDiv(w.Before[i]-w.Span(i)+stride, stride)
	for number := range a.phases {
		p := &a.phases[number]
		for _, tap := range slices.Backward(tensor.RowMajor(w.Kernel[i])) {
			spread := number + w.Before[i] - tap*dilation
			if spread%stride != 0 {
				continue
			}
			if len(p.taps) == 0 {
				p.lead = spread/stride - start
			}
			p.taps = append(p.taps, tap)
			a.padded = a.padded || spread < 0 || spread/stride+symbolic.CeilDiv(outputs-number, stride) > inputs
		}
	}
	return a
}
