package parser

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// formulaCase is one node. Its attributes are ints, floats, strings and lists of ints.
type formulaCase struct {
	op         string
	opset      int
	attributes map[string]any
	in         []*tensor.Tensor
}

func formulaOf(op string, attributes map[string]any, in ...*tensor.Tensor) formulaCase {
	return formulaCase{op, newestOpset, attributes, in}
}

func (c formulaCase) inOpset(opset int) formulaCase {
	c.opset = opset
	return c
}

// scope returns the node, and a scope in which its inputs are constants.
func (c formulaCase) scope() (*scope, *onnx.Node) {
	proto := &onnx.Node{OpType: c.op, Outputs: []string{"y"}}
	if op, ok := strings.CutPrefix(c.op, microsoftDomain+"."); ok {
		proto.Domain, proto.OpType = microsoftDomain, op
	}
	s := &scope{parser: &parser{file: &onnx.Model{}, knowledge: newKnowledge()}, Builder: &layers.Builder{},
		opsets: map[string]int{onnxDomain: c.opset}, values: map[string]*value{}}
	for i, data := range c.in {
		if data == nil { // left out
			proto.Inputs = append(proto.Inputs, "")
			continue
		}
		proto.Inputs = append(proto.Inputs, fmt.Sprint("x", i))
		s.values[proto.Inputs[i]] = tensorValue(layers.NewLiteral(data))
	}
	for name, v := range c.attributes {
		a := &onnx.Attribute{Name: name}
		switch v := v.(type) {
		case int:
			a.Kind, a.Int = onnx.AttrInt, int64(v)
		case float64:
			a.Kind, a.Float = onnx.AttrFloat, float32(v)
		case string:
			a.Kind, a.String = onnx.AttrString, v
		case []int64:
			a.Kind, a.Ints = onnx.AttrInts, v
		}
		proto.Attributes = append(proto.Attributes, a)
	}
	return s, proto
}

// first evaluates the node's first output.
func (c formulaCase) first() (y *tensor.Tensor, err error) {
	s, proto := c.scope()
	err = layers.Try(func() {
		s.parseNode(proto)
		y = s.Data(s.values["y"].tensors[0])
	})
	return y, err
}

func filledWith(t tensor.Type, shape tensor.Shape, values ...float64) *tensor.Tensor {
	data := tensor.New(t, shape)
	for i, v := range values {
		data.SetFloat(i, v)
	}
	return data
}

