package layers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// The layers here multiply floats by quantised weights, which their kernels unpack as they go. Their inputs are x,
// weights [outputs, depth], scales and zero points [outputs, blocks], one for each Block weights of a row, and a bias.
// Zero points may be of any type.
//
// Weights that are floats of 16 bits need no such layer: a MatMul or a convolution of float32 takes them as they are.

// PackedMatMul multiplies x [batch..., M, depth] by the transpose of the weights. The bias broadcasts to the product.
type PackedMatMul struct {
	Block int
	// Ternary promises int2 weights of -1, 0 and 1, and zero points of 0. A kernel may then add and subtract instead
	// of multiplying, so that an infinity or a NaN need not pass through a weight of 0.
	Ternary bool
	// Epilogue, if not empty, is applied to each output.
	Epilogue Program
}

func (PackedMatMul) Kind() string { return "PackedMatMul" }

func (op PackedMatMul) String() string {
	return attributes(fmt.Sprint("block=", op.Block), when(op.Ternary, "ternary"), op.Epilogue.String())
}

// resultType checks what all packed layers share.
func (op PackedMatMul) resultType(in []*Value) (tensor.Type, error) {
	if err := checkCount(in, 5); err != nil {
		return 0, err
	}
	x, w, scale, zero, bias := in[0], in[1], in[2], in[3], in[4]
	if !x.Type.IsFloat() || x.Rank() < 2 || w.Rank() != 2 || op.Ternary && w.Type != tensor.Int2 {
		return 0, fmt.Errorf("%s cannot be multiplied by the rows of %s", x.Describe(), w.Describe())
	}
	if op.Block < 1 || !scale.Shape.Equal(w.Shape.With(1, (w.Shape[1]+op.Block-1)/op.Block)) ||
		!zero.Shape.Equal(scale.Shape) {
		return 0, fmt.Errorf("scales %s and zero points %s do not suit weights %s in blocks of %d",
			scale.Describe(), zero.Describe(), w.Describe(), op.Block)
	}
	result, err := epilogueType(op.Epilogue, x.Type)
	return result, cmp.Or(checkSameType(x, scale, bias), err)
}

func (op PackedMatMul) Infer(in []*Value) ([]Info, error) {
	result, err := op.resultType(in)
	if err != nil {
		return nil, err
	}
	x, w := in[0], in[1]
	if x.Shape[x.Rank()-1] != w.Shape[1] {
		return nil, fmt.Errorf("%s cannot be multiplied by the rows of %s", x.Describe(), w.Describe())
	}
	shape := x.Shape.With(x.Rank()-1, w.Shape[0])
	if _, err := (Broadcast{shape}).Infer(in[4:]); err != nil {
		return nil, fmt.Errorf("bias: %w", err)
	}
	return single(result, shape), nil
}

func (PackedMatMul) Footprint(l *Layer) [][]Reach {
	y := l.Outputs[0]
	rows := []Reach{Follow(y.Rank() - 1), {}}
	return [][]Reach{wholeAlong(y.Rank(), y.Rank()-1), rows, rows, rows, broadcastReach(l.Inputs[4].Shape, y.Shape)}
}

func (PackedMatMul) reductionLength(in []*Value) int { return in[1].Shape[1] }

func (op PackedMatMul) Decompose(b *Builder, in []*Value) []*Value {
	return op.unpacked(b, in, func(x, w, bias *Value) *Value { return b.One(MatMul{}, x, b.Transpose(w, 1, 0), bias) })
}

// unpacked gives a product its weights as floats. All operands have the arithmetic type of x.
func (op PackedMatMul) unpacked(b *Builder, in []*Value, multiply func(x, w, bias *Value) *Value) []*Value {
	wide := make([]*Value, len(in))
	for i, v := range in {
		wide[i] = b.Cast(v, in[0].Type.Arithmetic())
	}
	w := b.One(Dequantize{Granularity{Axis: 1, Block: op.Block}}, wide[1:4]...)
	y := b.Cast(multiply(wide[0], w, wide[4]), in[0].Type)
	if len(op.Epilogue) > 0 {
		y = b.Map(op.Epilogue, y)
	}
	return []*Value{y}
}

// Then implements Fusible.
func (op PackedMatMul) Then(p Program) Op {
	op.Epilogue = chain(op.Epilogue, p)
	return op
}

// RoundedGroup is how many inputs of a PackedMatMul share a scale, where a target is asked to round them to int8.
const RoundedGroup = 32

// RoundsToInt8 reports whether such a target does so in a layer.
func RoundsToInt8(l *Layer) bool {
	op, ok := l.Op.(PackedMatMul)
	if !ok || l.Inputs[0].Type != tensor.Float32 {
		return false
	}
	depth := l.Inputs[1].Shape[1]
	return depth > 0 && depth%RoundedGroup == 0 && min(op.Block, depth)%RoundedGroup == 0
}

