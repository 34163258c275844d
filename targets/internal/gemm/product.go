package gemm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// Product is a convolution or a matrix multiplication, as groups of output channels that each have a filter.
type Product struct {
	layers.Product
	Layer *layers.Layer
	// Each of the Groups has Inputs and Outputs channels. A matrix multiplication is one group, with one of the Taps.
	Groups, Inputs, Outputs, Taps int
}

// Of describes a layer that layers.ProductOf takes.
func Of(l *layers.Layer) Product {
	product, _ := layers.ProductOf(l)
	x, channels := l.Inputs[0].Shape, l.Outputs[0].Shape[product.ChannelAxis]
	p := Product{Product: product, Layer: l, Groups: 1, Inputs: x[len(x)-1], Outputs: channels, Taps: 1}
	if f := p.Filter; p.IsConvolution() {
		p.Groups, p.Inputs, p.Outputs, p.Taps = f.Groups, x[1]/f.Groups, channels/f.Groups, f.Kernel.Size()
	}
	return p
}

// Depth is the number of multiplications for one output.
func (p Product) Depth() int { return p.Inputs * p.Taps }

// Channels is the number of output channels in all groups.
func (p Product) Channels() int { return p.Groups * p.Outputs }

// IsDepthwise reports whether there are several groups, of one input and one output each.
func (p Product) IsDepthwise() bool { return p.Groups > 1 && p.Inputs == 1 && p.Outputs == 1 }

// IsOnePixel reports whether a convolution is a matrix-vector product for each image.
func (p Product) IsOnePixel() bool { return p.Layer.Outputs[0].Shape[2:].Size() == 1 }

// MergeGroups computes every n groups as one, whose filters have zeros for the inputs of the others.
// Filter.Groups remains the layer's.
func (p Product) MergeGroups(n int) Product {
	p.Groups, p.Inputs, p.Outputs = p.Groups/n, p.Inputs*n, p.Outputs*n
	return p
}

// RequireWeights refuses empty operands, and weights, scales or zero points that are known only at run time.
func (p Product) RequireWeights() error { return p.require(max(p.Bias, 2)) }

// RequireFilters is RequireWeights for a kernel that packs the bias too.
func (p Product) RequireFilters() error { return p.require(p.Joined) }

func (p Product) require(inputs int) error {
	in := p.Layer.Inputs
	if in[0].Shape.Size() == 0 || in[1].Shape.Size() == 0 {
		return errors.New("it has an empty operand")
	}
	return targets.RequireConstants(in[1:inputs]...)
}

// OperandZeros returns the zero points of a QMatMul's operands. It refuses any but one constant for each.
func (p Product) OperandZeros() (left, right int, err error) {
	zeros := p.Layer.Inputs[2:]
	if err := targets.RequireConstants(zeros...); err != nil {
		return 0, 0, err
	} else if zeros[0].Shape.Size() != 1 || zeros[1].Shape.Size() != 1 {
		return 0, 0, errors.New("an operand has several zero points")
	}
	data, err := targets.Constants(zeros...)
	if err != nil {
		return 0, 0, err
	}
	return int(data[0].Int(0)), int(data[1].Int(0)), nil
}