func TestFormulas(t *testing.T) {
	type with = map[string]any
	list := func(t tensor.Type, values ...float64) *tensor.Tensor {
		return filledWith(t, tensor.Shape{len(values)}, values...)
	}
	floats := func(values ...float64) *tensor.Tensor { return list(tensor.Float32, values...) }
	ints := func(values ...float64) *tensor.Tensor { return list(tensor.Int64, values...) }
	shaped := func(data *tensor.Tensor, shape ...int) *tensor.Tensor {
		return filledWith(data.Type, shape, data.Floats()...)
	}
	inf, nan, square := math.Inf(1), math.NaN(), shaped(floats(1, 2, 3, 4), 2, 2)
	toPower := func(mode string, saturate int) with {
		return with{"to": int(tensor.Float8E8M0), "round_mode": mode, "saturate": saturate}
	}
	for _, c := range []struct {
		node formulaCase
		want *tensor.Tensor
	}{
		{formulaOf("Mod", nil, ints(7, -7, 7, 6), ints(3, 3, -3, -3)), ints(1, 2, -2, 0)},
		{formulaOf("Mod", with{"fmod": 1}, ints(-7), ints(3)), ints(-1)},
		{formulaOf("Sign", nil, floats(-3, 0, 0.1, nan)), floats(-1, 0, 1, nan)},
		{formulaOf("Pow", nil, floats(16), floats(0.75)), floats(8)},
		{formulaOf("Pow", nil, floats(-2), ints(-2)), floats(0.25)},
		{formulaOf("Pow", nil, ints(9, 2), floats(0.5, 10)), ints(3, 1024)},
		{formulaOf("Pow", nil, floats(3), shaped(floats(2), 1, 1)), shaped(floats(9), 1, 1)},
		{formulaOf("Clip", nil, floats(0), floats(2), floats(1)), floats(1)},
		{formulaOf("Clip", with{"min": 1.0}, floats(0, inf)).inOpset(6), floats(1, inf)},
		{formulaOf("Greater", with{"broadcast": 1, "axis": 0}, square, floats(1, 4)).inOpset(6),
			shaped(list(tensor.Bool, 0, 1, 0, 0), 2, 2)},
		{formulaOf("Softplus", nil, floats(-1000, 0, 1000)), floats(0, math.Ln2, 1000)},
		{formulaOf("Gelu", with{"approximate": "tanh"}, floats(-1e20, 1, 1e20)), floats(0, 0.841192, 1e20)},
		{formulaOf("Cast", with{"to": int(tensor.Uint8)}, floats(-1.5, 257)), list(tensor.Uint8, 255, 1)},
		{formulaOf("Cast", with{"to": int(tensor.Float8E4M3FN)}, floats(-inf)), list(tensor.Float8E4M3FN, -448)},
		{formulaOf("Cast", toPower("up", 1), floats(2, 2.1, inf)), list(tensor.Float8E8M0, 2, 4, 0x1p127)},
		{formulaOf("Cast", toPower("down", 1), floats(3.9, 0)), list(tensor.Float8E8M0, 2, 0x1p-127)},
		{formulaOf("Cast", toPower("nearest", 0), floats(2.9, 3, 0)), list(tensor.Float8E8M0, 2, 4, nan)},
		{formulaOf("ReduceMean", nil, list(tensor.Float16, 60000, 60000)), list(tensor.Float16, 60000)},
		{formulaOf("ReduceMean", nil, list(tensor.Int8, 100, 102)), list(tensor.Int8, 101)},
		{formulaOf("ReduceL1", with{"noop_with_empty_axes": 1}, floats(-1, 2)), floats(1, 2)},
		{formulaOf("ReduceLogSumExp", with{"keepdims": 0}, shaped(floats(-inf, -inf, 1000, -inf), 2, 2), ints(1)),
			floats(-inf, 1000)},
		{formulaOf("ArgMax", with{"select_last_index": 1}, floats(2, 2, 1)), ints(1)},
		{formulaOf("Hardmax", with{"axis": 0}, square), shaped(floats(0, 0, 1, 1), 2, 2)},
		{formulaOf("CumSum", with{"reverse": 1, "exclusive": 1}, ints(1, 2, 3), ints(-1)), ints(5, 3, 0)},
		{formulaOf("Det", nil, square), shaped(floats(-2))},
		{formulaOf("LpNormalization", nil, shaped(floats(0, 0, 3, 4), 2, 2)), shaped(floats(0, 0, 0.6, 0.8), 2, 2)},
		{formulaOf("LRN", with{"size": 2, "alpha": 2.0, "beta": 1.0}, shaped(floats(1, 2), 1, 2)),
			shaped(floats(1.0/6, 0.4), 1, 2)},
		{formulaOf("BatchNormalization", with{"epsilon": 1.0}, square, floats(2, 3), floats(0, 1),
			floats(1, 2), floats(3, 8)), shaped(floats(0, 1, 2, 3), 2, 2)},
		{formulaOf("GroupNormalization", with{"num_groups": 2, "epsilon": 0.0}, shaped(square, 1, 4), floats(1, 2),
			floats(0, 5)).inOpset(18), shaped(floats(-1, 1, 3, 7), 1, 4)},
		{formulaOf("RMSNormalization", with{"epsilon": 0.0}, floats(1, 7), list(tensor.Float64, 5, 10)),
			list(tensor.Float64, 1, 14)},
		{formulaOf("NegativeLogLikelihoodLoss", with{"ignore_index": 9}, square, ints(9, 1), floats(5, 2)),
			shaped(floats(-4))},
		{formulaOf("Einsum", with{"equation": "ii"}, square), shaped(floats(5))},
		{formulaOf("Einsum", with{"equation": "aB"}, square), shaped(floats(1, 3, 2, 4), 2, 2)},
		{formulaOf("Einsum", with{"equation": "i, j, ij ->"}, floats(1, 2), floats(1, 10), square),
			shaped(floats(107))},
		{formulaOf("Einsum", with{"equation": "...i,...i->..."}, square, shaped(floats(1, 10), 1, 2)), floats(21, 43)},
	} {
		got, err := c.node.first()
		if err != nil {
			t.Errorf("%v: %v", c.node, err)
			continue
		}
		agree := func(a, b float64) bool {
			return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a/b-1) < 1e-6
		}
		if got.Type != c.want.Type || !got.Shape.Equal(c.want.Shape) ||
			!slices.EqualFunc(got.Floats(), c.want.Floats(), agree) {
			t.Errorf("%v gives %v %v, want %v %v", c.node, got, got.Floats(), c.want, c.want.Floats())
		}
	}
}

