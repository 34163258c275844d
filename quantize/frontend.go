package quantize

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// isFrontEnd reports whether a step is a product of an audio front end that is faster in float than in integers.
// Where a filter bank is all that a model has to quantise, it is what the user means.
func (p *plan) isFrontEnd(s *step) bool {
	return p.isFourier(s.Node) || p.isFilterBank(s.Node) && slices.ContainsFunc(p.nodes, func(n *onnx.Node) bool {
		isProduct := p.roles[n] == multiplying || slices.Contains([]string{"GRU", "LSTM", "RNN"}, p.operator(n))
		return isProduct && !p.kept[n] && !p.isFourier(n) && !p.isFilterBank(n)
	})
}

// isFourier reports whether a node is a transform, or a convolution that the compiler makes an FFT of.
func (p *plan) isFourier(n *onnx.Node) bool {
	if n.OpType != "Conv" || p.constant(n.Inputs[1]) == nil {
		return n.OpType == "STFT" || n.OpType == "DFT"
	}
	_, ok := layers.FourierBasisOf(p.constant(n.Inputs[1]))
	return ok
}

// isFilterBank reports whether a node multiplies a spectrum by a banded matrix. That has about two weights for each bin,
// so quantising the bins would cost more than the product, and their range is too wide for 8 bits.
func (p *plan) isFilterBank(n *onnx.Node) bool {
	const mostNodesBetween = 10
	if n.OpType != "MatMul" {
		return false
	}
	spectrum, bank := n.Inputs[0], p.constant(n.Inputs[1])
	if left := p.constant(spectrum); left != nil && len(left.Shape) == 2 {
		spectrum, bank = n.Inputs[1], left.Select(tensor.Contiguous(left.Shape).Transpose([]int{1, 0}))
	}
	return bank != nil && len(bank.Shape) == 2 && p.followsFourier(spectrum, mostNodesBetween) && layers.BandsOf(bank, 1) != nil
}

// followsFourier reports whether a transform lies within so many nodes before a tensor, with no product between.
func (p *plan) followsFourier(name string, nodes int) bool {
	n := p.writers[name]
	if n == nil || nodes == 0 {
		return false
	}
	first := slices.IndexFunc(n.Inputs, p.varies)
	return p.isFourier(n) || p.roles[n] != multiplying && first >= 0 && p.followsFourier(n.Inputs[first], nodes-1)
}
