package layers

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/smelt/smelt/tensor"
)

// Products is what integer convolutions and dense layers share. They sum (x - InputZero) * (w - WeightZeros[c]) and an
// int32 bias in 32 bits, which wrap, for each output channel c.
type Products struct {
	InputZero   int
	WeightZeros []int
	// Requant has a multiplier for each channel. If it is nil, the sums are the result.
	Requant *Requant
	// Exact is set where sums of int16 inputs could overflow. They then do not wrap. In each channel where one could
	// exceed 32 bits, a magnitude of SaturatingSum already saturates the result.
	Exact bool
}

// SaturatingSum is the least magnitude to which a kernel may limit the Exact sums that do not fit 32 bits.
const SaturatingSum = 1<<31 - 1<<24

func (p Products) String() string {
	return attributes(fmt.Sprint("input-zero=", p.InputZero), when(p.IsAsymmetric(), "asymmetric"),
		when(p.Requant != nil, "%v", p.Requant), when(p.HasOffsets(), "offsets"), when(p.Exact, "exact"))
}

// HasOffsets reports whether the requantisation has Offsets.
func (p Products) HasOffsets() bool { return p.Requant != nil && p.Requant.Offsets != nil }

func (p Products) resultType(in []*Value, channelAxis int) (tensor.Type, error) {
	if err := checkCount(in, 3); err != nil {
		return 0, err
	}
	if err := cmp.Or(checkActivations(in[0]), checkBytes(in[1])); err != nil {
		return 0, err
	}
	if p.Exact && (in[0].Type != tensor.Int16 || p.Requant == nil) {
		return 0, errors.New("only sums of int16 that are requantised can be exact")
	}
	if err := checkAxis(in[1], channelAxis); err != nil {
		return 0, err
	}
	channels := in[1].Shape[channelAxis]
	if in[2].Type != tensor.Int32 || len(p.WeightZeros) != channels ||
		p.Requant != nil && len(p.Requant.Multipliers) != channels || p.HasOffsets() && len(p.Requant.Offsets) != channels {
		return 0, fmt.Errorf("each of the %d channels needs an int32 bias, a zero point and a multiplier", channels)
	}
	if p.Requant == nil {
		return tensor.Int32, nil
	}
	return p.Requant.Type, nil
}

// QConv is a convolution of bytes, or of int16, with weights that are bytes. Padding stands for InputZero.
type QConv struct {
	Filter
	Products
}

func (QConv) Kind() string      { return "QConv" }
func (op QConv) String() string { return attributes(op.Filter.String(), op.Products.String()) }

func (op QConv) Infer(in []*Value) ([]Info, error) {
	result, err := op.resultType(in, 0)
	if err != nil {
		return nil, err
	}
	return op.infer(in, result)
}

// CenteredWeights returns the weights less their zero points.
func (op QConv) CenteredWeights(w *tensor.Tensor) []int {
	weights, depth := w.Ints(), w.Shape[1:].Size()
	for i := range weights {
		weights[i] -= op.WeightZeros[i/depth]
	}
	return weights
}

func (op QConv) Eval(in, out []*tensor.Tensor) error {
	x, w, bias, y := in[0], in[1], in[2], out[0]
	inputs := x.Ints()
	for i := range inputs {
		inputs[i] -= op.InputZero
	}
	convolve(op.Filter, inputs, op.CenteredWeights(w), x.Shape, w.Shape, y.Shape, func(at, channel, sum int) {
		total := int64(sum) + bias.Int(channel)
		if op.Exact {
			total = min(max(total, math.MinInt32), math.MaxInt32)
		}
		if op.Requant != nil {
			total = op.Requant.Apply(int32(total), channel)
		}
		y.SetInt(at, total)
	})
	return nil
}

// QDense multiplies rows x [M, K] by weights [K, N] and adds a bias [N].
// It decomposes into a pointwise QConv, and so runs on a target's convolution kernels.
type QDense struct{ Products }

func (QDense) Kind() string { return "QDense" }

func (op QDense) Infer(in []*Value) ([]Info, error) {
	result, err := op.resultType(in, 1)
	if err != nil {
		return nil, err
	}
	x, w, bias := in[0], in[1], in[2]
	if x.Rank() != 2 || w.Rank() != 2 || !bias.Shape.Equal(w.Shape[1:]) {
		return nil, fmt.Errorf("%s, %s and %s make no dense layer", x.Describe(), w.Describe(), bias.Describe())
	}
	shape, err := productShape(x, w)
	return single(result, shape), err
}

func (QDense) Footprint(*Layer) [][]Reach {
	return [][]Reach{{Follow(0), {}}, {{}, Follow(1)}, {Follow(1)}}
}

func (QDense) reductionLength(in []*Value) int { return in[0].Shape[1] }

func (op QDense) Decompose(b *Builder, in []*Value) []*Value {
	rows, depth, outputs := in[0].Shape[0], in[1].Shape[0], in[1].Shape[1]
	x := b.Transpose(b.Reshape(in[0], 1, rows, depth), 0, 2, 1)
	w := b.Reshape(b.Transpose(in[1], 1, 0), outputs, depth, 1)
	y := b.One(QConv{Filter{NewWindow(1), 1}, op.Products}, x, w, in[2])
	return []*Value{b.Reshape(b.Transpose(y, 0, 2, 1), rows, outputs)}
}
