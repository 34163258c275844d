package parser_test

import (
	"fmt"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

func number(name string, v float64) *onnx.Node {
	return line(name+" = Constant", "value", reals(nil, v))
}

// qonnxCase applies an operator to a list, with constants as its other inputs.
func qonnxCase(op string, constants, want []float64, attributes ...any) listingCase {
	text, nodes := "y = "+op+" x", []*onnx.Node{}
	for i, v := range constants {
		text, nodes = fmt.Sprint(text, " c", i), append(nodes, number(fmt.Sprint("c", i), v))
	}
	return listingCase{
		graph: listing("x -> y", append(nodes, line(text, attributes...))...),
		in:    []*tensor.Tensor{realList(-9, -0.75, -0.25, 0, 0.25, 0.6, 1.25, 9)}, want: want,
	}
}

func TestQONNX(t *testing.T) {
	const quant, trunc = "qonnx.custom_op.general.Quant", "finn.custom_op.general.Trunc"
	type list = []float64
	threeBits := list{0.5, 0, 3}
	checkListings(t, map[string]listingCase{
		"signed":   qonnxCase(quant, threeBits, list{-2, -1, 0, 0, 0, 0.5, 1, 1.5}, "narrow", 0),
		"narrow":   qonnxCase(quant, threeBits, list{-1.5, -1, 0, 0, 0, 0.5, 1, 1.5}, "narrow", 1),
		"unsigned": qonnxCase(quant, list{0.5, 2, 3}, list{-1, -1, 0, 0, 0, 0.5, 1, 2}, "signed", 0, "narrow", 1),
		"odd zero": qonnxCase(quant, list{0.5, 1, 3}, list{-2.5, -0.5, -0.5, 0, 0.5, 0.5, 1, 1}),
		"floor":    qonnxCase(quant, threeBits, list{-2, -1, -0.5, 0, 0, 0.5, 1, 1.5}, "rounding_mode", "floor"),
		"half up":  qonnxCase(quant, threeBits, list{-2, -1, -0.5, 0, 0.5, 0.5, 1.5, 1.5}, "rounding_mode", "HALF_UP"),
		"down":     qonnxCase(quant, threeBits, list{-2, -0.5, 0, 0, 0, 0.5, 1, 1.5}, "rounding_mode", "DOWN"),
		"wide":     qonnxCase(quant, list{0.5, 0, 32}, list{-9, -1, 0, 0, 0, 0.5, 1, 9}),
		"one bit":  qonnxCase(quant, list{0.5, 0, 1}, list{-0.5, -0.5, -0.5, 0.5, 0.5, 0.5, 0.5, 0.5}),
		"bipolar":  qonnxCase("onnx.brevitas.BipolarQuant", list{2}, list{-2, -2, -2, 2, 2, 2, 2, 2}),
		"trunc 1":  qonnxCase(trunc, list{0.25, 0, 8, 6}, list{-2.25, -0.25, -0.25, 0, 0, 0, 0.25, 2.25}),
		"trunc 2":  qonnxCase(trunc, list{0.25, 0, 8, 1, 4}, list{-8, -1, -1, 0, 0, 0, 1, 7}),
	})
}

func TestQONNXRunsInIntegers(t *testing.T) {
	x := reals(tensor.Shape{1, 3}, 1, -2, 3)
	m, err := parseListing(listing("x -> y", number("zero", 0), number("half", 0.5), number("bits", 4),
		line("w = Constant", "value", reals(tensor.Shape{3, 2}, 0.3, 1, -0.5, 9, 0.25, -1)),
		line("scales = Constant", "value", reals(tensor.Shape{1, 2}, 0.25, 0.125)),
		line("qx = onnx.brevitas.Quant x half zero bits"), line("qw = onnx.brevitas.Quant w scales zero bits"),
		line("p = MatMul qx qw"), line("y = onnx.brevitas.Quant p half zero bits")), x)
	if err != nil {
		t.Fatal(err)
	}
	target, _ := builtin.Lookup("generic")
	g, notices, err := passes.Run(m.Graph, target, nil)
	if err != nil || len(notices) > 0 {
		t.Fatal(err, notices)
	}
	g.Walk(func(l *layers.Layer) {
		if l.MACs() > 0 && l.Outputs[0].Type != tensor.Int8 {
			t.Errorf("%s gives %v", l.Op.Kind(), l.Outputs[0].Type)
		}
	})
	if y, err := g.Evaluate(x); err != nil || !y[0].Equal(reals(tensor.Shape{1, 2}, 2, -4)) {
		t.Errorf("got %v, %v", y[0].Floats(), err)
	}
}

func TestQONNXWeightsStayPacked(t *testing.T) {
	const depth, columns = 16, 2
	for _, c := range []struct {
		bits   float64
		signed int
		stored tensor.Type
		want   []float64
	}{
		{2, 1, tensor.Int2, []float64{-4, -1.75}},
		{3, 1, tensor.Int4, []float64{-4, -1.25}},
		{4, 0, tensor.Uint4, []float64{14, 8}},
		{5, 1, tensor.Int8, []float64{-4, 0}},
	} {
		// The columns count up from -8 and from -7.5 steps, and x sums each.
		x, w := tensor.New(tensor.Float32, tensor.Shape{1, depth}), tensor.New(tensor.Float32, tensor.Shape{depth, columns})
		for k := range depth {
			x.SetFloat(k, 1)
			w.SetFloat(k*columns, float64(k-8)*0.5)
			w.SetFloat(k*columns+1, (float64(k)-7.5)*0.25)
		}
		m, err := parseListing(listing("x -> y", number("zero", 0), number("bits", c.bits),
			line("w = Constant", "value", w), line("scales = Constant", "value", reals(tensor.Shape{1, columns}, 0.5, 0.25)),
			line("qw = onnx.brevitas.Quant w scales zero bits", "signed", c.signed), line("y = MatMul x qw")), x)
		if err != nil {
			t.Fatal(err)
		}
		target, _ := builtin.Lookup("generic")
		g, _, err := passes.Run(m.Graph, target, nil)
		if err != nil {
			t.Fatal(err)
		}
		var stored tensor.Type
		g.Walk(func(l *layers.Layer) {
			if _, isPacked := l.Op.(layers.PackedMatMul); isPacked {
				stored = l.Inputs[1].Type
			}
		})
		if y, err := g.Evaluate(x); err != nil {
			t.Error(err)
		} else if stored != c.stored || !y[0].Equal(reals(tensor.Shape{1, columns}, c.want...)) {
			t.Errorf("%+v: the weights are %v, and give %v", c, stored, y[0].Floats())
		}
	}
}
