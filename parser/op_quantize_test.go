package parser

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// withRunTimeInputs evaluates a node of which the inputs in a set of bits are known only at run time.
func (c formulaCase) withRunTimeInputs(set int) (y *tensor.Tensor, err error) {
	s, proto := c.scope()
	var data []*tensor.Tensor
	err = layers.Try(func() {
		for i, x := range c.in {
			if x != nil && set>>i&1 != 0 {
				s.values[proto.Inputs[i]], data = tensorValue(s.Input("", x.Type, x.Shape)), append(data, x)
			}
		}
		s.parseNode(proto)
		out, err := s.Finish(s.values["y"].tensors[0]).Evaluate(data...)
		s.Check(err)
		y = out[0]
	})
	return y, err
}

// of returns a maker of tensors. With no shape they are vectors, or scalars if they have one element.
func of(t tensor.Type, shape ...int) func(values ...float64) *tensor.Tensor {
	return func(values ...float64) *tensor.Tensor {
		if shape == nil && len(values) != 1 {
			return filledWith(t, tensor.Shape{len(values)}, values...)
		}
		return filledWith(t, shape, values...)
	}
}

func TestQuantizedOperators(t *testing.T) {
	type with = map[string]any
	const u8, i32, f32, ms = tensor.Uint8, tensor.Int32, tensor.Float32, microsoftDomain + "."
	bytes, floats, square := of(u8), of(f32), of(u8, 2, 2)(1, 2, 3, 4)
	for _, c := range []struct {
		node formulaCase
		want *tensor.Tensor
	}{
		{formulaOf("QuantizeLinear", with{"axis": 0, "block_size": 2}, floats(1, 5, 900), floats(2, 3), bytes(10, 0)), bytes(10, 12, 255)},
		{formulaOf("DynamicQuantizeLinear", nil, floats(-1, 0, 4)), bytes(0, 51, 255)},
		{formulaOf("DynamicQuantizeLinear", nil, floats(0, 0)), bytes(0, 0)},
		{formulaOf("MatMulInteger", nil, square, of(tensor.Int8, 2, 2)(5, -6, 7, 8), bytes(1, 2), of(tensor.Int8)(3, -1)),
			of(i32, 2, 2)(4, 9, 10, 13)},
		{formulaOf("MatMulInteger", nil, bytes(200, 3), bytes(2, 255), bytes(100)), of(i32)(200 - 97*255)},
		// The padding stands for the zero point.
		{formulaOf("ConvInteger", with{"pads": []int64{1, 0}}, of(u8, 1, 1, 2)(7, 9), of(u8, 2, 1, 2)(1, 2, 3, 4), bytes(5), bytes(0, 9)),
			of(i32, 1, 2, 2)(4, 10, -10, -32)},
		{formulaOf("QLinearMatMul", nil, square, floats(1, 2), bytes(1, 2), square, floats(1, 3), bytes(0, 0), floats(0.5), bytes(200)),
			of(u8, 2, 2)(206, 224, 228, 255)},
		{formulaOf(ms+"QLinearConv", with{"channels_last": 1}, of(u8, 1, 1, 2)(3, 4), floats(2), bytes(1),
			of(u8, 1, 2, 1)(10, 1), floats(0.5), bytes(0), floats(1), bytes(5), of(i32, 1)(-3)), of(u8, 1, 1, 1)(25)},
		{formulaOf(ms+"QGemm", with{"transB": 1, "alpha": 2.0}, square, floats(1), bytes(1), square, floats(1, 0.5), bytes(0, 0), of(i32)(1, 2)),
			of(f32, 2, 2)(6, 6, 18, 20)},
		{formulaOf(ms+"QLinearMul", nil, bytes(3, 4), floats(2), nil, bytes(5), floats(1), bytes(2), floats(3)), bytes(6, 8)},
		{formulaOf(ms+"QLinearReduceMean", with{"axes": []int64{0}, "keepdims": 0}, square, floats(1), nil, floats(0.5), bytes(1)), bytes(5, 7)},
		{formulaOf(ms+"QLinearSoftmax", with{"opset": 13}, of(u8, 1, 2)(9, 9), floats(1), nil, floats(1.0/256), bytes(0)), of(u8, 1, 2)(128, 128)},
		{formulaOf(ms+"MatMulIntegerToFloat", nil, square, square, floats(2), floats(1, 0.5), bytes(1), nil, floats(1, 0)),
			of(f32, 2, 2)(7, 4, 23, 16)},
		// The weights are 1, 2 and 15, in blocks of two with zero points of 4 and 9.
		{formulaOf(ms+"MatMulNBits", with{"K": 3, "N": 1, "block_size": 2}, floats(1, 10, 100), of(u8, 1, 2, 1)(0x21, 0x0f), floats(1, 2), bytes(0x94)),
			of(f32, 1)(-3 - 20 + 1200)},
		{formulaOf(ms+"GatherBlockQuantized", with{"block_size": 2}, of(u8, 2, 1)(0x21, 0xf9), of(i32)(-1), of(f32, 2, 1)(1, 2)), floats(2, 14)},
	} {
		for set := range 1 << len(c.node.in) {
			if got, err := c.node.withRunTimeInputs(set); err != nil || !got.Equal(c.want) {
				t.Errorf(
					"%s with run-time inputs %b: got %v (%v), want %v",
					c.node.op,
					set,
					elementsOrNil(got),
					err,
					c.want.Floats(),
				)
				break
			}
		}
	}
}

