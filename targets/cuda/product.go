package cuda

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/packed"
	"github.com/smelt/smelt/tensor"
)

// product is a layer seen as batches of matrix products. A convolution has a batch for each group, a row for each
// position, and a column for each output channel of a group.
type product struct {
	gemm.Product
	// batch, row and column have the axes of the output through which each counts.
	batch, row, column []part
	// codes is set if the weights are quantised and the input is not.
	codes           *packed.Product
	multiprocessors int
}

// part is extent positions on an axis, which are step apart.
type part struct{ axis, extent, step int }

func productOf(l *layers.Layer, plan *targets.Plan) (*product, error) {
	p := &product{Product: gemm.Of(l), multiprocessors: plan.Multiprocessors}
	if err := errors.Join(requirePlain(l, l.Inputs...), requireBytes(l.Inputs[p.Joined:]...)); err != nil {
		return nil, err
	}
	if p.IsConvolution() {
		p.divideConvolution()
	} else {
		p.divideMatrices()
	}
	var err error
	if p.IsPacked() {
		p.codes, err = codesOf(l)
	}
	return p, err
}

func (p *product) divideConvolution() {
	y := p.Layer.Outputs[0].Shape
	p.batch, p.column = []part{{1, p.Groups, p.Outputs}}, []part{{1, p.Outputs, 1}}
	for axis, extent := range y {
		if axis != 1 {
			p.row = append(p.row, part{axis, extent, 1})
		}
	}
}

// divideMatrices makes one tall matrix of those that meet the same right operand.
func (p *product) divideMatrices() {
	in, y := p.Layer.Inputs, p.Layer.Outputs[0].Shape
	last := len(y) - 1
	p.column = []part{{last, y[last], 1}}
	right := []*layers.Value{in[1]}
	if p.Quantized {
		right = append(right, in[3])
	}
	for axis, extent := range y[:last] {
		varies := func(v *layers.Value) bool { return axis >= len(y)-v.Rank() && v.Shape[axis-len(y)+v.Rank()] > 1 }
		if axis < last-1 && slices.ContainsFunc(right, varies) {
			p.batch = append(p.batch, part{axis, extent, 1})
		} else {
			p.row = append(p.row, part{axis, extent, 1})
		}
	}
}

func extentOf(parts []part) int {
	size := 1
	for _, part := range parts {
		size *= part.extent
	}
	return size
}

func (p *product) size() size { return size{extentOf(p.row), extentOf(p.column), p.Depth()} }

// over returns a counter through some parts of the output, for an operand that has those axes.
func over(name string, parts []part, axes []axis) counter {
	steps := make([]axis, len(parts))
	for i, part := range parts {
		steps[i] = axis{part.extent, part.step * axes[part.axis].stride}
	}
	return count(name, steps...)
}

// atResult finds the element, of an operand that broadcasts to the output, that belongs to a sum.
func (p *product) atResult(o targets.Operand) *access {
	axes := axesOf(o, p.Layer.Outputs[0].Shape)
	return reach(o, over("batch", p.batch, axes), over("row", p.row, axes), over("column", p.column, axes))
}

// preferDepthInnermost asks for the order in which threads read the right operand best.
func (p *product) preferDepthInnermost(plan *targets.Plan) {
	rank := p.Layer.Inputs[1].Rank()
	switch {
	case p.IsPacked():
	case p.IsConvolution():
		plan.In[1].Order = tensor.ChannelsLast(rank)
	default:
		plan.In[1].Order = append(tensor.RowMajor(rank-2), rank-1, rank-2)
	}
}