func TestFormulasRefuse(t *testing.T) {
	type with = map[string]any
	zeros := func(shape ...int) *tensor.Tensor { return tensor.New(tensor.Float32, shape) }
	for _, c := range []struct {
		node    formulaCase
		mention string
	}{
		{formulaOf("Einsum", with{"equation": "ij,jk"}, zeros(2, 3), zeros(4, 2)), "must have the extent 3"},
		{formulaOf("Einsum", with{"equation": "ij->k"}, zeros(2, 3)), "no operand has it"},
		{formulaOf("Einsum", with{"equation": "i1"}, zeros(2, 3)), "must be letters"},
		{formulaOf("BitCast", with{"to": int(tensor.Int8)}, zeros(2)), "widths differ"},
		{formulaOf("ArgMax", nil, zeros(0)), "no element to pick"},
		{formulaOf("Det", nil, zeros(2, 3)), "square"},
		{formulaOf("GroupNormalization", with{"num_groups": 2}, zeros(1, 3), zeros(3), zeros(3)), "equal groups"},
		{formulaOf("InstanceNormalization", nil, zeros(1, 3, 2), zeros(2), zeros(3)), "must have shape"},
		{formulaOf("LayerNormalization", nil, zeros(3), zeros(2, 3)), "does not broadcast"},
	} {
		if _, err := c.node.first(); err == nil || !strings.Contains(err.Error(), c.mention) {
			t.Errorf("%v: got error %v, want one with %q", c.node, err, c.mention)
		}
	}
}

func TestMalformedFormulasDoNotPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	equations := []string{"", "ij,jk", "...", "i...i->...", "ii,i->i", "->", "...->", "i,->ii", ",,", "a...,...a", "é"}
	for _, op := range strings.Fields(`Pow Mod Clip Sum Mean Where IsInf Sign Cast BitCast PRelu Shrink Celu Gelu
		Softmax LogSoftmax Hardmax ReduceMean ReduceL2 ReduceLogSumExp ArgMax CumSum Det Einsum BatchNormalization LRN
		LayerNormalization RMSNormalization InstanceNormalization GroupNormalization MeanVarianceNormalization
		LpNormalization NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss`) {
		for range 400 {
			c := formulaCase{op: op, opset: 1 + random.IntN(newestOpset), attributes: map[string]any{
				"equation": equations[random.IntN(len(equations))], "axes": []int64{random.Int64N(6) - 3},
			}}
			for _, name := range strings.Fields("axis to size num_groups keepdims training_mode ignore_index") {
				c.attributes[name] = random.IntN(6) - 2
			}
			for range random.IntN(6) {
				shape, element := make(tensor.Shape, random.IntN(4)), tensor.Float32
				for axis := range shape {
					shape[axis] = random.IntN(3)
				}
				if random.IntN(4) == 0 {
					element = []tensor.Type{tensor.Int64, tensor.Int64, tensor.Bool, tensor.Float16}[random.IntN(4)]
				}
				c.in = append(c.in, tensor.New(element, shape))
			}
			if y, err := c.first(); (y == nil) == (err == nil) {
				t.Errorf("%v gives %v and the error %v", c, y, err)
			}
		}
	}
}