func elementsOrNil(x *tensor.Tensor) string {
	if x == nil {
		return "nothing"
	}
	return fmt.Sprint(x, x.Floats())
}

func TestQuantizedRefusals(t *testing.T) {
	matrix, one := of(tensor.Uint8, 2, 2)(), of(tensor.Float32)(1)
	nBits := func(bits int, rest ...*tensor.Tensor) formulaCase {
		return formulaOf(microsoftDomain+".MatMulNBits", map[string]any{"K": 4, "N": 2, "block_size": 4, "bits": bits},
			append([]*tensor.Tensor{of(tensor.Float32, 4)(), matrix, of(tensor.Float32, 2)()}, rest...)...)
	}
	for cause, node := range map[string]formulaCase{
		"3 bits":               nBits(3),
		"g_idx":                nBits(4, nil, of(tensor.Int32, 4)()),
		"zero point cannot be": formulaOf("MatMulInteger", nil, matrix, matrix, of(tensor.Int8)(1)),
		"does not broadcast":   formulaOf("MatMulInteger", nil, matrix, matrix, of(tensor.Uint8, 3)()),
		"int8 or uint8":        formulaOf("MatMulInteger", nil, of(tensor.Int32, 2, 2)(), matrix),
		"block_size":           formulaOf("DequantizeLinear", map[string]any{"block_size": -1}, matrix, of(tensor.Float32, 2)()),
		"takes floats":         formulaOf("DynamicQuantizeLinear", nil, matrix, one),
	} {
		if _, err := node.first(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error that says %q", node.op, err, cause)
		}
	}
}

// Whatever its inputs are, a node is computed or refused.
func TestMalformedQuantizedNodesDoNotPanic(t *testing.T) {
	var pool []*tensor.Tensor
	for _, shape := range []tensor.Shape{{}, {}, {}, {0}, {2}, {2, 2}, {2, 0}, {0, 2}, {2, 2, 2}, {1, 0, 2}} {
		pool = append(pool, tensor.New(tensor.Uint8, shape), tensor.New(tensor.Float32, shape))
	}
	attributes := map[string]any{"K": 2, "N": 2, "block_size": 2, "axis": 0, "kernel_shape": []int64{2}}
	random := rand.New(rand.NewPCG(1, 2))
	for _, domain := range []string{onnxDomain, microsoftDomain} {
		for _, name := range slices.Sorted(maps.Keys(operators[domain])) {
			if !regexp.MustCompile(`^QLinear|QGemm|uantize|Integer|NBits`).MatchString(name) {
				continue
			}
			for range 400 {
				node := formulaOf(strings.TrimPrefix(domain+"."+name, "."), attributes)
				// Most operands come as bytes, a scale and a zero point.
				for i := range random.IntN(10) {
					choices := [][]*tensor.Tensor{pool, pool[1:2], pool[:1]}[i%3*min(random.IntN(4), 1)]
					node.in = append(node.in, choices[random.IntN(len(choices))])
				}
				if y, err := node.withRunTimeInputs(random.IntN(4)); (y == nil) == (err == nil) {
					t.Fatalf("%s of %v gave %v and %v", name, node.in, y, err)
				}
			}
		}
	}
}
