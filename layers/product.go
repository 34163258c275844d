package layers

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Product is any convolution or matrix multiplication in one form. Input 0 is multiplied by input 1, the weights.
type Product struct {
	// Filter is zero for a matrix multiplication.
	Filter     Filter
	Transposed bool
	// Block and Ternary are those of a packed layer, whose inputs 2 and 3 are the weights' scales and zero points.
	// Block is 0 for any other.
	Block   int
	Ternary bool
	// Quantized is set for QConv, QDense and QMatMul. The last has zero points as inputs, and of Products only Requant.
	Quantized bool
	Products
	Epilogue Program

	// ChannelAxis is the output's axis of channels, or of columns. WeightAxis is the weights' axis that it follows.
	ChannelAxis, WeightAxis int
	// Bias numbers the input that is added, or is 0 if there is none. The inputs from Joined on are the epilogue's.
	Bias, Joined int
}

// ProductOf describes a layer, and reports whether it is a convolution or a matrix multiplication.
func ProductOf(l *Layer) (Product, bool) {
	const packedBias = 4
	p := Product{Bias: productInputs - 1}
	packed := func(op PackedConv, transposed bool) Product {
		return Product{
			Filter: op.Filter, Transposed: transposed, Block: op.Block, Ternary: op.Ternary, Epilogue: op.Epilogue,
			Bias: packedBias,
		}
	}
	switch op := l.Op.(type) {
	case Conv:
		p.Filter, p.Epilogue = op.Filter, op.Epilogue
	case ConvTranspose:
		p.Filter, p.Epilogue, p.Transposed = op.Filter, op.Epilogue, true
	case MatMul:
		p.Epilogue = op.Epilogue
	case QConv:
		p.Filter, p.Products, p.Quantized = op.Filter, op.Products, true
	case QDense:
		p.Products, p.Quantized = op.Products, true
	case QMatMul:
		p.Requant, p.Quantized, p.Bias = op.Requant, true, 0
	case PackedConv:
		p = packed(op, false)
	case PackedConvTranspose:
		p = packed(PackedConv(op), true)
	case PackedMatMul:
		p = packed(PackedConv{Block: op.Block, Ternary: op.Ternary, Epilogue: op.Epilogue}, false)
	default:
		return Product{}, false
	}
	p.Joined = len(l.Inputs) + 1 - p.Epilogue.Inputs()
	if p.ChannelAxis = 1; !p.IsConvolution() {
		if p.ChannelAxis = l.Outputs[0].Rank() - 1; !p.IsPacked() {
			p.WeightAxis = l.Inputs[1].Rank() - 1
		}
	}
	return p, true
}

// IsConvolution is false for a matrix multiplication.
func (p Product) IsConvolution() bool { return p.Filter.Groups > 0 }

// IsPacked reports whether the weights are quantised and the input is not.
func (p Product) IsPacked() bool { return p.Block > 0 }

// IsAsymmetric reports whether any weights have a zero point other than 0.
func (p Products) IsAsymmetric() bool {
	return slices.ContainsFunc(p.WeightZeros, func(zero int) bool { return zero != 0 })
}

// FoldedBias returns each channel's bias for a kernel that multiplies the inputs plus a shift, whatever their zero
// point, by the weights less theirs. The values are not wrapped to 32 bits.
func (op QConv) FoldedBias(w, bias *tensor.Tensor, inputShift int) []int {
	folded, depth := bias.Ints(), w.Shape[1:].Size()
	for i, weight := range op.CenteredWeights(w) {
		folded[i/depth] -= (op.InputZero + inputShift) * weight
	}
	return folded
}