// RoundedToInt8 is the floats that it then multiplies: each is the nearest of 255 even steps that reach from minus to
// plus the greatest magnitude in its group.
func RoundedToInt8(x *tensor.Tensor) *tensor.Tensor {
	values := x.Floats()
	for group := range slices.Chunk(values, RoundedGroup) {
		scale := float32(max(slices.Max(group), -slices.Min(group))) / 127
		for i, v := range group {
			if group[i] = 0; scale != 0 {
				group[i] = min(max(math.RoundToEven(float64(float32(v)/scale)), -127), 127) * float64(scale)
			}
		}
	}
	return tensor.FromFloats(x.Type, x.Shape, values...)
}

// PackedConv is a Conv whose weights are rows in the order of a patch: tap by tap, and within a tap the group's
// channels. Block is a whole row, or divides those channels. The bias is [outputs].
type PackedConv struct {
	Filter
	// These are as in PackedMatMul.
	Block    int
	Ternary  bool
	Epilogue Program
}

func (PackedConv) Kind() string      { return "PackedConv" }
func (op PackedConv) String() string { return attributes(op.Filter.String(), op.product().String()) }

func (op PackedConv) product() PackedMatMul { return PackedMatMul{op.Block, op.Ternary, op.Epilogue} }

// plain returns the operands of the convolution that the layer stands for. Only their shapes and types are set.
func (op PackedConv) plain(in []*Value) []*Value {
	w := in[1].Shape
	shape := slices.Concat([]int{w[0], w[1] / max(op.Kernel.Size(), 1)}, op.Kernel)
	return []*Value{in[0], {Info: Info{Type: in[0].Type, Shape: shape}}, in[4]}
}

func (op PackedConv) inferAs(conv Op, in []*Value) ([]Info, error) {
	if _, err := op.product().resultType(in); err != nil {
		return nil, err
	}
	plain := op.plain(in)
	if w := plain[1].Shape; w.Size() != in[1].Shape.Size() || op.Block < in[1].Shape[1] && w[1]%op.Block != 0 {
		return nil, fmt.Errorf("weights %s in blocks of %d do not suit kernel %v", in[1].Describe(), op.Block, op.Kernel)
	}
	return conv.Infer(plain)
}

func (op PackedConv) footprintAs(conv Local, l *Layer) [][]Reach {
	rows := []Reach{Follow(1), {}}
	x := conv.Footprint(&Layer{Op: conv, Inputs: op.plain(l.Inputs), Outputs: l.Outputs})[0]
	return [][]Reach{x, rows, rows, rows, {Follow(1)}}
}

func (op PackedConv) decomposeAs(conv Op, b *Builder, in []*Value) []*Value {
	shape := op.plain(in)[1].Shape
	rank := len(shape)
	return op.product().unpacked(b, in, func(x, w, bias *Value) *Value {
		w = b.Reshape(w, tensor.Permute(shape, tensor.ChannelsLast(rank))...)
		return b.One(conv, x, b.Transpose(w, slices.Insert(tensor.RowMajor(rank-1), 1, rank-1)...), bias)
	})
}

func (op PackedConv) Infer(in []*Value) ([]Info, error) {
	return op.inferAs(Conv{op.Filter, op.Epilogue}, in)
}

func (op PackedConv) Footprint(l *Layer) [][]Reach { return op.footprintAs(Conv{Filter: op.Filter}, l) }

func (op PackedConv) Decompose(b *Builder, in []*Value) []*Value {
	return op.decomposeAs(Conv{Filter: op.Filter}, b, in)
}

// Then implements Fusible.
func (op PackedConv) Then(p Program) Op {
	op.Epilogue = chain(op.Epilogue, p)
	return op
}

// PackedConvTranspose is to ConvTranspose what PackedConv is to Conv.
type PackedConvTranspose PackedConv

func (PackedConvTranspose) Kind() string      { return "PackedConvTranspose" }
func (op PackedConvTranspose) String() string { return PackedConv(op).String() }

func (op PackedConvTranspose) Infer(in []*Value) ([]Info, error) {
	return PackedConv(op).inferAs(ConvTranspose{op.Filter, op.Epilogue}, in)
}

func (op PackedConvTranspose) Footprint(l *Layer) [][]Reach {
	return PackedConv(op).footprintAs(ConvTranspose{Filter: op.Filter}, l)
}

func (op PackedConvTranspose) reductionLength(in []*Value) int {
	return ConvTranspose{Filter: op.Filter}.reductionLength(in)
}

func (op PackedConvTranspose) Decompose(b *Builder, in []*Value) []*Value {
	return PackedConv(op).decomposeAs(ConvTranspose{Filter: op.Filter}, b, in)
}

// Then implements Fusible.
func (op PackedConvTranspose) Then(p Program) Op {
	op.Epilogue = chain(op.Epilogue, p)
	return op
}

// IsNarrowWeights reports whether a product of x takes w as it is, though that is of a narrower type.
func IsNarrowWeights(x, w *Value) bool {
	return x.Type == tensor.Float32 && (w.Type == tensor.Float16 || w.Type == tensor.BFloat16)
}

// checkProductTypes checks the types of an input, its weights and a bias.
func checkProductTypes(in []*Value) error {
	if IsNarrowWeights(in[0], in[1]) {
		return checkSameType(in[0], in[2])
	}
	return checkSameType(in...)
}
